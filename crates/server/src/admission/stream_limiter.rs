//! Concurrency limits on one node's camera streams: per IP prefix, per subnet and in total.
//!
//! A stream cannot be evicted once a hand is detected. Streams without a detection incur no
//! backoff, so only they are evicted when a limit is reached.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::rejection::{Rejection, RejectionReason};
use super::source::IpPrefix;
use crate::config::LimitsConfig;

/// About the duration of a challenge, with jitter so that rejected clients do not retry together.
const RETRY_SECONDS: RangeInclusive<u64> = 3..=10;

pub(super) struct StreamLimiter {
    limits: LimitsConfig,
    hasher: RandomState,
    streams: Mutex<HashMap<u128, ActiveStream>>,
}

/// Counts a stream toward the limits until it is dropped.
pub struct StreamPermit<'a> {
    limiter: &'a StreamLimiter,
    id: u128,
    eviction: CancellationToken,
}

struct ActiveStream {
    ip_hash: u64,
    subnet_hash: u64,
    /// The time of admission, until the challenge starts.
    idle_since: Option<Instant>,
    eviction: CancellationToken,
}

impl StreamLimiter {
    pub(super) fn new(limits: LimitsConfig) -> Self {
        Self { limits, hasher: RandomState::new(), streams: Mutex::default() }
    }

    pub(super) fn active_count(&self) -> u32 {
        self.streams.lock().len() as u32
    }

    /// Whether [`acquire`](Self::acquire) would succeed now. Evicts nothing.
    pub(super) fn check_available(
        &self,
        ip: IpAddr,
        ip_limit: u32,
        capacity: u32,
    ) -> Result<(), Rejection> {
        let incoming = self.create_entry(ip);
        self.select_eviction_candidate(&self.streams.lock(), &incoming, ip_limit, capacity)
            .map(drop)
    }

    pub(super) fn acquire(
        &self,
        ip: IpAddr,
        ip_limit: u32,
        capacity: u32,
    ) -> Result<StreamPermit<'_>, Rejection> {
        let (incoming, mut streams) = (self.create_entry(ip), self.streams.lock());
        let candidate = self.select_eviction_candidate(&streams, &incoming, ip_limit, capacity)?;
        if let Some(evicted) = candidate.and_then(|id| streams.remove(&id)) {
            evicted.eviction.cancel();
        }
        let (id, eviction) = (rand::random(), incoming.eviction.clone());
        streams.insert(id, incoming);
        Ok(StreamPermit { limiter: self, id, eviction })
    }

    fn create_entry(&self, ip: IpAddr) -> ActiveStream {
        let prefix = IpPrefix::from(ip);
        ActiveStream {
            ip_hash: self.hasher.hash_one(prefix),
            subnet_hash: self.hasher.hash_one(prefix.to_subnet()),
            idle_since: Some(Instant::now()),
            eviction: CancellationToken::new(),
        }
    }

    /// The stream to evict so that `incoming` can start; `None` if no limit is reached.
    fn select_eviction_candidate(
        &self,
        streams: &HashMap<u128, ActiveStream>,
        incoming: &ActiveStream,
        ip_limit: u32,
        capacity: u32,
    ) -> Result<Option<u128>, Rejection> {
        let LimitsConfig { network_share, idle_seconds, .. } = self.limits;
        let subnet_limit = (capacity.saturating_mul(network_share) / 100).max(ip_limit);

        let mut subnet_counts = HashMap::<u64, u32>::new();
        for stream in streams.values() {
            *subnet_counts.entry(stream.subnet_hash).or_default() += 1;
        }
        let subnet_count = subnet_counts.get(&incoming.subnet_hash).copied().unwrap_or(0);
        let has_same_ip = |stream: &ActiveStream| stream.ip_hash == incoming.ip_hash;
        let ip_count = streams.values().filter(|stream| has_same_ip(stream)).count() as u32;
        let total_count = streams.len() as u32;

        // The narrowest limit that is reached, and the streams that count toward it.
        let (reason, is_counted): (_, &dyn Fn(&ActiveStream) -> bool) = if ip_count >= ip_limit {
            (RejectionReason::IpStreams, &has_same_ip)
        } else if subnet_count >= subnet_limit && total_count >= capacity / 2 {
            (RejectionReason::SubnetStreams, &|stream| stream.subnet_hash == incoming.subnet_hash)
        } else if total_count >= capacity {
            (RejectionReason::NodeStreams, &|_| true)
        } else {
            return Ok(None);
        };

        let candidates =
            streams.iter().filter(|(_, stream)| is_counted(stream)).filter_map(|(id, stream)| {
                let (idle_time, count) =
                    (stream.idle_since?.elapsed(), subnet_counts[&stream.subnet_hash]);
                // Without the second condition, a few subnets could fill the node by reconnecting.
                let is_evictable =
                    idle_time.as_secs() >= idle_seconds.into() || count > subnet_count + 1;
                is_evictable.then_some((count, idle_time, *id))
            });
        candidates.max().map(|(.., id)| Some(id)).ok_or_else(|| add_retry_jitter(reason))
    }
}

impl StreamPermit<'_> {
    /// Completes when the stream is evicted.
    pub(crate) async fn wait_for_eviction(&self) -> Rejection {
        self.eviction.cancelled().await;
        add_retry_jitter(RejectionReason::NodeStreams)
    }

    /// Makes the stream non-evictable. Fails if it is evicted already.
    pub fn mark_started(&self) -> Result<(), Rejection> {
        let mut streams = self.limiter.streams.lock();
        let stream = streams.get_mut(&self.id);
        stream.ok_or_else(|| add_retry_jitter(RejectionReason::NodeStreams))?.idle_since = None;
        Ok(())
    }
}

impl Drop for StreamPermit<'_> {
    fn drop(&mut self) {
        self.limiter.streams.lock().remove(&self.id);
    }
}

fn add_retry_jitter(reason: RejectionReason) -> Rejection {
    reason.with_retry_after(Duration::from_secs(rand::random_range(RETRY_SECONDS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: u32 = 32;
    const IP_LIMIT: u32 = 4;

    fn create_limiter(idle_seconds: u32) -> StreamLimiter {
        StreamLimiter::new(LimitsConfig { idle_seconds, ..LimitsConfig::default() })
    }

    fn create_ip(subnet: u16, host: u16) -> IpAddr {
        IpAddr::from([0x2001, 0xdb8, subnet, host, 0, 0, 0, 1])
    }

    fn acquire_permit(limiter: &StreamLimiter, ip: IpAddr) -> Option<StreamPermit<'_>> {
        limiter.acquire(ip, IP_LIMIT, CAPACITY).ok()
    }

    /// Starts a challenge for each of `ips` that is admitted.
    fn start_challenges(
        limiter: &StreamLimiter,
        ips: impl Iterator<Item = IpAddr>,
    ) -> Vec<StreamPermit<'_>> {
        let permits = ips.filter_map(|ip| acquire_permit(limiter, ip));
        permits.inspect(|permit| permit.mark_started().unwrap()).collect()
    }

    #[test]
    fn subnet_gets_half_of_an_idle_node_and_its_share_of_a_busy_one() {
        let limiter = create_limiter(0);
        let permits = [1, 2]
            .map(|subnet| start_challenges(&limiter, (0..99).map(|host| create_ip(subnet, host))));
        assert_eq!(permits.each_ref().map(Vec::len), [16, 8]);
        assert_eq!(start_challenges(&limiter, (0..99).map(|_| create_ip(3, 0))).len(), 4);
        assert_eq!(start_challenges(&limiter, (3..99).map(|subnet| create_ip(subnet, 0))).len(), 8);
        assert!(permits.iter().flatten().all(|permit| permit.mark_started().is_ok()));
    }

    #[test]
    fn few_addresses_cannot_fill_a_node_with_new_idle_streams() {
        let limiter = create_limiter(u32::MAX);
        let acquire = |subnet| acquire_permit(&limiter, create_ip(subnet, 0));
        let idle: Vec<_> = (0..32).map(|index| acquire(index % 8).unwrap()).collect();
        let visitors: Vec<_> = (100..200).filter_map(acquire).collect();
        assert!((0..8).all(|subnet| acquire(subnet).is_none()), "they must not evict a visitor");
        let count_active = |permits: &[StreamPermit]| {
            permits.iter().filter(|permit| permit.mark_started().is_ok()).count()
        };
        assert_eq!([count_active(&idle), count_active(&visitors)], [8, 24]);
    }

    #[test]
    fn idle_stream_is_evicted_only_for_a_limit_that_it_counts_toward() {
        let limiter = create_limiter(0);
        let acquire = |subnet| acquire_permit(&limiter, create_ip(subnet, 0)).unwrap();
        let (unrelated, idle) = (acquire(1), acquire(2));
        let _started = start_challenges(&limiter, (0..3).map(|_| create_ip(2, 0)));
        assert!(limiter.check_available(create_ip(2, 0), IP_LIMIT, CAPACITY).is_ok());
        assert!(!idle.eviction.is_cancelled());
        let _incoming = acquire(2);
        assert!(idle.mark_started().is_err() && unrelated.mark_started().is_ok());
    }
}
