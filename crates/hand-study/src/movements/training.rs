//! Trains the movement network on sequences cut from labelled streams.
//!
//! The annotations say where a movement is, but not when it becomes recognizable. So the loss asks
//! for it only at the steps that the network prefers within a window (a max-pooling loss).

use std::collections::BTreeSet;

use gaptcha_evaluation::{create_seeded_rng, split_randomly};
use gaptcha_hand::{MovementFeatureExtractor, MovementModel};
use gaptcha_nn::softmax;
use gaptcha_nn::train::{
    ConvWindow, Layer, Network, Optimizer, TensorShape, Trainer, cross_entropy,
};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, RngExt};
use rayon::prelude::*;

use super::sequence::TrainingSequence;
use super::synthesis::synthesize_streams;
use crate::{
    LabelledSegment, LabelledStream, MovementEvaluation, ProgressCallback, StudyError, VideoClip,
};

/// The kernel size and the channel count of each hidden layer.
const HIDDEN_LAYERS: [(usize, usize); 7] =
    [(1, 64), (4, 48), (5, 48), (5, 48), (5, 48), (5, 48), (5, 48)];
/// The steps before the first output of a sequence: the receptive field, less one.
const CONTEXT_STEPS: usize = 23;
/// The steps of a sequence that have an output.
const OUTPUT_STEPS: usize = 36;
/// Each output has the model's classes, then an auxiliary classifier of the annotated class at an
/// earlier step. That gives the hidden layers a label at every step, and is dropped after training.
const OUTPUT_CHANNELS: usize = MovementModel::CLASS_COUNT + LabelledSegment::CLASS_COUNT;
const AUXILIARY_DELAY_STEPS: usize = 7;
const AUXILIARY_WEIGHT: f32 = 0.3;
/// A movement is required at this many consecutive steps, each with this weight.
const REQUIRED_STEP_COUNT: usize = 3;
const REQUIRED_STEP_WEIGHT: f32 = 2.0;
/// The frames at the start of a movement's successor that hold its return stroke.
const MAX_RETURN_FRAMES: usize = 30;
const BATCH_SIZE: usize = 36;
const SHARD_SIZE: usize = 6;
/// The training steps for each labelled movement, and their upper bound.
const STEPS_PER_MOVEMENT: usize = 5;
const MAX_STEP_COUNT: usize = 20_000;
const PEAK_LEARNING_RATE: f32 = 0.004;
const WARMUP_FRACTION: f32 = 0.03;
const WEIGHT_DECAY: f32 = 0.2;
/// The dropout rate, and the first layers that it follows.
const DROPOUT: f32 = 0.1;
const DROPOUT_LAYER_COUNT: usize = 2;
const VALIDATION_FRACTION: f64 = 0.2;
/// The fewest people that leave some for training and some for validation.
const MIN_PERSON_COUNT: usize = 2;

/// Labelled streams to train a [`MovementModel`] on.
pub struct MovementTrainingSet<'a> {
    streams: Vec<&'a LabelledStream>,
    /// Each segment of a movement in which a hand is visible.
    movements: Vec<(&'a LabelledStream, &'a LabelledSegment)>,
}

impl<'a> MovementTrainingSet<'a> {
    /// Fails if `streams` have movements of fewer than two people.
    pub fn new(streams: &'a [LabelledStream]) -> Result<Self, StudyError> {
        let set = Self::from_streams(streams.iter().collect());
        match set.list_people().len() {
            MIN_PERSON_COUNT.. => Ok(set),
            person_count => {
                Err(StudyError::TooFewPeople { person_count, min_person_count: MIN_PERSON_COUNT })
            }
        }
    }

    fn from_streams(mut streams: Vec<&'a LabelledStream>) -> Self {
        streams.retain(|stream| !stream.frames.is_empty());
        let list_movements = |&stream: &&'a LabelledStream| {
            let is_usable = |segment: &&LabelledSegment| {
                let frames = stream.frames.get(segment.frame_range()).unwrap_or_default();
                segment.movement().is_some() && frames.iter().any(Option::is_some)
            };
            stream.segments.iter().filter(is_usable).map(move |segment| (stream, segment))
        };
        Self { movements: streams.iter().flat_map(list_movements).collect(), streams }
    }

    fn list_people(&self) -> BTreeSet<&'a str> {
        self.movements.iter().map(|(stream, _)| stream.person.as_str()).collect()
    }

    /// The number of labelled movements.
    pub fn movement_count(&self) -> usize {
        self.movements.len()
    }

    /// The number of times that [`train_model`](Self::train_model) reports progress.
    pub fn step_count(&self) -> usize {
        (STEPS_PER_MOVEMENT * self.movements.len()).min(MAX_STEP_COUNT)
    }

    /// Holds out a fifth of the people, and returns the training and the validation set.
    pub fn split_by_person(&self, seed: u64) -> (Self, Self) {
        let people = self.list_people();
        let fraction = VALIDATION_FRACTION.max(1.0 / people.len() as f64);
        let held_out_people = split_randomly(people, fraction, seed).1;
        let (validation, training) = self
            .streams
            .iter()
            .partition(|stream| held_out_people.contains(&stream.person.as_str()));
        (Self::from_streams(training), Self::from_streams(validation))
    }

    /// Evaluates `model` on these streams at the widget's frame rate.
    pub fn evaluate_model(&self, model: &MovementModel) -> MovementEvaluation {
        MovementEvaluation::run_on_streams(model, &self.streams, VideoClip::WIDGET_FRAME_RATE)
    }

    /// Trains a model. The result depends on `seed` and the CPU's instruction set, not on its cores.
    pub fn train_model(
        &self,
        seed: u64,
        on_progress: ProgressCallback,
    ) -> Result<MovementModel, StudyError> {
        let layers = build_layers();
        let input_shape = TensorShape {
            height: 1,
            width: CONTEXT_STEPS + OUTPUT_STEPS,
            channels: MovementFeatureExtractor::FEATURE_COUNT,
        };
        let optimizer = Optimizer::Muon { weight_decay: WEIGHT_DECAY };
        let mut trainer =
            Trainer::new(Network::new(input_shape, &layers, seed), optimizer, SHARD_SIZE, seed);
        let (mut rng, step_count) = (create_seeded_rng(seed), self.step_count());
        let synthetic_streams: Vec<_> = self
            .movements
            .iter()
            .flat_map(|&(stream, segment)| synthesize_streams(stream, segment))
            .collect();
        for step in 0..step_count {
            let seeds: Vec<u64> = (0..BATCH_SIZE).map(|_| rng.random()).collect();
            let batch: Vec<_> = seeds
                .par_iter()
                .map(|&seed| self.sample_sequence(&synthetic_streams, &mut create_seeded_rng(seed)))
                .collect();
            let progress = (step as f32 + 0.5) / step_count as f32;
            let learning_rate =
                PEAK_LEARNING_RATE * (progress / WARMUP_FRACTION).min(1.0 - progress);
            trainer.step(
                &batch,
                learning_rate,
                |sequence, input| input.copy_from_slice(&sequence.features),
                compute_loss,
            );
            on_progress();
        }
        export_model(trainer.network(), layers.len())
    }

    fn sample_sequence(
        &self,
        synthetic_streams: &[(LabelledStream, LabelledSegment)],
        rng: &mut impl Rng,
    ) -> TrainingSequence {
        let step_count = CONTEXT_STEPS + OUTPUT_STEPS;
        // The window in which a movement that ends at this step is required lies within the outputs.
        let anchor_step = rng.random_range(CONTEXT_STEPS + 12..step_count - 11);
        let &(stream, movement) =
            self.movements.choose(rng).expect("`new` checks that there are movements");
        let (stream, focus) = match rng.random_range(0..100) {
            0..38 => (stream, Some(movement)),
            38..58 => synthetic_streams
                .choose(rng)
                .map_or((stream, None), |(stream, segment)| (stream, Some(segment))),
            // Preparations and return strokes are the hardest negatives.
            58..82 => {
                let neighbours = stream.segments.iter().filter(|segment| {
                    segment.last_frame.saturating_add(1) == movement.first_frame
                        || segment.first_frame == movement.last_frame.saturating_add(1)
                });
                (stream, neighbours.choose(rng))
            }
            _ => (stream, None),
        };
        let anchor_frame = match focus.map(LabelledSegment::frame_range) {
            Some(frames)
                if frames.start == movement.frame_range().end
                    && focus.is_some_and(|segment| segment.movement().is_none()) =>
            {
                frames.end.min(frames.start + MAX_RETURN_FRAMES)
            }
            Some(frames) => frames.end,
            None => {
                let candidates = [(); 3].map(|()| rng.random_range(0..stream.frames.len()));
                candidates
                    .into_iter()
                    .find(|&index| stream.frames[index].is_some())
                    .unwrap_or(candidates[0])
            }
        };
        TrainingSequence::sample(stream, focus, (anchor_frame, anchor_step), step_count, rng)
    }
}

fn build_layers() -> Vec<Layer> {
    let convolve = |kernel_size, channel_count| {
        Layer::Convolution(channel_count, ConvWindow::valid(1, kernel_size))
    };
    let mut layers = Vec::new();
    for (index, (kernel_size, channel_count)) in HIDDEN_LAYERS.into_iter().enumerate() {
        layers.extend([convolve(kernel_size, channel_count), Layer::Relu]);
        layers.extend((index < DROPOUT_LAYER_COUNT).then_some(Layer::Dropout(DROPOUT)));
    }
    layers.push(convolve(1, OUTPUT_CHANNELS));
    layers
}

/// Copies the weights into the streaming model, without the auxiliary outputs.
fn export_model(network: &Network, layer_count: usize) -> Result<MovementModel, StudyError> {
    let export_layer = |index: usize| {
        let weights = network.layer_weights(index)?;
        let output_count =
            if index + 1 == layer_count { MovementModel::CLASS_COUNT } else { weights.outputs };
        let rows = weights.matrix.chunks(weights.outputs).chain([&weights.biases[..]]);
        Some((output_count, rows.flat_map(|row| &row[..output_count]).copied().collect()))
    };
    Ok(MovementModel::new((0..layer_count).filter_map(export_layer).collect())?)
}

/// Returns the loss of one sequence, and writes its gradient with respect to `logits`.
fn compute_loss(sequence: &TrainingSequence, logits: &[f32], gradient: &mut [f32]) -> f32 {
    const CLASS_COUNT: usize = MovementModel::CLASS_COUNT;
    let (logits, gradient) =
        (logits.as_chunks::<OUTPUT_CHANNELS>().0, gradient.as_chunks_mut::<OUTPUT_CHANNELS>().0);
    let mut probabilities = [[0.0; CLASS_COUNT]; OUTPUT_STEPS];
    for (probabilities, logits) in probabilities.iter_mut().zip(logits) {
        probabilities.copy_from_slice(&logits[..CLASS_COUNT]);
        softmax(probabilities);
    }

    // For each output, the weight of its loss and the classes that are correct.
    let mut labels =
        [(1.0, std::array::from_fn::<_, CLASS_COUNT, _>(|class| class == CLASS_COUNT - 1));
            OUTPUT_STEPS];
    for target in &sequence.targets {
        for (step, (_, is_correct)) in (CONTEXT_STEPS..).zip(&mut labels) {
            is_correct[target.movement as usize] |= target.allowed_steps.contains(&(step as f32));
        }
    }
    for target in &sequence.targets {
        let class = target.movement as usize;
        let Some(steps) = &target.required_steps else { continue };
        let [start, end] = [steps.start, steps.end].map(|step| step.ceil() - CONTEXT_STEPS as f32);
        if start < 0.0 || end > OUTPUT_STEPS as f32 {
            continue;
        }
        let score_run = |&first: &usize| {
            probabilities[first..][..REQUIRED_STEP_COUNT]
                .iter()
                .map(|step| step[class].ln())
                .sum::<f32>()
        };
        let runs = start as usize..=(end as usize).saturating_sub(REQUIRED_STEP_COUNT);
        if let Some(first) = runs.max_by(|a, b| score_run(a).total_cmp(&score_run(b))) {
            labels[first..][..REQUIRED_STEP_COUNT]
                .fill((REQUIRED_STEP_WEIGHT, std::array::from_fn(|other| other == class)));
        }
    }

    let mut loss = 0.0;
    for (index, (weight, is_correct)) in labels.into_iter().enumerate() {
        let (main_gradient, auxiliary_gradient) = gradient[index].split_at_mut(CLASS_COUNT);
        let classes = || probabilities[index].into_iter().zip(is_correct);
        let correct_probability: f32 =
            classes().map(|(probability, is_correct)| probability * f32::from(is_correct)).sum();
        loss -= weight * correct_probability.ln();
        for (gradient, (probability, is_correct)) in main_gradient.iter_mut().zip(classes()) {
            *gradient = weight * probability * (1.0 - f32::from(is_correct) / correct_probability);
        }
        if let Some(class_id) = sequence.class_ids[CONTEXT_STEPS + index - AUXILIARY_DELAY_STEPS] {
            loss += AUXILIARY_WEIGHT
                * cross_entropy(&logits[index][CLASS_COUNT..], class_id, auxiliary_gradient);
            auxiliary_gradient.iter_mut().for_each(|gradient| *gradient *= AUXILIARY_WEIGHT);
        }
    }
    loss
}

#[cfg(test)]
mod tests {
    use gaptcha_hand::Movement;

    use super::*;
    use crate::movements::sequence::MovementTarget;

    #[test]
    fn the_loss_gradient_matches_finite_differences() {
        let target = MovementTarget {
            movement: Movement::ZoomIn,
            allowed_steps: 26.0..44.0,
            required_steps: Some(30.0..40.0),
        };
        let class_ids = (0..CONTEXT_STEPS + OUTPUT_STEPS)
            .map(|step| (step % 2 == 0).then_some(step % 15))
            .collect();
        let sequence = TrainingSequence { features: Vec::new(), class_ids, targets: vec![target] };
        let mut rng = create_seeded_rng(1);
        let logits: Vec<f32> =
            (0..OUTPUT_STEPS * OUTPUT_CHANNELS).map(|_| rng.random_range(-2.0..2.0)).collect();
        let mut gradient = vec![0.0; logits.len()];
        compute_loss(&sequence, &logits, &mut gradient);
        for (index, analytic) in gradient.iter().enumerate() {
            let [lower, upper] = [-0.01, 0.01].map(|shift| {
                let mut shifted = logits.clone();
                shifted[index] += shift;
                compute_loss(&sequence, &shifted, &mut vec![0.0; logits.len()])
            });
            assert!(((upper - lower) / 0.02 - analytic).abs() < 0.01, "logit {index}");
        }
    }
}
