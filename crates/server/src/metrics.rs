//! Prometheus metrics since startup, and the hourly counters of the dashboard.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use gaptcha_challenge::Reason;
use gaptcha_store::{HourlyCounter, Site, Store, Timestamp};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use strum::VariantArray;

use crate::admission::RejectionReason;
use crate::limit_counters::{LIMIT_COUNTERS_KEY, describe_limit};
use crate::token::Method;
use crate::wire::ErrorCode;

/// The upper bounds of the histogram of a gesture challenge's duration.
pub(crate) const SOLVE_SECONDS: [u8; 10] = [4, 6, 8, 10, 12, 15, 20, 30, 45, 60];

/// Up to this many sites, every per-site series is exported before its first event. That is
/// about 50 series per site, so larger deployments export only [`ALERT_REASONS`] in advance.
const MAX_FULLY_INITIALIZED_SITES: usize = 200;
/// The reasons that deploy/alerts.yaml uses.
const ALERT_REASONS: [RejectionReason; 5] = [
    RejectionReason::AllowanceEmpty,
    RejectionReason::SubnetShare,
    RejectionReason::IpLimit,
    RejectionReason::SubnetLimit,
    RejectionReason::WrongHost,
];
/// The errors with which an admitted stream can end.
const STREAM_ERRORS: [ErrorCode; 7] = [
    ErrorCode::BadFrame,
    ErrorCode::BadRequest,
    ErrorCode::Busy,
    ErrorCode::IdleTimeout,
    ErrorCode::SlowLink,
    ErrorCode::StreamLimit,
    ErrorCode::Unavailable,
];
const GATE_RESULTS: [&str; 5] = ["allowed", "passed", "challenged", "denied", "issued"];
const VERIFICATION_RESULTS: [&str; 8] = [
    "success",
    "missing-input-secret",
    "invalid-input-secret",
    "missing-input-response",
    "invalid-input-response",
    "bad-request",
    "timeout-or-duplicate",
    "internal-error",
];

/// How a visitor's attempt ended.
#[derive(Clone, Copy)]
pub(crate) enum AttemptOutcome {
    Passed(Method),
    Failed(Reason),
    /// A stream ended without a verdict: with this error, or because the client disconnected.
    Abandoned(Option<ErrorCode>),
    Rejected(RejectionReason),
}

/// A stage of the dashboard's funnel. Issued tokens are counted as [`AttemptOutcome::Passed`].
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum FunnelStage {
    Opened,
    CameraOn,
    HandSeen,
    StepsDone,
    Verified,
}

/// Per site key, the count of each hour, event kind and detail.
type PendingCounters = HashMap<String, HashMap<(u32, &'static str, LabelValue), u32>>;
type LabelValue = Cow<'static, str>;
type LabelledFamily<M, V, const N: usize> = Family<[(&'static str, V); N], M>;

pub(crate) struct ServerMetrics {
    pub registry: Registry,
    pub store_ready: Gauge,
    pub streams: Gauge,
    pub capacity: Gauge,
    pub frame_cost: Gauge<f64, AtomicU64>,
    pub allowance_used: LabelledFamily<Gauge<f64, AtomicU64>, String, 1>,
    outcomes: LabelledFamily<Counter, LabelValue, 3>,
    gate_requests: LabelledFamily<Counter, LabelValue, 2>,
    node_rejections: LabelledFamily<Counter, &'static str, 1>,
    undecided: LabelledFamily<Counter, String, 1>,
    verifications: LabelledFamily<Counter, &'static str, 1>,
    frames: LabelledFamily<Counter, &'static str, 1>,
    reply_seconds: Histogram,
    solve_seconds: Histogram,
    pending_counters: Mutex<PendingCounters>,
}

impl ServerMetrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("gaptcha");
        macro_rules! register {
            ($($name:ident: $help:literal = $metric:expr,)*) => {{
                $(let $name = $metric;)*
                let metrics = Self { $($name,)* registry: Registry::default(), pending_counters: Mutex::default() };
                $(registry.register(stringify!($name), $help, metrics.$name.clone());)*
                Self { registry, ..metrics }
            }};
        }
        let metrics = register! {
            outcomes: "Outcomes of visitors' attempts" = Family::default(),
            gate_requests: "Decisions of the gate" = Family::default(),
            node_rejections: "Requests and connections rejected before their site was known" = Family::default(),
            undecided: "Challenges whose steps were done and whose liveness was inconclusive" = Family::default(),
            verifications: "Results of siteverify" = Family::default(),
            frames: "Frames received" = Family::default(),
            reply_seconds: "Latency from a frame's arrival to its reply" = Histogram::new(exponential_buckets(0.003125, 2.0, 8)),
            solve_seconds: "Duration of passed gesture challenges" = Histogram::new(SOLVE_SECONDS.map(f64::from)),
            store_ready: "Whether the store can issue and verify tokens" = Gauge::default(),
            streams: "Active camera streams" = Gauge::default(),
            capacity: "Camera streams that this node admits" = Gauge::default(),
            frame_cost: "Mean processing time of a frame, in seconds" = Gauge::default(),
            allowance_used: "Used fraction of a site's allowance" = Family::default(),
        };
        // `increase()` misses the first event of a series that does not start at 0.
        for result in VERIFICATION_RESULTS {
            _ = metrics.verifications.get_or_create(&[("result", result)]);
        }
        for result in ["judged", "dropped"] {
            _ = metrics.frames.get_or_create(&[("result", result)]);
        }
        for reason in [RejectionReason::RequestRate, RejectionReason::IpConnections] {
            _ = metrics.node_rejections.get_or_create(&[("reason", reason.into())]);
        }
        metrics
    }

    /// Creates the series of `sites` that do not exist yet, with the value 0.
    pub(crate) fn initialize_site_counters(&self, sites: &[&Arc<Site>]) {
        let (outcomes, gate_results) = if sites.len() <= MAX_FULLY_INITIALIZED_SITES {
            (AttemptOutcome::list_all(), &GATE_RESULTS[..])
        } else {
            (ALERT_REASONS.map(AttemptOutcome::Rejected).into(), &[][..])
        };
        for site in sites {
            for &outcome in &outcomes {
                _ = self.outcomes.get_or_create(&build_outcome_labels(site, outcome));
            }
            for &result in gate_results {
                _ = self.gate_requests.get_or_create(&build_gate_labels(site, result));
            }
            _ = self.undecided.get_or_create(&[("sitekey", site.key.clone())]);
        }
    }

    pub(crate) fn record_outcome(&self, site: &Site, outcome: AttemptOutcome) {
        self.outcomes.get_or_create(&build_outcome_labels(site, outcome)).inc();
        let (kind, reason) = outcome.to_labels();
        self.increment_hourly(site, kind, reason.into());
        if let AttemptOutcome::Rejected(rejection) = outcome
            && let Some(limit) = describe_limit(site, rejection)
        {
            self.increment_pending(
                LIMIT_COUNTERS_KEY,
                reason,
                format!("{limit}:{}", site.key).into(),
            );
        }
    }

    pub(crate) fn record_stage(&self, site: &Site, stage: FunnelStage) {
        self.increment_hourly(site, "stage", <&str>::from(stage).into());
    }

    pub(crate) fn record_gate_result(&self, site: &Site, result: &'static str) {
        debug_assert!(GATE_RESULTS.contains(&result), "{result} is not initialized");
        self.gate_requests.get_or_create(&build_gate_labels(site, result)).inc();
        self.increment_hourly(site, "gate", result.into());
    }

    pub(crate) fn record_node_rejection(&self, reason: RejectionReason) {
        self.node_rejections.get_or_create(&[("reason", reason.into())]).inc();
    }

    pub(crate) fn record_undecided(&self, site: &Site) {
        self.undecided.get_or_create(&[("sitekey", site.key.clone())]).inc();
    }

    pub(crate) fn record_solve_time(&self, site: &Site, duration: Duration) {
        self.solve_seconds.observe(duration.as_secs_f64());
        let bound = SOLVE_SECONDS.into_iter().find(|&bound| duration.as_secs_f32() <= bound.into());
        let detail = bound.map_or("more".into(), |bound| bound.to_string().into());
        self.increment_hourly(site, "seconds", detail);
    }

    pub(crate) fn record_frame(&self, was_judged: bool, latency: Duration) {
        let result = if was_judged { "judged" } else { "dropped" };
        self.frames.get_or_create(&[("result", result)]).inc();
        self.reply_seconds.observe(latency.as_secs_f64());
    }

    /// `result` is `success` or an error code.
    pub(crate) fn record_verification(&self, result: &'static str) {
        debug_assert!(VERIFICATION_RESULTS.contains(&result), "{result} is not initialized");
        self.verifications.get_or_create(&[("result", result)]).inc();
    }

    /// Writes the hourly counters to the store. If that fails they are discarded, to bound memory.
    pub(crate) async fn flush_counters(&self, store: &Store) {
        let pending = std::mem::take(&mut *self.pending_counters.lock());
        let mut counters = Vec::new();
        for (sitekey, counts) in pending {
            counters.extend(counts.into_iter().map(|((hour, kind, detail), count)| {
                let event = format!("{kind}:{detail}");
                HourlyCounter { sitekey: sitekey.clone(), hour, event, count }
            }));
        }
        if !counters.is_empty()
            && let Err(error) = store.add_counters(counters).await
        {
            tracing::error!(%error, "cannot save the hourly counters");
        }
    }

    fn increment_hourly(&self, site: &Site, kind: &'static str, detail: LabelValue) {
        self.increment_pending(&site.key, kind, detail);
    }

    fn increment_pending(&self, sitekey: &str, kind: &'static str, detail: LabelValue) {
        let key = (Timestamp::now().unix_hour(), kind, detail);
        let mut pending = self.pending_counters.lock();
        let counts = match pending.get_mut(sitekey) {
            Some(counts) => counts,
            None => pending.entry(sitekey.into()).or_default(),
        };
        *counts.entry(key).or_default() += 1;
    }
}

fn build_gate_labels(site: &Site, result: &'static str) -> [(&'static str, LabelValue); 2] {
    [("sitekey", site.key.clone().into()), ("result", result.into())]
}

fn build_outcome_labels(site: &Site, outcome: AttemptOutcome) -> [(&'static str, LabelValue); 3] {
    let (outcome, reason) = outcome.to_labels();
    [("sitekey", site.key.clone().into()), ("outcome", outcome.into()), ("reason", reason.into())]
}

impl AttemptOutcome {
    fn list_all() -> Vec<Self> {
        let passes = [Method::Gesture, Method::ProofOfWork, Method::PassCode].map(Self::Passed);
        let failures = Reason::VARIANTS.iter().copied().filter(|&reason| reason != Reason::Passed);
        (passes.into_iter())
            .chain(failures.map(Self::Failed))
            .chain(STREAM_ERRORS.map(Some).into_iter().chain([None]).map(Self::Abandoned))
            .chain(RejectionReason::VARIANTS.iter().copied().map(Self::Rejected))
            .collect()
    }

    /// The values of the labels `outcome` and `reason`.
    pub(crate) fn to_labels(self) -> (&'static str, &'static str) {
        match self {
            Self::Passed(method) => ("passed", method.into()),
            Self::Failed(reason) => ("failed", reason.into()),
            Self::Abandoned(code) => ("left", code.map_or("closed", Into::into)),
            Self::Rejected(reason) => ("turned_away", reason.into()),
        }
    }
}
