//! SIMD kernels, a TensorFlow Lite executor and trainable layers.
//!
//! [`InferenceModel`] runs a `.tflite` file, and a [`Perceptron`] is the small dense network that
//! Gaptcha's own model files hold. The Cargo feature `train` adds the module `train`, which fits
//! convolutional networks.
//!
//! ```
//! use gaptcha_nn::{Perceptron, HiddenActivation};
//!
//! // Two weights, then a bias.
//! let net = Perceptron::new(&[2, 1], HiddenActivation::Relu, vec![2.0, 3.0, 1.0]).expect("3 parameters");
//! let mut output = [0.0];
//! net.compute_logits(&[10.0, 100.0], &mut output);
//! assert_eq!(output, [321.0]);
//! ```

#![allow(unsafe_code, reason = "kernels skip bounds checks in their inner loops")]

mod buffer;
mod infer;
mod isa;
mod perceptron;
mod softmax;
mod tile;
#[cfg(feature = "train")]
pub mod train;

pub use infer::{Backend, InferenceModel, InferenceWorkspace, ModelError, UnknownBackendError};
pub use isa::InstructionSet;
pub use perceptron::{HiddenActivation, Perceptron, PerceptronError, sigmoid};
pub use softmax::{argmax, softmax};
