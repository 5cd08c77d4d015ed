//! Resolves a site key or a secret to a stored site, the demo or a test key.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gaptcha_store::{Catalog, CidrAction, CidrRule, Mode, Site, Store, StoreError, Timestamp};
use ipnet::IpNet;
use parking_lot::Mutex;

use crate::config::ServerConfig;
use crate::token::Signer;

pub(crate) const DEMO_SITEKEY: &str = "00000000-0000-4000-8000-00000000de30";
/// The demo protects nothing, so its secret is public and anyone can try `siteverify` with it.
pub(crate) const DEMO_SECRET: &str = "0x000000000000000000000000000000000000de30";

pub(crate) const HCAPTCHA_TEST_SECRET: &str = "0x0000000000000000000000000000000000000000";

/// The vendors' published test keys, which their client libraries use by default, and one of ours.
const TEST_SITEKEYS: [(&str, SiteKind); 7] = [
    ("6LeIxAcTAAAAAJcZVRqyHh71UMIEGNQ_MXjiZKhI", SiteKind::WorkTest),
    ("10000000-ffff-ffff-ffff-000000000001", SiteKind::WorkTest),
    ("1x00000000000000000000AA", SiteKind::WorkTest),
    ("1x00000000000000000000BB", SiteKind::WorkTest),
    ("2x00000000000000000000AB", SiteKind::FailingTest),
    ("2x00000000000000000000BB", SiteKind::FailingTest),
    ("1x00000000000000000GESTURE", SiteKind::GestureTest),
];
const TEST_SECRETS: [(&str, SecretOwner); 5] = [
    ("6LeIxAcTAAAAAGG-vFI1TnRWxMZNFuojJ4WifJWe", SecretOwner::AlwaysPass),
    (HCAPTCHA_TEST_SECRET, SecretOwner::AlwaysPass),
    ("1x0000000000000000000000000000000AA", SecretOwner::AlwaysPass),
    ("2x0000000000000000000000000000000AA", SecretOwner::AlwaysFail),
    ("3x0000000000000000000000000000000AA", SecretOwner::AlwaysSpent),
];

/// The gate waits this long for the store's revision before it uses the last snapshot.
const REFRESH_TIMEOUT: Duration = Duration::from_millis(500);
/// After a failed refresh, the gate does not ask the store for this long.
const REFRESH_RETRY_DELAY: Duration = Duration::from_secs(2);

/// Caches the [`SiteSnapshot`] of the store's current catalog.
pub(crate) struct SiteResolver {
    store: Arc<Store>,
    built_in: Arc<BuiltInSites>,
    cached: Mutex<Option<Arc<SiteSnapshot>>>,
    refresh_failed_at: Mutex<Option<Instant>>,
}

/// All sites and keys at one revision of the store.
pub(crate) struct SiteSnapshot {
    pub signer: Signer,
    catalog: Arc<Catalog>,
    built_in: Arc<BuiltInSites>,
    /// The networks that any site exempts or raises the limits of.
    raised_networks: Vec<IpNet>,
}

#[derive(Clone)]
pub(crate) struct ResolvedSite {
    pub site: Arc<Site>,
    pub kind: SiteKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SiteKind {
    Stored,
    Demo,
    /// A trivial puzzle earns a `work` token.
    WorkTest,
    /// A trivial puzzle earns a `gesture` token.
    GestureTest,
    /// Every request fails.
    FailingTest,
}

/// What a secret stands for at `siteverify`.
#[derive(Clone)]
pub(crate) enum SecretOwner {
    Site(Arc<Site>),
    AlwaysPass,
    AlwaysFail,
    AlwaysSpent,
}

/// The sites that are not in the store.
struct BuiltInSites {
    demo: Arc<Site>,
    always_serve_demo: bool,
    /// Empty without `--test-keys`.
    test_sites: Vec<ResolvedSite>,
}

impl SiteResolver {
    pub(crate) fn new(store: Arc<Store>, config: &ServerConfig) -> Self {
        let mut demo = Site::new("demo", Vec::new());
        (demo.key, demo.allowance) = (DEMO_SITEKEY.into(), config.demo_allowance);
        let test_keys = TEST_SITEKEYS.into_iter().filter(|_| config.test_keys);
        let built_in = BuiltInSites {
            demo: Arc::new(demo),
            always_serve_demo: config.demo,
            test_sites: test_keys.map(|(key, kind)| create_test_site(key, kind)).collect(),
        };
        Self {
            store,
            built_in: Arc::new(built_in),
            cached: Mutex::default(),
            refresh_failed_at: Mutex::default(),
        }
    }

    pub(crate) async fn get_snapshot(&self) -> Result<Arc<SiteSnapshot>, StoreError> {
        let catalog = self.store.get_catalog().await?;
        let mut cached = self.cached.lock();
        cached.take_if(|snapshot| !Arc::ptr_eq(&snapshot.catalog, &catalog));
        let create_snapshot = || Arc::new(SiteSnapshot::new(catalog, self.built_in.clone()));
        Ok(cached.get_or_insert_with(create_snapshot).clone())
    }

    /// The current snapshot or, while the store is down, the last one: checking a gate cookie needs
    /// only the keys and the rules.
    pub(crate) async fn get_snapshot_or_last(&self) -> Result<Arc<SiteSnapshot>, StoreError> {
        let failed_at = *self.refresh_failed_at.lock();
        if failed_at.is_none_or(|failed_at| failed_at.elapsed() >= REFRESH_RETRY_DELAY) {
            if let Ok(Ok(snapshot)) =
                tokio::time::timeout(REFRESH_TIMEOUT, self.get_snapshot()).await
            {
                return Ok(snapshot);
            }
            *self.refresh_failed_at.lock() = Some(Instant::now());
        }
        let last_snapshot = self.cached.lock().clone();
        match last_snapshot {
            Some(snapshot) => Ok(snapshot),
            None => self.get_snapshot().await,
        }
    }
}

impl SiteSnapshot {
    fn new(catalog: Arc<Catalog>, built_in: Arc<BuiltInSites>) -> Self {
        let rules = catalog.list_sites().into_iter().flat_map(|site| &site.cidr_rules);
        let raised = rules.filter(|rule| rule.action != CidrAction::Deny);
        let raised_networks = IpNet::aggregate(&raised.map(|rule| rule.network).collect());
        Self { signer: Signer::from_catalog(&catalog), catalog, built_in, raised_networks }
    }

    /// The demo's site, while it is served.
    pub(crate) fn demo_site(&self) -> Option<&Arc<Site>> {
        (self.built_in.always_serve_demo || self.catalog.is_empty()).then_some(&self.built_in.demo)
    }

    /// The stored sites by name, then the demo's.
    pub(crate) fn list_sites(&self) -> Vec<&Arc<Site>> {
        self.catalog.list_sites().into_iter().chain(self.demo_site()).collect()
    }

    pub(crate) fn find_site(&self, sitekey: &str) -> Option<ResolvedSite> {
        let stored = self.catalog.get_site(sitekey).map(|site| (site, SiteKind::Stored));
        let demo = self.demo_site().map(|site| (site, SiteKind::Demo));
        let tests = self.built_in.test_sites.iter().map(|test| (&test.site, test.kind));
        let (site, kind) =
            stored.into_iter().chain(demo).chain(tests).find(|(site, _)| site.key == sitekey)?;
        Some(ResolvedSite { site: site.clone(), kind })
    }

    pub(crate) fn find_secret_owner(&self, secret: &str, now: Timestamp) -> Option<SecretOwner> {
        let find_demo = || self.demo_site().filter(|_| secret == DEMO_SECRET);
        let has_test_keys = !self.built_in.test_sites.is_empty();
        let find_test = || TEST_SECRETS.into_iter().find(|test| has_test_keys && test.0 == secret);
        let site = self.catalog.find_site_by_secret(secret, now).or_else(find_demo);
        site.cloned().map(SecretOwner::Site).or_else(|| Some(find_test()?.1))
    }

    /// Whether a CIDR rule of any site exempts `ip` or raises its limits.
    pub(crate) fn has_raised_limits(&self, ip: IpAddr) -> bool {
        self.raised_networks.iter().any(|network| network.contains(&ip))
    }
}

impl SiteKind {
    pub(crate) fn is_test(self) -> bool {
        !matches!(self, Self::Stored | Self::Demo)
    }
}

/// A test site is an ordinary site with trivial puzzles, no dialog and no limits.
fn create_test_site(sitekey: &str, kind: SiteKind) -> ResolvedSite {
    let mut site = Site::new("test", Vec::new());
    (site.key, site.mode, site.difficulty) = (sitekey.into(), Mode::Adaptive, Some(1));
    site.cidr_rules = Vec::from(
        [IpNet::V4(<_>::default()), IpNet::V6(<_>::default())]
            .map(|network| CidrRule { network, action: CidrAction::Exempt }),
    );
    ResolvedSite { site: Arc::new(site), kind }
}
