//! A token verifies once, for its own site, while it lasts.

use std::time::Duration;

use futures_util::future::join_all;
use gaptcha_store::Timestamp;
use serde_json::json;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::client::{TestClient, build_verify_error, extract_token};
use crate::node::{HOST, TestNode};

#[tokio::test]
async fn a_token_verifies_once_and_reports_how_it_was_earned() {
    let start = OffsetDateTime::now_utc();
    let node = TestNode::start(|_| {}).await;
    let mut solution = node.create_client().solve_puzzle("token").await;
    (solution["action"], solution["cdata"]) = ("login".into(), "x".repeat(255).into());
    let response = node.create_client().post_json("redeem", &solution).await;
    assert_eq!((&response["expires_in"], &response["renewable"]), (&json!(300), &json!(true)));

    let mut verified = node.post_siteverify(&extract_token(&response)).await;
    let seconds = start.unix_timestamp()..=OffsetDateTime::now_utc().unix_timestamp();
    let format_second =
        |second| OffsetDateTime::from_unix_timestamp(second).unwrap().format(&Rfc3339);
    let timestamp = verified["challenge_ts"].take();
    assert!(
        seconds.map(format_second).any(|expected| timestamp == expected.unwrap()),
        "{timestamp}"
    );
    let expected = json!({
        "success": true, "error-codes": [], "challenge_ts": null, "hostname": HOST,
        "action": "login", "cdata": solution["cdata"], "method": "work", "score": 0.7,
    });
    assert_eq!(verified, expected);
    assert_eq!(
        node.post_siteverify(&extract_token(&response)).await,
        build_verify_error("timeout-or-duplicate")
    );
}

#[tokio::test]
async fn a_token_has_a_format_that_every_client_accepts() {
    let node = TestNode::start(|_| {}).await;
    let token = node.create_client().request_token().await;
    assert!((100..2000).contains(&token.len()));
    assert!(token.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)));
    let mut solution = node.create_client().solve_puzzle("token").await;
    solution["cdata"] = "x".repeat(256).into();
    assert_eq!(node.create_client().post_json("redeem", &solution).await["code"], "bad_request");
}

#[tokio::test]
async fn one_of_100_callers_on_two_nodes_gets_a_success() {
    let node = TestNode::start(|_| {}).await;
    let (token, second_node) =
        (node.create_client().request_token().await, node.start_second_node(|_| {}).await);
    let responses =
        join_all((0..100).map(|caller| [&node, &second_node][caller % 2].post_siteverify(&token)))
            .await;
    assert_eq!(responses.iter().filter(|response| response["success"] == true).count(), 1);
}

#[tokio::test]
async fn a_token_from_a_wrong_source_fails_and_spends_nothing() {
    let node = TestNode::start(|config| config.test_keys = true).await;
    let with_key = |sitekey: &str| TestClient { sitekey: sitekey.into(), ..node.create_client() };
    let (other_key, other_secret) = node.add_site("other").await;
    let other_deployment = TestNode::start_without_site(|_| {}).await;
    other_deployment
        .store
        .add_site(node.store.get_catalog().await.unwrap().get_site(&node.sitekey).unwrap())
        .await
        .unwrap();

    let valid_token = node.create_client().request_token().await;
    let other_sites = with_key(&other_key).request_token().await;
    for token in [
        other_sites.clone(),
        TestClient { url: other_deployment.info.url.clone(), ..node.create_client() }
            .request_token()
            .await,
        with_key("1x00000000000000000000AA").request_token().await,
        format!(
            "{}{}{}",
            &valid_token[..40],
            if &valid_token[40..41] == "A" { "B" } else { "A" },
            &valid_token[41..]
        ),
        valid_token[..valid_token.len() - 1].into(),
        node.create_client().request_puzzle("token").await["ticket"].as_str().unwrap().into(),
    ] {
        assert_eq!(
            node.post_siteverify(&token).await,
            build_verify_error("invalid-input-response")
        );
    }
    assert_eq!(node.post_siteverify(&valid_token).await["success"], true);
    let form = format!("secret={other_secret}&response={other_sites}");
    assert_eq!(node.create_client().post_siteverify(&form).await["success"], true);
}

#[tokio::test]
async fn an_expired_token_fails_and_its_renewals_verify_once_in_all() {
    let node = TestNode::start(|_| {}).await;
    let short_ttl_node = node.start_second_node(|config| config.limits.token_seconds = 1).await;
    let token = short_ttl_node.create_client().request_token().await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(node.post_siteverify(&token).await, build_verify_error("timeout-or-duplicate"));

    let renew = async || node.create_client().post_json("renew", &json!({ "token": token })).await;
    let (first, second) = (extract_token(&renew().await), extract_token(&renew().await));
    assert_eq!(node.post_siteverify(&second).await["success"], true);
    assert_eq!(node.post_siteverify(&first).await, build_verify_error("timeout-or-duplicate"));
    assert_eq!(renew().await["code"], "bad_token");
}

#[tokio::test]
async fn renewal_never_extends_past_half_an_hour() {
    let node = TestNode::start(|config| config.limits.token_seconds = 1800).await;
    let token = node.create_client().request_token().await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let renewed = node.create_client().post_json("renew", &json!({ "token": token })).await;
    assert_eq!(renewed["renewable"], false);
    assert!((1..1800).contains(&renewed["expires_in"].as_u64().unwrap()));
}

#[tokio::test]
async fn a_token_from_an_hcaptcha_widget_scores_on_the_risk_scale() {
    let node = TestNode::start(|_| {}).await;
    let mut solution = node.create_client().solve_puzzle("token").await;
    solution["vendor"] = "hcaptcha".into();
    let token = extract_token(&node.create_client().post_json("redeem", &solution).await);
    assert_eq!(node.post_siteverify(&token).await["score"], 0.3);
}

#[tokio::test]
async fn tokens_verify_after_a_rotation_only_during_its_overlap() {
    let node = TestNode::start(|_| {}).await;
    let (first, second) =
        (node.create_client().request_token().await, node.create_client().request_token().await);
    node.store.rotate_keys(Timestamp::now().plus_seconds(600)).await.unwrap();
    assert_eq!(node.post_siteverify(&first).await["success"], true);
    node.store.rotate_keys(Timestamp::now()).await.unwrap();
    assert_eq!(node.post_siteverify(&second).await, build_verify_error("invalid-input-response"));
    node.update_site(|site| site.rotate_secret(Timestamp::now())).await;
    assert_eq!(
        node.post_siteverify(&node.create_client().request_token().await).await,
        build_verify_error("invalid-input-secret")
    );
}

#[tokio::test]
async fn only_a_sites_own_hosts_get_puzzles() {
    let node = TestNode::start(|_| {}).await;
    for (origin, code) in [
        ("http://SHOP.example:8000", None),
        ("https://shop.example.evil.test", Some("wrong_host")),
        ("https://evil.test@shop.example", Some("wrong_host")),
        ("http://localhost", Some("wrong_host")),
        ("null", Some("wrong_host")),
    ] {
        let puzzle = TestClient { origin: origin.into(), ..node.create_client() }
            .request_puzzle("token")
            .await;
        assert_eq!(puzzle["code"].as_str(), code, "{origin}");
    }
}
