//! The seeded fault test: two nodes verify tokens and add sites while faults are injected.
//!
//! | Invariant | Check after each fault |
//! |---|---|
//! | No token verifies twice | Every unexpired token is verified again on every node. |
//! | No site is lost silently | Only a rollback loses sites, only those newer than its copy, and it is logged. |
//! | Readiness is accurate | A node that is ready issues and verifies a token, and every node becomes ready. |
//!
//! A token here is its single-use id. `GAPTCHA_FAULT_SEEDS=0..200` selects the seeds.

mod redis;
mod sqlite;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::join_all;
use gaptcha_store::{
    Backup, Clock, ConsumeRequest, ConsumeResult, OpenMode, SingleUseId, Site, Store, StoreError,
    StoreLocation, Timestamp,
};
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::redis::RedisDeployment;
use self::sqlite::SqliteDeployment;

const STEP_COUNT: usize = 12;
const DOUBLE_VERIFICATION: &str = "a token verified twice";
/// In seconds. Each jump is followed by a sweep, and may be corrected by a later one.
const CLOCK_OFFSETS: [i64; 8] = [0, 0, 0, 200, 400, 8 * 3600, -200, -3600];

type SiteNames = BTreeSet<String>;
type CheckResult = Result<(), String>;

/// A backend's processes and files.
trait FaultyDeployment {
    type Fault: Copy + Debug + 'static;
    const FAULTS: &[Self::Fault];

    async fn start() -> Self;

    fn location(&self) -> StoreLocation;

    /// Takes a copy of the store, which holds `sites`, for a later fault to roll back to.
    fn take_copy(&mut self, rng: &mut StdRng, sites: &SiteNames);

    /// Runs before `inject_fault`, and clears `nodes` if the fault needs them stopped.
    fn stop_nodes(&mut self, fault: Self::Fault, nodes: &mut Vec<Store>);

    /// Runs concurrently with verifications. A rollback returns the sites that must survive it.
    async fn inject_fault(&mut self, fault: Self::Fault, rng: &mut StdRng) -> Option<SiteNames>;

    /// What an operator does about nodes that are not ready after `fault`, if it needs one.
    fn repair_fault(&mut self, fault: Self::Fault, nodes: &mut Vec<Store>);
}

struct FaultRun {
    rng: StdRng,
    nodes: Vec<Store>,
    clock_offset_seconds: Arc<AtomicI64>,
    /// Each token, and whether it has verified.
    tokens: Vec<(SingleUseId, bool)>,
    sites: SiteNames,
    /// False gives each token the current epoch, as if the store did not check it.
    checks_epoch: bool,
}

impl FaultRun {
    fn create_clock(&self) -> Clock {
        let offset = self.clock_offset_seconds.clone();
        Arc::new(move || Timestamp(Timestamp::now().0 + offset.load(Ordering::Relaxed) * 1_000_000))
    }

    async fn start_nodes(&mut self, location: &StoreLocation) -> Result<(), StoreError> {
        while self.nodes.len() < 2 {
            let node = location.open_with_clock(OpenMode::CreateIfMissing, self.create_clock());
            self.nodes.push(node.await?);
        }
        Ok(())
    }

    async fn issue_token(&mut self, node_index: usize) -> Result<usize, StoreError> {
        let epoch = self.nodes[node_index].get_catalog().await?.epoch;
        let lifetime = [300, 1800][self.rng.random_range(0..2)];
        let expires_at = self.create_clock()().plus_seconds(lifetime);
        self.tokens.push((SingleUseId { value: self.rng.random(), expires_at, epoch }, false));
        Ok(self.tokens.len() - 1)
    }

    /// Verifies each of the tokens on all nodes at once. Errors count as refusals.
    async fn verify_tokens(&mut self, indexes: Range<usize>) -> CheckResult {
        let (now, checks_epoch) = (self.create_clock()(), self.checks_epoch);
        let tokens = indexes.map(|index| (index, self.tokens[index].0));
        let attempts = tokens.filter(|(_, id)| now < id.expires_at).flat_map(|(index, mut id)| {
            self.nodes.iter().map(move |node| async move {
                if !checks_epoch {
                    id.epoch = node.get_catalog().await.ok()?.epoch;
                }
                let result = node.try_consume(ConsumeRequest::for_id(id, now)).await.ok()?;
                (result == ConsumeResult::Consumed).then_some(index)
            })
        });
        for index in join_all(attempts).await.into_iter().flatten() {
            if std::mem::replace(&mut self.tokens[index].1, true) {
                return Err(DOUBLE_VERIFICATION.into());
            }
        }
        Ok(())
    }

    /// Issues and verifies tokens, and leaves some unverified.
    async fn generate_load(&mut self) -> CheckResult {
        for node_index in (0..self.nodes.len()).cycle().take(6) {
            if let Ok(index) = self.issue_token(node_index).await
                && index % 4 != 0
            {
                self.verify_tokens(index..index + 1).await?;
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(())
    }

    /// Returns the number of ready nodes.
    async fn check_readiness(&mut self) -> Result<usize, String> {
        let mut ready_count = 0;
        for node_index in 0..self.nodes.len() {
            if self.nodes[node_index].check_readiness().await.is_err() {
                continue;
            }
            let to_violation = |error| format!("a ready node failed: {error}");
            let index = self.issue_token(node_index).await.map_err(to_violation)?;
            let request = ConsumeRequest::for_id(self.tokens[index].0, self.create_clock()());
            match self.nodes[node_index].try_consume(request).await.map_err(to_violation)? {
                ConsumeResult::Consumed => self.tokens[index].1 = true,
                other => return Err(format!("a ready node refused a new token as {other:?}")),
            }
            ready_count += 1;
        }
        Ok(ready_count)
    }

    async fn check_sites(
        &mut self,
        surviving_sites: Option<SiteNames>,
        is_logged: impl Fn(&str) -> bool,
    ) -> CheckResult {
        let mut stored = SiteNames::new();
        for node in &self.nodes {
            // Unlike `get_catalog`, this bypasses the cache.
            node.create_backup().await.map_err(|error| error.to_string())?;
            let catalog = node.get_catalog().await.map_err(|error| error.to_string())?;
            stored = catalog.list_sites().iter().map(|site| site.name.clone()).collect();
        }
        if let Some(name) =
            surviving_sites.as_ref().unwrap_or(&self.sites).difference(&stored).next()
        {
            return Err(format!("site {name} is lost"));
        }
        if let Some(name) = self.sites.difference(&stored).find(|name| !is_logged(name)) {
            return Err(format!("the loss of site {name} is not logged"));
        }
        self.sites = stored;
        Ok(())
    }

    async fn run_step<D: FaultyDeployment>(
        &mut self,
        deployment: &mut D,
        backups: &mut Vec<Backup>,
        history: &mut Vec<String>,
    ) -> CheckResult {
        let (location, to_string) = (deployment.location(), |error: StoreError| error.to_string());
        if backups.is_empty() || self.rng.random_bool(0.4) {
            deployment.take_copy(&mut self.rng, &self.sites);
            backups.push(self.nodes[0].create_backup().await.map_err(to_string)?);
        }
        if self.rng.random_bool(0.4) {
            let site = Site::new(&format!("{:016x}", rand::random::<u64>()), Vec::new());
            self.nodes[1].add_site(&site).await.map_err(to_string)?;
            self.sites.insert(site.name);
        }
        self.generate_load().await?;

        let (log_start, mut surviving_sites) = (LOG.lock().len(), None);
        match self.rng.random_range(0..8) {
            0 | 1 => {
                let offset = *CLOCK_OFFSETS.choose(&mut self.rng).unwrap();
                history.push(format!("ClockOffset({offset})"));
                self.clock_offset_seconds.store(offset, Ordering::Relaxed);
                self.nodes[0].sweep_expired().await.map_err(to_string)?;
            }
            2 => {
                history.push("RestoreBackup".into());
                let backup = backups.choose(&mut self.rng).unwrap();
                self.nodes[0].restore_backup(backup, true).await.map_err(to_string)?;
            }
            _ => {
                let fault = *D::FAULTS.choose(&mut self.rng).unwrap();
                history.push(format!("{fault:?}"));
                deployment.stop_nodes(fault, &mut self.nodes);
                let mut rng = StdRng::seed_from_u64(self.rng.random());
                let injection = deployment.inject_fault(fault, &mut rng);
                let load_result;
                (load_result, surviving_sites) = tokio::join!(self.generate_load(), injection);
                load_result?;
                // A refusal to start is a valid response to a fault.
                _ = self.start_nodes(&location).await;
                self.verify_tokens(0..self.tokens.len()).await?;
                if self.check_readiness().await? < 2 {
                    history.push("Repair".into());
                    deployment.repair_fault(fault, &mut self.nodes);
                    self.start_nodes(&location).await.map_err(to_string)?;
                }
            }
        }
        self.verify_tokens(0..self.tokens.len()).await?;
        if self.check_readiness().await? < 2 {
            return Err(format!(
                "not ready: {:?}",
                join_all(self.nodes.iter().map(Store::check_readiness)).await
            ));
        }
        // A running node logs the sites' names, and a starting one the database's path.
        let path = location.data_directory.join("gaptcha.db").display().to_string();
        let is_logged = |name: &str| {
            let log = String::from_utf8_lossy(&LOG.lock()[log_start..]).into_owned();
            log.contains(name) || location.redis_url.is_none() && log.contains(&path)
        };
        self.check_sites(surviving_sites, is_logged).await
    }
}

/// The log of every test in this process, because the store also logs from its own threads.
static LOG: LazyLock<Mutex<Vec<u8>>> = LazyLock::new(|| {
    struct LogWriter;
    impl std::io::Write for LogWriter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            LOG.lock().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    tracing_subscriber::fmt().with_writer(|| LogWriter).init();
    Mutex::default()
});

async fn run_seed<D: FaultyDeployment>(seed: u64, checks_epoch: bool) -> CheckResult {
    LazyLock::force(&LOG);
    let mut deployment = D::start().await;
    let mut run = FaultRun {
        rng: StdRng::seed_from_u64(seed),
        nodes: Vec::new(),
        clock_offset_seconds: Arc::default(),
        tokens: Vec::new(),
        sites: SiteNames::new(),
        checks_epoch,
    };
    run.start_nodes(&deployment.location()).await.unwrap();
    run.check_readiness().await?;
    let (mut backups, mut history) = (Vec::new(), Vec::new());
    for _ in 0..STEP_COUNT {
        let result = run.run_step(&mut deployment, &mut backups, &mut history).await;
        result.map_err(|violation| format!("seed {seed}: {violation}, after {history:?}"))?;
    }
    Ok(())
}

async fn assert_invariants<D: FaultyDeployment>() {
    let seeds = std::env::var("GAPTCHA_FAULT_SEEDS").unwrap_or_else(|_| "0..3".into());
    let (first, end) = seeds.split_once("..").expect("GAPTCHA_FAULT_SEEDS is FIRST..END");
    let mut violations = Vec::new();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        violations.extend(run_seed::<D>(seed, true).await.err());
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

async fn assert_violation_without_the_epoch_check<D: FaultyDeployment>() {
    for seed in 0..10 {
        if run_seed::<D>(seed, false).await.is_err_and(|text| text.contains(DOUBLE_VERIFICATION)) {
            return;
        }
    }
    panic!("no seed verified a token twice");
}

#[tokio::test]
async fn sqlite_keeps_the_invariants() {
    assert_invariants::<SqliteDeployment>().await;
}

#[tokio::test]
async fn sqlite_violates_them_without_the_epoch_check() {
    assert_violation_without_the_epoch_check::<SqliteDeployment>().await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_keeps_the_invariants() {
    assert_invariants::<RedisDeployment>().await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_violates_them_without_the_epoch_check() {
    assert_violation_without_the_epoch_check::<RedisDeployment>().await;
}
