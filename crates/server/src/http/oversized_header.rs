//! Responds to a request whose head exceeds hyper's buffer.
//!
//! ruby-recaptcha sends the visitor's response in a query, so the visitor chooses the head's length.
//! hyper would answer 414 or 431 and reset the connection, which makes that client raise. It has no
//! setting for this, so its response is suppressed at the socket and replaced.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use crate::metrics::ServerMetrics;

/// No route responds with these.
const OVERSIZED_STATUSES: [&[u8]; 2] = [b" 414 ", b" 431 "];
const SITEVERIFY_BODY: &str = r#"{"success":false,"error-codes":["bad-request"]}"#;

/// A socket that suppresses hyper's response to an oversized head, and the shutdown after it.
pub(super) struct OversizedHeaderInterceptor<S> {
    socket: S,
    response_suppressed: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> OversizedHeaderInterceptor<S> {
    pub(super) fn new(socket: S) -> Self {
        Self { socket, response_suppressed: false }
    }

    /// Sends a response if one was suppressed. `head` is the start of the request.
    pub(super) async fn send_replacement(
        mut self,
        head: &[u8],
        metrics: &ServerMetrics,
    ) -> io::Result<()> {
        if !self.response_suppressed {
            return Ok(());
        }
        let path = head.split(|byte| b" ?".contains(byte)).nth(1).unwrap_or_default();
        let (status, body) = if path.ends_with(b"/siteverify") {
            metrics.record_verification("bad-request");
            ("200 OK\r\ncontent-type: application/json", SITEVERIFY_BODY)
        } else {
            ("431 Request Header Fields Too Large", "")
        };
        let length = body.len();
        let response = format!(
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.socket.write_all(response.as_bytes()).await?;
        self.socket.shutdown().await?;
        // Closing on a client that is still sending would reset its connection.
        tokio::io::copy(&mut self.socket, &mut tokio::io::sink()).await.map(drop)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for OversizedHeaderInterceptor<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for OversizedHeaderInterceptor<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let status = bytes.strip_prefix(b"HTTP/1.").and_then(|rest| rest.get(1..6));
        self.response_suppressed |=
            status.is_some_and(|status| OVERSIZED_STATUSES.contains(&status));
        if self.response_suppressed {
            return Poll::Ready(Ok(bytes.len()));
        }
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if self.response_suppressed {
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
