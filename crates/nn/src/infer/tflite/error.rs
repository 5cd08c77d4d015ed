//! Import errors.

/// Why a `.tflite` file cannot be imported.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The file identifier is missing.
    #[error("not a TensorFlow Lite file: the identifier TFL3 is missing")]
    NotTflite,
    /// The FlatBuffer fails verification, for example because it is truncated.
    #[error("the file is corrupt: {}", .0.to_string().lines().next().unwrap_or_default())]
    InvalidFlatbuffer(#[from] flatbuffers::InvalidFlatbuffer),
    /// The graph's inputs, outputs or size are unsupported.
    #[error("the graph {0}")]
    Graph(ErrorReason),
    /// An operator is inconsistent or unsupported.
    #[error("operator {index} ({name}) {reason}")]
    Operator {
        /// The operator's index in the subgraph.
        index: usize,
        /// The operator's name in the schema.
        name: &'static str,
        /// The failed check, with its values.
        reason: ErrorReason,
    },
}

/// The predicate of an error message whose subject is the graph or an operator.
pub(super) type ErrorReason = String;

/// Returns a formatted [`ErrorReason`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(super) use ensure;
