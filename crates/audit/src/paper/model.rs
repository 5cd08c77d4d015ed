//! Measurements on a trained network: accuracy, activity and magnitude pruning.

use gaptcha_evaluation::{Proportion, SummaryStatistics};
use gaptcha_nn::argmax;
use gaptcha_nn::train::Network;

use crate::PaperNet;
use crate::preprocess::compute_quantile;
use crate::segmented::CharacterCrop;

/// A network with what is needed to run it on crops.
#[derive(Clone)]
pub(super) struct CropClassifier {
    pub network: Network,
    pub config: PaperNet,
    /// The input value of a foreground pixel.
    pub pixel_scale: f32,
}

/// Mean fractions over a set of inputs.
pub(super) struct ActivityStatistics {
    /// The first dense layer's units with a positive output.
    pub active_units: f64,
    /// The filters of the last two convolutions whose output is zero at every pixel.
    pub inactive_filters: f64,
}

impl CropClassifier {
    pub(super) fn write_input(&self, crop: &CharacterCrop, input: &mut [f32]) {
        crop.write_input(input);
        input.iter_mut().for_each(|pixel| *pixel *= self.pixel_scale);
    }

    pub(super) fn measure_accuracy(&self, crops: &[CharacterCrop]) -> f64 {
        let outcomes = self.network.predict(
            crops,
            |crop, input| self.write_input(crop, input),
            |crop, logits| crop.class == Some(argmax(logits)),
        );
        outcomes.into_iter().collect::<Proportion>().rate()
    }

    pub(super) fn measure_activity(&self, crops: &[CharacterCrop]) -> ActivityStatistics {
        let (convolutions, dense) = self.config.find_relu_indices();
        let layers = [&dense[..1], &convolutions[convolutions.len() - 2..]].concat();
        let filter_count = self.config.filters;
        let measure = |_: &CharacterCrop, outputs: Vec<Vec<f32>>| {
            let active: Proportion = outputs[0].iter().map(|&output| output > 0.0).collect();
            let inactive = outputs[1..].iter().flat_map(|maps| {
                (0..filter_count)
                    .map(|filter| maps[filter..].iter().step_by(filter_count).all(|&x| x <= 0.0))
            });
            [active.rate(), inactive.collect::<Proportion>().rate()]
        };
        let fractions = self.network.map_activations(
            &layers,
            crops,
            |crop, input| self.write_input(crop, input),
            measure,
        );
        let compute_mean = |index: usize| {
            SummaryStatistics::from_values(fractions.iter().map(|pair| pair[index])).mean
        };
        ActivityStatistics { active_units: compute_mean(0), inactive_filters: compute_mean(1) }
    }

    /// Returns a copy in which each hidden dense layer keeps `kept_fraction` of its weights: those
    /// of the largest magnitude.
    pub(super) fn prune_dense_layers(&self, kept_fraction: f32) -> Self {
        let mut pruned = self.clone();
        for layer in self.config.find_relu_indices().1.into_iter().map(|relu| relu - 1) {
            let mut weights = self.network.layer_weights(layer).expect("a dense layer has weights");
            let threshold = compute_quantile(
                weights.matrix.iter().map(|weight| weight.abs()),
                1.0 - kept_fraction,
            );
            weights
                .matrix
                .iter_mut()
                .filter(|weight| weight.abs() < threshold)
                .for_each(|weight| *weight = 0.0);
            pruned.network.set_layer_weights(layer, &weights);
        }
        pruned
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_keeps_the_largest_weights_of_the_hidden_dense_layers_only() {
        let config = PaperNet { filters: 4, ..PaperNet::default() };
        let model =
            CropClassifier { network: config.create_network(3, 0), config, pixel_scale: 1.0 };
        let pruned = model.prune_dense_layers(0.25);
        let mut kept_percentages = Vec::new();
        for layer in 0..30 {
            let Some(before) = model.network.layer_weights(layer) else { continue };
            let after = pruned.network.layer_weights(layer).unwrap().matrix;
            let kept = after.iter().map(|weight| weight.abs()).filter(|&magnitude| magnitude > 0.0);
            kept_percentages
                .push((100.0 * kept.clone().count() as f32 / after.len() as f32).round());
            let min_kept = kept.fold(f32::MAX, f32::min);
            assert!(
                before
                    .matrix
                    .iter()
                    .zip(&after)
                    .all(|(old, new)| old == new || old.abs() < min_kept)
            );
        }
        assert_eq!(kept_percentages, [100.0, 100.0, 100.0, 100.0, 25.0, 25.0, 100.0]);
    }
}
