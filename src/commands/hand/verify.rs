//! `gaptcha hand verify`: judges a recording with the code that judges a visitor.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gaptcha_challenge::{
    Challenge, ChallengeConfig, LivenessAnalyzer, LivenessOutcome, Script, Status, Variant, Verdict,
};
use gaptcha_hand::{Frame, Hand, HandTracker, MediaPipeTracker, TrackingState};
use gaptcha_hand_study::{ClipFrame, VideoClip};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
use serde_json::json;

use crate::models::ModelOptions;

/// A default challenge has met its deadlines by now, so the rest of a video cannot matter.
const MAX_CHALLENGE_DURATION: Duration = Duration::from_secs(90);
/// A script cannot gain steps. While liveness is not confirmed, the rest of the video stands in for
/// them, this much for each.
const EXTRA_STEP_DURATION: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("challenge").required(true))]
pub(crate) struct Verify {
    /// The video, as a camera took it: not mirrored
    clip: PathBuf,
    /// The steps to ask for: poses, rings, movements or the chase, as in fist,two@0.3:0.6,zoom_in
    #[arg(long, value_name = "STEPS", group = "challenge")]
    script: Option<Script>,
    /// Try this many default challenges instead, and count the passes
    #[arg(long, value_name = "N", group = "challenge", value_parser = clap::value_parser!(u32).range(1..))]
    random: Option<u32>,
    /// Draw the same random challenges every time
    #[arg(long, value_name = "N", conflicts_with = "script")]
    seed: Option<u64>,
    #[command(flatten)]
    models: ModelOptions,
}

impl Verify {
    pub(crate) fn run(mut self, json: bool) -> Result<ExitCode> {
        let clip = VideoClip::open(&self.clip, VideoClip::WIDGET_FRAME_RATE)?;
        let (mut tracker, mut state) =
            (MediaPipeTracker::new(self.models.load()?), TrackingState::default());
        let track_hand = |frame: &Frame| tracker.track_hand(&mut state, frame);
        let passed = match self.script.take() {
            Some(script) => print_verdict(self.judge_script(script, clip, track_hand)?, json),
            None => self.try_random_challenges(clip, track_hand, json)?,
        };
        Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The verdict, and the median time from a frame's JPEG to its judgement.
    fn judge_script(
        &self,
        script: Script,
        clip: VideoClip,
        mut track_hand: impl FnMut(&Frame) -> Option<Hand>,
    ) -> Result<(Verdict, Duration)> {
        let mut challenge = Challenge::from_script(script).without_liveness();
        let mut liveness = LivenessAnalyzer::default();
        let (mut times, mut next_checkpoint, mut extra_step_count) =
            (Vec::new(), Duration::ZERO, 0);
        for frame in clip {
            let (ClipFrame { at, jpeg }, start) = (frame?, Instant::now());
            let frame = self.decode_frame(&jpeg)?;
            let hand = track_hand(&frame);
            liveness.process_frame(at, &frame, hand.as_ref());
            let status = challenge.process_frame(at, &frame, hand.as_ref());
            times.push(start.elapsed());
            if let Status::Ended(verdict) = status
                && at >= next_checkpoint
            {
                let is_confirmed = liveness.get_outcome() == LivenessOutcome::Confirmed;
                if is_confirmed
                    || !verdict.passed()
                    || extra_step_count == Challenge::MAX_EXTRA_STEPS
                {
                    break;
                }
                (next_checkpoint, extra_step_count) =
                    (at + EXTRA_STEP_DURATION, extra_step_count + 1);
            }
        }
        times.sort();
        let verdict = Verdict::new(challenge.finish().step_result, Some(liveness.get_outcome()));
        Ok((verdict, times.get(times.len() / 2).copied().unwrap_or_default()))
    }

    fn decode_frame(&self, jpeg: &[u8]) -> Result<Frame> {
        Frame::decode(jpeg).with_context(|| format!("cannot use {}", self.clip.display()))
    }

    /// Tracks the clip once. Only a challenge whose steps it passes needs its pixels again.
    fn try_random_challenges(
        &self,
        clip: VideoClip,
        mut track_hand: impl FnMut(&Frame) -> Option<Hand>,
        json: bool,
    ) -> Result<bool> {
        let mut tracked = Vec::new();
        for frame in clip {
            let ClipFrame { at, jpeg } = frame?;
            if at > MAX_CHALLENGE_DURATION {
                break;
            }
            tracked.push((at, track_hand(&self.decode_frame(&jpeg)?), jpeg));
        }
        let first = self.decode_frame(&tracked.first().context("the clip has no frames")?.2)?;
        let (tried, seed) = (self.random.unwrap_or(1), self.seed.unwrap_or_else(rand::random));
        let create_challenge = |index: u32| {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(index.into());
            Challenge::new_random(&ChallengeConfig::default(), Variant::Standard, &mut rng)
        };
        let passes_steps = |&index: &u32| {
            let mut challenge = create_challenge(index).without_liveness();
            let mut frames = tracked.iter();
            frames.any(|(at, hand, _)| {
                has_ended(challenge.process_frame(*at, &first, hand.as_ref()))
            });
            challenge.finish().passed()
        };
        let mut passed = 0;
        for index in (0..tried).into_par_iter().filter(passes_steps).collect::<Vec<_>>() {
            let mut challenge = create_challenge(index);
            for (at, hand, jpeg) in &tracked {
                challenge.process_frame(*at, &self.decode_frame(jpeg)?, hand.as_ref());
            }
            passed += u32::from(challenge.finish().passed());
        }
        if json {
            println!("{}", json!({ "passed": passed, "tried": tried }));
        } else {
            println!("Passed {passed} of {tried} random challenges.");
        }
        Ok(passed > 0)
    }
}

fn has_ended(status: Status) -> bool {
    matches!(status, Status::Ended(_))
}

fn print_verdict((verdict, time): (Verdict, Duration), json: bool) -> bool {
    let (Verdict { reason, live, .. }, passed) = (verdict, verdict.passed());
    if json {
        let ms = time.as_micros() as f64 / 1e3;
        let steps_done = verdict.has_completed_steps();
        let fields = json!({ "passed": passed, "live": live, "reason": reason, "ms": ms, "steps_done": steps_done });
        println!("{fields}");
    } else {
        let outcome = if passed { "Passed".into() } else { format!("Failed ({reason})") };
        let liveness =
            live.map_or("inconclusive", |live| if live { "confirmed" } else { "rejected" });
        println!("{outcome}: {}. Liveness: {liveness}.", reason.explanation());
    }
    passed
}
