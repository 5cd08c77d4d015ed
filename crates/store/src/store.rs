//! The handle that callers use, over any backend.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::backend::{Backend, HourlyCounter, PendingConsume, RecordUpdate, SWEEP_INTERVAL};
use crate::batcher::Batcher;
use crate::bucket::{Bucket, BucketState};
use crate::catalog::{Catalog, KEYRING_RECORD, encode_record};
use crate::consume::{ConsumeRequest, ConsumeResult, SingleUseId};
use crate::error::StoreError;
use crate::memory::MemoryBackend;
use crate::timestamp::{CLOCK_SKEW, Clock, Timestamp};

/// How long a catalog is used without querying the database. An update waits this long before it
/// returns, so that by then every process sees it.
const CATALOG_CACHE_TTL: Duration = Duration::from_millis(50);
/// Below `siteverify`'s deadline: a store that is slower than this cannot verify a token.
const READINESS_TIMEOUT: Duration = Duration::from_secs(2);
/// The lifetime of the readiness probe's id: that of a puzzle, the shortest in use.
const PROBE_LIFETIME_SECONDS: u32 = 300;

/// A handle on one deployment's state. Any number of processes may share that state.
///
/// It works for as long as the Tokio runtime that opened it.
pub struct Store {
    backend: Arc<dyn Backend>,
    pub(crate) clock: Clock,
    /// `None` for the in-memory backend, which has no fixed cost per batch.
    batchers: Option<StoreBatchers>,
    cache: Mutex<Option<CachedCatalog>>,
}

type BucketQuery = (Vec<Bucket>, Timestamp);

struct StoreBatchers {
    consume: Batcher<PendingConsume, ConsumeResult>,
    bucket_states: Batcher<BucketQuery, Vec<BucketState>>,
}

struct CachedCatalog {
    catalog: Arc<Catalog>,
    validated_at: Instant,
    is_revalidating: bool,
}

impl Store {
    /// A store without persistence, for simulations. It sweeps expired ids and buckets by the `now`
    /// of each [`ConsumeRequest`], never by the system clock.
    pub fn in_memory() -> Self {
        let (backend, clock) = (Arc::new(MemoryBackend::default()), Arc::new(Timestamp::default));
        Self { backend, clock, batchers: None, cache: Mutex::default() }
    }

    /// The sites and keys. The first call on an empty store generates the signing key.
    pub async fn get_catalog(&self) -> Result<Arc<Catalog>, StoreError> {
        if let Some(cached) = &mut *self.cache.lock() {
            // One caller revalidates early, which prevents a stampede when the TTL ends.
            let age = cached.validated_at.elapsed();
            if age < CATALOG_CACHE_TTL / 2 || age < CATALOG_CACHE_TTL && cached.is_revalidating {
                return Ok(cached.catalog.clone());
            }
            cached.is_revalidating = true;
        }
        self.refresh_catalog().await
    }

    /// Redeems an id and charges buckets, atomically. `Consumed` survives a crash of this process.
    ///
    /// If the future is dropped while the request waits for SQLite's lock, nothing is consumed.
    pub async fn try_consume(&self, request: ConsumeRequest) -> Result<ConsumeResult, StoreError> {
        let retained_until = request.id.map(|id| id.expires_at + CLOCK_SKEW);
        let caller = Arc::new(());
        let pending = PendingConsume { request, caller: Arc::downgrade(&caller) };
        let result = match &self.batchers {
            Some(batchers) => batchers.consume.submit(pending).await?,
            None => self.backend.try_consume(vec![pending]).await?[0],
        };
        // A stall does not extend an id's lifetime.
        let has_expired = retained_until.is_some_and(|end| end <= (self.clock)());
        Ok(if has_expired { ConsumeResult::Stale } else { result })
    }

    /// Reverses one charge of `bucket`, unless it is full.
    pub async fn refund_unit(&self, bucket: Bucket) -> Result<(), StoreError> {
        self.backend.refund_unit(bucket).await
    }

    /// The idempotency hash with which `id` was redeemed, or `None` if it was not.
    pub async fn get_idempotency_hash(
        &self,
        id: &SingleUseId,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.backend.get_idempotency_hash(*id).await
    }

    /// The state of each of `buckets` at `now`.
    pub async fn get_bucket_states(
        &self,
        buckets: Vec<Bucket>,
        now: Timestamp,
    ) -> Result<Vec<BucketState>, StoreError> {
        match &self.batchers {
            Some(batchers) => batchers.bucket_states.submit((buckets, now)).await,
            None => Ok(query_buckets(&*self.backend, &[(buckets, now)]).await?.swap_remove(0)),
        }
    }

    /// Adds to the counters, which are retained for 30 days.
    pub async fn add_counters(&self, counters: Vec<HourlyCounter>) -> Result<(), StoreError> {
        self.backend.add_counters(counters).await
    }

    /// The counters of `sitekeys` in `hours`, unordered.
    pub async fn get_counters(
        &self,
        sitekeys: &[&str],
        hours: Range<u32>,
    ) -> Result<Vec<HourlyCounter>, StoreError> {
        self.backend.get_counters(sitekeys, hours).await
    }

    /// Succeeds only if a token could be issued and verified now: it reads the catalog, redeems a
    /// probe id and charges a bucket. However often it runs, it stores one id a second.
    pub async fn check_readiness(&self) -> Result<(), StoreError> {
        let check = async {
            if self.try_probe(&*self.get_catalog().await?).await? {
                return Ok(());
            }
            // The probe itself may have detected a rollback and started a new epoch.
            let is_ready = self.try_probe(&*self.refresh_catalog().await?).await?;
            is_ready.then_some(()).ok_or(StoreError::StaleProbe)
        };
        let result = tokio::time::timeout(READINESS_TIMEOUT, check).await;
        result.map_err(|_| StoreError::Timeout(READINESS_TIMEOUT))?
    }

    /// Deletes expired ids, full buckets and old counters. An open store does so every 10 seconds.
    pub async fn sweep_expired(&self) -> Result<(), StoreError> {
        self.backend.sweep_expired((self.clock)()).await
    }

    pub(crate) fn from_backend(backend: Arc<dyn Backend>, clock: Clock) -> Self {
        // Background tasks hold the backend only while they use it, so dropping the store closes it.
        let [for_consume, for_states, for_sweep] = [(); 3].map(|()| Arc::downgrade(&backend));
        let consume = Batcher::spawn(move |batch| {
            let backend = for_consume.upgrade().ok_or(StoreError::Stopped);
            async move { backend?.try_consume(batch).await }
        });
        let bucket_states = Batcher::spawn(move |queries: Vec<BucketQuery>| {
            let backend = for_states.upgrade().ok_or(StoreError::Stopped);
            async move { query_buckets(&*backend?, &queries).await }
        });
        tokio::spawn(sweep_periodically(for_sweep, clock.clone()));
        let batchers = Some(StoreBatchers { consume, bucket_states });
        Self { backend, clock, batchers, cache: Mutex::default() }
    }

    /// Compare-and-swap: writes the update that `plan_update` derives from the catalog, and retries
    /// if another process has changed the catalog meanwhile.
    pub(crate) async fn update_catalog<T>(
        &self,
        plan_update: impl Fn(&Catalog) -> Result<(RecordUpdate, T), StoreError>,
    ) -> Result<T, StoreError> {
        loop {
            let catalog = self.refresh_catalog().await?;
            let (update, output) = plan_update(&catalog)?;
            if update.records.is_empty() {
                return Ok(output);
            }
            if self.backend.write_records(catalog.version(), update).await? {
                tokio::time::sleep(CATALOG_CACHE_TTL).await;
                return Ok(output);
            }
        }
    }

    pub(crate) async fn refresh_catalog(&self) -> Result<Arc<Catalog>, StoreError> {
        loop {
            let validated_at = Instant::now();
            // Records read after the version are at least as new, which errs toward a reload.
            let version = self.backend.get_version((self.clock)()).await?;
            let previous = self.cache.lock().as_ref().map(|cached| cached.catalog.clone());
            let catalog = match previous {
                Some(catalog) if catalog.version() == version => catalog,
                _ => Arc::new(Catalog::from_records(version, self.backend.get_records().await?)?),
            };
            if catalog.keyring.is_empty() {
                let keyring = catalog.keyring.with_new_key(Timestamp::now());
                let records = vec![encode_record(KEYRING_RECORD, &keyring)];
                let update = RecordUpdate { records, starts_new_epoch: false };
                self.backend.write_records(version, update).await?;
                continue;
            }
            let cached =
                CachedCatalog { catalog: catalog.clone(), validated_at, is_revalidating: false };
            let replaced = self.cache.lock().replace(cached);
            if let Some(replaced) = replaced {
                log_epoch_change(&replaced.catalog, &catalog);
            }
            return Ok(catalog);
        }
    }

    /// Returns false if the store refuses a new id of `catalog`'s epoch.
    async fn try_probe(&self, catalog: &Catalog) -> Result<bool, StoreError> {
        let now = (self.clock)();
        let expires_at = Timestamp(now.0 - now.0 % 1_000_000).plus_seconds(PROBE_LIFETIME_SECONDS);
        let id = SingleUseId { value: [0; 16], expires_at, epoch: catalog.epoch };
        // A repeated id writes nothing, so the bucket is what detects a full disk.
        let bucket = Bucket::new("readiness", u32::MAX, Duration::from_secs(1));
        let (id_result, _) = tokio::try_join!(
            self.try_consume(ConsumeRequest::for_id(id, now)),
            self.try_consume(ConsumeRequest::for_buckets(vec![bucket], now)),
        )?;
        Ok(id_result != ConsumeResult::Stale)
    }
}

async fn query_buckets(
    backend: &dyn Backend,
    queries: &[BucketQuery],
) -> Result<Vec<Vec<BucketState>>, StoreError> {
    let buckets: Vec<_> = queries.iter().flat_map(|(buckets, _)| buckets).collect();
    let mut values = backend.get_bucket_values(&buckets).await?.into_iter();
    let states = queries.iter().map(|(buckets, now)| {
        let pairs = buckets.iter().zip(&mut values);
        pairs.map(|(bucket, value)| bucket.compute_state(value, *now)).collect()
    });
    Ok(states.collect())
}

async fn sweep_periodically(backend: Weak<dyn Backend>, clock: Clock) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(backend) = backend.upgrade() else { return };
        // The next sweep makes up for a failed one, and requests report the store's errors.
        _ = backend.sweep_expired(clock()).await;
    }
}

/// A rollback that starts an epoch can also lose sites, which only a running node can notice.
fn log_epoch_change(previous: &Catalog, current: &Catalog) {
    if previous.epoch == current.epoch {
        return;
    }
    tracing::warn!(
        "the store started a new epoch after a restart, failover, restore or clock correction; \
         tokens issued before it no longer verify"
    );
    let sites = previous.list_sites().into_iter();
    let lost_sites: Vec<_> =
        sites.filter(|site| current.get_site(&site.key).is_none()).map(|site| &site.name).collect();
    if !lost_sites.is_empty() {
        tracing::error!(
            ?lost_sites,
            "sites are missing from the store's new epoch; `gaptcha restore` or `gaptcha site \
             apply` brings them back"
        );
    }
}
