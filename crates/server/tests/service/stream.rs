//! Camera streams: good ones, bad ones, and too many.

use std::net::SocketAddr;
use std::time::Instant;

use gaptcha_challenge::OptionalPose;
use gaptcha_hand::{Frame, Movement, Pose};
use gaptcha_store::{ExtraPose, SiteMovement};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;

use crate::camera::{NO_HAND_LEVEL, PANIC_LEVEL, TestStream, encode_gray_frame, encode_pose_frame};
use crate::client::extract_token;
use crate::node::TestNode;

#[tokio::test]
async fn following_the_prompts_earns_a_gesture_token() {
    let node = TestNode::start(|_| {}).await;
    let mut solution = node.create_client().solve_puzzle("stream").await;
    solution["action"] = "signup".into();
    let (mut stream, _) =
        TestStream::start_with_solution(&node.create_client(), solution.clone()).await;
    let empty = stream.send_frame(encode_gray_frame(NO_HAND_LEVEL, 64)).await;
    assert!(empty["hand"].is_null() && empty["progress"]["prompt"].is_null());
    let seen = stream.send_frame(encode_pose_frame(Pose::None)).await;
    assert_eq!(seen["hand"][0], json!([0.708, 0.75]), "mirrored, in lengths of the short side");

    stream.send(json!({ "type": "more_time" }).to_string()).await;
    let later = stream.send_frame(encode_pose_frame(Pose::None)).await;
    assert!(later["progress"]["deadline"].as_u64() > seen["progress"]["deadline"].as_u64());

    let verified = node.post_siteverify(&extract_token(&stream.complete_challenge().await)).await;
    assert_eq!([&verified["method"], &verified["action"]], ["gesture", "signup"]);
    assert_eq!(
        TestStream::start_with_solution(&node.create_client(), solution).await.1["code"],
        "bad_answer"
    );
}

#[tokio::test]
async fn steps_without_confirmed_liveness_earn_no_token_and_reveal_no_reason() {
    let node = TestNode::start(|_| {}).await;
    let client = node.create_client();
    let start = json!({ "type": "start", "answer": client.solve_puzzle("stream").await, "variant": "still" });
    let mut stream = TestStream::connect(&client).await;
    stream.send_and_receive(start.to_string()).await;
    let mut last = stream.complete_challenge().await;
    assert!(last["retry_after"].take().is_u64());
    assert_eq!(last, json!({ "type": "failed", "retry_after": null, "steps_done": true }));
    let undecided = format!("gaptcha_undecided_total{{sitekey=\"{}\"}} 1", node.sitekey);
    assert!(node.get_admin_page("/metrics").await.contains(&undecided));
}

#[tokio::test]
async fn a_bad_message_ends_its_own_stream_with_a_reason_and_no_other() {
    let node = TestNode::start(|_| {}).await;
    let whole = encode_pose_frame(Pose::One);
    let cases: [(Message, _); 9] = [
        (whole[..whole.len() - 20].to_vec().into(), "bad_frame"),
        (encode_gray_frame(0, 1288).into(), "bad_frame"),
        (vec![0; Frame::MAX_BYTES + 1].into(), "bad_frame"),
        (b"\x89PNG\r\n".to_vec().into(), "bad_frame"),
        (Vec::new().into(), "bad_frame"),
        ("{".into(), "bad_request"),
        (r#"{"type":"pass_me"}"#.into(), "bad_request"),
        (r#"{"type":"leave","slow_link":6.5}"#.into(), "bad_request"),
        (encode_gray_frame(PANIC_LEVEL, 64).into(), "unavailable"),
    ];
    let mut other_stream = TestStream::start(&node.create_client()).await;
    other_stream.send(json!({ "type": "more_time" }).to_string()).await;
    for (message, code) in cases {
        let mut stream = TestStream::start(&node.create_client()).await;
        let mut last = stream.send_and_receive(message.clone()).await;
        while last["type"] == "dropped" {
            last = stream.send_and_receive(message.clone()).await;
        }
        assert_eq!([&last["type"], &last["code"]], ["refused", code], "{last}");
        assert!(stream.receive_message().await.is_null());
        assert_eq!(
            other_stream.send_frame(encode_pose_frame(Pose::None)).await["type"],
            "progress"
        );
    }
    assert_eq!(other_stream.complete_challenge().await["type"], "passed");
    assert_eq!(
        TestStream::connect(&node.create_client()).await.send_and_receive(whole).await["code"],
        "bad_request"
    );
}

#[tokio::test]
async fn a_sites_extra_poses_and_movements_reach_its_challenges() {
    let node = TestNode::start(|_| {}).await;
    node.update_site(|site| {
        (site.extra_poses, site.movements) = (vec![ExtraPose::Rock], vec![SiteMovement::ZoomIn]);
    })
    .await;
    TestStream::start(&node.create_client()).await;
    let config = node.challenge_configs.lock().pop().unwrap();
    assert_eq!(
        (config.extra_poses, config.movements),
        (vec![OptionalPose::Rock], vec![Movement::ZoomIn])
    );
}

#[tokio::test]
async fn one_address_cannot_hold_all_connections() {
    let node = TestNode::start(|config| {
        (config.limits.connections, config.limits.connections_per_address) = (8, 4);
        (config.limits.client_seconds, config.trusted_proxies) = (3600, Vec::new());
    })
    .await;
    let server_address = node.create_client().authority().parse().unwrap();
    let mut idle_connections = Vec::new();
    for _ in 0..20 {
        idle_connections.push(TcpStream::connect::<SocketAddr>(server_address).await.unwrap());
    }
    // The connections past the limit are closed, and the earlier ones stay open.
    assert_eq!(idle_connections[19].read(&mut [0]).await.unwrap(), 0);
    idle_connections[3].write_all(b"GET /healthz HTTP/1.1\r\n\r\n").await.unwrap();
    assert_eq!(idle_connections[3].read_u8().await.unwrap(), b'H');
    let metrics = node.get_admin_page("/metrics").await;
    assert!(metrics.contains(r#"node_rejections_total{reason="ip_connections"} 16"#), "{metrics}");
}

#[tokio::test]
async fn one_address_cannot_hold_all_of_a_proxys_connections() {
    let node = TestNode::start(|config| {
        (config.limits.connections, config.limits.connections_per_address) = (12, 4);
        config.limits.client_seconds = 3600;
    })
    .await;
    let head =
        b"POST /siteverify HTTP/1.1\r\nX-Forwarded-For: 192.0.2.9\r\nContent-Length: 9\r\n\r\n";
    let mut connections = Vec::new();
    for _ in 0..20 {
        let mut connection = TcpStream::connect(node.create_client().authority()).await.unwrap();
        connection.write_all(head).await.unwrap();
        connections.push(connection);
    }
    assert_eq!(
        node.post_siteverify(&node.create_client().request_token().await).await["success"],
        true
    );
}

#[tokio::test]
async fn an_idle_client_gets_a_timeout_error() {
    let node = TestNode::start(|config| config.limits.client_seconds = 2).await;
    let mut streams = [
        TestStream::connect(&node.create_client()).await,
        TestStream::start(&node.create_client()).await,
    ];
    for stream in &mut streams {
        assert_eq!(stream.receive_message().await["code"], "silent");
    }
}

#[tokio::test]
async fn a_flood_is_answered_in_order_mostly_dropped_and_then_closed() {
    let node = TestNode::start(|config| {
        (config.limits.frame_rate, config.limits.stream_frames) = (1, 41);
    })
    .await;
    let (mut stream, frame) =
        (TestStream::start(&node.create_client()).await, encode_gray_frame(NO_HAND_LEVEL, 64));
    for _ in 0..41 {
        stream.send(frame.clone()).await;
    }
    let mut dropped = 0;
    for index in 0..40 {
        let message = stream.receive_message().await;
        assert_eq!(message["frame"], index);
        dropped += u32::from(message["type"] == "dropped");
    }
    assert!(dropped >= 20);
    assert_eq!(stream.receive_message().await["code"], "stream_limit");
}

#[tokio::test]
async fn a_stream_ends_when_it_exceeds_its_byte_limit() {
    let node = TestNode::start(|config| config.limits.stream_megabytes = 1).await;
    let (mut stream, mut frame) =
        (TestStream::start(&node.create_client()).await, encode_gray_frame(NO_HAND_LEVEL, 64));
    frame.resize(Frame::MAX_BYTES - 1024, 0);
    for index in 0..4 {
        assert_eq!(stream.send_and_receive(frame.clone()).await["frame"], index);
    }
    assert_eq!(stream.send_and_receive(frame).await["code"], "stream_limit");
}

#[tokio::test]
async fn a_connection_past_the_limit_waits_until_a_slow_head_times_out() {
    let node = TestNode::start(|config| {
        (config.limits.connections, config.limits.client_seconds) = (1, 1);
    })
    .await;
    let start = Instant::now();
    let mut slow = TcpStream::connect(node.create_client().authority()).await.unwrap();
    slow.write_all(b"GET /healthz HTTP/1.1\r\n").await.unwrap();
    assert_eq!(node.create_client().get("/healthz").await.status, 200);
    assert!(start.elapsed().as_secs() >= 1);
}

#[tokio::test]
async fn new_streams_are_rejected_at_the_concurrency_limits() {
    let node = TestNode::start(|config| {
        (config.limits.streams, config.limits.streams_per_address) = (Some(2), 1);
        config.limits.idle_seconds = u32::MAX;
    })
    .await;
    let [first, second, third] =
        ["192.0.2.1", "192.0.3.1", "192.0.4.1"].map(|ip| node.create_client_at(ip));
    let solution = third.solve_puzzle("stream").await;
    let mut running = TestStream::start(&first).await;
    assert_eq!(first.request_puzzle("stream").await["code"], "rate_limited");
    let _also_running = TestStream::start(&second).await;
    let (_, error) = TestStream::start_with_solution(&third, solution.clone()).await;
    assert!(error["code"] == "busy" && error["retry_after"].as_u64() > Some(0));

    assert_eq!(running.complete_challenge().await["type"], "passed");
    assert_eq!(TestStream::start_with_solution(&third, solution).await.1["type"], "ready");
}

#[tokio::test]
async fn a_stream_without_a_hand_is_evicted_and_a_started_challenge_is_not() {
    let node = TestNode::start(|config| {
        (config.limits.streams, config.limits.idle_seconds) = (Some(1), 0);
    })
    .await;
    let [first, second] = ["192.0.2.1", "198.51.100.1"].map(|ip| node.create_client_at(ip));
    let spent = first.solve_puzzle("stream").await;
    let (mut idle, _) = TestStream::start_with_solution(&first, spent.clone()).await;
    let unspent = second.solve_puzzle("stream").await;
    assert_eq!(TestStream::start_with_solution(&second, spent).await.1["code"], "bad_answer");
    assert_eq!(idle.send_frame(encode_gray_frame(NO_HAND_LEVEL, 64)).await["type"], "progress");

    let (mut running, _) = TestStream::start_with_solution(&second, unspent).await;
    let error = idle.receive_message().await;
    assert!(error["code"] == "busy" && error["retry_after"].as_u64() > Some(0));
    running.send_frame(encode_pose_frame(Pose::None)).await;
    assert_eq!(first.request_puzzle("stream").await["code"], "busy");
    assert_eq!(running.complete_challenge().await["type"], "passed");
}

#[tokio::test]
async fn stopping_lets_a_running_challenge_finish() {
    let mut node = TestNode::start(|_| {}).await;
    let (client, second_node) = (node.create_client(), node.start_second_node(|_| {}).await);
    let mut stream = TestStream::start(&client).await;
    drop(node.stop.take());
    while client.get("/readyz").await.status == 200 {}
    assert_eq!(client.request_puzzle("stream").await["code"], "unavailable");
    assert_eq!(node.post_siteverify(&client.request_token().await).await["success"], true);

    let token = extract_token(&stream.complete_challenge().await);
    drop(stream);
    node.running.await.unwrap();
    assert_eq!(second_node.post_siteverify(&token).await["success"], true);
}

#[tokio::test]
async fn stopping_ends_a_challenge_that_exceeds_the_grace_period() {
    let mut node = TestNode::start(|config| config.limits.shutdown_seconds = 0).await;
    let mut stream = TestStream::start(&node.create_client()).await;
    drop(node.stop.take());
    assert_eq!(stream.receive_message().await["code"], "unavailable");
    drop(stream);
    node.running.await.unwrap();
}
