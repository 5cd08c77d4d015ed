//! The segment annotations of IPN Hand and IPN HandS.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use gaptcha_hand::Movement;

use crate::{StudyError, VideoClip};

/// The frames per second in which annotations count.
pub(crate) const ANNOTATION_FRAME_RATE: u32 = 30;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// IPN Hand's labels for the first three class ids of IPN HandS.
const NON_MOVEMENT_LABELS: [&str; 3] = ["D0X", "B0A", "B0B"];

/// A labelled interval of a video.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelledSegment {
    /// IPN HandS's class: 0 is no gesture, 1 and 2 are pointing, 3 to 13 the movements, 14 a grab.
    pub(crate) class_id: usize,
    /// Counted from 1, and inclusive.
    pub(crate) first_frame: u32,
    pub(crate) last_frame: u32,
}

impl LabelledSegment {
    pub(crate) const CLASS_COUNT: usize = 15;

    pub(crate) fn to_class_id(movement: Movement) -> usize {
        NON_MOVEMENT_LABELS.len() + movement as usize
    }

    /// The movement, or `None` for pointing, a grab and no gesture.
    pub fn movement(&self) -> Option<Movement> {
        Movement::ALL.get(self.class_id.checked_sub(NON_MOVEMENT_LABELS.len())?).copied()
    }

    /// Whether the person points with one or two fingers.
    pub fn is_pointing(&self) -> bool {
        matches!(self.class_id, 1 | 2)
    }

    /// The segment's frames, as indexes from 0.
    pub fn frame_range(&self) -> Range<usize> {
        self.first_frame.saturating_sub(1) as usize..self.last_frame as usize
    }

    pub(crate) fn time_range(&self) -> Range<Duration> {
        let to_time =
            |index: usize| Duration::from_secs_f64(index as f64 / f64::from(ANNOTATION_FRAME_RATE));
        to_time(self.frame_range().start)..to_time(self.frame_range().end)
    }

    fn parse(class_id: usize, first_frame: &str, last_frame: &str) -> Result<Self, String> {
        let parse_frame =
            |text: &str| text.parse().map_err(|_| format!("{text:?} is not a frame number"));
        let (first_frame, last_frame) = (parse_frame(first_frame)?, parse_frame(last_frame)?);
        if first_frame > last_frame {
            return Err(format!(
                "the last frame, {last_frame}, is before the first, {first_frame}"
            ));
        }
        Ok(Self { class_id, first_frame, last_frame })
    }
}

/// Parses one of IPN Hand's `Annot_*List.txt` into video names and segments.
pub(super) fn parse_video_list(
    path: &Path,
    text: &str,
) -> Result<Vec<(String, LabelledSegment)>, StudyError> {
    parse_rows(path, text, "VIDEO,LABEL,ID,FIRST,LAST,FRAMES", |fields| {
        let [video, label, _, first_frame, last_frame, ..] = *fields else {
            return Err(format!("{} fields are too few", fields.len()));
        };
        let label = label.to_uppercase();
        let movement_index =
            label.strip_prefix('G').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let class_id = movement_index
            .and_then(|index| Some(LabelledSegment::to_class_id(*Movement::ALL.get(index)?)))
            .or_else(|| NON_MOVEMENT_LABELS.iter().position(|known| *known == label))
            .ok_or_else(|| format!("{label:?} is not D0X, B0A, B0B or G01 to G11"))?;
        Ok((
            strip_video_extension(video).into(),
            LabelledSegment::parse(class_id, first_frame, last_frame)?,
        ))
    })
}

/// Parses one of IPN HandS's `temporal_annotations/VIDEO.txt`.
pub(super) fn parse_temporal_annotations(
    path: &Path,
    text: &str,
) -> Result<Vec<LabelledSegment>, StudyError> {
    parse_rows(path, text, "CLASS_ID,FIRST,LAST", |fields| {
        let [class, first_frame, last_frame, ..] = *fields else {
            return Err(format!("{} fields are too few", fields.len()));
        };
        let class_id = (class.parse().ok().filter(|&id| id < LabelledSegment::CLASS_COUNT))
            .ok_or_else(|| format!("{class:?} is not a class id from 0 to 14"))?;
        LabelledSegment::parse(class_id, first_frame, last_frame)
    })
}

pub(super) fn strip_video_extension(name: &str) -> &str {
    let stem = name.rsplit_once('.').filter(|_| VideoClip::is_video(name.as_ref()));
    stem.map_or(name, |(stem, _)| stem)
}

/// Calls `parse_row` on each non-empty row. Leading rows without a number are a title or a header.
fn parse_rows<T>(
    path: &Path,
    text: &str,
    row_format: &'static str,
    parse_row: impl Fn(&[&str]) -> Result<T, String>,
) -> Result<Vec<T>, StudyError> {
    let invalid =
        |line, cause| StudyError::InvalidAnnotation { path: path.into(), line, cause, row_format };
    let count_occurrences =
        |&separator: &u8| text.bytes().filter(|&byte| byte == separator).count();
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .delimiter(SEPARATORS.into_iter().max_by_key(count_occurrences).unwrap_or(b','))
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| invalid(0, error.to_string()))?;
        let fields: Vec<_> = record.iter().skip_while(|field| field.is_empty()).collect();
        let is_heading =
            rows.is_empty() && !fields.iter().skip(1).any(|field| field.parse::<f64>().is_ok());
        if !fields.is_empty() && !is_heading {
            let line = record.position().map_or(0, csv::Position::line);
            rows.push(parse_row(&fields).map_err(|cause| invalid(line, cause))?);
        }
    }
    if rows.is_empty() { Err(invalid(1, "there is no segment".into())) } else { Ok(rows) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_list(text: &str) -> Result<Vec<(String, LabelledSegment)>, String> {
        parse_video_list("list.txt".as_ref(), text).map_err(|error| error.to_string())
    }

    fn parse_temporal(text: &str) -> Result<Vec<LabelledSegment>, String> {
        parse_temporal_annotations("a.txt".as_ref(), text).map_err(|error| error.to_string())
    }

    #[test]
    fn separators_headers_and_letter_case_do_not_change_the_result() {
        let expected = parse_list("a_#1,D0X,1,1,30,30\na_#1,G11,14,31,90,60\n").unwrap();
        assert_eq!(expected[1].1.movement(), Some(Movement::ZoomOut));
        assert_eq!(expected[1].1.time_range(), Duration::from_secs(1)..Duration::from_secs(3));
        for text in [
            "video,label,id,t_start,t_end,frames\r\na_#1,D0X,1,1,30,30\r\n\r\na_#1,G11,14,31,90,60",
            "\u{feff}My list\n;;;\n\"a_#1\"; d0x ;1;1;30;30\n;;;\na_#1.avi;g11;14;31;90;60\n",
        ] {
            assert_eq!(parse_list(text).unwrap(), expected);
        }
        for text in
            ["0, 1, 30 \n13, 31, 90", "\u{feff}class;start;end\r\n0;1;30\r\n;;\r\n13;31;90\r\n"]
        {
            assert_eq!(parse_temporal(text).unwrap(), [expected[0].1, expected[1].1]);
        }
    }

    #[test]
    fn an_invalid_row_is_reported_with_its_file_and_line() {
        for (row, cause) in [
            ("a,G12,1,1,2,2", "G12"),
            ("a,G01,1,x,2,2", "\"x\""),
            ("a,G01,1,9,2,2", "2, is before the first, 9"),
            ("a,G01", "2 fields"),
        ] {
            let message = parse_list(&format!("a,D0X,1,1,2,2\n{row}\n")).unwrap_err();
            assert!(message.contains("list.txt, line 2") && message.contains(cause), "{message}");
        }
        for (row, cause) in [("15, 3, 4", "\"15\""), ("3, -1, 4", "\"-1\""), ("3, 4", "2 fields")] {
            let message = parse_temporal(&format!("0, 1, 2\n{row}\n")).unwrap_err();
            assert!(message.contains("a.txt, line 2") && message.contains(cause), "{message}");
        }
    }
}
