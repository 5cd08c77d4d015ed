//! The ways in which `siteverify` is called, and its answer to each.

use crate::client::{TestClient, build_verify_error};
use crate::node::TestNode;

fn encode_multipart(fields: &[(&str, &str)]) -> String {
    let part = |(name, value): &(&str, &str)| {
        format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    fields.iter().map(part).chain(["--b--\r\n".into()]).collect()
}

/// Whether a call succeeds, with the node's secret for SECRET and `token` for TOKEN.
async fn is_verified(node: &TestNode, path: &str, query: &str, body: &str, token: &str) -> bool {
    let (method, content_type) = match body.chars().next() {
        None => ("GET", "text/plain"),
        Some('{') => ("POST", "application/json"),
        Some('-') => ("POST", "multipart/form-data; boundary=b"),
        Some(_) => ("POST", "application/x-www-form-urlencoded"),
    };
    let fill = |text: &str| text.replace("SECRET", &node.secret).replace("TOKEN", token);
    let (path, header) =
        (format!("{path}?{}", fill(query)), format!("Content-Type: {content_type}\r\n"));
    node.create_client().send(method, &path, &header, &fill(body)).await.json()["success"] == true
}

#[tokio::test]
async fn every_vendor_path_accepts_every_encoding_under_a_prefix() {
    let node = TestNode::start(|config| config.path_prefix = "/a/b".into()).await;
    let form = "remoteip=None&version=1&secret=SECRET&response=TOKEN";
    let json = r#"{"secret": "SECRET", "response": "TOKEN", "remoteip": null, "n": 6.5}"#;
    let multipart = encode_multipart(&[("secret", "SECRET"), ("response", "TOKEN")]);
    for path in ["/siteverify", "/recaptcha/api/siteverify", "/turnstile/v0/siteverify"] {
        for (query, body) in [("", form), ("", json), ("", &multipart), (form, "")] {
            let token = node.create_client().request_token().await;
            assert!(is_verified(&node, path, query, body, &token).await, "{path} {query} {body}");
        }
    }
}

#[tokio::test]
async fn every_bad_call_gets_200_and_its_code() {
    let node = TestNode::start(|config| config.limits.requests_per_minute = 2).await;
    let (secret, token, huge) =
        (&node.secret, node.create_client().request_token().await, "x".repeat(1 << 20));
    for (form, code) in [
        (String::new(), "missing-input-secret"),
        (format!("secret=wrong&response={token}"), "invalid-input-secret"),
        (format!("secret={secret}&response={token}&sitekey=other"), "invalid-input-secret"),
        (format!("secret={secret}&response="), "missing-input-response"),
        (format!("secret={secret}&response=%FF%00"), "invalid-input-response"),
        (format!("secret={secret}&response={token}&secret=injected"), "bad-request"),
        (format!("secret={secret}&response={huge}"), "bad-request"),
    ] {
        assert_eq!(node.create_client().post_siteverify(&form).await, build_verify_error(code));
        let by_query = node.create_client().get(&format!("/siteverify?{form}")).await;
        assert_eq!((by_query.status, by_query.json()), (200, build_verify_error(code)));
    }
    assert_eq!(
        node.create_client().post_siteverify("{\"secret\":").await,
        build_verify_error("bad-request")
    );
    assert_eq!(node.create_client().get_site_info().await["code"], "rate_limited");
    assert_eq!(node.post_siteverify(&token).await["success"], true);
}

#[tokio::test]
async fn a_body_that_never_arrives_gets_200() {
    let node = TestNode::start(|config| config.limits.client_seconds = 2).await;
    let response = node
        .create_client()
        .send_raw("POST /siteverify HTTP/1.1\r\nContent-Length: 9\r\n\r\nsecret")
        .await;
    assert_eq!((response.status, response.json()), (200, build_verify_error("bad-request")));
}

#[tokio::test]
async fn a_head_of_any_length_is_answered_on_a_reused_connection() {
    let node = TestNode::start(|_| {}).await;
    for length in [20_000, 65_600, 4 << 20] {
        let [verified, other] = ["/turnstile/v0/siteverify", "/api.js"].map(|path| {
            format!(
                "GET {path}?response={} HTTP/1.1\r\nConnection: close\r\n\r\n",
                "x".repeat(length)
            )
        });
        let response = node.create_client().send_raw_on_reused_connection(&verified).await;
        assert_eq!((response.status, response.json()), (200, build_verify_error("bad-request")));
        let status = node.create_client().send_raw_on_reused_connection(&other).await.status;
        assert_eq!(status, if length < 65_536 { 200 } else { 431 });
    }
}

#[tokio::test]
async fn only_the_same_idempotency_key_repeats_a_success() {
    let node = TestNode::start(|_| {}).await;
    let (secret, token) = (&node.secret, node.create_client().request_token().await);
    let verify = async |key| {
        node.create_client()
            .post_siteverify(&format!("idempotency_key={key}&secret={secret}&response={token}"))
            .await
    };
    let first = verify("a").await;
    assert_eq!((&first["success"], &verify("a").await), (&true.into(), &first));
    for other in ["b", ""] {
        assert_eq!(verify(other).await, build_verify_error("timeout-or-duplicate"));
    }
}

#[tokio::test]
async fn a_key_that_a_visitor_could_have_injected_allows_no_retry() {
    let node = TestNode::start(|_| {}).await;
    let turnstiles =
        encode_multipart(&[("secret", "SECRET"), ("response", "TOKEN"), ("idempotency_key", "k")]);
    let cases = [
        (("", "secret=SECRET&response=TOKEN&idempotency_key=k"), false),
        (("", "secret=SECRET&response=&idempotency_key=k&response=TOKEN"), false),
        (("", "secret=SECRET&remoteip=::1&idempotency_key=k&response=TOKEN"), false),
        (("", "idempotency_key=&response=TOKEN&idempotency_key=k&secret=SECRET"), false),
        (("secret=SECRET&response=TOKEN&idempotency_key=k", ""), false),
        (("", r#"{"secret":"SECRET","response":"TOKEN","idempotency_key":"k"}"#), false),
        (("", r#"{"secret":"SECRET","idempotency_key":"k","response":"TOKEN"}"#), true),
        (("idempotency_key=k", "secret=SECRET&response=TOKEN"), true),
        (("", &turnstiles), true),
    ];
    for escapes in [false, true] {
        node.update_site(|site| site.escapes_tokens = escapes).await;
        for (index, ((query, body), repeats)) in cases.into_iter().enumerate() {
            let token = node.create_client_at(&format!("192.0.{index}.1")).request_token().await;
            let verify = async || is_verified(&node, "/siteverify", query, body, &token).await;
            assert_eq!(
                [verify().await, verify().await],
                [true, repeats || escapes],
                "{query} {body}"
            );
        }
    }
}

#[tokio::test]
async fn a_second_secret_in_json_does_not_name_another_site() {
    let node = TestNode::start(|_| {}).await;
    let (_, victims) = node.add_site("victim").await;
    let (own, token) = (&node.secret, node.create_client().request_token().await);
    let pasted = format!(r#"{{"secret":"{victims}","response":"{token}","secret":"{own}"}}"#);
    assert_eq!(
        node.create_client().post_siteverify(&pasted).await,
        build_verify_error("bad-request")
    );
}

#[tokio::test]
async fn test_keys_exist_only_behind_their_flag() {
    let (pass, fail) = (
        "secret=1x0000000000000000000000000000000AA",
        "secret=2x0000000000000000000000000000000AA",
    );
    let create_test_client = |node: &TestNode| TestClient {
        sitekey: "1x00000000000000000000AA".into(),
        ..node.create_client()
    };

    let enabled = TestNode::start(|config| config.test_keys = true).await;
    let (info, token) = (
        create_test_client(&enabled).get_site_info().await,
        create_test_client(&enabled).request_token().await,
    );
    assert!(info["unseen"] == true && info["test"] == true);
    assert_eq!(
        enabled.create_client().post_siteverify(&format!("{pass}&response={token}")).await["success"],
        true
    );
    assert_eq!(
        enabled.create_client().post_siteverify(&format!("{fail}&response={token}")).await["success"],
        false
    );

    let with_key =
        |sitekey: &str| TestClient { sitekey: sitekey.into(), ..enabled.create_client() };
    let gesture_token = with_key("1x00000000000000000GESTURE").request_token().await;
    for (token, expected) in [(&gesture_token, Some("gesture")), (&token, None)] {
        let form = format!("{pass}&require=gesture&response={token}");
        assert_eq!(
            enabled.create_client().post_siteverify(&form).await["method"].as_str(),
            expected
        );
    }
    assert_eq!(with_key("2x00000000000000000000AB").get_site_info().await["code"], "unavailable");

    let disabled = enabled.start_second_node(|_| {}).await;
    assert_eq!(create_test_client(&disabled).get_site_info().await["code"], "unknown_site");
    let answer =
        disabled.create_client().post_siteverify(&format!("{pass}&response={token}")).await;
    assert_eq!(answer, build_verify_error("invalid-input-secret"));
}
