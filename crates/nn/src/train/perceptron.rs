//! Conversion between a [`Perceptron`] and an equivalent trainable [`Network`].

use super::stage::Stage;
use super::{Layer, Network, TensorShape};
use crate::{HiddenActivation, Perceptron};

impl From<&Perceptron> for Network {
    fn from(net: &Perceptron) -> Self {
        let hidden_activation = if net.hidden_activation() == HiddenActivation::Relu {
            Layer::Relu
        } else {
            Layer::Sigmoid
        };
        let layers: Vec<_> = net.widths()[1..]
            .iter()
            .flat_map(|&units| [hidden_activation, Layer::Dense(units)])
            .collect();
        let mut network = Self::new(TensorShape::vector(net.widths()[0]), &layers[1..], 0);
        for (stage, (matrix, biases)) in network.stages.iter_mut().step_by(2).zip(net.layers()) {
            if let Stage::Convolution(stage) = stage {
                stage.set_weights(network.isa, matrix, biases);
            }
        }
        network
    }
}

impl Network {
    /// Copies the weights to `net`, which must have the same layer widths.
    pub fn copy_weights_to(&self, net: &mut Perceptron) {
        let layers = (0..self.stages.len()).filter_map(|index| self.layer_weights(index));
        let parameters: Vec<_> =
            layers.flat_map(|layer| [layer.matrix, layer.biases].concat()).collect();
        net.parameters_mut().copy_from_slice(&parameters);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn perceptron_and_network_give_equal_logits() {
        let (widths, input) = ([3, 21, 5, 2], [0.5, -1.0, 2.0]);
        for hidden_activation in [HiddenActivation::Relu, HiddenActivation::Sigmoid] {
            let parameters =
                (0..Perceptron::parameter_count(&widths)).map(|i| (i as f32 * 1.7).sin());
            let net = Perceptron::new(&widths, hidden_activation, parameters.collect()).unwrap();
            let (network, mut output) = (Network::from(&net), [0.0; 2]);
            net.compute_logits(&input, &mut output);
            let trained =
                network.predict(&[input], |x, to| to.copy_from_slice(x), |_, y| y.to_vec());
            assert!(output.iter().zip(&trained[0]).all(|(a, b)| (a - b).abs() < 1e-4 && *a != 0.0));

            let mut zeroed = net.clone();
            zeroed.parameters_mut().fill(0.0);
            network.copy_weights_to(&mut zeroed);
            assert_eq!(zeroed.parameters(), net.parameters());
        }
    }
}
