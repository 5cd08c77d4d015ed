//! The dashboard and the metrics.

use gaptcha_store::{Requirement, Site};

use crate::camera::TestStream;
use crate::client::TestClient;
use crate::node::TestNode;

fn create_admin_client(node: &TestNode) -> TestClient {
    TestClient { url: node.info.admin_url.clone(), ..node.create_client() }
}

/// Uses the whole allowance from distinct subnets, and is then refused `rejection_count` times.
async fn exhaust_allowance(node: &TestNode, allowance: u32, rejection_count: u32) {
    node.update_site(|site| site.allowance = allowance).await;
    for index in 0..allowance {
        node.create_client_at(&format!("10.0.{index}.1")).request_token().await;
    }
    for _ in 0..rejection_count {
        assert_eq!(node.create_client().request_puzzle("token").await["code"], "allowance_empty");
    }
}

#[tokio::test]
async fn the_site_page_shows_counts_and_no_secret_or_markup() {
    let node = TestNode::start(|_| {}).await;
    node.update_site(|site| site.name = "<script>".into()).await;
    let token = node.create_client().request_token().await;
    TestStream::start(&node.create_client()).await.complete_challenge().await;
    for period in ["day", "week", "month"] {
        let page = node.get_admin_page(&format!("/{}?{period}", node.sitekey)).await;
        assert!(page.contains("Gesture: 1, Proof of work: 1, Pass code: 0"));
        assert!(page.contains("Passed gesture challenges: 1"));
        assert!(page.contains("2 got a token that was never verified"));
        assert!(page.contains(&format!("data-sitekey=\"{}\"", node.sitekey)));
        let overview = node.get_admin_page("/?q=%3Cscript%3E").await;
        assert!(overview.contains(&node.sitekey));
        for private in [&node.secret, &token, "<script", "192.0.2"] {
            assert!(!page.contains(private) && !overview.contains(private), "{private}");
        }
    }
}

#[tokio::test]
async fn a_prefetch_is_not_counted_as_opened() {
    let node = TestNode::start(|_| {}).await;
    let body = serde_json::json!({ "sitekey": node.sitekey, "prefetch": true });
    let client = node.create_client();
    assert_eq!(client.post_json("site", &body).await, client.get_site_info().await);
    let page = node.get_admin_page(&format!("/{}", node.sitekey)).await;
    assert!(page.contains("<dd id=\"opened\">1</dd>"));
}

#[tokio::test]
async fn an_exhausted_site_is_listed_first_until_its_allowance_changes() {
    let node = TestNode::start(|_| {}).await;
    node.add_site("aardvark").await;
    exhaust_allowance(&node, 4, 3).await;
    // Another node, because the warning must come from the store.
    node.get_admin_page("/").await;
    let observer = node.start_second_node(|_| {}).await;
    let overview = observer.get_admin_page("/").await;
    assert!(overview.contains("1 site needs attention"));
    assert!(overview.find("Allowance exhausted").unwrap() < overview.find("aardvark").unwrap());
    let site_path = format!("/{}", node.sitekey);
    let page = observer.get_admin_page(&site_path).await;
    assert!(page.contains("3 requests were refused in the last 24 hours"));
    assert!(page.contains("gaptcha site set shop --allowance 14 --data /"));

    node.update_site(|site| site.allowance = 14).await;
    assert!(observer.get_admin_page("/").await.contains("No site needs attention"));
    let page = observer.get_admin_page(&site_path).await;
    assert!(!page.contains("card finding") && page.contains("<dd id=\"refused\">3</dd>"));
}

#[tokio::test]
async fn the_warning_outlasts_the_burst() {
    let node = TestNode::start(|_| {}).await;
    exhaust_allowance(&node, 4, 1).await;
    for _ in 0..4 {
        let hour = std::time::Duration::from_hours(1);
        let allowance = gaptcha_store::Bucket::new(node.sitekey.clone(), 4, hour);
        node.store.refund_unit(allowance).await.unwrap();
    }
    let page = node.get_admin_page(&format!("/{}", node.sitekey)).await;
    assert!(page.contains("<dd id=\"allowance\">0%") && page.contains("Allowance exhausted"));
}

#[tokio::test]
async fn rejections_that_the_owner_chose_are_not_warnings() {
    let node = TestNode::start(|_| {}).await;
    exhaust_allowance(&node, 0, 1).await;
    node.update_site(|site| (site.allowance, site.require) = (10, Requirement::Gesture)).await;
    assert_eq!(node.create_client().request_puzzle("token").await["code"], "allowance_empty");
    assert!(node.get_admin_page("/").await.contains("No site needs attention"));
}

#[tokio::test]
async fn a_wrong_host_and_an_ip_limit_each_warn_until_their_setting_changes() {
    let node = TestNode::start(|_| {}).await;
    node.update_site(|site| site.ip_limit = 1).await;
    node.create_client().request_token().await;
    assert_eq!(node.create_client().request_puzzle("token").await["code"], "rate_limited");
    let client = TestClient { origin: "https://www.shop.example".into(), ..node.create_client() };
    assert_eq!(client.get_site_info().await["code"], "wrong_host");
    let get_warnings = async || {
        let overview = node.get_admin_page("/").await;
        ["unlisted host", "An address reached its limit"].map(|title| overview.contains(title))
    };
    assert_eq!(get_warnings().await, [true, true]);
    node.update_site(|site| site.hosts.push("www.shop.example".parse().unwrap())).await;
    assert_eq!(get_warnings().await, [false, true]);
    node.update_site(|site| site.ip_limit = 2).await;
    assert_eq!(get_warnings().await, [false, false]);
}

#[tokio::test]
async fn the_overview_is_paginated_and_searchable() {
    let node = TestNode::start_without_site(|_| {}).await;
    let create_site = |index| {
        Site::new(&format!("site-{index:02}"), vec![format!("h{index}.example").parse().unwrap()])
    };
    let sites: Vec<_> = (0..53).map(create_site).collect();
    let additions = sites.iter().map(|site| node.store.add_site(site));
    futures_util::future::try_join_all(additions).await.unwrap();
    for (query, expected_count) in
        [("", 50), ("page=2", 3), ("page=9", 3), ("page=x", 50), ("q=SITE-1", 10), ("q=h7.", 1)]
    {
        let page = node.get_admin_page(&format!("/?{query}")).await;
        assert_eq!(page.matches(">site-").count(), expected_count, "{query}");
    }
}

#[tokio::test]
async fn errors_are_html_pages_outside_the_api() {
    let node = TestNode::start(|_| {}).await;
    for (method, path, status) in
        [("GET", "/unknown", 404), ("GET", "/a/b", 404), ("GET", "/%ff", 400), ("POST", "/", 405)]
    {
        let response = create_admin_client(&node).send(method, path, "", "").await;
        assert_eq!(response.status, status, "{path}");
        assert!(response.text().contains("All sites</a>"), "{path}");
    }
    assert!(create_admin_client(&node).get("/api/v2").await.json()["message"].is_string());
}

#[tokio::test]
async fn counters_are_exported_as_zero_before_their_first_event() {
    let node = TestNode::start(|_| {}).await;
    let (metrics, sitekey) = (node.get_admin_page("/metrics").await, &node.sitekey);
    let outcomes = [("turned_away", "wrong_host"), ("failed", "timed_out"), ("left", "silent")];
    let outcomes = outcomes.map(|(outcome, reason)| {
        format!("outcomes_total{{sitekey=\"{sitekey}\",outcome=\"{outcome}\",reason=\"{reason}\"}}")
    });
    let gate_series = format!("gate_requests_total{{sitekey=\"{sitekey}\",result=\"denied\"}}");
    let others = [
        gate_series.as_str(),
        "verifications_total{result=\"internal-error\"}",
        "frames_total{result=\"dropped\"}",
        "node_rejections_total{reason=\"request_rate\"}",
    ];
    for series in outcomes.iter().map(String::as_str).chain(others) {
        assert!(metrics.contains(&format!("\ngaptcha_{series} 0\n")), "{series}");
    }
}

#[tokio::test]
async fn it_answers_only_known_host_names_and_only_on_its_own_port() {
    let node =
        TestNode::start(|config| config.admin_hosts = vec!["gaptcha".parse().unwrap()]).await;
    let admin = create_admin_client(&node);
    for (host, status) in
        [("localhost:1", 200), ("[::1]", 200), ("gaptcha", 200), ("rebound.test", 403)]
    {
        let response = admin.send("GET", "/metrics", &format!("Host: {host}\r\n"), "").await;
        assert_eq!(response.status, status, "{host}");
    }
    assert_eq!(node.create_client().get("/metrics").await.status, 404);
    assert_eq!(node.create_client().get("/api/v1/sites").await.status, 404);
}
