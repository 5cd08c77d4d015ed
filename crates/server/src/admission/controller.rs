//! Applies the admission policy to the store, and issues every puzzle and token.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use gaptcha_store::{
    Bucket, BucketState, ConsumeRequest, ConsumeResult, Mode, Requirement, SingleUseId, Site,
    Store, StoreError, Timestamp,
};

use super::backoff::{FailureBackoff, FailureKind};
use super::quota::{self, TokenQuota, WorkTerms};
use super::rejection::{AdmissionError, Rejection, RejectionReason};
use super::request_limiter::IpRateLimiter;
use super::source::Source;
use super::stream_limiter::{StreamLimiter, StreamPermit};
use crate::config::LimitsConfig;
use crate::token::{Method, PuzzleTicket, Signer, Token, TokenClaims};
use crate::wire::{PuzzlePurpose, PuzzleResponse, TokenResponse};

/// Long enough for an old phone at the highest difficulty. Puzzles at the base difficulty can be
/// stockpiled for this long.
const PUZZLE_TTL: Duration = Duration::from_mins(5);
/// A stream's puzzle has the base difficulty divided by this: imperceptible for a visitor, costly
/// for a flood.
const STREAM_DIFFICULTY_DIVISOR: u32 = 40;
/// Trades the number of store round trips against the latency of other requests.
const SITES_PER_QUERY: usize = 100;

/// Decides who may start a challenge, at what difficulty, and who gets a token.
pub struct AdmissionController {
    store: Arc<Store>,
    limits: LimitsConfig,
    has_camera: bool,
    stream_limiter: StreamLimiter,
    request_limiter: IpRateLimiter,
}

/// One client on one site at one time.
#[derive(Clone, Copy)]
pub struct AdmissionRequest<'a> {
    /// The site.
    pub site: &'a Site,
    /// The client's address.
    pub ip: IpAddr,
    /// The current keys.
    pub signer: &'a Signer,
    /// The current time.
    pub now: Timestamp,
}

impl AdmissionRequest<'_> {
    fn resolve_source(&self) -> Result<Source, Rejection> {
        Source::new(self.site, self.ip, self.signer)
    }
}

impl AdmissionController {
    /// `has_camera` says whether this node can judge camera streams.
    pub fn new(store: Arc<Store>, limits: LimitsConfig, has_camera: bool) -> Self {
        Self {
            stream_limiter: StreamLimiter::new(limits.clone()),
            request_limiter: IpRateLimiter::new(limits.requests_per_minute),
            store,
            limits,
            has_camera,
        }
    }

    /// Whether visitors of `site` can use the camera on this node.
    pub fn offers_camera(&self, site: &Site) -> bool {
        self.has_camera && site.mode != Mode::Work
    }

    /// Whether the settings of `site` let proof of work earn a token.
    pub fn offers_work(&self, site: &Site) -> bool {
        quota::check_work_enabled(site).is_ok()
    }

    /// Rejects a client that a CIDR rule denies.
    pub fn check_cidr_rules(&self, request: AdmissionRequest<'_>) -> Result<(), Rejection> {
        request.resolve_source().map(drop)
    }

    /// The terms for a proof-of-work token. Charges nothing.
    pub async fn get_work_terms(
        &self,
        request: AdmissionRequest<'_>,
    ) -> Result<WorkTerms, AdmissionError> {
        let (source, base_difficulty) = (request.resolve_source()?, self.base_difficulty(request));
        quota::check_work_enabled(request.site)?;
        if source.is_exempt {
            return Ok(WorkTerms::exempt(base_difficulty));
        }
        let quota = self.build_quota(request, &source);
        let states = self.store.get_bucket_states(quota.build_work_buckets(), request.now).await?;
        Ok(quota.decide_work(&states, base_difficulty)?)
    }

    /// Consumes a solved puzzle's ticket and charges its quotas in one atomic operation, then
    /// issues the token.
    pub async fn issue_work_token(
        &self,
        request: AdmissionRequest<'_>,
        ticket_id: SingleUseId,
        claims: TokenClaims,
    ) -> Result<TokenResponse, AdmissionError> {
        let source = request.resolve_source()?;
        quota::check_work_enabled(request.site)?;
        let quota = self.build_quota(request, &source);
        let buckets = if source.is_exempt { Vec::new() } else { quota.build_work_buckets() };
        if self.try_charge(request, Some(ticket_id), buckets).await?.is_some()
            && let Some(delay) =
                self.try_charge(request, Some(ticket_id), quota.build_excess_work_buckets()).await?
        {
            // The states identify the limit, unless it was replenished in the meantime.
            self.get_work_terms(request).await?;
            return Err(RejectionReason::SubnetShare.with_retry_after(delay).into());
        }
        Ok(self.sign_new_token(request, claims))
    }

    /// Checks that a stream could start now and earn a token. Charges and evicts nothing.
    pub async fn check_stream(
        &self,
        request: AdmissionRequest<'_>,
        stream_capacity: u32,
    ) -> Result<(), AdmissionError> {
        let ip_limit = self.check_stream_quotas(request).await?;
        Ok(self.stream_limiter.check_available(request.ip, ip_limit, stream_capacity)?)
    }

    /// Consumes a solved puzzle's ticket and admits a stream. A rejection by a quota leaves the
    /// ticket unconsumed, and a consumed ticket evicts no other stream.
    pub async fn start_stream(
        &self,
        request: AdmissionRequest<'_>,
        ticket_id: SingleUseId,
        stream_capacity: u32,
    ) -> Result<StreamPermit<'_>, AdmissionError> {
        let ip_limit = self.check_stream_quotas(request).await?;
        self.stream_limiter.check_available(request.ip, ip_limit, stream_capacity)?;
        self.try_charge(request, Some(ticket_id), Vec::new()).await?;
        Ok(self.stream_limiter.acquire(request.ip, ip_limit, stream_capacity)?)
    }

    /// Charges the source's quotas in one atomic operation, then issues the token of a passed
    /// camera challenge. The pass cancels one earlier failure.
    pub async fn issue_gesture_token(
        &self,
        request: AdmissionRequest<'_>,
        claims: TokenClaims,
    ) -> Result<TokenResponse, AdmissionError> {
        let source = request.resolve_source()?;
        if source.is_exempt {
            return Ok(self.sign_new_token(request, claims));
        }
        let quota = self.build_quota(request, &source);
        let buckets = Vec::from(quota.build_source_buckets());
        if let Some(delay) = self.try_charge(request, None, buckets.clone()).await? {
            quota
                .check_source_limits(&self.store.get_bucket_states(buckets, request.now).await?)?;
            return Err(RejectionReason::IpLimit.with_retry_after(delay).into());
        }
        let backoff = self.build_backoff(&source);
        for bucket in
            [backoff.build_failure_bucket()].into_iter().chain(backoff.build_subnet_bucket())
        {
            // The token is already charged, so a failed refund must not withhold it.
            if let Err(error) = self.store.refund_unit(bucket).await {
                tracing::error!(%error, "cannot credit a pass to the failure count");
            }
        }
        Ok(self.sign_new_token(request, claims))
    }

    /// Consumes a pass code and issues its token. The source is charged, but neither its limits nor
    /// a CIDR rule reject it: the code is the owner's remedy for a visitor whom those lock out.
    pub async fn issue_pass_code_token(
        &self,
        request: AdmissionRequest<'_>,
        code: &str,
        claims: TokenClaims,
    ) -> Result<TokenResponse, AdmissionError> {
        if !self.store.redeem_pass_code(&request.site.key, code).await? {
            return Err(AdmissionError::InvalidPassCode);
        }
        if let Ok(source) = request.resolve_source()
            && !source.is_exempt
        {
            let buckets = self.build_quota(request, &source).build_source_buckets();
            // The code is already consumed, so a failed charge must not withhold the token.
            if let Err(error) = self.try_charge(request, None, buckets.into()).await {
                tracing::error!(%error, "cannot charge a pass code to its source");
            }
        }
        Ok(self.sign_new_token(request, claims))
    }

    /// Counts a failure, and returns the delay before the source may use the camera again.
    pub async fn record_failure(
        &self,
        request: AdmissionRequest<'_>,
        kind: FailureKind,
    ) -> Result<Duration, AdmissionError> {
        let Some(source) = request.resolve_source().ok().filter(|source| !source.is_exempt) else {
            return Ok(Duration::ZERO);
        };
        let backoff = self.build_backoff(&source);
        if let Some(buckets) = backoff.build_subnet_charges() {
            self.try_charge(request, None, buckets).await?;
        }
        let failures = vec![backoff.build_failure_bucket()];
        self.try_charge(request, None, failures.clone()).await?;
        let failure_states = self.store.get_bucket_states(failures, request.now).await?;
        if let Some(lockout) = backoff.build_lockout_charge(kind, &failure_states[0]) {
            self.try_charge(request, None, vec![lockout]).await?;
        }
        let states =
            self.store.get_bucket_states(backoff.build_check_buckets(), request.now).await?;
        let rejection = backoff.check_lockout(&states).err();
        Ok(rejection.and_then(|rejection| rejection.retry_after).unwrap_or_default())
    }

    /// The used fraction of each site's allowance, from 0 to 1.
    pub async fn get_allowance_usage(
        &self,
        sites: &[&Arc<Site>],
        now: Timestamp,
    ) -> Result<Vec<f64>, StoreError> {
        let mut states: Vec<BucketState> = Vec::new();
        for sites in sites.chunks(SITES_PER_QUERY) {
            let buckets = sites.iter().map(|site| quota::build_allowance_bucket(site)).collect();
            states.extend(self.store.get_bucket_states(buckets, now).await?);
        }
        let pairs = sites.iter().zip(&states);
        Ok(pairs.map(|(site, state)| quota::compute_allowance_usage(site, state)).collect())
    }

    pub(crate) fn issue_work_puzzle(
        &self,
        request: AdmissionRequest<'_>,
        terms: WorkTerms,
    ) -> PuzzleResponse {
        create_puzzle(request, PuzzlePurpose::Token, terms.difficulty)
    }

    pub(crate) fn issue_stream_puzzle(&self, request: AdmissionRequest<'_>) -> PuzzleResponse {
        let difficulty = self.base_difficulty(request) / STREAM_DIFFICULTY_DIVISOR;
        create_puzzle(request, PuzzlePurpose::Stream, difficulty)
    }

    /// Signs an unspent token again with a later expiry. Charges nothing.
    pub(crate) async fn renew_token(
        &self,
        request: AdmissionRequest<'_>,
        token: Token,
    ) -> Result<TokenResponse, AdmissionError> {
        let is_renewable = request.now < token.id.expires_at
            && token.id.epoch == request.signer.epoch()
            && is_method_accepted(token.claims.method, request.site.require)
            && self.store.get_idempotency_hash(&token.id).await?.is_none();
        if !is_renewable {
            return Err(AdmissionError::NotRenewable);
        }
        Ok(token.sign(request.signer, request.now, self.token_ttl()))
    }

    /// Counts one widget request against the per-IP rate limit of this node.
    pub(crate) fn check_request_rate(&self, ip: IpAddr) -> Result<(), Rejection> {
        self.request_limiter.try_acquire(ip)
    }

    pub(crate) fn active_stream_count(&self) -> u32 {
        self.stream_limiter.active_count()
    }

    /// Frees the memory of rate-limit keys that are back at their initial state.
    pub(crate) fn remove_expired_keys(&self) {
        self.request_limiter.remove_expired_keys();
    }

    /// Applies the stored limits to a new stream, and returns the address's concurrency limit.
    async fn check_stream_quotas(
        &self,
        request: AdmissionRequest<'_>,
    ) -> Result<u32, AdmissionError> {
        let source = request.resolve_source()?;
        if request.site.mode == Mode::Work {
            return Err(Rejection::from(RejectionReason::WorkMode).into());
        }
        if source.is_exempt {
            return Ok(u32::MAX);
        }
        let (quota, backoff) = (self.build_quota(request, &source), self.build_backoff(&source));
        let mut buckets = Vec::from(quota.build_source_buckets());
        let failure_index = buckets.len();
        buckets.push(backoff.build_failure_bucket());
        buckets.extend(backoff.build_check_buckets());
        let states = self.store.get_bucket_states(buckets, request.now).await?;
        quota.check_source_limits(&states[..failure_index])?;
        backoff.check_lockout(&states[failure_index + 1..])?;
        Ok(backoff.compute_stream_limit(&states[failure_index]))
    }

    /// Consumes `ticket_id` and charges `buckets`, all or none. Returns the delay if one is empty.
    async fn try_charge(
        &self,
        request: AdmissionRequest<'_>,
        ticket_id: Option<SingleUseId>,
        buckets: Vec<Bucket>,
    ) -> Result<Option<Duration>, AdmissionError> {
        let charges = ConsumeRequest::for_buckets(buckets, request.now);
        match self.store.try_consume(ConsumeRequest { id: ticket_id, ..charges }).await? {
            ConsumeResult::Consumed => Ok(None),
            ConsumeResult::RateLimited { retry_after, .. } => Ok(Some(retry_after)),
            ConsumeResult::AlreadyConsumed | ConsumeResult::Stale => {
                Err(AdmissionError::TicketConsumed)
            }
        }
    }

    fn sign_new_token(&self, request: AdmissionRequest<'_>, claims: TokenClaims) -> TokenResponse {
        let AdmissionRequest { site, signer, now, .. } = request;
        Token::new(signer, &site.key, claims, now).sign(signer, now, self.token_ttl())
    }

    fn build_quota<'a>(&self, request: AdmissionRequest<'a>, source: &'a Source) -> TokenQuota<'a> {
        TokenQuota { site: request.site, source, offers_camera: self.offers_camera(request.site) }
    }

    fn build_backoff<'a>(&'a self, source: &'a Source) -> FailureBackoff<'a> {
        FailureBackoff { limits: &self.limits, source }
    }

    fn base_difficulty(&self, request: AdmissionRequest<'_>) -> u32 {
        request.site.difficulty.unwrap_or(self.limits.work_price)
    }

    fn token_ttl(&self) -> Duration {
        Duration::from_secs(self.limits.token_seconds.into())
    }
}

/// Whether a token of `method` satisfies `requirement`. A pass code always does.
pub(crate) fn is_method_accepted(method: Method, requirement: Requirement) -> bool {
    method != Method::ProofOfWork || requirement == Requirement::Any
}

fn create_puzzle(
    request: AdmissionRequest<'_>,
    purpose: PuzzlePurpose,
    difficulty: u32,
) -> PuzzleResponse {
    let AdmissionRequest { site, signer, now, .. } = request;
    PuzzleTicket::create_puzzle(signer, &site.key, purpose, difficulty, now, PUZZLE_TTL)
}
