//! An audit from start to end: load, train, test once, and derive the verdict.

use std::collections::BTreeSet;

use gaptcha_evaluation::Proportion;
use image::{Rgb, RgbImage};

use crate::dataset::{DatasetSplits, LabelledSample, Preprocessor};
use crate::error::AuditError;
use crate::labels::{LabelledDataset, find_mode};
use crate::preprocess::{
    ImageNormalizer, OpaqueImage, PreprocessedImage, TextLayout, read_svg_text,
};
use crate::progress::{ProgressCallback, ProgressUpdate};
use crate::recognizer::{Prediction, Recognizer, TestTimeAugmentation};
use crate::result::{AuditResult, ExamplePrediction, LearningPoint};
use crate::score::{PredictionScore, is_solved};
use crate::segmented::{Denoiser, SegmentedRecognizer};
use crate::sequence::SequenceRecognizer;
use crate::settings::{AuditSettings, ReaderKind};
use crate::training::{TrainedModel, TrainingBudget, TrainingRun};
use crate::verdict::{Verdict, VerdictCause, VerdictEvidence, is_broken};

/// The number of solved and of missed images in a result.
const EXAMPLE_COUNT: usize = 12;
/// The number of training images that are searched for wrong labels, besides the other splits.
const MAX_LABEL_CHECK_COUNT: usize = 2000;
/// A recognizer with a lower solve rate is too unreliable to question labels.
const MIN_LABEL_CHECK_SOLVE_RATE: f64 = 0.8;
/// A label is suspect if another text has this probability, and is `MIN_SUSPECT_RATIO` times as
/// probable as the label.
const MIN_SUSPECT_CONFIDENCE: f32 = 0.7;
const MIN_SUSPECT_RATIO: f32 = 50.0;
/// The smallest training set of the learning curve. Each next one is three times as large.
const MIN_SUBSET_SIZE: usize = 25;

/// Trains a recognizer on `dataset`, and derives a verdict from images that it never saw.
pub fn run_audit(
    dataset: &LabelledDataset,
    settings: &AuditSettings,
    on_progress: &(dyn Fn(ProgressUpdate) + Sync),
) -> Result<AuditResult, AuditError> {
    let run = AuditRun { dataset, settings, on_progress };
    Ok(match settings.reader {
        ReaderKind::Sequence => {
            let (splits, normalizer) = DatasetSplits::from_dataset::<ImageNormalizer>(
                dataset,
                settings.seed,
                on_progress,
            )?;
            let recognizer = SequenceRecognizer::new(&normalizer, &splits.train);
            run.train_and_test(&recognizer, &normalizer, Some(&normalizer.layout), &splits)
        }
        ReaderKind::Segmented => {
            let (splits, denoiser) =
                DatasetSplits::from_dataset::<Denoiser>(dataset, settings.seed, on_progress)?;
            let recognizer = SegmentedRecognizer::new(settings.paper_net, &splits.train);
            run.train_and_test(&recognizer, &denoiser, None, &splits)
        }
    })
}

struct AuditRun<'a> {
    dataset: &'a LabelledDataset,
    settings: &'a AuditSettings,
    on_progress: ProgressCallback<'a>,
}

impl AuditRun<'_> {
    fn train_and_test(
        &self,
        recognizer: &dyn Recognizer,
        preprocessor: &impl Preprocessor,
        layout: Option<&TextLayout>,
        splits: &DatasetSplits,
    ) -> AuditResult {
        let &AuditSettings { mut budget, seed, ignore_case, reader, learnability, .. } =
            self.settings;
        let DatasetSplits { train, validation, test, skipped } = splits;
        let markup_predictions: Vec<Prediction> = test.iter().map(predict_from_markup).collect();
        let solved_by_markup = PredictionScore::compute(test, &markup_predictions).ignoring_case;
        let has_markup_text = markup_predictions.iter().any(|p| !p.text.is_empty());
        let is_answer_in_markup = is_broken(solved_by_markup);
        if is_answer_in_markup {
            budget = TrainingBudget { time: None, steps: Some(1) };
        }

        let run = TrainingRun { recognizer, train, validation, budget, seed };
        let model = run.train_model(&|fraction_done, solve_rate| {
            (self.on_progress)(ProgressUpdate { task: "Training", fraction_done, solve_rate });
        });
        let learnability =
            if learnability { self.train_on_subsets(&run, &model) } else { Vec::new() };
        (self.on_progress)(ProgressUpdate {
            task: "Testing",
            fraction_done: 1.0,
            solve_rate: None,
        });
        let predictions = if is_answer_in_markup {
            markup_predictions
        } else {
            recognizer.predict(&model.network, test, TestTimeAugmentation::On)
        };

        let metrics = model.get_final_metrics();
        let evidence = VerdictEvidence {
            score: PredictionScore::compute(test, &predictions),
            ignore_case,
            guessed: guess_most_frequent_label(splits),
            has_markup_text,
            solved_by_markup,
            has_suspicious_labels: self.dataset.summary.suspicious,
            labels_correlate: layout.is_some_and(|layout| layout.labels_correlate),
            is_above_chance: metrics.is_above_chance(),
            has_converged: model.has_converged(),
            step_count: metrics.step,
        };
        let cause = evidence.find_cause();
        let (reason, advice) = evidence.explain_cause(cause);
        let ignore_case = ignore_case || cause == VerdictCause::SolvedIgnoringCase;
        let (score, solved) = (&evidence.score, evidence.score.get_solved(ignore_case));
        let select_examples = |expected: bool| {
            let pairs = test.iter().zip(&predictions);
            let pairs =
                pairs.filter(|(s, p)| is_solved(&s.answer, &p.text, ignore_case) == expected);
            pairs.take(EXAMPLE_COUNT).map(create_example).collect()
        };
        let first_broken = model.curve.iter().find(|metrics| {
            is_broken(if ignore_case { metrics.solved_ignoring_case } else { metrics.solved })
        });
        let examples = self.dataset.summary.examples.iter();
        let example_images = examples.map(|example| OpaqueImage::open(&example.file).ok());
        AuditResult {
            version: 1,
            verdict: cause.to_verdict(),
            cause,
            reason,
            advice,
            solve_rate: solved.rate(),
            interval: solved.confidence_interval(),
            solve_rate_exact_case: score.exact.rate(),
            solve_rate_ignoring_case: score.ignoring_case.rate(),
            ignore_case,
            attempts_per_success: (solved.hits > 0).then(|| 1.0 / solved.rate()),
            guess_rate: estimate_guess_rate(train, evidence.guessed, ignore_case),
            char_accuracy: score.char_accuracy,
            train_images: train.len(),
            validation_images: validation.len(),
            test_images: test.len(),
            skipped: skipped.clone(),
            train_seconds: metrics.seconds,
            seconds_to_break: (cause.to_verdict() == Verdict::Broken)
                .then(|| first_broken.unwrap_or(&metrics).seconds),
            steps: metrics.step,
            stop: model.stop_reason,
            stalled: !evidence.is_above_chance,
            reader,
            seed,
            directory: self.dataset.directory.clone(),
            labels: self.dataset.summary.clone(),
            layout: layout.cloned(),
            confusions: score.confusions.clone(),
            solved: select_examples(true),
            missed: select_examples(false),
            suspect_labels: if score.ignoring_case.rate() >= MIN_LABEL_CHECK_SOLVE_RATE {
                find_suspect_labels(&run, &model, test.iter().zip(&predictions))
            } else {
                Vec::new()
            },
            learnability,
            curve: model.curve,
            comparison: None,
            network_inputs: example_images
                .map(|image| Some(render_first_channel(&preprocessor.preprocess(&image?))))
                .collect(),
        }
    }

    /// Trains a new model on each subset, with a quarter of the budget.
    fn train_on_subsets(&self, run: &TrainingRun, full_model: &TrainedModel) -> Vec<LearningPoint> {
        let full_size = run.train.len();
        let sizes = std::iter::successors(Some(MIN_SUBSET_SIZE), |size| Some(size * 3));
        let sizes: Vec<usize> = sizes.take_while(|size| 3 * size <= 2 * full_size).collect();
        let budget = TrainingBudget {
            time: run.budget.time.map(|time| time / 4),
            steps: run.budget.steps.map(|steps| steps.div_ceil(4)),
        };
        let train_subset = |(index, &label_count): (usize, &usize)| {
            let subset_run = TrainingRun { train: &run.train[..label_count], budget, ..*run };
            let model = subset_run.train_model(&|fraction, solve_rate| {
                let fraction_done = (index as f64 + fraction) / sizes.len() as f64;
                (self.on_progress)(ProgressUpdate {
                    task: "Fewer labels",
                    fraction_done,
                    solve_rate,
                });
            });
            LearningPoint { label_count, solved: model.get_final_metrics().solved }
        };
        let full =
            LearningPoint { label_count: full_size, solved: full_model.get_final_metrics().solved };
        sizes.iter().enumerate().map(train_subset).chain([full]).collect()
    }
}

fn predict_from_markup(sample: &LabelledSample) -> Prediction {
    Prediction { text: read_svg_text(&sample.path), confidence: 0.0, label_probability: 0.0 }
}

/// Answers every test image with the most frequent training label, in any letter case.
fn guess_most_frequent_label(splits: &DatasetSplits) -> Proportion {
    let mode = find_mode(splits.train.iter().map(|sample| sample.answer.to_lowercase()));
    let guess = mode.map(|(label, _)| label).unwrap_or_default();
    splits.test.iter().map(|sample| is_solved(&sample.answer, &guess, true)).collect()
}

/// Assumes uniformly random characters at each position of the shortest common length, unless the
/// most frequent label does better, as with dictionary words.
fn estimate_guess_rate(train: &[LabelledSample], guessed: Proportion, ignore_case: bool) -> f64 {
    let to_characters = |sample: &LabelledSample| -> Vec<char> {
        if ignore_case { sample.answer.to_lowercase() } else { sample.answer.clone() }
            .chars()
            .collect()
    };
    let mut labels: Vec<Vec<char>> = train.iter().map(to_characters).collect();
    labels.sort_by_key(Vec::len);
    let estimate_rate = |group: &[Vec<char>]| {
        let count_choices =
            |index| group.iter().map(|l| l[index]).collect::<BTreeSet<char>>().len();
        let answer_count: f64 =
            (0..group[0].len()).map(|index| count_choices(index) as f64).product();
        group.len() as f64 / labels.len() as f64 / answer_count
    };
    // A rare length has too few labels to show its alphabet, and one hit is no evidence.
    let has_same_length = |a: &Vec<char>, b: &Vec<char>| a.len() == b.len();
    let max_group_size = labels.chunk_by(has_same_length).map(<[_]>::len).max().unwrap_or_default();
    let groups = labels.chunk_by(has_same_length).filter(|group| 4 * group.len() >= max_group_size);
    groups.map(estimate_rate).fold(if guessed.hits > 1 { guessed.rate() } else { 0.0 }, f64::max)
}

fn find_suspect_labels<'a>(
    run: &TrainingRun<'a>,
    model: &TrainedModel,
    test_pairs: impl Iterator<Item = (&'a LabelledSample, &'a Prediction)>,
) -> Vec<ExamplePrediction> {
    let splits = [run.validation, &run.train[..run.train.len().min(MAX_LABEL_CHECK_COUNT)]];
    let predictions = splits
        .map(|split| run.recognizer.predict(&model.network, split, TestTimeAugmentation::Off));
    let mut pairs: Vec<(&LabelledSample, &Prediction)> = test_pairs.collect();
    pairs.extend(splits.into_iter().flatten().zip(predictions.iter().flatten()));
    pairs.retain(|(sample, prediction)| {
        prediction.confidence > MIN_SUSPECT_CONFIDENCE
            && prediction.confidence > MIN_SUSPECT_RATIO * prediction.label_probability
            && !is_solved(&sample.answer, &prediction.text, true)
    });
    pairs.sort_by(|(_, a), (_, b)| a.label_probability.total_cmp(&b.label_probability));
    pairs.into_iter().take(2 * EXAMPLE_COUNT).map(create_example).collect()
}

fn create_example((sample, prediction): (&LabelledSample, &Prediction)) -> ExamplePrediction {
    let (file, label) = (sample.path.clone(), sample.answer.clone());
    ExamplePrediction { file, label, predicted: prediction.text.clone() }
}

/// Draws the ink channel of `image`, with its maximum as black and its minimum as white.
fn render_first_channel(image: &PreprocessedImage) -> RgbImage {
    let values = image.values.iter().step_by(image.channels).map(|&value| f32::from(value));
    let (min, max) = values.fold((0.0, 1.0), |(min, max), value| (value.min(min), value.max(max)));
    RgbImage::from_fn(image.width as u32, image.height as u32, |x, y| {
        let value = image.values[(y as usize * image.width + x as usize) * image.channels];
        Rgb([(255.0 * (max - f32::from(value)) / (max - min)) as u8; 3])
    })
}
