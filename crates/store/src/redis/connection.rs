//! One multiplexed connection to the primary, replaced whenever it fails or the primary changes.
//!
//! The redis crate's `ConnectionManager` neither reconnects after `READONLY` nor follows Sentinel,
//! and it fails the first request after a restart.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ConnectionAddr, ErrorKind, RedisResult, ServerErrorKind};
use tokio::sync::Mutex;

use super::endpoint::{REDIS_TIMEOUT, RedisEndpoint};

/// After a planned Sentinel failover the old primary accepts writes for several more seconds, so
/// waiting for an error would leave nodes on different servers.
const SENTINEL_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct PrimaryConnection {
    endpoint: RedisEndpoint,
    current: Mutex<Option<Arc<OpenConnection>>>,
}

struct OpenConnection {
    address: ConnectionAddr,
    connection: MultiplexedConnection,
}

impl PrimaryConnection {
    pub(super) fn new(endpoint: RedisEndpoint) -> Arc<Self> {
        let primary = Arc::new(Self { endpoint, current: Mutex::default() });
        if matches!(primary.endpoint, RedisEndpoint::Sentinel { .. }) {
            tokio::spawn(follow_sentinel(Arc::downgrade(&primary)));
        }
        primary
    }

    /// Runs `send` on the shared connection, and once more on a new one if that was closed or its
    /// server has become a replica. A timeout is not retried, because the command may still run.
    pub(super) async fn send_with_retry<T, F: Future<Output = RedisResult<T>>>(
        &self,
        send: impl Fn(MultiplexedConnection) -> F,
    ) -> RedisResult<T> {
        let mut may_retry = true;
        loop {
            let shared = with_timeout(self.get_shared()).await?;
            let error = match send(shared.connection.clone()).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            let is_obsolete = error.is_connection_dropped()
                || error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly);
            if is_obsolete || error.is_timeout() || error.is_unrecoverable_error() {
                self.current.lock().await.take_if(|current| Arc::ptr_eq(current, &shared));
            }
            if !is_obsolete || error.is_timeout() || !std::mem::take(&mut may_retry) {
                return Err(error);
            }
        }
    }

    /// A connection of the caller's own, for a blocking command.
    pub(super) async fn open_dedicated(&self) -> RedisResult<MultiplexedConnection> {
        Ok(with_timeout(self.connect()).await?.connection)
    }

    async fn get_shared(&self) -> RedisResult<Arc<OpenConnection>> {
        let mut current = self.current.lock().await;
        match &*current {
            Some(shared) => Ok(shared.clone()),
            None => Ok(current.insert(Arc::new(self.connect().await?)).clone()),
        }
    }

    async fn connect(&self) -> RedisResult<OpenConnection> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(REDIS_TIMEOUT))
            .set_response_timeout(Some(REDIS_TIMEOUT));
        let client = self.endpoint.find_primary().await?;
        let connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(OpenConnection { address: client.get_connection_info().addr().clone(), connection })
    }
}

async fn follow_sentinel(primary: Weak<PrimaryConnection>) {
    loop {
        tokio::time::sleep(SENTINEL_POLL_INTERVAL).await;
        let Some(primary) = primary.upgrade() else { return };
        // While no Sentinel answers, the current connection stays in use.
        if let Ok(client) = with_timeout(primary.endpoint.find_primary()).await {
            let address = client.get_connection_info().addr();
            primary.current.lock().await.take_if(|current| current.address != *address);
        }
    }
}

async fn with_timeout<T>(future: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    let result = tokio::time::timeout(REDIS_TIMEOUT, future).await;
    result.map_err(|_| io::Error::from(io::ErrorKind::TimedOut))?
}
