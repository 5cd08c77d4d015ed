//! Small networks, trained on the CPU with hand-derived gradients.
//!
//! A batch is split into shards of a few samples. Each shard runs its forward and backward pass on
//! one core, within that core's cache. Shard gradients are summed in a fixed order, so results do
//! not depend on the thread count.
//!
//! ```
//! use gaptcha_nn::train::{Layer, Network, Optimizer, TensorShape, Trainer, cross_entropy};
//!
//! let xor = [([0.0, 0.0], 0), ([0.0, 1.0], 1), ([1.0, 0.0], 1), ([1.0, 1.0], 0)];
//! let layers = [Layer::Dense(8), Layer::Relu, Layer::Dense(2)];
//! let network = Network::new(TensorShape::vector(2), &layers, 1);
//! let mut trainer = Trainer::new(network, Optimizer::AdamW { weight_decay: 0.0 }, 4, 1);
//! for _ in 0..200 {
//!     trainer.step(
//!         &xor,
//!         0.02,
//!         |(features, _), input| input.copy_from_slice(features),
//!         |(_, class), logits, gradient| cross_entropy(logits, *class, gradient),
//!     );
//! }
//! let predictions = trainer.network().predict(
//!     &xor,
//!     |(features, _), input| input.copy_from_slice(features),
//!     |_, logits| usize::from(logits[1] > logits[0]),
//! );
//! assert_eq!(predictions, [0, 1, 1, 0]);
//! ```

mod ctc;
#[cfg(test)]
mod gradient_tests;
mod layer;
mod matmul;
mod network;
mod optimizer;
mod orthogonal;
mod patches;
mod perceptron;
mod predict;
mod shard;
mod stage;
mod trainer;

pub use ctc::{BLANK, ctc_log_likelihood, ctc_loss};
pub use layer::{ConvWindow, Layer, LayerWeights, TensorShape};
pub use network::Network;
pub use optimizer::Optimizer;
pub use trainer::Trainer;

pub use crate::softmax::cross_entropy;
