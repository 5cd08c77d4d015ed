//! The IPN Hand dataset (videos) and IPN HandS (their landmarks), in the publisher's layouts.

mod annotations;
mod landmark_file;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gaptcha_evaluation::list_files;
use gaptcha_hand::Landmarks;
use rayon::prelude::*;

pub(crate) use self::annotations::ANNOTATION_FRAME_RATE;
pub use self::annotations::LabelledSegment;
pub(crate) use self::landmark_file::sample_frames;
pub use self::landmark_file::{LandmarkFile, StoredHand};
use crate::{DatasetSplit, Detection, ProgressCallback, StudyError, Tracker, VideoClip};

/// IPN HandS's sets of landmarks, in order of preference: the most like the service's tracker first.
const LANDMARK_DIRECTORIES: [&str; 3] =
    ["landmarks_mp_hands", "landmarks_mp_holistic", "landmarks_gt"];

/// The annotated recordings in a directory.
#[derive(Clone, Debug)]
pub struct IpnDataset {
    directory: PathBuf,
    recordings: Vec<IpnRecording>,
    /// For each annotated recording that the directory lacks, whether it is in the test split.
    missing_recordings: Vec<bool>,
    has_landmark_files: bool,
    has_split_lists: bool,
}

/// A video or a landmarks file, with its annotations.
#[derive(Clone, Debug, Default)]
pub(crate) struct IpnRecording {
    path: PathBuf,
    pub segments: Vec<LabelledSegment>,
    /// Whether the publisher's split by person puts it in the test set.
    pub is_test: bool,
}

/// A recording's landmarks at 30 frames per second, with its annotations.
#[derive(Clone, Debug)]
pub struct LabelledStream {
    /// Identifies the person in the recording.
    pub person: String,
    /// The annotations.
    pub segments: Vec<LabelledSegment>,
    /// The hand in each frame.
    pub frames: Vec<Option<StoredHand>>,
}

impl IpnDataset {
    /// Opens the dataset in or below `directory`. Returns `None` if there are no annotations: neither
    /// `temporal_annotations/*.txt` (IPN HandS) nor `Annot_*List.txt` (IPN Hand).
    pub fn open(directory: &Path) -> Result<Option<Self>, StudyError> {
        let files = list_files(directory, |_| true)?;
        let list_where = |predicate: fn(&Path) -> bool| -> Vec<&Path> {
            files.iter().map(PathBuf::as_path).filter(|path| predicate(path)).collect()
        };
        let (temporal_files, video_lists) =
            (list_where(is_temporal_file), list_where(is_video_list));
        let mut landmark_files = list_where(LandmarkFile::has_extension);
        // The two sets of annotations count frames differently, and must not be mixed.
        let has_landmark_files =
            !temporal_files.is_empty() && (video_lists.is_empty() || !landmark_files.is_empty());
        let (mut annotated, sources) = if has_landmark_files {
            landmark_files.sort_by_key(|path| {
                let rank =
                    LANDMARK_DIRECTORIES.iter().position(|&name| name == get_parent_name(path));
                rank.unwrap_or(LANDMARK_DIRECTORIES.len())
            });
            (read_temporal_files(&temporal_files, &list_where(is_test_list))?, landmark_files)
        } else if video_lists.is_empty() {
            return Ok(None);
        } else {
            (read_video_lists(&video_lists)?, list_where(VideoClip::is_video))
        };
        let has_split_lists = annotated.values().any(|recording| recording.is_test);
        let match_annotations = |path: &Path| {
            Some(IpnRecording { path: path.into(), ..annotated.remove(&get_stem(path))? })
        };
        let recordings: Vec<_> = sources.into_iter().filter_map(match_annotations).collect();
        if recordings.is_empty() {
            let expected = if has_landmark_files { "landmarks files" } else { "videos" };
            return Err(StudyError::NoRecordings { directory: directory.into(), expected });
        }
        let missing_recordings = annotated.values().map(|recording| recording.is_test).collect();
        Ok(Some(Self {
            directory: directory.into(),
            recordings,
            missing_recordings,
            has_landmark_files,
            has_split_lists,
        }))
    }

    /// Keeps one side of IPN HandS's split by person. IPN Hand's videos, and a dataset without
    /// `test_list.txt`, are kept whole.
    pub fn select_split(mut self, split: DatasetSplit) -> Result<Self, StudyError> {
        if self.has_landmark_files && self.has_split_lists {
            let is_test = !matches!(split, DatasetSplit::Train);
            self.recordings.retain(|recording| recording.is_test == is_test);
            self.missing_recordings.retain(|&is_missing_test| is_missing_test == is_test);
            if self.recordings.is_empty() {
                let expected = if is_test {
                    "test split's landmarks files"
                } else {
                    "train split's landmarks files"
                };
                return Err(StudyError::NoRecordings { directory: self.directory, expected });
            }
        }
        Ok(self)
    }

    /// Whether this is IPN HandS, which needs no tracker.
    pub fn has_landmark_files(&self) -> bool {
        self.has_landmark_files
    }

    /// The number of videos or landmarks files.
    pub fn recording_count(&self) -> usize {
        self.recordings.len()
    }

    pub(crate) fn missing_recording_count(&self) -> usize {
        self.missing_recordings.len()
    }

    /// Reads every landmarks file of IPN HandS, on all cores.
    pub fn read_streams(
        &self,
        on_progress: ProgressCallback,
    ) -> Result<Vec<LabelledStream>, StudyError> {
        let read_stream = |recording: &IpnRecording| {
            let frames = LandmarkFile::read(&recording.path)?.0;
            on_progress();
            Ok(LabelledStream {
                person: recording.get_person(),
                segments: recording.segments.clone(),
                frames,
            })
        };
        self.recordings.par_iter().map(read_stream).collect()
    }

    /// Calls `process` with each recording and its detections at `frame_rate`, on all cores. Videos
    /// need a `tracker`.
    pub(crate) fn map_recordings<T: Send>(
        &self,
        tracker: Option<&Tracker>,
        frame_rate: f32,
        on_progress: ProgressCallback,
        process: impl Fn(&IpnRecording, &[(Duration, Option<Detection>)]) -> T + Sync,
    ) -> Result<Vec<T>, StudyError> {
        let process_recording = |recording: &IpnRecording| {
            let frames: Vec<_> = match tracker.filter(|_| !self.has_landmark_files) {
                Some(tracker) => {
                    let mut session = tracker.session();
                    VideoClip::open(&recording.path, frame_rate)?
                        .decode_frames()
                        .map(|result| {
                            result.map(|(time, frame)| (time, session.track_hand(&frame)))
                        })
                        .collect::<Result<_, _>>()?
                }
                None => LandmarkFile::read(&recording.path)?
                    .sample_frames(frame_rate)
                    .map(|(time, hand)| {
                        (time, hand.map(|hand| Detection::Landmarks(hand.to_hand())))
                    })
                    .collect(),
            };
            let result = process(recording, &frames);
            on_progress();
            Ok(result)
        };
        self.recordings.par_iter().map(process_recording).collect()
    }
}

impl IpnRecording {
    /// A name is `CAMERA_PERSON_HAND_#NUMBER`, and its first two parts identify the person.
    fn get_person(&self) -> String {
        get_stem(&self.path).split('_').take(2).collect::<Vec<_>>().join("_")
    }
}

pub(crate) fn get_landmarks(detection: &Option<Detection>) -> Option<Landmarks> {
    Some(detection.as_ref()?.hand()?.landmarks)
}

/// The frames whose timestamps lie in `segment`.
pub(crate) fn cut_segment<'a, T>(
    frames: &'a [(Duration, T)],
    segment: &LabelledSegment,
) -> &'a [(Duration, T)] {
    let range = segment.time_range();
    let [start, end] =
        [range.start, range.end].map(|bound| frames.partition_point(|(time, _)| *time < bound));
    &frames[start..end]
}

fn read_temporal_files(
    paths: &[&Path],
    test_lists: &[&Path],
) -> Result<BTreeMap<String, IpnRecording>, StudyError> {
    let mut test_names = BTreeSet::new();
    for path in test_lists {
        let text = read_text(path)?.to_lowercase();
        let names = text.split(|c: char| c.is_control() || ",;\"\u{feff}".contains(c));
        test_names
            .extend(names.map(|name| annotations::strip_video_extension(name.trim()).to_owned()));
    }
    let read_file = |&path: &&Path| {
        let (name, segments) =
            (get_stem(path), annotations::parse_temporal_annotations(path, &read_text(path)?)?);
        let is_test = test_names.contains(&name);
        Ok((name, IpnRecording { segments, is_test, ..IpnRecording::default() }))
    };
    paths.iter().map(read_file).collect()
}

fn read_video_lists(paths: &[&Path]) -> Result<BTreeMap<String, IpnRecording>, StudyError> {
    let mut recordings = BTreeMap::<_, IpnRecording>::new();
    for path in paths {
        for (name, segment) in annotations::parse_video_list(path, &read_text(path)?)? {
            let recording = recordings.entry(name.to_lowercase()).or_default();
            recording.is_test |= get_stem(path) == "annot_testlist";
            // `Annot_List.txt` repeats the other two lists.
            if !recording.segments.contains(&segment) {
                recording.segments.push(segment);
            }
        }
    }
    Ok(recordings)
}

fn read_text(path: &Path) -> Result<String, StudyError> {
    let bytes = std::fs::read(path).map_err(|error| StudyError::Io(path.into(), error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn get_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn get_parent_name(path: &Path) -> String {
    path.parent().map(get_stem).unwrap_or_default()
}

fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["txt", "csv"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

fn is_temporal_file(path: &Path) -> bool {
    is_table(path) && get_parent_name(path) == "temporal_annotations"
}

fn is_test_list(path: &Path) -> bool {
    is_table(path) && get_stem(path) == "test_list"
}

fn is_video_list(path: &Path) -> bool {
    let stem = get_stem(path);
    is_table(path) && stem.starts_with("annot_") && stem.ends_with("list")
}
