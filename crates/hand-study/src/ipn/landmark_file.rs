//! One video's landmarks in IPN HandS's JSON format.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use gaptcha_hand::{Hand, LandmarkOutput, Landmarks, Point, Pose, PoseFeatures, PoseModel, Size};
use serde::Deserialize;

use super::annotations::ANNOTATION_FRAME_RATE;
use crate::StudyError;

/// About 50 times the largest file that the publisher distributes.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Four hours. Frames that the file omits still take memory and time.
const MAX_FRAME_NUMBER: u32 = 4 * 3600 * ANNOTATION_FRAME_RATE;
/// Coordinates are fractions of the frame. They may lie outside it, but pixels are a wrong unit.
const MAX_COORDINATE: f32 = 10.0;
/// An adult's palm length in metres, which scales the estimated world landmarks.
const PALM_LENGTH_METRES: f32 = 0.09;

/// The tracked hand in each frame of a landmarks file, at 30 frames per second.
#[derive(Clone, Debug)]
pub struct LandmarkFile(pub(super) Vec<Option<StoredHand>>);

/// A hand in a [`LandmarkFile`], in pixels of [`LandmarkFile::FRAME_SIZE`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoredHand {
    /// The landmarks' positions.
    pub landmarks: Landmarks,
    /// Each landmark's distance behind the wrist.
    pub(crate) depths: [f32; Landmarks::COUNT],
    pub(crate) is_right: bool,
}

#[derive(Deserialize)]
struct FrameRecord {
    /// Required, but may be null.
    #[serde(deserialize_with = "Option::deserialize")]
    hand_landmarks: Option<Vec<HandRecord>>,
}

#[derive(Deserialize)]
struct HandRecord {
    handedness: String,
    landmarks: BTreeMap<u8, [f32; 3]>,
}

impl LandmarkFile {
    /// The size of IPN Hand's videos.
    pub const FRAME_SIZE: Size = Size { width: 640, height: 480 };

    /// Whether `path` has the extension of a landmarks file.
    pub fn has_extension(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    }

    /// Reads and validates the file at `path`.
    pub fn read(path: &Path) -> Result<Self, StudyError> {
        let io_error = |error| StudyError::Io(path.into(), error);
        let invalid = |cause| StudyError::InvalidLandmarks { path: path.into(), cause };
        let byte_count = path.metadata().map_err(io_error)?.len();
        if byte_count > MAX_FILE_BYTES {
            return Err(invalid(format!(
                "it has {byte_count} bytes; the limit is {MAX_FILE_BYTES}"
            )));
        }
        Self::parse(&std::fs::read_to_string(path).map_err(io_error)?).map_err(invalid)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let records: BTreeMap<String, FrameRecord> =
            serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|error| error.to_string())?;
        let mut numbered = BTreeMap::new();
        for (key, record) in &records {
            if let Some((other_key, _)) = numbered.insert(parse_frame_number(key)?, (key, record)) {
                return Err(format!("{other_key:?} and {key:?} have the same frame number"));
            }
        }
        let frame_count = *numbered.keys().next_back().ok_or("it has no frames")?;
        let mut frames: Vec<Option<StoredHand>> = vec![None; frame_count as usize];
        for (number, (key, record)) in numbered {
            let index = number as usize - 1;
            let hands = record.hand_landmarks.iter().flatten().map(HandRecord::to_hand);
            let hands = hands
                .collect::<Result<Vec<_>, _>>()
                .map_err(|cause| format!("{key:?}: {cause}"))?;
            let previous = index.checked_sub(1).and_then(|previous| frames[previous]);
            frames[index] = select_hand(hands, previous);
        }
        Ok(Self(frames))
    }

    /// The frames that a camera at `frame_rate` frames per second would capture, with their times.
    pub fn sample_frames(
        &self,
        frame_rate: f32,
    ) -> impl Iterator<Item = (Duration, Option<StoredHand>)> {
        sample_frames(&self.0, frame_rate)
    }
}

/// Subsamples `frames`, which are at the annotations' rate, to `frame_rate`.
pub(crate) fn sample_frames<T: Copy>(
    frames: &[T],
    frame_rate: f32,
) -> impl Iterator<Item = (Duration, T)> {
    (0u32..).map_while(move |index| {
        let [seconds, source_index] = [1, ANNOTATION_FRAME_RATE]
            .map(|rate| f64::from(index) * f64::from(rate) / f64::from(frame_rate));
        Some((Duration::from_secs_f64(seconds), *frames.get(source_index as usize)?))
    })
}

impl StoredHand {
    /// The hand as the landmark model would report it. The file has no world landmarks, so they are
    /// estimated by scaling the image landmarks and their depths.
    fn to_landmark_output(self) -> LandmarkOutput {
        let centre = self.landmarks.palm_centre();
        let metres_per_pixel = PALM_LENGTH_METRES / self.landmarks.palm_length().max(1e-3);
        let world_landmarks = std::array::from_fn(|index| {
            let offset = self.landmarks.0[index] - centre;
            [offset.x, offset.y, self.depths[index]].map(|pixels| pixels * metres_per_pixel)
        });
        LandmarkOutput {
            landmarks: self.landmarks,
            depths: self.depths,
            world_landmarks,
            presence: 1.0,
            appearance: Default::default(),
            handedness: f32::from(self.is_right),
        }
    }

    /// The hand with the pose that `model` predicts for it.
    pub fn classify_pose(&self, model: &PoseModel) -> Hand {
        let pose_probabilities = model.predict(&PoseFeatures::from(&self.to_landmark_output()));
        Hand { pose: pose_probabilities.top_pose(), pose_probabilities, ..self.to_hand() }
    }

    /// The hand with its flexion angles, and with the pose `none`.
    pub(super) fn to_hand(self) -> Hand {
        let output = self.to_landmark_output();
        Hand {
            handedness: output.handedness,
            flexion_angles: output.flexion_angles(),
            ..Hand::new(self.landmarks, Pose::None)
        }
    }
}

impl HandRecord {
    fn to_hand(&self) -> Result<StoredHand, String> {
        if !self.landmarks.keys().map(|&index| usize::from(index)).eq(0..Landmarks::COUNT) {
            let indexes: Vec<_> = self.landmarks.keys().collect();
            return Err(format!("a hand has the landmarks {indexes:?}, expected 0 to 20"));
        }
        if let Some(value) =
            self.landmarks.values().flatten().find(|value| value.abs() > MAX_COORDINATE)
        {
            return Err(format!("the coordinate {value} is not a fraction of the frame's size"));
        }
        let (width, height) =
            (LandmarkFile::FRAME_SIZE.width as f32, LandmarkFile::FRAME_SIZE.height as f32);
        let mut hand = StoredHand {
            landmarks: Landmarks([Point::default(); Landmarks::COUNT]),
            depths: [0.0; Landmarks::COUNT],
            is_right: self.handedness.eq_ignore_ascii_case("right"),
        };
        // MediaPipe's z has the scale of x.
        for (index, &[x, y, z]) in self.landmarks.values().enumerate() {
            (hand.landmarks.0[index], hand.depths[index]) =
                (Point::new(x * width, y * height), z * width);
        }
        Ok(hand)
    }
}

/// Parses the number in a key such as `video_000301.jpg`.
fn parse_frame_number(key: &str) -> Result<u32, String> {
    let stem = key.rsplit_once('.').map_or(key, |(stem, _)| stem);
    let number = stem.rsplit('_').next().and_then(|digits| digits.parse().ok());
    number.filter(|number| (1..=MAX_FRAME_NUMBER).contains(number)).ok_or_else(|| {
        format!(
            "the key {key:?} is not VIDEO_NUMBER.jpg with a NUMBER from 1 to {MAX_FRAME_NUMBER}"
        )
    })
}

/// Chooses as the service's tracker does: the hand that is being tracked, or else the highest.
fn select_hand(hands: Vec<StoredHand>, previous: Option<StoredHand>) -> Option<StoredHand> {
    let compute_cost = |hand: &StoredHand| {
        let centre = hand.landmarks.palm_centre();
        previous.map_or(centre.y, |previous| centre.distance(previous.landmarks.palm_centre()))
    };
    hands.into_iter().min_by(|a, b| compute_cost(a).total_cmp(&compute_cost(b)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn create_hand(x: f32, y: f32) -> Value {
        let points: BTreeMap<_, _> =
            (0..21).map(|index| (index.to_string(), [x, y, 0.0])).collect();
        json!({ "handedness": "Right", "landmarks": points })
    }

    #[test]
    fn frames_are_ordered_by_number_and_the_tracked_hand_is_kept() {
        let text = json!({
            "a_#1_10.jpg": { "hand_landmarks": [create_hand(0.75, 0.125), create_hand(0.25, 0.5)] },
            "a_#1_9.jpg": { "hand_landmarks": [create_hand(0.5, 1.0), create_hand(0.25, 0.5)] },
            "a_#1_1.jpg": { "hand_landmarks": null, "pose_landmarks": null },
        });
        let file = LandmarkFile::parse(&format!("\u{feff}{text}")).unwrap();
        let wrists: Vec<_> =
            file.0.iter().map(|hand| hand.map(|hand| hand.landmarks.wrist())).collect();
        assert_eq!(wrists[..8], [None; 8]);
        assert_eq!(wrists[8..], [Some(Point::new(160.0, 240.0)); 2]);
    }

    #[test]
    fn sampling_takes_the_latest_frame_at_each_timestamp() {
        let frames: Vec<_> = (0..11).collect();
        let sampled: Vec<_> =
            sample_frames(&frames, 12.0).map(|(time, frame)| (time.as_millis(), frame)).collect();
        assert_eq!(sampled, [(0, 0), (83, 2), (166, 5), (250, 7), (333, 10)]);
    }

    #[test]
    fn a_malformed_file_is_rejected_with_its_cause() {
        let wrap =
            |hand: Value| json!({ "a_000001.jpg": { "hand_landmarks": [hand] } }).to_string();
        for (text, cause) in [
            ("{}".into(), "no frames"),
            ("[1]".into(), "expected a map"),
            (r#"{"a_1.jpg": {}}"#.into(), "hand_landmarks"),
            (r#"{"a_1.jpg": {"hand_landmarks": ["#.into(), "EOF"),
            (r#"{"a.jpg": {"hand_landmarks": []}}"#.into(), "\"a.jpg\""),
            (r#"{"a_999999999.jpg": {"hand_landmarks": []}}"#.into(), "from 1 to 432000"),
            (
                r#"{"a_1.jpg": {"hand_landmarks": []}, "b_1.jpg": {"hand_landmarks": []}}"#.into(),
                "same frame",
            ),
            (
                wrap(json!({ "handedness": "Left", "landmarks": { "0": [0, 0, 0] } })),
                "expected 0 to 20",
            ),
            (wrap(create_hand(320.0, 0.5)), "\"a_000001.jpg\": the coordinate 320"),
        ] {
            let message = LandmarkFile::parse(&text).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
