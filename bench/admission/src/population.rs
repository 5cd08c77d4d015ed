//! The simulated clients: who they are, when they arrive and what they do.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;

use gaptcha_server::admission::FailureKind;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

pub(crate) const SECONDS_PER_HOUR: f64 = 3600.0;
/// A typical person's time in front of the camera.
const PERSON_CHALLENGE_SECONDS: f64 = 15.0;
/// The subnets of different populations are disjoint, at these offsets in /24s.
const SHARED_SUBNETS: u32 = 0x01_0000;
const BOT_SUBNETS: u32 = 0x02_0000;
const BURST_SUBNETS: u32 = 0x03_0000;
const FRESH_SUBNETS: u32 = 0x10_0000;

/// Clients that arrive as one Poisson process.
#[derive(Clone)]
pub(crate) struct Population {
    pub group: ClientGroup,
    pub attempts_per_hour: f64,
    /// Simulated seconds.
    pub active_period: Range<f64>,
    pub addresses: AddressPool,
    pub behaviour: ClientBehaviour,
}

/// The populations whose results are counted together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ClientGroup {
    WithoutCamera,
    WithCamera,
    Bot,
}

#[derive(Clone, Copy)]
pub(crate) enum AddressPool {
    /// Each attempt comes from a new subnet, starting at this offset.
    Fresh(u32),
    /// `host_count` addresses in each of `subnet_count` /24s.
    Fixed { first_subnet: u32, subnet_count: u32, host_count: u32 },
}

#[derive(Clone, Copy)]
pub(crate) enum ClientBehaviour {
    /// Solves a puzzle in no time.
    ProofOfWork,
    Camera {
        seconds: f64,
        failure_rate: f64,
        failure_kind: FailureKind,
    },
}

impl AddressPool {
    pub(crate) fn for_bot(subnet_count: u32, host_count: u32) -> Self {
        Self::Fixed { first_subnet: BOT_SUBNETS, subnet_count, host_count }
    }

    /// The address of attempt number `index`.
    pub(crate) fn sample_address(self, index: u32, rng: &mut ChaCha8Rng) -> IpAddr {
        let (subnet, host) = match self {
            Self::Fresh(first_subnet) => (first_subnet + index, 0),
            Self::Fixed { first_subnet, subnet_count, host_count } => {
                (first_subnet + rng.random_range(0..subnet_count), rng.random_range(0..host_count))
            }
        };
        Ipv4Addr::from_bits(subnet << 8 | (host + 1)).into()
    }
}

impl Population {
    pub(crate) fn new(
        group: ClientGroup,
        attempts_per_hour: f64,
        addresses: AddressPool,
        behaviour: ClientBehaviour,
    ) -> Self {
        Self { group, attempts_per_hour, active_period: 0.0..f64::INFINITY, addresses, behaviour }
    }
}

/// 2,000 visitors an hour: 95% without a camera, and 30% behind 40 addresses in four /24s.
pub(crate) fn create_shop() -> Vec<Population> {
    let shared =
        AddressPool::Fixed { first_subnet: SHARED_SUBNETS, subnet_count: 4, host_count: 10 };
    let mut populations = create_visitors(600.0, [shared; 2]);
    populations
        .extend(create_visitors(1400.0, [1, 8].map(|n| AddressPool::Fresh(n * FRESH_SUBNETS))));
    populations
}

/// About 1,000 distinct visitors in the minute from `start_seconds`.
pub(crate) fn create_burst(start_seconds: f64) -> Vec<Population> {
    let pools = [BURST_SUBNETS, BURST_SUBNETS + 0x8000].map(AddressPool::Fresh);
    let mut populations = create_visitors(60_000.0, pools);
    for population in &mut populations {
        population.active_period = start_seconds..start_seconds + 60.0;
    }
    populations
}

/// People who use the camera, and fail `failure_rate` of their attempts.
pub(crate) fn create_camera_users(
    attempts_per_hour: f64,
    addresses: AddressPool,
    failure_rate: f64,
) -> Population {
    let (seconds, failure_kind) = (PERSON_CHALLENGE_SECONDS, FailureKind::Failed);
    let behaviour = ClientBehaviour::Camera { seconds, failure_rate, failure_kind };
    Population::new(ClientGroup::WithCamera, attempts_per_hour, addresses, behaviour)
}

/// A bot that tries both methods at `attempts_per_hour` each, and passes every gesture in no time.
pub(crate) fn create_perfect_bot(
    attempts_per_hour: f64,
    addresses: AddressPool,
) -> Vec<Population> {
    let camera = ClientBehaviour::Camera {
        seconds: 0.0,
        failure_rate: 0.0,
        failure_kind: FailureKind::Failed,
    };
    [ClientBehaviour::ProofOfWork, camera]
        .map(|behaviour| Population::new(ClientGroup::Bot, attempts_per_hour, addresses, behaviour))
        .into()
}

/// `pools` holds the addresses of visitors without and with a camera.
fn create_visitors(visitors_per_hour: f64, pools: [AddressPool; 2]) -> Vec<Population> {
    let work_rate = 0.95 * visitors_per_hour;
    vec![
        Population::new(
            ClientGroup::WithoutCamera,
            work_rate,
            pools[0],
            ClientBehaviour::ProofOfWork,
        ),
        create_camera_users(visitors_per_hour - work_rate, pools[1], 0.0),
    ]
}
