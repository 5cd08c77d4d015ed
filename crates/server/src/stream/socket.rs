//! A WebSocket that carries wire messages and frames, within the stream's limits.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use gaptcha_hand::Frame;
use tokio::time::{Instant, timeout, timeout_at};

use crate::config::LimitsConfig;
use crate::wire::{ApiError, ClientMessage, ErrorCode, ServerMessage};

/// How long a client gets to read the last message. Dropping a socket with unread frames resets the
/// connection, which can lose that message.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct StreamSocket {
    socket: WebSocket,
    limits: LimitsConfig,
    /// The deadline for the next frame. No other message keeps a stream alive.
    frame_deadline: Instant,
    message_count: u64,
    byte_count: u64,
}

pub(crate) enum IncomingMessage {
    Frame(Bytes),
    Text(ClientMessage),
}

/// Why a stream cannot continue.
pub(crate) enum StreamError {
    Disconnected,
    Rejected(ApiError),
}

impl StreamSocket {
    pub(crate) fn new(socket: WebSocket, limits: LimitsConfig) -> Self {
        let frame_deadline = Instant::now() + limits.client_timeout();
        Self { socket, limits, frame_deadline, message_count: 0, byte_count: 0 }
    }

    /// Cancel safe.
    pub(crate) async fn receive_message(&mut self) -> Result<IncomingMessage, StreamError> {
        loop {
            let received =
                timeout_at(self.frame_deadline, self.socket.recv()).await.map_err(|_| {
                    let seconds = self.limits.client_seconds;
                    let message = format!("no frame arrived within --client-seconds ({seconds})");
                    ErrorCode::IdleTimeout.with_message(message)
                })?;
            match received.ok_or(StreamError::Disconnected)?.map_err(convert_socket_error)? {
                Message::Binary(frame) => {
                    self.count_message(frame.len())?;
                    self.frame_deadline = Instant::now() + self.limits.client_timeout();
                    return Ok(IncomingMessage::Frame(frame));
                }
                Message::Text(text) => {
                    self.count_message(text.len())?;
                    let message = serde_json::from_str(&text)
                        .map_err(|error| ErrorCode::BadRequest.with_message(error))?;
                    return Ok(IncomingMessage::Text(message));
                }
                Message::Ping(data) | Message::Pong(data) => self.count_message(data.len())?,
                Message::Close(_) => return Err(StreamError::Disconnected),
            }
        }
    }

    pub(crate) async fn send_message(
        &mut self,
        message: &ServerMessage,
    ) -> Result<(), StreamError> {
        let text = serde_json::to_string(message).expect("wire types are serializable");
        let sent =
            timeout(self.limits.client_timeout(), self.socket.send(Message::text(text))).await;
        sent.ok().and_then(Result::ok).ok_or(StreamError::Disconnected)
    }

    pub(crate) async fn close(mut self, last_message: Option<ServerMessage>) {
        let close_handshake = async {
            if let Some(message) = last_message {
                _ = self.send_message(&message).await;
            }
            let close = CloseFrame { code: close_code::NORMAL, reason: "".into() };
            if self.socket.send(Message::Close(Some(close))).await.is_err() {
                // The client closed first, and reading flushes our reply.
                self.socket.recv().await;
                return;
            }
            while let Some(received) = self.socket.recv().await {
                if matches!(received, Ok(Message::Close(_)) | Err(_)) {
                    return;
                }
            }
            // The socket cannot be read after an oversized frame, so this waits for the timeout.
            std::future::pending().await
        };
        _ = timeout(CLOSE_TIMEOUT, close_handshake).await;
    }

    fn count_message(&mut self, byte_count: usize) -> Result<(), ApiError> {
        self.message_count += 1;
        self.byte_count += byte_count as u64;
        let LimitsConfig { stream_frames, stream_megabytes, .. } = self.limits;
        let message = if self.message_count > stream_frames.into() {
            format!("stream exceeded --stream-frames ({stream_frames})")
        } else if self.byte_count > u64::from(stream_megabytes) << 20 {
            format!("stream exceeded --stream-megabytes ({stream_megabytes})")
        } else {
            return Ok(());
        };
        Err(ErrorCode::StreamLimit.with_message(message))
    }
}

impl<T: Into<ApiError>> From<T> for StreamError {
    fn from(error: T) -> Self {
        Self::Rejected(error.into())
    }
}

fn convert_socket_error(error: axum::Error) -> StreamError {
    use tungstenite::error::{Error, ProtocolError};
    match error.into_inner().downcast_ref() {
        Some(Error::Capacity(_)) => ErrorCode::BadFrame
            .with_message(format!("a message exceeds {} bytes", Frame::MAX_BYTES))
            .into(),
        Some(Error::Protocol(ProtocolError::ResetWithoutClosingHandshake)) => {
            StreamError::Disconnected
        }
        Some(error @ (Error::Protocol(_) | Error::Utf8(_))) => {
            ErrorCode::BadRequest.with_message(error).into()
        }
        _ => StreamError::Disconnected,
    }
}
