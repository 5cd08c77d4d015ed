//! The chase against simulated visitors, and against fingers that ignore the rabbit.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use gaptcha_challenge::{Challenge, ChallengeConfig, Hop, Progress, Prompt, Status, Variant};
use gaptcha_hand::Pose;
use rand::RngExt;

use super::CameraSetup;
use super::blind_finger::{self, BlindTrajectory};
use super::finger_trace::{FingerTrace, compute_quantile};
use super::fixtures::{FINGERTIP_OFFSET, ViewPoint, make_hand};
use super::visitor::{SimulatedVisitor, VisitorProfile, get_destination};
use crate::random::{SeededRng, count_successes};
use crate::table;

/// The benchmark fails below these pass rates of visitors, or at this one of blind fingers.
const MIN_IDEAL_PASS_RATE: f64 = 0.98;
const MIN_REAL_PASS_RATE: f64 = 0.8;
const MAX_BLIND_PASS_RATE: f64 = 0.002;
/// The probability that a frame reaches the judge.
const DELIVERY_RATE: f64 = 0.9;

/// A default challenge whose pose steps are done.
struct ChaseSession<'a> {
    camera: &'a CameraSetup,
    challenge: Challenge,
    now: f32,
    initial_fingertip: ViewPoint,
    hops: Vec<Hop>,
}

/// Prints the pass rates, and fails if one is out of bounds.
pub(crate) fn run_benchmark(
    ipn_hands_directory: &Path,
    visitor_count: usize,
    finger_count: usize,
) -> Result<()> {
    let traces = FingerTrace::read_pointing_segments(ipn_hands_directory)?;
    print_trace_statistics(&traces);
    let ideal_rate =
        measure_visitors("An ideal finger", &[FingerTrace::create_ideal()], visitor_count);
    let real_rate =
        measure_visitors("Real fingers' speed, tremor and gaps", &traces, visitor_count);
    let blind_rate = measure_blind_fingers(finger_count);
    ensure!(
        ideal_rate >= MIN_IDEAL_PASS_RATE,
        "a pass rate with an ideal finger is {ideal_rate}, expected at least {MIN_IDEAL_PASS_RATE}"
    );
    ensure!(
        real_rate >= MIN_REAL_PASS_RATE,
        "a pass rate with real fingers is {real_rate}, expected at least {MIN_REAL_PASS_RATE}"
    );
    ensure!(
        blind_rate < MAX_BLIND_PASS_RATE,
        "a pass rate of blind fingers is {blind_rate}, expected under {MAX_BLIND_PASS_RATE}"
    );
    Ok(())
}

fn print_trace_statistics(traces: &[FingerTrace]) {
    let title =
        format!("Fingertips in {} pointing segments, by percentile of the segments", traces.len());
    table::heading(&title, &["Measure", "5th", "50th", "95th"]);
    let print_row = |name: &str, measure: fn(&FingerTrace) -> f32| {
        let quantiles = [0.05, 0.5, 0.95]
            .map(|quantile| compute_quantile(traces.iter().map(measure), quantile));
        table::row(name, quantiles.into_iter().flatten().map(|value| format!("{value:.2}")));
    };
    print_row("Speed limit, palm lengths per second", |trace| trace.max_speed);
    print_row("Tremor and tracking noise, RMS in palm lengths", FingerTrace::compute_tremor);
    print_row("Fraction of frames without a hand", FingerTrace::compute_gap_fraction);
}

fn print_heading(title: &str, first_column: &str) {
    let names = CameraSetup::list_all().map(|camera| camera.name);
    table::heading(title, &[&[first_column][..], &names].concat());
}

/// Returns the lowest pass rate of any profile and camera.
fn measure_visitors(description: &str, traces: &[FingerTrace], visitor_count: usize) -> f64 {
    print_heading(
        &format!(
            "{description}: simulated visitors who pass (at the first attempt), of {visitor_count}"
        ),
        "Visitor",
    );
    let (steady, mut lowest_rate) = (VisitorProfile::default(), 1.0f64);
    for (name, profile, frame_rate) in [
        ("Accurate", steady, 12.0),
        ("At 4 frames per second", steady, 4.0),
        ("With an added tremor of 6%", VisitorProfile { tremor_amplitude: 0.06, ..steady }, 12.0),
        ("Inaccurate", VisitorProfile { is_inaccurate: true, ..steady }, 12.0),
    ] {
        let cells = CameraSetup::list_all().map(|camera| {
            let simulate = |rng: &mut SeededRng| {
                simulate_visitor(
                    &camera,
                    profile,
                    frame_rate,
                    &traces[rng.random_range(0..traces.len())],
                    rng,
                )
            };
            let passed = count_successes(visitor_count, |rng| simulate(rng).is_some());
            lowest_rate = lowest_rate.min(passed.rate());
            format!("{passed} ({})", count_successes(visitor_count, |rng| simulate(rng) == Some(1)))
        });
        table::row(name, cells);
    }
    lowest_rate
}

/// Returns the highest pass rate of any trajectory, camera and frame rate.
fn measure_blind_fingers(finger_count: usize) -> f64 {
    print_heading(
        &format!("Blind fingers that pass, of {finger_count}, at 12 / 3 frames per second"),
        "Finger",
    );
    type TrajectorySampler = fn(&CameraSetup, &mut SeededRng) -> BlindTrajectory;
    let samplers: [(&str, TrajectorySampler); 4] = [
        ("Resting at the centre", |camera, _| {
            blind_finger::create_rest(compute_target_centre(camera))
        }),
        ("Sweeping", |camera, rng| blind_finger::sample_sweep(compute_target_centre(camera), rng)),
        ("Circling", |camera, rng| blind_finger::sample_circle(compute_target_centre(camera), rng)),
        ("Following another challenge's path", record_another_path),
    ];
    let mut highest_rate = 0.0f64;
    for (name, sample_trajectory) in samplers {
        let cells = CameraSetup::list_all().map(|camera| {
            let passed = [12.0, 3.0].map(|frame_rate| {
                count_successes(finger_count, |rng| {
                    simulate_blind_finger(
                        &camera,
                        &sample_trajectory(&camera, rng),
                        frame_rate,
                        rng,
                    )
                })
            });
            highest_rate = passed.iter().map(|passed| passed.rate()).fold(highest_rate, f64::max);
            format!("{} / {}", passed[0].hits, passed[1].hits)
        });
        table::row(name, cells);
    }
    highest_rate
}

/// Returns the attempt at which the visitor passes, if any. Frames take a round trip of 50 to
/// 300 ms, which varies by a further 40 ms from frame to frame.
fn simulate_visitor(
    camera: &CameraSetup,
    profile: VisitorProfile,
    frame_rate: f32,
    trace: &FingerTrace,
    rng: &mut SeededRng,
) -> Option<u8> {
    let mut session = ChaseSession::start(camera, rng);
    let mut visitor = SimulatedVisitor::new(
        profile,
        trace,
        camera.palm_length,
        (session.now, session.initial_fingertip),
        rng,
    );
    let (round_trip_seconds, mut attempt) = (rng.random_range(0.05..0.3), 1);
    loop {
        visitor.plan_strokes(session.now, &session.hops, rng);
        session.now += 1.0 / frame_rate;
        let fingertip =
            visitor.track_fingertip(session.now - round_trip_seconds - rng.random_range(0.0..0.04));
        let hop_count = session.hops.len();
        if rng.random_bool(DELIVERY_RATE)
            && let Some(has_passed) = session.send_frame(fingertip)
        {
            return has_passed.then_some(attempt);
        }
        attempt += u8::from(session.hops.len() < hop_count);
    }
}

/// Whether `trajectory` passes in any attempt. It is granted the touch that starts each one.
fn simulate_blind_finger(
    camera: &CameraSetup,
    trajectory: &BlindTrajectory,
    frame_rate: f32,
    rng: &mut SeededRng,
) -> bool {
    let mut session = ChaseSession::start(camera, rng);
    let (mut first_hop, mut start_time) = (None, 0.0);
    loop {
        session.now += 1.0 / frame_rate;
        let mut fingertip = trajectory(session.now - start_time);
        if first_hop.replace(session.hops[0]) != first_hop {
            (fingertip, start_time) = (get_destination(&session.hops[0]), session.now);
        }
        if let Some(has_passed) = session.send_frame(Some(fingertip)) {
            return has_passed;
        }
    }
}

fn record_another_path(camera: &CameraSetup, rng: &mut SeededRng) -> BlindTrajectory {
    let mut session = ChaseSession::start(camera, rng);
    let (start_time, mut hops) = (session.now, Vec::new());
    while session.hops.len() >= hops.len() {
        hops.clone_from(&session.hops);
        session.send_frame(Some(get_destination(&hops[0])));
        session.now += 0.4;
    }
    blind_finger::create_replay(hops, start_time)
}

/// The centre of the area in which the rabbit moves.
fn compute_target_centre(camera: &CameraSetup) -> ViewPoint {
    camera.compute_centre() - ViewPoint::new(0.0, 0.65 * camera.palm_length)
}

impl<'a> ChaseSession<'a> {
    fn start(camera: &'a CameraSetup, rng: &mut SeededRng) -> Self {
        let mut challenge =
            Challenge::new_random(&ChallengeConfig::default(), Variant::Standard, rng)
                .without_liveness();
        let (mut now, mut pose, mut palm) = (0.0, Pose::None, camera.compute_centre());
        loop {
            now += 0.1;
            let hand = make_hand(pose, palm, camera.palm_length, camera.frame.size());
            match challenge.process_frame(Duration::from_secs_f32(now), &camera.frame, Some(&hand))
            {
                Status::Running(Progress { prompt: Some(Prompt::Chase { hops, .. }), .. }) => {
                    let initial_fingertip = palm + FINGERTIP_OFFSET * camera.palm_length;
                    return Self { camera, challenge, now, initial_fingertip, hops };
                }
                Status::Running(Progress {
                    prompt: Some(Prompt::Pose { pose: prompted_pose, ring }),
                    ..
                }) => {
                    pose = prompted_pose;
                    palm = ring.map_or(palm, |ring| ViewPoint::new(ring.centre[0], ring.centre[1]));
                }
                other => panic!("expected correct poses to lead to the chase, found {other:?}"),
            }
        }
    }

    /// Once the challenge has ended, returns whether it passed.
    fn send_frame(&mut self, fingertip: Option<ViewPoint>) -> Option<bool> {
        let CameraSetup { frame, palm_length, .. } = self.camera;
        let hand = fingertip.map(|tip| {
            make_hand(Pose::One, tip - FINGERTIP_OFFSET * *palm_length, *palm_length, frame.size())
        });
        match self.challenge.process_frame(Duration::from_secs_f32(self.now), frame, hand.as_ref())
        {
            Status::Running(Progress { prompt: Some(Prompt::Chase { hops, .. }), .. }) => {
                self.hops = hops;
                None
            }
            Status::Running(other) => {
                panic!("expected the chase to be the last step, found {other:?}")
            }
            Status::Ended(verdict) => Some(verdict.passed()),
        }
    }
}
