//! Failed and abandoned challenges lock an address out of the camera, and out of nothing else.

use gaptcha_hand::Pose;
use serde_json::{Value, json};

use crate::camera::{NO_HAND_LEVEL, PANIC_LEVEL, TestStream, encode_gray_frame, encode_pose_frame};
use crate::client::TestClient;
use crate::node::TestNode;

async fn abandon_stream(client: &TestClient, frame: Vec<u8>, slow_link: bool) {
    let mut stream = TestStream::start(client).await;
    stream.send_frame(frame).await;
    let last = stream
        .send_and_receive(json!({ "type": "leave", "slow_link": slow_link }).to_string())
        .await;
    assert_eq!(last, Value::Null);
}

#[tokio::test]
async fn failures_cause_growing_lockouts_and_reveal_no_reason() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    let start = async || TestStream::start(&client).await;
    let (mut a, mut b, mut c) = tokio::join!(start(), start(), start());
    let mut failures =
        <[_; 3]>::from(tokio::join!(a.fail_challenge(), b.fail_challenge(), c.fail_challenge()));
    assert!(failures.iter_mut().any(|last| last["retry_after"].take().as_u64() > Some(5)));
    for mut last in failures {
        last["retry_after"].take();
        assert_eq!(last, json!({ "type": "failed", "retry_after": null, "steps_done": false }));
    }
    assert_eq!(client.request_puzzle("stream").await["code"], "wait");
    assert_eq!(node.post_siteverify(&client.request_token().await).await["success"], true);
    assert!(
        node.create_client_at("192.0.2.2").request_puzzle("stream").await["ticket"].is_string()
    );
    assert!(
        node.get_admin_page("/metrics")
            .await
            .contains(r#"outcome="failed",reason="wrong_poses"} 3"#)
    );
    let dashboard = node.get_admin_page(&format!("/{}", node.sitekey)).await;
    let row = dashboard.split("<li>").find(|row| row.contains("<code>wrong_poses</code>"));
    assert!(row.unwrap().contains("<b>3</b>"));
}

#[tokio::test]
async fn three_abandoned_challenges_are_free_and_the_fourth_starts_a_lockout() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    for _ in 0..5 {
        abandon_stream(&client, encode_gray_frame(NO_HAND_LEVEL, 64), false).await;
    }
    for _ in 0..4 {
        abandon_stream(&client, encode_pose_frame(Pose::None), false).await;
    }
    let error = client.request_puzzle("stream").await;
    assert!(error["code"] == "wait" && (1..=5).contains(&error["retry_after"].as_u64().unwrap()));
}

#[tokio::test]
async fn a_slow_link_counts_as_abandoned_and_not_as_failed() {
    let node = TestNode::start(|_| {}).await;
    for _ in 0..4 {
        abandon_stream(&node.create_client(), encode_pose_frame(Pose::None), true).await;
    }
    assert_eq!(node.create_client().request_puzzle("stream").await["code"], "wait");
    let metrics = node.get_admin_page("/metrics").await;
    assert!(metrics.contains(r#"outcome="left",reason="slow_link"} 4"#));
    assert!(
        metrics.lines().filter(|line| line.contains("failed")).all(|line| line.ends_with(" 0"))
    );
}

#[tokio::test]
async fn a_subnet_is_locked_out_once_its_failures_exceed_its_passes() {
    let node = TestNode::start(|config| config.limits.network_failures = 3).await;
    let create_host = |n: u32| node.create_client_at(&format!("2001:db8:1:{n}::1"));
    let abandon_from =
        async |n| abandon_stream(&create_host(n), encode_pose_frame(Pose::None), false).await;
    // One address uses up only its own share, which here is one failure.
    for n in [1, 1, 1, 2] {
        abandon_from(n).await;
    }
    let mut running = TestStream::start(&create_host(3)).await;
    abandon_from(4).await;
    let error = create_host(5).request_puzzle("stream").await;
    assert!(error["code"] == "wait" && (1..=600).contains(&error["retry_after"].as_u64().unwrap()));
    assert!(create_host(5).request_puzzle("token").await["ticket"].is_string());
    assert!(
        node.create_client_at("2001:db8:2::1").request_puzzle("stream").await["ticket"].is_string()
    );

    assert_eq!(running.complete_challenge().await["type"], "passed");
    assert!(create_host(5).request_puzzle("stream").await["ticket"].is_string());
}

#[tokio::test]
async fn each_pass_cancels_one_failure_of_its_address() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    for _ in 0..3 {
        assert_eq!(TestStream::start(&client).await.fail_challenge().await["retry_after"], 0);
        assert_eq!(TestStream::start(&client).await.complete_challenge().await["type"], "passed");
    }
}

#[tokio::test]
async fn a_panic_of_the_tracker_is_not_charged_to_the_visitor() {
    let node = TestNode::start(|_| {}).await;
    for _ in 0..5 {
        let mut stream = TestStream::start(&node.create_client()).await;
        stream.send_frame(encode_pose_frame(Pose::None)).await;
        assert_eq!(
            stream.send_frame(encode_gray_frame(PANIC_LEVEL, 64)).await["code"],
            "unavailable"
        );
    }
    assert!(node.create_client().request_puzzle("stream").await["ticket"].is_string());
}
