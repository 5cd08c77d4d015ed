//! The worker threads that judge frames, separate from those that serve sockets.
//!
//! A stream's state moves into the job along with its frame, so each stream has at most one frame in
//! the queue. A frame that no worker starts in time is dropped, so no backlog can form.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use gaptcha_challenge::{Challenge, FootageMemory, Status, Variant};
use gaptcha_hand::{Frame, FrameError, HandTracker, TrackingState};
use gaptcha_store::Site;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::backend::{ChallengeFactory, GestureBackend, build_challenge_config};
use super::frame_time::{FrameTimeEstimator, calibrate_frame_time};

/// After this long in the queue, the stream's next frame is nearly due and is more useful.
const MAX_QUEUE_TIME: Duration = Duration::from_millis(70);

pub(crate) struct InferencePool {
    jobs: mpsc::Sender<FrameJob>,
    create_challenge: ChallengeFactory,
    thread_count: u32,
    estimator: Arc<FrameTimeEstimator>,
    footage_memory: Option<Arc<FootageMemory>>,
}

/// The state that one stream's frames accumulate.
pub(crate) struct StreamState {
    pub challenge: Challenge,
    tracking: TrackingState,
}

pub(crate) enum FrameResult {
    Processed {
        status: Status,
        landmarks: Option<Vec<[f32; 2]>>,
        /// The number of frames that the stream is charged for this one.
        weight: u32,
    },
    /// The frame exceeded [`MAX_QUEUE_TIME`].
    Dropped,
    Invalid(FrameError),
}

struct FrameJob {
    state: Box<StreamState>,
    jpeg: Bytes,
    /// The frame's time on the challenge's clock.
    challenge_time: Duration,
    queued_at: Instant,
    reply: oneshot::Sender<(Box<StreamState>, FrameResult)>,
}

impl InferencePool {
    /// A `footage_megabytes` of 0 disables the footage memory.
    pub(crate) fn start(backend: GestureBackend, footage_megabytes: u32) -> io::Result<Self> {
        let GestureBackend { mut trackers, create_challenge } = backend;
        let frame_time = trackers.first_mut().map(|tracker| calibrate_frame_time(&mut **tracker));
        let estimator = Arc::new(FrameTimeEstimator::new(frame_time.unwrap_or_default()));
        let (jobs, queue) = mpsc::channel();
        let (queue, thread_count) = (Arc::new(Mutex::new(queue)), trackers.len() as u32);
        for mut tracker in trackers {
            let (queue, estimator) = (queue.clone(), estimator.clone());
            std::thread::Builder::new().name("inference".into()).spawn(move || {
                // A closure, so that the lock is released before the job runs.
                let receive_job = || queue.lock().recv();
                while let Ok(job) = receive_job() {
                    // A panic drops the reply, which ends only that stream.
                    _ = catch_unwind(AssertUnwindSafe(|| run_job(job, &mut *tracker, &estimator)));
                }
            })?;
        }
        let footage_memory = (footage_megabytes > 0)
            .then(|| Arc::new(FootageMemory::new(footage_megabytes, &mut rand::rng())));
        Ok(Self { jobs, create_challenge, thread_count, estimator, footage_memory })
    }

    /// Deletes expired footage hashes, which an idle node would otherwise keep.
    pub(crate) fn remove_expired_footage(&self) {
        if let Some(memory) = &self.footage_memory {
            memory.remove_expired(Instant::now());
        }
    }

    pub(crate) fn mean_frame_time(&self) -> Duration {
        self.estimator.mean()
    }

    /// The number of streams that the threads can judge at the widget's frame rate.
    pub(crate) fn estimate_capacity(&self) -> u32 {
        self.estimator.estimate_capacity(self.thread_count)
    }

    pub(crate) fn create_stream_state(&self, site: &Site, variant: Variant) -> Box<StreamState> {
        let mut challenge = (self.create_challenge)(&build_challenge_config(site), variant);
        if let Some(memory) = &self.footage_memory {
            challenge = challenge.with_footage_memory(memory.clone(), Instant::now());
        }
        Box::new(StreamState { challenge, tracking: TrackingState::default() })
    }

    /// Judges one frame and returns the state with the result; `None` if the worker panicked.
    pub(crate) async fn judge_frame(
        &self,
        state: Box<StreamState>,
        jpeg: Bytes,
        challenge_time: Duration,
    ) -> Option<(Box<StreamState>, FrameResult)> {
        let (reply, result) = oneshot::channel();
        let job = FrameJob { state, jpeg, challenge_time, queued_at: Instant::now(), reply };
        self.jobs.send(job).ok()?;
        result.await.ok()
    }
}

fn run_job(mut job: FrameJob, tracker: &mut dyn HandTracker, estimator: &FrameTimeEstimator) {
    let start = Instant::now();
    let result = match (start - job.queued_at < MAX_QUEUE_TIME).then(|| Frame::decode(&job.jpeg)) {
        None => FrameResult::Dropped,
        Some(Err(error)) => FrameResult::Invalid(error),
        Some(Ok(frame)) => {
            let decode_time = start.elapsed();
            let hand = tracker.track_hand(&mut job.state.tracking, &frame);
            let status =
                job.state.challenge.process_frame(job.challenge_time, &frame, hand.as_ref());
            let weight = estimator.record_frame(decode_time, start.elapsed() - decode_time);
            // Three decimals are finer than a pixel, and halve the message.
            let to_rounded_view = |point| {
                let point = frame.size().to_view(point);
                [point.x, point.y].map(|value| (value * 1000.0).round() / 1000.0)
            };
            let landmarks = hand.map(|hand| hand.landmarks.0.map(to_rounded_view).to_vec());
            FrameResult::Processed { status, landmarks, weight }
        }
    };
    _ = job.reply.send((job.state, result));
}
