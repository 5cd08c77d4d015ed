//! The training loop: runs until the validation metrics plateau or the budget is spent.

mod early_stopping;
mod recombine;
mod schedule;

use std::time::Instant;

use gaptcha_evaluation::create_seeded_rng;
use gaptcha_nn::train::Network;
use rand::Rng;
use rand::seq::SliceRandom;

pub use self::early_stopping::ValidationMetrics;
use self::early_stopping::has_plateaued;
use self::recombine::SegmentBank;
use self::schedule::LearningRateSchedule;
pub use self::schedule::{StopReason, TrainingBudget};
use crate::dataset::LabelledSample;
use crate::recognizer::{Recognizer, TestTimeAugmentation, TrainingBatch};
use crate::score::PredictionScore;

/// The number of steps between validations at first. Later it is an eighth of the steps so far.
const MIN_VALIDATION_INTERVAL: usize = 30;
/// The number of steps between updates of the moving average of the weights.
const AVERAGING_INTERVAL: usize = 6;
/// The weight of each such update. A longer memory would blend weights that are too far apart.
const AVERAGING_WEIGHT: f32 = 0.25;
/// The fraction of each batch that is recombined. The rest keeps the network from relying on seams.
const SYNTHETIC_FRACTION: f32 = 0.5;
/// Recombination starts once images repeat and the alignments are reliable.
const MIN_ALIGNMENT_EPOCHS: f64 = 3.0;
const MIN_ALIGNMENT_CHAR_ACCURACY: f64 = 0.5;

pub(crate) struct TrainedModel {
    pub network: Network,
    /// The last entry is that of `network`.
    pub curve: Vec<ValidationMetrics>,
    pub stop_reason: StopReason,
}

impl TrainedModel {
    pub(crate) fn get_final_metrics(&self) -> ValidationMetrics {
        self.curve[self.curve.len() - 1]
    }

    /// Whether more training would not have helped. A fixed step count runs on past a plateau.
    pub(crate) fn has_converged(&self) -> bool {
        match self.stop_reason {
            StopReason::Converged => true,
            StopReason::Steps => has_plateaued(&self.curve),
            StopReason::Time => false,
        }
    }
}

pub(crate) struct TrainingRun<'a> {
    pub recognizer: &'a dyn Recognizer,
    pub train: &'a [LabelledSample],
    pub validation: &'a [LabelledSample],
    pub budget: TrainingBudget,
    pub seed: u64,
}

impl TrainingRun<'_> {
    /// `on_step` receives the fraction done and the latest validation solve rate.
    pub(crate) fn train_model(&self, on_step: &(dyn Fn(f64, Option<f64>) + Sync)) -> TrainedModel {
        // Inside the pool, this thread processes a shard instead of sleeping through each step.
        rayon::scope(|_| self.run_steps(on_step))
    }

    fn run_steps(&self, on_step: &dyn Fn(f64, Option<f64>)) -> TrainedModel {
        let start = Instant::now();
        let mut schedule = LearningRateSchedule::new(self.budget);
        let mut trainer = self.recognizer.create_trainer(self.seed);
        // At a high learning rate the weights are noisy, so their moving average is validated.
        let mut average = trainer.network().clone();
        let mut samples = self.iter_shuffled_samples();
        let mut rng = create_seeded_rng(!self.seed);
        let mut segment_bank: Option<SegmentBank> = None;
        let (mut curve, mut losses) = (Vec::<ValidationMetrics>::new(), Vec::new());
        let (mut step, mut epochs) = (0, 0.0);
        let stop_reason = loop {
            let lr_scale = match schedule.advance_to(step, start.elapsed()) {
                Ok(lr_scale) => lr_scale,
                Err(reason) => break reason,
            };
            if losses.len() >= MIN_VALIDATION_INTERVAL.max(step / 8) && schedule.allows_validation()
            {
                let metrics = self.compute_metrics(&average, (step, epochs), start, &losses);
                curve.push(metrics);
                losses.clear();
                if has_plateaued(&curve) {
                    schedule.start_early_decay(step);
                } else if segment_bank.is_none()
                    && is_ready_to_align(&metrics, schedule.fraction_done)
                {
                    let peaks = self.recognizer.align_labels(&average, self.train);
                    segment_bank = SegmentBank::new(self.train, &peaks);
                }
            }
            let batch_size = self.recognizer.batch_size(step);
            let mut synthetic = Vec::new();
            if let Some(bank) = &segment_bank {
                let count = (SYNTHETIC_FRACTION * batch_size as f32) as usize;
                synthetic.extend((0..count).map(|_| bank.synthesize_sample(&mut rng)));
            }
            let mut batch: Vec<_> = samples.by_ref().take(batch_size - synthetic.len()).collect();
            batch.extend(synthetic.iter().map(|sample| (sample, rng.next_u64())));
            // Batch normalisation sees one shard at a time, so each needs both kinds.
            batch.shuffle(&mut rng);
            epochs += batch_size as f32 / self.train.len() as f32;
            let first_above_chance = curve.iter().find(|metrics| metrics.is_above_chance());
            let steps_above_chance = first_above_chance.map_or(0, |metrics| step - metrics.step);
            let batch = TrainingBatch { samples: batch, steps_above_chance, epochs, lr_scale };
            losses.push(self.recognizer.train_step(&mut trainer, &batch));
            step += 1;
            if step % AVERAGING_INTERVAL == 0 {
                // Early on, the weights change too fast to be averaged.
                let weight = AVERAGING_WEIGHT.max(80.0 / step as f32).min(1.0);
                average.update_moving_average(trainer.network(), weight);
            }
            on_step(schedule.fraction_done, curve.last().map(|metrics| metrics.solved.rate()));
        };
        let network = trainer.network().clone();
        curve.push(self.compute_metrics(&network, (step, epochs), start, &losses));
        TrainedModel { network, curve, stop_reason }
    }

    /// Repeats the training split, reshuffled for each epoch, with an augmentation seed per sample.
    fn iter_shuffled_samples(&self) -> impl Iterator<Item = (&LabelledSample, u64)> {
        let mut rng = create_seeded_rng(self.seed);
        let create_epoch = move || {
            let mut epoch: Vec<_> =
                self.train.iter().map(|sample| (sample, rng.next_u64())).collect();
            epoch.shuffle(&mut rng);
            epoch
        };
        std::iter::repeat_with(create_epoch).flatten()
    }

    fn compute_metrics(
        &self,
        network: &Network,
        (step, epochs): (usize, f32),
        start: Instant,
        losses: &[f32],
    ) -> ValidationMetrics {
        let seconds = start.elapsed().as_secs_f64();
        let predictions =
            self.recognizer.predict(network, self.validation, TestTimeAugmentation::Off);
        let score = PredictionScore::compute(self.validation, &predictions);
        let probabilities = predictions.iter().map(|p| f64::from(p.label_probability));
        ValidationMetrics {
            step,
            epochs: epochs.into(),
            seconds,
            loss: f64::from(losses.iter().sum::<f32>()) / losses.len().max(1) as f64,
            solved: score.exact,
            solved_ignoring_case: score.ignoring_case,
            char_accuracy: score.char_accuracy,
            char_accuracy_by_chance: score.char_accuracy_by_chance,
            label_probability: probabilities.sum::<f64>() / predictions.len() as f64,
        }
    }
}

/// In the second half of the budget, recombination no longer repays the time of aligning.
fn is_ready_to_align(metrics: &ValidationMetrics, fraction_done: f64) -> bool {
    metrics.epochs >= MIN_ALIGNMENT_EPOCHS
        && metrics.char_accuracy > MIN_ALIGNMENT_CHAR_ACCURACY
        && fraction_done < 0.5
}
