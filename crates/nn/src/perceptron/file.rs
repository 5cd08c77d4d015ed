//! A perceptron as a safetensors file.
//!
//! Version 1 has one `f32` tensor, `parameters`, and one metadata entry, `gaptcha`, with four
//! fields: the version, the purpose, the hidden activation and the layer widths. For example, `1
//! poses relu 66,96,13`.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::{HiddenActivation, Perceptron};

const FORMAT_VERSION: &str = "1";
const METADATA_KEY: &str = "gaptcha";
const TENSOR_NAME: &str = "parameters";
const ACTIVATION_NAMES: [(HiddenActivation, &str); 2] =
    [(HiddenActivation::Relu, "relu"), (HiddenActivation::Sigmoid, "sigmoid")];

/// Why a model file cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the error messages document the variants and fields")]
pub enum PerceptronError {
    #[error("it is not a Gaptcha model: {0}")]
    Container(#[from] SafeTensorError),
    #[error("it has format version {0:?}, and this Gaptcha reads version {FORMAT_VERSION}")]
    Version(String),
    #[error("it is a model for {0}, not for {1}")]
    Purpose(String, &'static str),
    #[error("hidden activation {0:?} is unknown; expected relu or sigmoid")]
    UnknownActivation(String),
    #[error("layer widths {0:?} must be two or more integers from 1 to {max}", max = Perceptron::MAX_WIDTH)]
    InvalidWidths(String),
    #[error("layer widths {widths:?} require {expected} parameters, found {actual}")]
    InvalidShape { widths: Vec<usize>, expected: usize, actual: usize },
    #[error(
        "layer widths are {widths:?}; expected {input_count} inputs and {output_count} outputs"
    )]
    IncompatibleShape { widths: Vec<usize>, input_count: usize, output_count: usize },
    #[error("parameter {0} is not finite")]
    NonFiniteWeight(usize),
}

impl Perceptron {
    /// Serializes the network, tagged with `purpose`, which must contain no space.
    pub fn to_bytes(&self, purpose: &str) -> Result<Vec<u8>, PerceptronError> {
        let data: Vec<_> = self.parameters.iter().flat_map(|p| p.to_le_bytes()).collect();
        let tensor = TensorView::new(Dtype::F32, vec![self.parameters.len()], &data)?;
        let widths = self.widths.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let header = format!(
            "{FORMAT_VERSION} {purpose} {} {widths}",
            ACTIVATION_NAMES[self.hidden_activation as usize].1
        );
        Ok(safetensors::serialize(
            [(TENSOR_NAME, tensor)],
            Some([(METADATA_KEY.into(), header)].into()),
        )?)
    }

    /// Deserializes the output of [`to_bytes`](Self::to_bytes), which must have the same `purpose`.
    pub fn from_bytes(bytes: &[u8], purpose: &'static str) -> Result<Self, PerceptronError> {
        let metadata = SafeTensors::read_metadata(bytes)?.1.metadata().clone().unwrap_or_default();
        let mut fields = metadata.get(METADATA_KEY).map_or("", String::as_str).split(' ');
        let [version, actual_purpose, hidden_activation, widths] =
            [(); 4].map(|()| fields.next().unwrap_or_default());
        if version != FORMAT_VERSION {
            return Err(PerceptronError::Version(version.into()));
        }
        if actual_purpose != purpose {
            return Err(PerceptronError::Purpose(actual_purpose.into(), purpose));
        }
        let &(hidden_activation, _) =
            (ACTIVATION_NAMES.iter().find(|(_, name)| *name == hidden_activation))
                .ok_or_else(|| PerceptronError::UnknownActivation(hidden_activation.into()))?;
        let parsed: Vec<_> = widths.split(',').map(|width| width.parse().unwrap_or(0)).collect();
        if !Self::are_widths_valid(&parsed) {
            return Err(PerceptronError::InvalidWidths(widths.into()));
        }
        let data = SafeTensors::deserialize(bytes)?.tensor(TENSOR_NAME)?.data();
        let parameters: Vec<_> =
            data.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect();
        if let Some(index) = parameters.iter().position(|parameter| !parameter.is_finite()) {
            return Err(PerceptronError::NonFiniteWeight(index));
        }
        let (expected, actual) = (Self::parameter_count(&parsed), parameters.len());
        Self::new(&parsed, hidden_activation, parameters).ok_or(PerceptronError::InvalidShape {
            widths: parsed,
            expected,
            actual,
        })
    }

    /// Returns the network if it has `input_count` inputs and `output_count` outputs.
    pub fn require_shape(
        self,
        input_count: usize,
        output_count: usize,
    ) -> Result<Self, PerceptronError> {
        match self.widths[..] {
            [first, .., last] if (first, last) == (input_count, output_count) => Ok(self),
            _ => Err(PerceptronError::IncompatibleShape {
                widths: self.widths,
                input_count,
                output_count,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds a version 1 file byte by byte. Every later release must read it.
    fn build_file(header: &str, weight: f32) -> Vec<u8> {
        let tensor = r#""parameters":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}"#;
        let json = format!(r#"{{"__metadata__":{{"gaptcha":"{header}"}},{tensor}}}"#);
        let length = (json.len() as u64).to_le_bytes();
        [&length[..], json.as_bytes(), &weight.to_le_bytes(), &0.5f32.to_le_bytes()].concat()
    }

    #[test]
    fn reads_version_1_and_what_it_writes() {
        let net = Perceptron::from_bytes(&build_file("1 test sigmoid 1,1", 2.0), "test").unwrap();
        let reloaded = Perceptron::from_bytes(&net.to_bytes("test").unwrap(), "test").unwrap();
        assert_eq!(
            (reloaded.widths(), reloaded.hidden_activation()),
            (&[1, 1][..], HiddenActivation::Sigmoid)
        );
        assert_eq!(reloaded.parameters(), [2.0, 0.5]);
        let error = reloaded.require_shape(1, 1).unwrap().require_shape(1, 3).unwrap_err();
        assert_eq!(error.to_string(), "layer widths are [1, 1]; expected 1 inputs and 3 outputs");
    }

    #[test]
    fn invalid_files_are_rejected_with_the_cause() {
        for (bytes, cause) in [
            (build_file("2 test relu 1,1", 2.0), "version \"2\""),
            (build_file("1 other relu 1,1", 2.0), "for other, not for test"),
            (build_file("1 test relu 1,2", 2.0), "[1, 2] require 4 parameters, found 2"),
            (build_file("1 test relu 1,x", 2.0), "widths \"1,x\" must be"),
            (build_file("1 test tanh 1,1", 2.0), "\"tanh\" is unknown"),
            (build_file("1 test relu 1,1", f32::NAN), "parameter 0 is not finite"),
            (build_file("1 test relu 1,1", 2.0)[..40].to_vec(), "not a Gaptcha model"),
        ] {
            let message = Perceptron::from_bytes(&bytes, "test").unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
