//! Accepts connections, and serves each with hyper under time and memory limits.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::body::{Body as _, Incoming};
use hyper::server::conn::http1::{self, Parts};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;
use tower_service::Service as _;

use super::client_ip::resolve_client_ip;
use super::oversized_header::OversizedHeaderInterceptor;
use super::reporting::report_rejection;
use crate::admission::{ConnectionLimiter, IpConnectionPermit};
use crate::state::AppState;

/// The maximum size of a request's head, with the cookies of a shared domain.
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// A connection is closed gracefully at this age, also if its client never reads.
const MAX_CONNECTION_AGE: Duration = Duration::from_mins(5);
/// Without free file descriptors, `accept` fails immediately until a connection closes.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct HttpListener {
    pub socket: TcpListener,
    pub tls: Option<TlsAcceptor>,
}

/// A request extension. The connection counts toward the limits while a clone exists.
#[derive(Clone)]
pub(super) struct PeerConnection {
    pub ip: IpAddr,
    _permits: Arc<(OwnedSemaphorePermit, Option<IpConnectionPermit>)>,
}

trait AsyncSocket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> AsyncSocket for T {}

impl HttpListener {
    /// Serves until `state.closing` is cancelled, then waits for requests in flight.
    pub(crate) async fn serve(self, router: Router, state: &Arc<AppState>) {
        let connections = TaskTracker::new();
        let limiter = ConnectionLimiter::new(&state.config.limits);
        let accept_loop = async {
            loop {
                let permit = limiter.acquire_permit().await;
                let (socket, ip) = match self.socket.accept().await {
                    Ok((socket, address)) => (socket, address.ip().to_canonical()),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                        continue;
                    }
                };
                let Ok(ip_permit) = acquire_ip_permit(state, &limiter, ip) else { continue };
                _ = socket.set_nodelay(true);
                let peer = PeerConnection { ip, _permits: Arc::new((permit, ip_permit)) };
                let limiter = limiter.clone();
                let (tls, router, state) = (self.tls.clone(), router.clone(), state.clone());
                connections.spawn(async move {
                    let Some(tls) = tls else {
                        return serve_connection(Box::new(socket), peer, router, &limiter, &state)
                            .await;
                    };
                    let handshake =
                        timeout(state.config.limits.client_timeout(), tls.accept(socket));
                    if let Ok(Ok(socket)) = handshake.await {
                        serve_connection(Box::new(socket), peer, router, &limiter, &state).await;
                    }
                });
            }
        };
        state.closing.run_until_cancelled(accept_loop).await;
        drop(self);
        connections.close();
        connections.wait().await;
    }
}

/// `None` for a trusted proxy. An error closes the connection.
fn acquire_ip_permit(
    state: &AppState,
    limiter: &ConnectionLimiter,
    ip: IpAddr,
) -> io::Result<Option<IpConnectionPermit>> {
    let permit = (!state.config.is_trusted_proxy(ip)).then(|| limiter.try_acquire_for_ip(ip));
    permit
        .transpose()
        .map_err(|rejection| io::Error::other(report_rejection(state, None, rejection).message))
}

async fn serve_connection(
    socket: Box<dyn AsyncSocket>,
    peer: PeerConnection,
    router: Router,
    limiter: &ConnectionLimiter,
    state: &AppState,
) {
    let client_timeout = state.config.limits.client_timeout();
    let service = service_fn(move |mut request: hyper::Request<Incoming>| {
        // A body that a proxy streams holds the proxy's connection, so it counts toward its client.
        let is_proxied_body = limiter.may_limit_an_ip()
            && !request.body().is_end_stream()
            && state.config.is_trusted_proxy(peer.ip);
        let ip_permit = is_proxied_body.then(|| {
            acquire_ip_permit(
                state,
                limiter,
                resolve_client_ip(peer.ip, request.headers(), &state.config),
            )
        });
        request.extensions_mut().insert(peer.clone());
        let response = router.clone().call(request);
        async move {
            let _ip_permit = ip_permit.transpose()?;
            let Ok(response) = response.await;
            io::Result::Ok(response)
        }
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(client_timeout)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(OversizedHeaderInterceptor::new(socket)), service)
        .with_upgrades();
    tokio::select! {
        biased;
        _ = &mut connection => {}
        _ = timeout(MAX_CONNECTION_AGE, state.closing.cancelled()) => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            _ = timeout(client_timeout, &mut connection).await;
        }
    }
    if let Some(Parts { io, read_buf, .. }) = connection.into_parts() {
        let replacement = io.into_inner().send_replacement(&read_buf, &state.metrics);
        _ = timeout(client_timeout, replacement).await;
    }
}
