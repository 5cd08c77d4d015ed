//! The samples of the experiments: movements from IPN Hand's segments, or poses from photos.

use std::collections::BTreeSet;

use gaptcha_evaluation::split_randomly;
use gaptcha_hand::{Movement, Pose};
use gaptcha_nn::{HiddenActivation, Perceptron, argmax};

use super::segment_features::{SegmentFrame, compute_segment_features};
use crate::ipn::{ANNOTATION_FRAME_RATE, cut_segment};
use crate::learning::{
    InputProjection, MutationScheme, OutputActivation, TrainingConfig, TrainingExample,
};
use crate::poses::map_photos;
use crate::scores::encode_one_hot;
use crate::{
    ClassifierScores, HandMeasures, IpnDataset, LabelledSegment, PosePhoto, ProgressCallback,
    StudyError, Tracker, TrainingMethod,
};

/// The frames per second at which videos are tracked. Landmarks files are used at their full rate.
const VIDEO_FRAME_RATE: f32 = 15.0;
const TEST_FRACTION: f64 = 0.25;
/// The fewest samples that leave some on each side of the split.
const MIN_SAMPLE_COUNT: usize = 4;
/// The network of `hand train` for cut segments.
const SEGMENT_CLASSIFIER: TrainingConfig = TrainingConfig {
    hidden_widths: &[48],
    activation: HiddenActivation::Sigmoid,
    output: OutputActivation::Sigmoid,
    population_size: 15,
    iteration_count: 100,
    mutation: MutationScheme::OneGene,
    steps_per_iteration: 12,
    learning_rate: 0.02,
};

/// Labelled feature vectors, each with a hand's tip-to-palm distances and bend angles.
pub struct ClassificationTask {
    pub(super) is_movements: bool,
    class_names: Vec<String>,
    pub(super) samples: Vec<TaskSample>,
}

pub(super) struct TaskSample {
    class: usize,
    features: Vec<f32>,
    measures: HandMeasures,
    /// Whether the publisher's split by person puts it in the test set.
    is_test: bool,
}

/// A training set and a test set, with inputs projected as fitted on the training set.
pub(super) struct ProjectedSplit {
    pub training: Vec<TrainingExample>,
    pub test: Vec<TrainingExample>,
}

/// One split of a task's samples, for both kinds of network.
pub(super) struct TaskSplit {
    pub classes: ProjectedSplit,
    pub bend_angles: ProjectedSplit,
}

impl ClassificationTask {
    /// The paper's task. Segments without a hand are left out. Videos need a `tracker`.
    pub fn from_movements(
        dataset: &IpnDataset,
        tracker: Option<&Tracker>,
        on_progress: ProgressCallback,
    ) -> Result<Self, StudyError> {
        let frame_rate = if dataset.has_landmark_files() {
            ANNOTATION_FRAME_RATE as f32
        } else {
            VIDEO_FRAME_RATE
        };
        let samples =
            dataset.map_recordings(tracker, frame_rate, on_progress, |recording, frames| {
                let create_sample = |segment: &LabelledSegment| {
                    let class = segment.movement()? as usize;
                    let hands: Vec<_> = (cut_segment(frames, segment).iter())
                        .filter_map(|(time, detection)| {
                            Some(SegmentFrame::new(time.as_secs_f32(), detection.as_ref()?))
                        })
                        .collect();
                    let measures = hands.get(hands.len() / 2)?.measures;
                    Some(TaskSample {
                        class,
                        features: compute_segment_features(&hands),
                        measures,
                        is_test: recording.is_test,
                    })
                };
                recording.segments.iter().filter_map(create_sample).collect::<Vec<_>>()
            })?;
        Self::new(true, Movement::ALL, samples.into_iter().flatten().collect())
    }

    /// The same experiments on still photos. Photos without a detected hand are left out.
    pub fn from_poses(
        photos: &[PosePhoto],
        tracker: &Tracker,
        on_progress: ProgressCallback,
    ) -> Result<Self, StudyError> {
        let samples = map_photos(
            photos,
            on_progress,
            || tracker.session(),
            |session, index, frame| {
                let measures = session.detect_hand(frame)?.measures();
                let features =
                    [&measures.distances[..], &measures.normalize_bend(), &[measures.thumb_height]]
                        .concat();
                Some(TaskSample {
                    class: photos[index].pose as usize,
                    features,
                    measures,
                    is_test: false,
                })
            },
        )?;
        Self::new(false, Pose::ALL, samples.into_iter().flatten().collect())
    }

    fn new(
        is_movements: bool,
        classes: &[impl ToString],
        samples: Vec<TaskSample>,
    ) -> Result<Self, StudyError> {
        let class_count = samples.iter().map(|sample| sample.class).collect::<BTreeSet<_>>().len();
        if samples.len() < MIN_SAMPLE_COUNT || class_count < 2 {
            return Err(StudyError::TooFewSamples {
                sample_count: samples.len(),
                class_count,
                min_sample_count: MIN_SAMPLE_COUNT,
            });
        }
        Ok(Self {
            is_movements,
            class_names: classes.iter().map(ToString::to_string).collect(),
            samples,
        })
    }

    /// Trains one classifier by `method` on three quarters of the samples, and scores it on the rest.
    pub fn run_trial(&self, method: TrainingMethod, seed: u64) -> ClassifierScores {
        let split = self.split_randomly(seed).classes;
        self.score_classifier(
            &SEGMENT_CLASSIFIER.train(method, &split.training, seed).net,
            &split.test,
        )
    }

    /// The paper's split: 75/25 at random, so that a person can be on both sides.
    pub(super) fn split_randomly(&self, seed: u64) -> TaskSplit {
        self.project_split(split_randomly(&self.samples, TEST_FRACTION, seed))
    }

    /// The publisher's split, if both of its sides have samples.
    pub(super) fn split_by_person(&self) -> Option<TaskSplit> {
        let (test, training): (Vec<_>, Vec<_>) =
            self.samples.iter().partition(|sample| sample.is_test);
        (!training.is_empty() && !test.is_empty()).then(|| self.project_split((training, test)))
    }

    pub(super) fn score_classifier(
        &self,
        net: &Perceptron,
        examples: &[TrainingExample],
    ) -> ClassifierScores {
        let predict = |example: &TrainingExample| {
            (argmax(&example.target), OutputActivation::Sigmoid.predict(net, &example.input))
        };
        ClassifierScores::compute(&self.class_names, examples.iter().map(predict))
    }

    fn project_split(&self, (training, test): (Vec<&TaskSample>, Vec<&TaskSample>)) -> TaskSplit {
        let project = |create_example: &dyn Fn(&&TaskSample) -> TrainingExample| {
            let [training, test] = [&training, &test]
                .map(|samples| samples.iter().map(create_example).collect::<Vec<_>>());
            let projection = InputProjection::fit(&training);
            ProjectedSplit {
                training: projection.project_examples(&training),
                test: projection.project_examples(&test),
            }
        };
        TaskSplit {
            classes: project(&|sample| TrainingExample {
                input: sample.features.clone(),
                target: encode_one_hot(sample.class, self.class_names.len()),
            }),
            bend_angles: project(&|sample| TrainingExample {
                input: sample.measures.distances.to_vec(),
                target: sample.measures.normalize_bend().to_vec(),
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use gaptcha_hand::Point;

    use super::*;
    use crate::GaMlpStudy;

    /// A hand that opens while it crosses the frame in `direction`, for one second.
    fn create_sweep(direction: f32, frame_count: usize) -> Vec<SegmentFrame> {
        let create_frame = |index: usize| {
            let seconds = index as f32 / (frame_count - 1) as f32;
            let measures = HandMeasures {
                centre: Point::new(200.0 + direction * seconds * 150.0, 90.0),
                palm: 50.0,
                distances: [seconds; 5],
                thumb_height: 0.0,
                bend: [170.0 - 160.0 * seconds; 5],
            };
            SegmentFrame { seconds, measures, tip_gaps: [0.5; 2], tip_offset: Point::default() }
        };
        (0..frame_count).map(create_frame).collect()
    }

    #[test]
    fn features_do_not_depend_on_the_frame_rate() {
        let [sparse, dense] =
            [12, 45].map(|frame_count| compute_segment_features(&create_sweep(1.0, frame_count)));
        assert!(sparse.len() <= Perceptron::MAX_WIDTH);
        assert!(sparse.iter().zip(&dense).all(|(a, b)| (a - b).abs() < 1e-3));
        assert!(
            compute_segment_features(&create_sweep(1.0, 2)[..1])
                .iter()
                .all(|value| value.is_finite())
        );
    }

    #[test]
    fn the_study_separates_two_sweeps_on_both_splits_and_marks_the_quoted_rows() {
        let create_sample = |index: usize| {
            let frames = create_sweep((index % 2) as f32 * 2.0 - 1.0, 90);
            let features = compute_segment_features(&frames[index / 4..]);
            TaskSample {
                class: 4 + index % 2,
                features,
                measures: frames[index].measures,
                is_test: index.is_multiple_of(5),
            }
        };
        let task =
            ClassificationTask::new(true, Movement::ALL, (0..80).map(create_sample).collect())
                .unwrap();
        let study = GaMlpStudy::run(&task, 2, &|| {});
        let best =
            study.experiments.iter().find(|result| result.name == "GA-MLP, best variant").unwrap();
        assert_eq!((best.method, best.population, best.iterations), (TrainingMethod::Ga, 15, 30));
        for scores in [&best.scores, best.by_person.as_ref().unwrap()] {
            assert!(scores.top_1.mean > 0.95 && scores.bend_rmse_degrees.mean < 5.0, "{scores:?}");
        }
        let html = study.render_html();
        assert!(html.contains("92.3%") && html.contains("no comparison"));
        assert_eq!(html.matches(r#"class="quoted""#).count(), 2);
    }
}
