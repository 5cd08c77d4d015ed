//! One spoof against one challenge, in closed loop and in process.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use gaptcha_challenge::{Challenge, Script, Status};
use gaptcha_hand::TrackingState;
use serde::{Deserialize, Serialize};

use super::choices::ClientChoice;
use super::generator::Instruction;
use super::kinds::{PreparedSpoof, SpoofAssets, SpoofKind};
use crate::analysis::MeasuredStream;
use crate::dataset::RealRecording;
use crate::random::create_named_rng;
use crate::stream::{TrackedFrame, TrackingContext, decode_jpeg};

/// A spoof that has completed no step for this many seconds is abandoned.
const STEP_TIMEOUT_SECONDS: f32 = 4.0;
const CHASE_TIMEOUT_SECONDS: f32 = 14.0;

/// A challenge that was played with liveness off.
#[derive(Serialize, Deserialize)]
pub(crate) struct SpoofTrial {
    pub(crate) description: String,
    /// The person whose recording it is edited from, if any.
    pub(crate) person: Option<String>,
    /// None if the spoof did not complete the variant's steps, and so says nothing of liveness.
    pub(crate) measured: Option<MeasuredStream>,
}

impl SpoofTrial {
    /// Plays the variant's steps and every extra step. The end of the former and the end of each
    /// of the latter are checkpoints. The trial is a function of `name`.
    pub(crate) fn record(
        tracking: &TrackingContext,
        assets: &SpoofAssets,
        recordings: &[RealRecording],
        kind: SpoofKind,
        choice: ClientChoice,
        name: &str,
    ) -> Result<Self> {
        let rng = &mut create_named_rng(name);
        let PreparedSpoof { mut generator, poses, first_pose, description, source } =
            assets.prepare_spoof(kind, choice.size, choice.is_slow, rng);
        let steps = choice.sample_steps(&poses, first_pose, Challenge::MAX_EXTRA_STEPS, rng);
        let required_step_count = (steps.len() - Challenge::MAX_EXTRA_STEPS) as u64;
        let mut challenge = Challenge::from_script(Script::new(steps)?).without_liveness();
        let (mut state, mut instruction, mut frames) =
            (TrackingState::default(), Instruction::default(), Vec::new());
        let mut step_started_at = 0.0;
        for time in (0..).map(|index| index as f32 / choice.frame_rate) {
            let timeout =
                if instruction.is_chase { CHASE_TIMEOUT_SECONDS } else { STEP_TIMEOUT_SECONDS };
            if time > step_started_at + timeout {
                break;
            }
            let Some((jpeg, mut label)) = generator.generate_frame(time, instruction, rng) else {
                continue;
            };
            let frame = decode_jpeg(&jpeg);
            let hand = tracking.track_hand(&mut state, &frame);
            let status =
                challenge.process_frame(Duration::from_secs_f32(time), &frame, hand.as_ref());
            let previous_step = instruction.step;
            match &status {
                Status::Running(progress) => {
                    instruction = Instruction::from_progress(&serde_json::to_value(progress)?)
                }
                Status::Ended(verdict) => instruction.step += u64::from(verdict.passed()),
            }
            if instruction.step > previous_step {
                (step_started_at, label.is_checkpoint) =
                    (time, instruction.step >= required_step_count);
            }
            frames.push(TrackedFrame::new(time, jpeg, hand.as_ref(), label));
            if matches!(status, Status::Ended(_)) {
                break;
            }
        }
        let recording = source.and_then(|source| {
            recordings.iter().find(|recording| Arc::ptr_eq(&recording.frames, &source))
        });
        let has_completed_steps = frames.iter().any(|frame| frame.label.is_checkpoint);
        Ok(Self {
            description,
            person: recording.and_then(|recording| recording.person.clone()),
            measured: has_completed_steps.then(|| MeasuredStream::from_frames(frames)),
        })
    }
}
