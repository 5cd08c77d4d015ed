//! Derives further examples of the hardest movements from labelled ones, by editing their frames.

use gaptcha_hand::Finger;
use gaptcha_hand::Movement::{self, *};

use crate::{LabelledSegment, LabelledStream, StoredHand};

/// The frames that are kept on each side of a movement.
const CONTEXT_FRAME_COUNT: usize = 45;

/// Each result is a short stream, and the segment of its movement. A click in reverse is a click, a
/// zoom in reverse is the other zoom, a repeated click is a double click, and each half of a double
/// click is a click.
pub(super) fn synthesize_streams(
    stream: &LabelledStream,
    segment: &LabelledSegment,
) -> Vec<(LabelledStream, LabelledSegment)> {
    let (reversed, recounted) = match segment.movement() {
        Some(ClickOne) => (ClickOne, Some(DoubleClickOne)),
        Some(ClickTwo) => (ClickTwo, Some(DoubleClickTwo)),
        Some(DoubleClickOne) => (DoubleClickOne, Some(ClickOne)),
        Some(DoubleClickTwo) => (DoubleClickTwo, Some(ClickTwo)),
        Some(ZoomIn) => (ZoomOut, None),
        Some(ZoomOut) => (ZoomIn, None),
        _ => return Vec::new(),
    };
    // The context must not hold another movement, whose label the edit would invalidate.
    let range = segment.frame_range();
    let mut context = range.start.saturating_sub(CONTEXT_FRAME_COUNT)
        ..(range.end + CONTEXT_FRAME_COUNT).min(stream.frames.len());
    for other in stream
        .segments
        .iter()
        .filter(|other| other.movement().is_some())
        .map(LabelledSegment::frame_range)
    {
        if other.end <= range.start {
            context.start = context.start.max(other.end);
        } else if other.start >= range.end {
            context.end = context.end.min(other.start);
        }
    }
    let [before, during, after] =
        [context.start..range.start, range.clone(), range.end..context.end]
            .map(|range| &stream.frames[range]);
    let reverse = |frames: &[Option<StoredHand>]| frames.iter().rev().copied().collect::<Vec<_>>();
    let mut streams =
        vec![join_frames([&reverse(after), &reverse(during), &reverse(before)], reversed)];
    match recounted {
        Some(click @ (ClickOne | ClickTwo)) => {
            if let Some(index) = find_peak_between_clicks(during) {
                streams.push(join_frames([before, &during[..=index], &reverse(before)], click));
                streams.push(join_frames([&reverse(after), &during[index..], after], click));
            }
        }
        // Reversing the first click makes the junction continuous.
        Some(double_click) => streams.push(join_frames(
            [&reverse(after), &[&reverse(during), during].concat(), after],
            double_click,
        )),
        None => {}
    }
    streams
}

/// The index of the frame in the middle third where the index finger is most extended.
fn find_peak_between_clicks(frames: &[Option<StoredHand>]) -> Option<usize> {
    let measure_extension = |index: usize| {
        let landmarks = frames[index]?.landmarks;
        Some((index, landmarks.tip(Finger::Index).distance(landmarks.wrist())))
    };
    let extensions = (frames.len() / 3..frames.len() * 2 / 3).filter_map(measure_extension);
    extensions.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

/// `parts` are the frames before, during and after `movement`.
fn join_frames(
    parts: [&[Option<StoredHand>]; 3],
    movement: Movement,
) -> (LabelledStream, LabelledSegment) {
    let segment = LabelledSegment {
        class_id: LabelledSegment::to_class_id(movement),
        first_frame: parts[0].len() as u32 + 1,
        last_frame: (parts[0].len() + parts[1].len()) as u32,
    };
    (
        LabelledStream { person: String::new(), segments: vec![segment], frames: parts.concat() },
        segment,
    )
}
