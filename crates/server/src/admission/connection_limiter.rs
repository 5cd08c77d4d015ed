//! Limits on a listener's open connections: in total, and per IP prefix.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::rejection::{Rejection, RejectionReason};
use super::source::IpPrefix;
use crate::config::LimitsConfig;

type ConnectionCounts = Arc<Mutex<HashMap<IpPrefix, u32>>>;

#[derive(Clone)]
pub(crate) struct ConnectionLimiter {
    permits: Arc<Semaphore>,
    max_total: u32,
    max_per_ip: u32,
    counts: ConnectionCounts,
}

/// Counts one connection toward an IP prefix until it is dropped.
pub(crate) struct IpConnectionPermit {
    counts: ConnectionCounts,
    prefix: IpPrefix,
}

impl ConnectionLimiter {
    pub(crate) fn new(limits: &LimitsConfig) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(limits.connections as usize)),
            max_total: limits.connections,
            max_per_ip: limits.connections_per_address,
            counts: ConnectionCounts::default(),
        }
    }

    /// Waits until the total is below its limit.
    pub(crate) async fn acquire_permit(&self) -> OwnedSemaphorePermit {
        self.permits.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    /// Whether enough connections are open that one IP prefix could be at its limit.
    pub(crate) fn may_limit_an_ip(&self) -> bool {
        self.max_total as usize - self.permits.available_permits() >= self.max_per_ip as usize
    }

    pub(crate) fn try_acquire_for_ip(&self, ip: IpAddr) -> Result<IpConnectionPermit, Rejection> {
        let (prefix, mut counts) = (IpPrefix::from(ip), self.counts.lock());
        let count = counts.entry(prefix).or_default();
        if self.max_per_ip > 0 && *count >= self.max_per_ip {
            return Err(RejectionReason::IpConnections.into());
        }
        *count += 1;
        Ok(IpConnectionPermit { counts: self.counts.clone(), prefix })
    }
}

impl Drop for IpConnectionPermit {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.counts.lock().entry(self.prefix) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
