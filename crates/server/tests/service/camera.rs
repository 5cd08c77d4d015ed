//! A hand tracker that reads the pose from a frame's gray level, and the client's end of a stream.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use gaptcha_challenge::{Challenge, ChallengeConfig, Variant};
use gaptcha_hand::{Frame, Hand, HandTracker, Landmarks, Point, Pose, TrackingState};
use gaptcha_server::GestureBackend;
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use crate::client::TestClient;

pub(crate) const SCRIPT: [Pose; 2] = [Pose::One, Pose::Two];
/// The gray levels that stand for one pose.
const LEVELS_PER_POSE: u8 = 8;
pub(crate) const NO_HAND_LEVEL: u8 = Pose::ALL.len() as u8 * LEVELS_PER_POSE + LEVELS_PER_POSE / 2;
pub(crate) const PANIC_LEVEL: u8 = 250;

struct GrayLevelTracker;

impl HandTracker for GrayLevelTracker {
    fn track_hand(&mut self, _: &mut TrackingState, frame: &Frame) -> Option<Hand> {
        let gray = frame.rgb()[0];
        assert!(gray < PANIC_LEVEL - 5, "this frame makes the tracker panic");
        let point = |index| Point::new(30.0 + (index % 4) as f32, 36.0 - index as f32);
        Some(Hand::new(
            Landmarks(std::array::from_fn(point)),
            *Pose::ALL.get(usize::from(gray / LEVELS_PER_POSE))?,
        ))
    }
}

/// The challenge configurations that a backend was asked for.
pub(crate) type ConfigLog = Arc<Mutex<Vec<ChallengeConfig>>>;

/// Liveness is analyzed only in the `still` variant, where gray frames never confirm it.
pub(crate) fn create_fake_backend(config_log: ConfigLog) -> GestureBackend {
    let script = SCRIPT.map(<&str>::from).join(",");
    GestureBackend::new(vec![Box::new(GrayLevelTracker)]).with_challenge_factory(
        move |config, variant| {
            config_log.lock().push(config.clone());
            let challenge = Challenge::from_script(script.parse().unwrap());
            if variant == Variant::Still { challenge } else { challenge.without_liveness() }
        },
    )
}

pub(crate) fn encode_gray_frame(gray: u8, width: u32) -> Vec<u8> {
    let (mut bytes, pixels) = (Vec::new(), vec![gray; width as usize * 48 * 3]);
    JpegEncoder::new(&mut bytes).encode(&pixels, width, 48, ExtendedColorType::Rgb8).unwrap();
    bytes
}

pub(crate) fn encode_pose_frame(pose: Pose) -> Vec<u8> {
    encode_gray_frame(pose as u8 * LEVELS_PER_POSE + LEVELS_PER_POSE / 2, 64)
}

pub(crate) struct TestStream(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl TestStream {
    pub(crate) async fn connect(client: &TestClient) -> Self {
        let url = format!("{}/v1/stream", client.url.replacen("http", "ws", 1));
        let mut request = url.into_client_request().unwrap();
        request.headers_mut().insert("origin", client.origin.parse().unwrap());
        request.headers_mut().insert("x-forwarded-for", client.ip.parse().unwrap());
        Self(tokio_tungstenite::connect_async(request).await.unwrap().0)
    }

    /// Connects and sends `start`. Returns the server's first message too.
    pub(crate) async fn start_with_solution(client: &TestClient, solution: Value) -> (Self, Value) {
        let mut stream = Self::connect(client).await;
        let start = json!({ "type": "start", "answer": solution, "variant": "standard" });
        let first = stream.send_and_receive(start.to_string()).await;
        (stream, first)
    }

    pub(crate) async fn start(client: &TestClient) -> Self {
        let (stream, first) =
            Self::start_with_solution(client, client.solve_puzzle("stream").await).await;
        assert_eq!(first, json!({ "type": "ready" }));
        stream
    }

    pub(crate) async fn send(&mut self, message: impl Into<Message>) {
        self.0.send(message.into()).await.unwrap();
    }

    /// The next message, or null once the socket closes.
    pub(crate) async fn receive_message(&mut self) -> Value {
        match self.0.next().await {
            Some(Ok(Message::Text(text))) => serde_json::from_str(&text).unwrap(),
            _ => Value::Null,
        }
    }

    pub(crate) async fn send_and_receive(&mut self, message: impl Into<Message>) -> Value {
        self.send(message).await;
        self.receive_message().await
    }

    /// Sends a frame until it is judged.
    pub(crate) async fn send_frame(&mut self, jpeg: Vec<u8>) -> Value {
        loop {
            let message = self.send_and_receive(jpeg.clone()).await;
            if message["type"] != "dropped" {
                return message;
            }
        }
    }

    /// Sends the prompted poses until the stream ends, and returns the last message.
    pub(crate) async fn complete_challenge(&mut self) -> Value {
        self.send_poses(|progress| SCRIPT[progress["step"].as_u64().unwrap_or(0) as usize]).await
    }

    /// Holds one wrong pose after another.
    pub(crate) async fn fail_challenge(&mut self) -> Value {
        let wrong = [Pose::Fist, Pose::Palm, Pose::Four, Pose::Ell, Pose::Call];
        self.send_poses(|progress| wrong[progress["now"].as_u64().unwrap_or(0) as usize / 500 % 5])
            .await
    }

    async fn send_poses(&mut self, choose: impl Fn(&Value) -> Pose) -> Value {
        let mut message = Value::Null;
        loop {
            message = self.send_frame(encode_pose_frame(choose(&message["progress"]))).await;
            if message["type"] != "progress" {
                return message;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
