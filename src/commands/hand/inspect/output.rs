//! The lines that `hand inspect` prints for each frame, and at the end of a stream.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use gaptcha_hand::{Landmarks, MovementEvent, Point, Pose, Size};
use gaptcha_hand_study::Detection;
use serde::Serialize;
use serde_json::json;

/// The result for one photo or frame. The field names are the documented JSON keys.
#[derive(Serialize)]
pub(super) struct FrameReport {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    frame: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f32>,
    width: u32,
    height: u32,
    pose: Option<Pose>,
    landmarks: Option<Landmarks>,
    bend: Option<[f32; 5]>,
    palm: Option<Point>,
    distances: Option<[f32; 5]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tips: Option<Vec<Point>>,
    presence: Option<f32>,
    right: Option<f32>,
    ms: f32,
}

impl FrameReport {
    /// `start_time` is when processing of the frame began.
    pub(super) fn new(
        path: &Path,
        size: Size,
        detection: Option<&Detection>,
        start_time: Instant,
    ) -> Self {
        let (hand, measures) =
            (detection.and_then(Detection::hand), detection.map(Detection::measures));
        Self {
            ms: start_time.elapsed().as_secs_f32() * 1000.0,
            file: path.display().to_string(),
            frame: None,
            seconds: None,
            width: size.width,
            height: size.height,
            pose: detection.map(Detection::pose),
            landmarks: hand.map(|hand| hand.landmarks),
            bend: measures.map(|hand| hand.bend),
            palm: measures.map(|hand| hand.centre),
            distances: measures.map(|hand| hand.distances),
            tips: if let Some(Detection::Skin(hand)) = detection {
                Some(hand.tips.clone())
            } else {
                None
            },
            presence: hand.map(|hand| hand.presence),
            right: hand.map(|hand| hand.handedness),
        }
    }

    pub(super) fn with_stream_position(self, frame_index: usize, timestamp: Duration) -> Self {
        Self { frame: Some(frame_index), seconds: Some(timestamp.as_secs_f32()), ..self }
    }

    pub(super) fn print(&self, json: bool) -> io::Result<()> {
        if json {
            return writeln!(io::stdout(), "{}", serde_json::to_string(self)?);
        }
        let time = self.seconds.map(|seconds| format!(" at {seconds:.2} s")).unwrap_or_default();
        let description = match (self.pose, self.bend) {
            (Some(pose), Some(bend)) => format!("{pose}, fingers bent {bend:.0?} degrees"),
            _ => "no hand".to_owned(),
        };
        writeln!(io::stdout(), "{}{time}: {description} ({:.1} ms)", self.file, self.ms)
    }
}

/// `events` is `None` for the skin tracker, which has no landmarks to recognize movements in.
pub(super) fn print_movements(
    path: &Path,
    events: Option<&[MovementEvent]>,
    json: bool,
) -> io::Result<()> {
    let (file, mut stdout) = (path.display().to_string(), io::stdout());
    match events {
        _ if json => {
            let movements =
                events.map(|events| events.iter().map(|event| event.movement).collect::<Vec<_>>());
            writeln!(
                stdout,
                "{}",
                json!({ "file": file, "movements": movements, "movement_events": events })
            )
        }
        None => Ok(()),
        Some([]) => writeln!(stdout, "{file}: no movement"),
        Some(events) => {
            let describe =
                |event: &MovementEvent| format!("{} at {:.2} s", event.movement, event.seconds);
            writeln!(
                stdout,
                "{file}: {}",
                events.iter().map(describe).collect::<Vec<_>>().join(", ")
            )
        }
    }
}
