//! Measures how each frame differs from its neighbours. The temporal model reads the results.
//!
//! Nothing here decides anything. Distances are logarithmic, so that their ratios are linear in
//! the model's input; the constant that is added to each is about its noise floor.

use std::collections::VecDeque;
use std::time::Duration;

use gaptcha_hand::{AppearanceFeatures, Frame, Hand, Pose};

use super::alignment::{
    AffineWarp, Alignment, GrayPatch, PairMoments, QuantizedPatch, compute_blend_distance,
};
use super::snapshot::{HandSnapshot, JointPositions, make_thumbnail};

/// Frames on each side of the one that the temporal model classifies.
const CONTEXT_FRAMES: usize = 2;
const WINDOW_LENGTH: usize = 2 * CONTEXT_FRAMES + 1;
/// Frames that are searched for a repeat. It bounds a stream's memory to about 1 MB.
const HISTORY_LENGTH: usize = 160;
/// Frames over which the typical values of the step measurements are taken.
const BASELINE_LENGTH: usize = 16;
/// A camera in dim light repeats frames for up to this long. Such frames are skipped.
const MAX_DUPLICATE_SECONDS: f32 = 0.2;
/// A duplicate's thumbnail differs by fewer intensity levels than this, and by less than this
/// fraction of the change before it. A hand at rest differs as little, but steadily.
const MAX_DUPLICATE_RESIDUAL: f32 = 0.4;
const MAX_DUPLICATE_RATIO: f32 = 0.2;
/// Frames that arrive closer together were delayed by the network, not captured so.
const MIN_INTERVAL_SECONDS: f32 = 1.0 / 12.0;

const STEP_COUNT: usize = 20;
/// The step measurements whose typical values are part of a row.
const BASELINE_COUNT: usize = 4;
const ROW_LENGTH: usize = STEP_COUNT + BASELINE_COUNT + 19;
const SHAPE_STEP_COLUMN: usize = 0;
const INTERVAL_COLUMN: usize = 4;
const PALM_STEP_COLUMN: usize = 8;
const EDGE_DISTANCE_COLUMN: usize = STEP_COUNT + BASELINE_COUNT + 1;
const SHAPE_DISTANCE_COLUMN: usize = STEP_COUNT + BASELINE_COUNT + 7;

/// The measurements of one frame and of [`CONTEXT_FRAMES`] on each side of it.
#[derive(Clone, Debug)]
pub struct MeasurementWindow {
    /// The timestamp of the middle frame.
    pub timestamp: Duration,
    /// The pose in the middle frame.
    pub pose: Pose,
    /// The temporal model's input: a row for each frame, newest first.
    pub values: [f32; Self::LENGTH],
}

impl MeasurementWindow {
    /// The number of values.
    pub const LENGTH: usize = WINDOW_LENGTH * ROW_LENGTH;

    /// The change of shape since the previous frame, in palm lengths.
    pub(super) fn get_shape_step(&self) -> f32 {
        self.get_value(0, SHAPE_STEP_COLUMN).exp()
    }

    /// The change of shape over the last four frames.
    pub(super) fn get_shape_distance(&self) -> f32 {
        self.get_value(0, SHAPE_DISTANCE_COLUMN).exp()
    }

    /// The palm's motion since the previous frame, in palm lengths.
    pub(super) fn get_palm_step(&self) -> f32 {
        self.get_value(0, PALM_STEP_COLUMN).exp()
    }

    /// The seconds since the previous frame with a hand, up to 1.
    pub(super) fn get_interval(&self) -> f32 {
        self.get_value(0, INTERVAL_COLUMN).exp()
    }

    /// The palm's least distance from an edge, in palm lengths, in this frame and the previous one.
    pub(super) fn get_edge_distance(&self) -> f32 {
        self.get_value(0, EDGE_DISTANCE_COLUMN).min(self.get_value(1, EDGE_DISTANCE_COLUMN))
    }

    fn get_value(&self, age: usize, column: usize) -> f32 {
        self.values[(CONTEXT_FRAMES + age) * ROW_LENGTH + column]
    }
}

/// Turns a stream of frames into a stream of [`MeasurementWindow`]s, two frames behind.
#[derive(Debug, Default)]
pub struct MotionMeter {
    /// Newest first, as are `rows`.
    snapshots: VecDeque<HandSnapshot>,
    rows: VecDeque<(Duration, Pose, [f32; ROW_LENGTH])>,
    history: VecDeque<HistoryEntry>,
    previous_hand: Option<Hand>,
    previous_thumbnail: Option<GrayPatch>,
    previous_residual: f32,
    /// The number, maximum and sum of the thumbnail residuals since the latest snapshot.
    thumbnail_steps: (f32, f32, f32),
}

#[derive(Debug)]
struct HistoryEntry {
    seconds: f32,
    joints: JointPositions,
    appearance: AppearanceFeatures,
    patch: Option<QuantizedPatch>,
}

impl MotionMeter {
    /// Measures the next frame. Returns a window if the frame has a hand and is not a duplicate.
    pub fn process_frame(
        &mut self,
        timestamp: Duration,
        frame: &Frame,
        hand: Option<&Hand>,
    ) -> Option<MeasurementWindow> {
        let (seconds, thumbnail) = (timestamp.as_secs_f32(), make_thumbnail(frame));
        let residual = (thumbnail.as_ref().zip(self.previous_thumbnail.as_ref()))
            .map_or(0.0, |(a, b)| {
                PairMoments::new(a.intensities(), b.intensities()).get_residual()
            });
        let is_recent = self
            .snapshots
            .front()
            .is_some_and(|last| seconds - last.seconds < MAX_DUPLICATE_SECONDS);
        let has_same_pose =
            self.previous_hand.as_ref().map(|hand| hand.pose) == hand.map(|hand| hand.pose);
        let max_residual = MAX_DUPLICATE_RESIDUAL.min(MAX_DUPLICATE_RATIO * self.previous_residual);
        if residual < max_residual && is_recent && has_same_pose {
            return None;
        }
        self.previous_residual = residual;
        let (count, max, sum) = self.thumbnail_steps;
        self.thumbnail_steps = (count + 1.0, max.max(residual), sum + residual);
        self.previous_thumbnail.clone_from(&thumbnail);
        let hand = hand?;

        self.snapshots.truncate(WINDOW_LENGTH - 1);
        self.snapshots.push_front(HandSnapshot::new(seconds, frame, hand, thumbnail));
        let row = self.measure_row(frame, hand);
        self.record_hand(hand);
        // The first snapshot has no predecessor to differ from.
        if self.snapshots.len() == 1 {
            return None;
        }
        self.rows.truncate(BASELINE_LENGTH - 1);
        self.rows.push_front((timestamp, hand.pose, row));
        let &(timestamp, pose, _) = self.rows.get(CONTEXT_FRAMES)?;
        let get_value = |index: usize| {
            self.rows[(index / ROW_LENGTH).min(self.rows.len() - 1)].2[index % ROW_LENGTH]
        };
        Some(MeasurementWindow { timestamp, pose, values: std::array::from_fn(get_value) })
    }

    fn get_snapshot(&self, age: usize) -> &HandSnapshot {
        &self.snapshots[age.min(self.snapshots.len() - 1)]
    }

    fn record_hand(&mut self, hand: &Hand) {
        let HandSnapshot { seconds, joints, ref hand_patch, .. } = self.snapshots[0];
        let patch = hand_patch.as_ref().map(QuantizedPatch::from_patch);
        self.history.truncate(HISTORY_LENGTH - 1);
        self.history.push_front(HistoryEntry {
            seconds,
            joints,
            appearance: hand.appearance,
            patch,
        });
        (self.previous_hand, self.thumbnail_steps) = (Some(*hand), Default::default());
    }

    fn measure_row(&self, frame: &Frame, hand: &Hand) -> [f32; ROW_LENGTH] {
        let step = self.measure_step(hand);
        let baselines: [f32; BASELINE_COUNT] = std::array::from_fn(|index| {
            let mut values: Vec<_> =
                self.rows.iter().map(|(.., row)| row[index]).chain([step[index]]).collect();
            values.sort_by(f32::total_cmp);
            values[values.len() / 3]
        });
        let parts = [
            &step[..],
            &baselines,
            &self.measure_state(frame, hand),
            &self.measure_blend(1),
            &self.measure_blend(2),
            &self.measure_repeat(hand),
        ];
        let mut values = parts.into_iter().flatten();
        std::array::from_fn(|_| {
            values.next().copied().filter(|value| value.is_finite()).unwrap_or_default()
        })
    }

    /// The change since the previous snapshot, in the landmarks, the hand and the background.
    fn measure_step(&self, hand: &Hand) -> [f32; STEP_COUNT] {
        let (current, previous) = (self.get_snapshot(0), self.get_snapshot(1));
        let previous_hand = self.previous_hand.as_ref().unwrap_or(hand);
        let background = current.align_background(previous);
        let camera_motion = background
            .as_ref()
            .filter(|alignment| alignment.is_match())
            .map(|alignment| alignment.warp);
        let camera_warp = camera_motion.unwrap_or(AffineWarp::IDENTITY);
        let alignment =
            current.align_hand(previous.hand_patch.as_ref(), &previous.joints, camera_motion);
        let compare_thumbnails = |points, warp| {
            PairMoments::new(
                &current.sample_thumbnail(points, AffineWarp::IDENTITY),
                &previous.sample_thumbnail(points, warp),
            )
        };
        let outline = compare_thumbnails(&current.outline_points, camera_warp);
        let surroundings = compare_thumbnails(&current.background_points, camera_warp);
        let (log_scale, rotation) =
            AffineWarp::fit_similarity(&previous.joints, &current.joints).decompose_similarity();
        let [red, blue] =
            [0, 1].map(|index| current.chromaticity[index] - previous.chromaticity[index]);
        let (frame_count, max_residual, residual_sum) = self.thumbnail_steps;
        [
            to_log(current.measure_shape_distance(&previous.joints), 0.003),
            to_log(alignment.ncc_distance, 0.003),
            to_log(outline.get_ncc_distance(), 0.0002),
            to_log(surroundings.get_residual(), 0.1),
            (current.seconds - previous.seconds).clamp(MIN_INTERVAL_SECONDS, 1.0).ln(),
            frame_count.clamp(1.0, 12.0).ln(),
            to_log(max_residual, 0.1),
            to_log(residual_sum / frame_count, 0.1),
            to_log(current.palm_centre.distance(previous.palm_centre) / current.palm_length, 0.005),
            to_log(log_scale.abs(), 0.005),
            to_log(rotation.abs(), 0.005),
            background.map_or(0.0, |alignment| to_log(alignment.ncc_distance, 0.001)),
            f32::from(camera_motion.is_some()),
            to_log(current.measure_warp_distance(camera_warp, AffineWarp::IDENTITY), 0.002),
            to_log(current.measure_warp_distance(alignment.warp, camera_warp), 0.002),
            to_log(
                compare_thumbnails(&current.outline_points, alignment.warp).get_ncc_distance(),
                0.0002,
            ),
            to_log(
                ((surroundings.means[0] + 1.0) / (surroundings.means[1] + 1.0)).ln().abs(),
                0.003,
            ),
            to_log(red.hypot(blue), 0.001),
            to_log(measure_appearance_distance(&hand.appearance, &previous_hand.appearance), 0.01),
            (hand.handedness - previous_hand.handedness).abs(),
        ]
    }

    /// How reliable the latest snapshot is, and its motion over several frames.
    fn measure_state(&self, frame: &Frame, hand: &Hand) -> [f32; 8] {
        let [current, previous, earlier] = [0, 1, 2].map(|age| self.get_snapshot(age));
        let (centre, extent) = (current.palm_centre, frame.size().view_extent());
        let edge_distance =
            centre.x.min(centre.y).min(extent.x - centre.x).min(extent.y - centre.y);
        let acceleration = centre - previous.palm_centre * 2.0 + earlier.palm_centre;
        [
            to_log(1.0 - hand.presence, 0.003),
            (edge_distance / current.palm_length).clamp(-0.5, 1.5),
            hand.landmarks.palm_length().clamp(16.0, 160.0).ln(),
            to_log(current.hand_template.as_ref().map_or(0.0, |template| template.contrast), 0.1),
            current.background_points.len() as f32 / 400.0,
            to_log(acceleration.length() / current.palm_length, 0.005),
            to_log(current.measure_shape_distance(&earlier.joints), 0.003),
            to_log(current.measure_shape_distance(&self.get_snapshot(4).joints), 0.003),
        ]
    }

    /// How well the snapshot `span` frames back is explained by the snapshots `span` frames on each
    /// side of it. A cross-fade is their blend; a moving finger is not.
    fn measure_blend(&self, span: usize) -> [f32; 4] {
        let middle = self.get_snapshot(span);
        let neighbours = [0, 2 * span].map(|age| self.get_snapshot(age));
        let alignments: [Alignment; 2] = neighbours
            .map(|other| middle.align_hand(other.hand_patch.as_ref(), &other.joints, None));
        let interior = middle.hand_template.as_ref().map_or([1.0; 2], |template| {
            compute_blend_distance(
                template.intensities(),
                &alignments[0].intensities,
                &alignments[1].intensities,
            )
        });
        let [a, b] = [0, 1].map(|index| {
            neighbours[index].sample_thumbnail(&middle.outline_points, alignments[index].warp)
        });
        let outline = compute_blend_distance(
            &middle.sample_thumbnail(&middle.outline_points, AffineWarp::IDENTITY),
            &a,
            &b,
        );
        [
            to_log(interior[0], 0.003),
            to_log(interior[1], 0.003),
            to_log(outline[0], 0.0002),
            to_log(outline[1], 0.0002),
        ]
    }

    /// The closest match among the earlier frames, apart from the previous one: its NCC distance,
    /// shape distance and age.
    fn measure_repeat(&self, hand: &Hand) -> [f32; 3] {
        let current = self.get_snapshot(0);
        let mut candidates: Vec<_> = (self.history.iter().skip(1))
            .map(|entry| {
                let shape_distance = current.measure_shape_distance(&entry.joints);
                (
                    shape_distance
                        * measure_appearance_distance(&hand.appearance, &entry.appearance),
                    shape_distance,
                    entry,
                )
            })
            .collect();
        candidates.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let matches = candidates.into_iter().take(2).map(|(_, shape_distance, entry)| {
            let patch = entry.patch.as_ref().map(QuantizedPatch::to_patch);
            (
                current.align_hand(patch.as_ref(), &entry.joints, None).ncc_distance,
                shape_distance,
                current.seconds - entry.seconds,
            )
        });
        let (ncc_distance, shape_distance, age) =
            matches.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.3, 0.1, 0.0));
        [to_log(ncc_distance, 0.003), to_log(shape_distance, 0.003), age.clamp(0.15, 1.0).ln()]
    }
}

fn to_log(value: f32, noise_floor: f32) -> f32 {
    (value + noise_floor).ln()
}

/// The root mean square difference.
fn measure_appearance_distance(a: &AppearanceFeatures, b: &AppearanceFeatures) -> f32 {
    // Separate sums let the compiler vectorize the loop.
    let mut sums = [0.0f32; 8];
    for (a, b) in a.0.as_chunks::<8>().0.iter().zip(b.0.as_chunks::<8>().0) {
        (0..8).for_each(|lane| sums[lane] += (a[lane] - b[lane]).powi(2));
    }
    (sums.iter().sum::<f32>() / AppearanceFeatures::COUNT as f32).sqrt()
}
