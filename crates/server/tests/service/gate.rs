//! The gate's endpoints, as a reverse proxy calls them.

use gaptcha_store::{CidrAction, CidrRule, Requirement, Timestamp};

use crate::camera::TestStream;
use crate::client::{HttpResponse, TestClient, extract_token};
use crate::node::{HOST, TestNode};

/// `line` is the visitor's method and URI, and `headers` are further lines.
async fn authorize(client: &TestClient, host: &str, line: &str, headers: &str) -> HttpResponse {
    let (method, uri) = line.split_once(' ').unwrap();
    let headers = format!(
        "X-Forwarded-Host: {host}\r\nX-Forwarded-Method: {method}\r\nX-Forwarded-Uri: {uri}\r\n{headers}"
    );
    client.send("GET", &format!("/gate/auth?sitekey={}", client.sitekey), &headers, "").await
}

async fn get_status(client: &TestClient, line: &str, cookie: &str) -> u16 {
    authorize(client, HOST, line, &format!("Cookie: a=b; {cookie}\r\n")).await.status
}

async fn post_session(client: &TestClient, form: &str) -> HttpResponse {
    client.send("POST", &format!("/gate/session?sitekey={}", client.sitekey), "", form).await
}

fn find_header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

async fn exchange_token(client: &TestClient, token: &str) -> String {
    let response = post_session(client, &format!("token={token}")).await;
    find_header(&response, "set-cookie").unwrap().split(';').next().unwrap().into()
}

async fn request_cookie(client: &TestClient) -> String {
    exchange_token(client, &client.request_token().await).await
}

#[tokio::test]
async fn a_token_buys_one_cookie_for_its_own_site_and_host() {
    let node = TestNode::start(|config| config.path_prefix = "/captcha".into()).await;
    node.update_site(|site| site.hosts.push("other.example".parse().unwrap())).await;
    let client = node.create_client();
    let page = authorize(&client, HOST, "GET /a?b=\"><script>", "").await;
    assert_eq!((page.status, find_header(&page, "cache-control")), (401, Some("no-store")));
    assert!(
        page.text().contains("src=\"/captcha/api.js\"") && !page.text().contains("\"><script>")
    );

    let token = client.request_token().await;
    let other_host = TestClient { origin: "https://other.example".into(), ..client.clone() };
    let other_site = TestClient { sitekey: node.add_site("other").await.0, ..client.clone() };
    for wrong_client in [&other_host, &other_site] {
        assert_eq!(post_session(wrong_client, &format!("token={token}")).await.status, 401);
    }
    let cookie = exchange_token(&client, &token).await;
    assert_eq!(post_session(&client, &format!("token={token}")).await.status, 401);
    assert_eq!(get_status(&client, "POST /a", &cookie).await, 204);
    let second_node = node.start_second_node(|_| {}).await;
    assert_eq!(get_status(&second_node.create_client(), "GET /", &cookie).await, 204);

    let (name, _) = cookie.split_once('=').unwrap();
    let other_sites_cookie =
        request_cookie(&other_site).await.replace(&other_site.sitekey, &node.sitekey);
    let unspent_token = format!("{name}={}", client.request_token().await);
    let truncated = cookie[..cookie.len() - 1].to_owned();
    for invalid in [other_sites_cookie, unspent_token, truncated, request_cookie(&other_host).await]
    {
        assert_eq!(get_status(&client, "GET /", &invalid).await, 401, "{invalid}");
    }
    let metrics = node.get_admin_page("/metrics").await;
    assert!(metrics.contains(&format!("sitekey=\"{}\",result=\"challenged\"}} 5", node.sitekey)));
}

#[tokio::test]
async fn a_cookie_has_a_request_budget_with_a_reserve_for_the_open_page() {
    let node = TestNode::start(|_| {}).await;
    node.update_site(|site| site.gate_requests = 10).await;
    let client = node.create_client();
    let cookie = request_cookie(&client).await;
    assert_eq!(get_status(&client, "GET /robots.txt", &cookie).await, 204);
    let page_load = format!("Cookie: {cookie}\r\nSec-Fetch-Dest: document\r\n");
    for index in 0..10 {
        let expected = if index < 9 { 204 } else { 401 };
        assert_eq!(authorize(&client, HOST, "GET /", &page_load).await.status, expected);
    }
    assert_eq!(authorize(&client, HOST, "POST /form", &page_load).await.status, 204);
    assert_eq!(get_status(&client, "GET /style.css", &cookie).await, 401);
}

#[tokio::test]
async fn rules_and_the_sites_settings_apply_to_cookies_in_use() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    let work_cookie = request_cookie(&client).await;
    let gesture_token = extract_token(&TestStream::start(&client).await.complete_challenge().await);
    let gesture_cookie = exchange_token(&client, &gesture_token).await;
    let get_statuses = async |line| {
        [
            get_status(&client, line, &work_cookie).await,
            get_status(&client, line, &gesture_cookie).await,
        ]
    };
    node.update_site(|site| {
        site.gate_rules =
            ["gesture path=/a", "deny path=/b"].map(|rule| rule.parse().unwrap()).into();
    })
    .await;
    for (line, expected) in [("GET /", [204, 204]), ("GET /a", [401, 204]), ("GET /b", [403, 403])]
    {
        assert_eq!(get_statuses(line).await, expected, "{line}");
    }
    assert!(
        authorize(&client, HOST, "GET /a", "").await.text().contains("data-require=\"gesture\"")
    );
    node.update_site(|site| site.require = Requirement::Gesture).await;
    assert_eq!(get_statuses("GET /").await, [401, 204]);
    let deny = CidrRule { network: "192.0.2.0/24".parse().unwrap(), action: CidrAction::Deny };
    node.update_site(|site| site.cidr_rules = vec![deny]).await;
    assert_eq!(get_statuses("GET /").await, [403, 403]);
}

#[tokio::test]
async fn a_pass_code_works_without_javascript_and_returns_only_to_the_same_origin() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    assert_eq!(post_session(&client, "code=0000-0000-0000&return=/a").await.status, 401);
    for (url, expected) in [
        ("/a%3Fb%3Dc", "/a?b=c"),
        ("//evil.test", "/"),
        ("/%5Cevil.test", "/"),
        ("https://evil.test", "/"),
    ] {
        let code =
            node.update_site(|site| site.add_pass_code(Timestamp::now().plus_seconds(60))).await;
        let response = post_session(&client, &format!("code={code}&return={url}")).await;
        assert_eq!((response.status, find_header(&response, "location")), (303, Some(expected)));
        assert!(
            find_header(&response, "set-cookie")
                .unwrap()
                .contains("HttpOnly; SameSite=Lax; Secure")
        );
    }
}

#[tokio::test]
async fn a_post_gets_an_explanation_and_no_redirect() {
    let node = TestNode::start(|_| {}).await;
    let page = authorize(&node.create_client(), HOST, "POST /comments", "").await;
    assert_eq!((page.status, find_header(&page, "location")), (401, None));
    assert!(
        page.text().contains("<strong>not</strong> reached")
            && !page.text().contains("name=\"return\"")
    );
}

#[tokio::test]
async fn only_a_stored_site_has_a_gate() {
    let node = TestNode::start(|config| (config.demo, config.test_keys) = (true, true)).await;
    for sitekey in ["", "unknown", node.info.demo_sitekey.unwrap(), "1x00000000000000000000AA"] {
        let client = TestClient { sitekey: sitekey.into(), ..node.create_client() };
        assert_eq!(get_status(&client, "GET /robots.txt", "").await, 403, "{sitekey}");
    }
}
