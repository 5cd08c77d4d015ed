//! Token limits, the allowance, site modes and CIDR rules, over HTTP.

use futures_util::future::join_all;
use gaptcha_store::{CidrAction, CidrRule, Mode, Requirement, Site, Timestamp};
use serde_json::{Value, json};

use crate::camera::TestStream;
use crate::client::{TestClient, build_verify_error, extract_token};
use crate::node::TestNode;

/// Solves a puzzle for each client first, then redeems them all at once. Returns the token count.
async fn stockpile_and_redeem(clients: impl Iterator<Item = TestClient>) -> usize {
    let solutions =
        join_all(clients.map(async |client| (client.solve_puzzle("token").await, client))).await;
    let redeem_calls =
        solutions.iter().map(|(solution, client)| client.post_json("redeem", solution));
    let responses = join_all(redeem_calls).await;
    let (issued, rejected): (Vec<_>, Vec<_>) =
        responses.iter().partition(|response| response["token"].is_string());
    assert!(rejected.iter().all(|error| error["code"] == "allowance_empty"), "{rejected:?}");
    issued.len()
}

async fn start_node_with(update: impl Fn(&mut Site)) -> TestNode {
    let node = TestNode::start(|_| {}).await;
    node.update_site(update).await;
    node
}

async fn complete_camera_challenge(client: &TestClient) -> Value {
    TestStream::start(client).await.complete_challenge().await
}

async fn redeem_pass_code(client: &TestClient, code: &str) -> Value {
    client.post_json("pass", &json!({ "sitekey": client.sitekey, "code": code })).await
}

async fn create_pass_code(node: &TestNode) -> String {
    node.update_site(|site| site.add_pass_code(Timestamp::now().plus_seconds(600))).await
}

async fn get_difficulty(client: &TestClient) -> f64 {
    let puzzle = client.request_puzzle("token").await;
    let [count, threshold] = ["count", "threshold"].map(|field| puzzle[field].as_f64().unwrap());
    (count * 2f64.powi(32) / threshold).round()
}

async fn assert_rejection_count(node: &TestNode, reason: &str, count: u32) {
    let metrics = node.get_admin_page("/metrics").await;
    let sample = format!("outcome=\"turned_away\",reason=\"{reason}\"}} {count}\n");
    assert!(metrics.contains(&sample), "{metrics}");
}

#[tokio::test]
async fn many_subnets_with_a_stockpile_get_exactly_the_allowance() {
    let node = start_node_with(|site| site.allowance = 20).await;
    let second_node = node.start_second_node(|_| {}).await;
    let create_client = |index: usize| {
        [&node, &second_node][index % 2].create_client_at(&format!("2001:db8:{index}::1"))
    };
    assert_eq!(stockpile_and_redeem((0..100).map(create_client)).await, 20);
}

#[tokio::test]
async fn an_address_and_a_subnet_get_three_quarters_of_their_limits_by_proof_of_work() {
    let node = start_node_with(|site| (site.ip_limit, site.subnet_limit) = (8, 20)).await;
    let count_tokens = async |format_ip: fn(usize) -> String| {
        stockpile_and_redeem((0..20).map(|index| node.create_client_at(&format_ip(index)))).await
    };
    assert_eq!(count_tokens(|index| format!("203.0.113.{index}, 192.0.2.1")).await, 6);
    assert_eq!(count_tokens(|index| format!("198.51.100.{index}")).await, 15);
    assert_eq!(count_tokens(|index| format!("2001:db8:1::{index}")).await, 6);
    assert_eq!(count_tokens(|index| format!("2001:db8:2:{index}::1")).await, 15);
    assert_rejection_count(&node, "ip_needs_camera", 28).await;
    assert_rejection_count(&node, "subnet_needs_camera", 10).await;
}

#[tokio::test]
async fn all_methods_count_toward_one_limit_and_a_pass_code_still_works_at_it() {
    let node = start_node_with(|site| (site.ip_limit, site.subnet_limit) = (4, 5)).await;
    let (client, neighbour) = (node.create_client(), node.create_client_at("192.0.2.2"));
    client.request_token().await;
    extract_token(&redeem_pass_code(&client, &create_pass_code(&node).await).await);
    let start = async || TestStream::start(&client).await;
    let (mut a, mut b, mut c) = tokio::join!(start(), start(), start());
    let results =
        tokio::join!(a.complete_challenge(), b.complete_challenge(), c.complete_challenge());
    let results = <[Value; 3]>::from(results);
    assert_eq!(results.iter().filter(|result| result["type"] == "passed").count(), 2);
    for purpose in ["token", "stream"] {
        let error = client.request_puzzle(purpose).await;
        assert!(error["code"] == "rate_limited" && error["retry_after"].as_u64().unwrap() > 600);
    }
    assert_rejection_count(&node, "ip_limit", 3).await;

    assert_eq!(complete_camera_challenge(&neighbour).await["type"], "passed");
    assert_eq!(neighbour.request_puzzle("stream").await["code"], "rate_limited");
    assert_rejection_count(&node, "subnet_limit", 1).await;
    extract_token(&redeem_pass_code(&client, &create_pass_code(&node).await).await);
}

#[tokio::test]
async fn heavy_subnets_leave_the_reserve_to_fresh_visitors() {
    let node = start_node_with(|site| (site.allowance, site.mode) = (40, Mode::Adaptive)).await;
    let create_bot = |index| node.create_client_at(&format!("198.51.100.{index}"));
    assert_eq!(stockpile_and_redeem((0..50).map(create_bot)).await, 20);
    assert_rejection_count(&node, "subnet_share", 30).await;
    assert_eq!(create_bot(99).get_site_info().await["unseen"], false);

    assert_eq!(node.create_client().get_site_info().await["unseen"], true);
    assert_eq!(get_difficulty(&node.create_client()).await, 1000.0);
    let create_visitor = |index| node.create_client_at(&format!("2001:db8:{index}::1"));
    assert_eq!(stockpile_and_redeem((0..20).map(create_visitor)).await, 20);
}

#[tokio::test]
async fn a_solution_is_valid_once_and_for_its_own_purpose() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    let (valid, for_stream) =
        (client.solve_puzzle("token").await, client.solve_puzzle("stream").await);
    let unsolved = json!({ "ticket": valid["ticket"], "nonces": Vec::from_iter(0..64) });
    for invalid in [&unsolved, &for_stream] {
        assert_eq!(client.post_json("redeem", invalid).await["code"], "bad_answer");
    }
    assert!(client.post_json("redeem", &valid).await["token"].is_string());
    assert_eq!(client.post_json("redeem", &valid).await["code"], "bad_answer");
}

#[tokio::test]
async fn own_usage_raises_the_difficulty_then_shows_the_dialog_then_requires_the_camera() {
    let node = start_node_with(|site| {
        (site.mode, site.ip_limit, site.difficulty) = (Mode::Adaptive, 12, Some(200));
    })
    .await;
    let (client, fresh_client) = (node.create_client(), node.create_client_at("192.0.2.2"));
    // The difficulty doubles with every two tokens past the third.
    for (token_count, expected_difficulty, expected_invisible) in
        [(3, 200.0, true), (2, 400.0, true), (2, 800.0, false)]
    {
        for _ in 0..token_count {
            client.request_token().await;
        }
        assert!((0.9..=1.0).contains(&(get_difficulty(&client).await / expected_difficulty)));
        assert_eq!(client.get_site_info().await["unseen"], expected_invisible);
    }
    assert_eq!(stockpile_and_redeem(std::iter::repeat_n(client.clone(), 5)).await, 2);
    assert_eq!(complete_camera_challenge(&client).await["type"], "passed");
    assert_eq!(get_difficulty(&fresh_client).await, 200.0);
    assert_eq!(fresh_client.get_site_info().await["unseen"], true);
}

#[tokio::test]
async fn an_empty_allowance_gives_a_retry_time_and_a_pass_code_works_once() {
    let node = start_node_with(|site| {
        (site.allowance, site.contact) = (1, "help@shop.example".parse().ok());
    })
    .await;
    let client = node.create_client();
    client.request_token().await;
    let error = client.request_puzzle("token").await;
    assert_eq!(
        [&error["code"], &error["contact"]],
        ["allowance_empty", "mailto:help@shop.example"]
    );
    assert!((3000..=3600).contains(&error["retry_after"].as_u64().unwrap()));

    let code = create_pass_code(&node).await;
    assert_eq!(redeem_pass_code(&client, "0000-0000-0000").await["code"], "bad_code");
    let token = extract_token(&redeem_pass_code(&client, &code).await);
    assert_eq!(node.post_siteverify(&token).await["method"], "pass");
    assert_eq!(redeem_pass_code(&client, &code).await["code"], "bad_code");
}

#[tokio::test]
async fn raising_the_allowance_admits_visitors_at_once() {
    let node = start_node_with(|site| site.allowance = 12).await;
    let create_clients =
        || (0..30).map(|index| node.create_client_at(&format!("2001:db8:{index}::1")));
    assert_eq!(stockpile_and_redeem(create_clients()).await, 12);
    node.update_site(|site| site.allowance = 120).await;
    let metrics = node.get_admin_page("/metrics").await;
    let sample = metrics.lines().find(|line| line.starts_with("gaptcha_allowance_used{")).unwrap();
    assert!((0.09..=0.1).contains(&sample.rsplit(' ').next().unwrap().parse::<f64>().unwrap()));
    assert_eq!(stockpile_and_redeem(create_clients()).await, 30);
}

#[tokio::test]
async fn an_allowance_of_zero_offers_no_proof_of_work_and_no_retry_time() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    let solution = client.solve_puzzle("token").await;
    node.update_site(|site| site.allowance = 0).await;
    for error in [client.request_puzzle("token").await, client.post_json("redeem", &solution).await]
    {
        assert!(error["code"] == "allowance_empty" && error["retry_after"].is_null());
    }
    assert_eq!(client.get_site_info().await["work"], false);
    assert!(client.request_puzzle("stream").await["ticket"].is_string());
}

#[tokio::test]
async fn work_mode_never_offers_the_camera_and_allows_the_whole_limit() {
    let node = start_node_with(|site| (site.mode, site.ip_limit) = (Mode::Work, 4)).await;
    let client = node.create_client();
    for _ in 0..4 {
        let info = client.get_site_info().await;
        assert_eq!([&info["camera"], &info["work"], &info["unseen"]], [false, true, true]);
        client.request_token().await;
    }
    assert_eq!(client.request_puzzle("token").await["code"], "rate_limited");
    assert_eq!(client.request_puzzle("stream").await["code"], "no_camera");
}

#[tokio::test]
async fn requiring_gestures_rejects_earlier_work_tokens_on_every_node() {
    let node = start_node_with(|site| site.mode = Mode::Adaptive).await;
    let (client, second_node) = (node.create_client(), node.start_second_node(|_| {}).await);
    let (work_token, solution) = (client.request_token().await, client.solve_puzzle("token").await);
    node.update_site(|site| site.require = Requirement::Gesture).await;

    let info = second_node.create_client().get_site_info().await;
    assert_eq!([&info["camera"], &info["work"], &info["unseen"]], [true, false, false]);
    assert_eq!(client.post_json("redeem", &solution).await["code"], "allowance_empty");
    assert_eq!(
        client.post_json("renew", &json!({ "token": work_token })).await["code"],
        "bad_token"
    );
    // A visitor cannot lower the site's requirement by appending a field.
    let response = second_node.post_siteverify(&format!("{work_token}&require=any")).await;
    assert_eq!(response, build_verify_error("invalid-input-response"));
    let pass_response = redeem_pass_code(&client, &create_pass_code(&node).await).await;
    for response in [complete_camera_challenge(&client).await, pass_response] {
        assert_eq!(second_node.post_siteverify(&extract_token(&response)).await["success"], true);
    }
}

#[tokio::test]
async fn a_page_and_a_siteverify_call_can_require_gestures() {
    let node = start_node_with(|site| site.mode = Mode::Adaptive).await;
    let client = node.create_client();
    let info =
        client.post_json("site", &json!({ "sitekey": node.sitekey, "require": "gesture" })).await;
    assert_eq!([&info["work"], &info["unseen"]], [false, false]);

    let token = client.request_token().await;
    for (fields, code) in [
        ("require=gesture", "invalid-input-response"),
        ("require=gesture&require=any", "bad-request"),
        ("require=gestures", "bad-request"),
    ] {
        assert_eq!(
            node.post_siteverify(&format!("{token}&{fields}")).await,
            build_verify_error(code)
        );
    }
    assert_eq!(node.post_siteverify(&token).await["success"], true);
    let gesture_token = extract_token(&complete_camera_challenge(&client).await);
    assert_eq!(
        node.post_siteverify(&format!("{gesture_token}&require=gesture")).await["success"],
        true
    );
}

#[tokio::test]
async fn cidr_rules_deny_exempt_or_raise_limits_by_longest_prefix() {
    let node = TestNode::start(|config| config.limits.requests_per_minute = 20).await;
    let denied = node.create_client_at("192.0.2.200");
    let solution = denied.solve_puzzle("token").await;
    node.update_site(|site| {
        let rules = [
            ("192.0.2.0/24", CidrAction::Deny),
            ("192.0.2.1/32", CidrAction::Exempt),
            ("192.0.2.2/32", CidrAction::Limit(20)),
        ];
        let rules =
            rules.map(|(network, action)| CidrRule { network: network.parse().unwrap(), action });
        (site.ip_limit, site.subnet_limit, site.cidr_rules) = (4, 8, rules.into());
    })
    .await;
    for error in [
        denied.get_site_info().await,
        denied.request_puzzle("stream").await,
        denied.post_json("redeem", &solution).await,
    ] {
        assert!(error["code"] == "rate_limited" && error["retry_after"].is_null());
    }
    assert_rejection_count(&node, "denied", 3).await;
    for (ip, attempt_count, expected) in
        [("192.0.2.1", 30, 30), ("192.0.2.2", 30, 15), ("198.51.100.1", 9, 3)]
    {
        let clients = std::iter::repeat_n(node.create_client_at(ip), attempt_count);
        assert_eq!(stockpile_and_redeem(clients).await, expected, "{ip}");
    }
}

#[tokio::test]
async fn a_wrong_host_is_counted() {
    let node = TestNode::start(|_| {}).await;
    let client = TestClient { origin: "https://www.shop.example".into(), ..node.create_client() };
    assert!(client.get_site_info().await["message"].as_str().unwrap().contains("www.shop.example"));
    assert_rejection_count(&node, "wrong_host", 1).await;
}
