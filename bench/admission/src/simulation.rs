//! A discrete-event simulation of two nodes that share one store, on an injected clock.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gaptcha_server::LimitsConfig;
use gaptcha_server::admission::{
    AdmissionController, AdmissionError, AdmissionRequest, FailureKind, StreamPermit,
};
use gaptcha_server::token::{Method, Signer, TokenClaims};
use gaptcha_store::{Site, Store, Timestamp};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::population::{AddressPool, ClientBehaviour, ClientGroup, Population, SECONDS_PER_HOUR};

/// Camera streams per node: about what two cores judge.
const STREAM_CAPACITY: u32 = 25;
const TICKET_TTL: Duration = Duration::from_mins(5);

#[derive(Clone, Default)]
pub(crate) struct GroupCounts {
    pub attempt_count: u32,
    pub rejected_count: u32,
    pub work_token_count: u32,
    pub gesture_token_count: u32,
    /// Attempts from a new subnet that got more than the base difficulty, or a dialog.
    pub fresh_escalated_count: u32,
    /// Camera challenges that started, in each simulated hour.
    pub hourly_stream_counts: Vec<u32>,
}

pub(crate) struct SimulationResult {
    pub hours: u32,
    pub groups: HashMap<ClientGroup, GroupCounts>,
    /// The simulated time at which the owner is first warned about the allowance.
    pub warning_seconds: Option<f64>,
}

struct RunningChallenge<'a> {
    end_seconds: f64,
    node: &'a AdmissionController,
    ip: IpAddr,
    group: ClientGroup,
    failure: Option<FailureKind>,
    _permit: StreamPermit<'a>,
}

struct Simulation<'a> {
    site: &'a Site,
    signer: Signer,
    start: Timestamp,
    base_difficulty: u32,
    rng: ChaCha8Rng,
    running: Vec<RunningChallenge<'a>>,
    result: SimulationResult,
}

/// Each client makes one attempt, and a rejected one does not retry.
pub(crate) async fn run_simulation(
    site: &Site,
    populations: &[Population],
    hours: u32,
    seed: u64,
) -> Result<SimulationResult> {
    let (store, limits) = (Arc::new(Store::in_memory()), LimitsConfig::default());
    let nodes = [(); 2].map(|()| AdmissionController::new(store.clone(), limits.clone(), true));
    let mut simulation = Simulation {
        site,
        signer: Signer::from_catalog(&*store.get_catalog().await?),
        start: Timestamp::now(),
        base_difficulty: limits.work_price,
        rng: ChaCha8Rng::seed_from_u64(seed),
        running: Vec::new(),
        result: SimulationResult { hours, groups: HashMap::new(), warning_seconds: None },
    };
    // For each population, its next arrival time and its attempts so far.
    let mut arrivals: Vec<(f64, u32)> = (populations.iter())
        .map(|population| {
            (simulation.sample_arrival(population, population.active_period.start), 0)
        })
        .collect();
    while let Some((population, (seconds, attempt_index))) =
        populations.iter().zip(&mut arrivals).min_by(|a, b| a.1.0.total_cmp(&b.1.0))
        && *seconds < f64::from(hours) * SECONDS_PER_HOUR
    {
        simulation.finish_challenges(*seconds).await?;
        let ip = population.addresses.sample_address(*attempt_index, &mut simulation.rng);
        let node = &nodes[simulation.rng.random_range(0..nodes.len())];
        simulation.get_counts(population.group).attempt_count += 1;
        let attempt = simulation.start_attempt(node, population, ip, *seconds).await;
        simulation.count_rejection(population.group, attempt)?;
        (*seconds, *attempt_index) =
            (simulation.sample_arrival(population, *seconds), *attempt_index + 1);
    }
    simulation.finish_challenges(f64::INFINITY).await?;
    Ok(simulation.result)
}

impl<'a> Simulation<'a> {
    async fn start_attempt(
        &mut self,
        node: &'a AdmissionController,
        population: &Population,
        ip: IpAddr,
        start_seconds: f64,
    ) -> Result<(), AdmissionError> {
        let (request, group) = (self.build_request(ip, start_seconds), population.group);
        let ticket_id = self.signer.create_single_use_id(request.now + TICKET_TTL);
        let ClientBehaviour::Camera { seconds, failure_rate, failure_kind } = population.behaviour
        else {
            let terms = node.get_work_terms(request).await?;
            node.issue_work_token(request, ticket_id, build_claims(Method::ProofOfWork)).await?;
            if terms.is_allowance_low() {
                self.result.warning_seconds.get_or_insert(start_seconds);
            }
            let is_fresh = matches!(population.addresses, AddressPool::Fresh(_));
            let is_escalated = terms.difficulty > self.base_difficulty || !terms.is_low_usage;
            let counts = self.get_counts(group);
            counts.work_token_count += 1;
            counts.fresh_escalated_count += u32::from(is_fresh && is_escalated);
            return Ok(());
        };
        let permit = node.start_stream(request, ticket_id, STREAM_CAPACITY).await?;
        permit.mark_started()?;
        self.get_counts(group).hourly_stream_counts[(start_seconds / SECONDS_PER_HOUR) as usize] +=
            1;
        let failure = self.rng.random_bool(failure_rate).then_some(failure_kind);
        let end_seconds = start_seconds + seconds;
        let index = self.running.partition_point(|other| other.end_seconds > end_seconds);
        let challenge = RunningChallenge { end_seconds, node, ip, group, failure, _permit: permit };
        self.running.insert(index, challenge);
        Ok(())
    }

    /// Ends the challenges that are due by `seconds`, in order.
    async fn finish_challenges(&mut self, seconds: f64) -> Result<()> {
        while let Some(challenge) = self.running.pop_if(|next| next.end_seconds <= seconds) {
            let request = self.build_request(challenge.ip, challenge.end_seconds);
            if let Some(kind) = challenge.failure {
                challenge.node.record_failure(request, kind).await?;
                continue;
            }
            let token =
                challenge.node.issue_gesture_token(request, build_claims(Method::Gesture)).await;
            self.get_counts(challenge.group).gesture_token_count += u32::from(token.is_ok());
            self.count_rejection(challenge.group, token.map(drop))?;
        }
        Ok(())
    }

    fn count_rejection(
        &mut self,
        group: ClientGroup,
        result: Result<(), AdmissionError>,
    ) -> Result<()> {
        match result {
            Err(AdmissionError::Rejected(_)) => self.get_counts(group).rejected_count += 1,
            other => other?,
        }
        Ok(())
    }

    fn sample_arrival(&mut self, population: &Population, after_seconds: f64) -> f64 {
        let mean_gap = SECONDS_PER_HOUR / population.attempts_per_hour;
        let seconds = after_seconds - mean_gap * (1.0 - self.rng.random::<f64>()).ln();
        if population.active_period.contains(&seconds) { seconds } else { f64::INFINITY }
    }

    fn build_request(&self, ip: IpAddr, seconds: f64) -> AdmissionRequest<'_> {
        let now = self.start + Duration::from_secs_f64(seconds);
        AdmissionRequest { site: self.site, ip, signer: &self.signer, now }
    }

    fn get_counts(&mut self, group: ClientGroup) -> &mut GroupCounts {
        let hour_count = self.result.hours as usize;
        let create_counts =
            || GroupCounts { hourly_stream_counts: vec![0; hour_count], ..GroupCounts::default() };
        self.result.groups.entry(group).or_insert_with(create_counts)
    }
}

fn build_claims(method: Method) -> TokenClaims {
    TokenClaims { hostname: "shop.example".into(), method, metadata: <_>::default() }
}
