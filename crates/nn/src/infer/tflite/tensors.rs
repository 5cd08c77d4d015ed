//! The shapes and constant values of a file's tensors.

use flatbuffers::{ForwardsUOffset, Vector};
use half::f16;

use super::error::{ErrorReason, ensure};
use super::schema::{Buffer, Tensor};
use crate::infer::graph::TensorShape;

/// The maximum axis length and element count of a tensor. They bound a model's memory.
const MAX_AXIS_LENGTH: usize = 4096;
const MAX_ELEMENT_COUNT: usize = 1 << 22;

const FLOAT32: i8 = 0;
const FLOAT16: i8 = 1;
const INT32: i8 = 2;

#[derive(Clone, Copy)]
pub(super) struct TensorTable<'a> {
    pub tensors: Vector<'a, ForwardsUOffset<Tensor<'a>>>,
    pub buffers: Vector<'a, ForwardsUOffset<Buffer<'a>>>,
}

impl<'a> TensorTable<'a> {
    pub(super) fn read_axes(self, id: i32) -> Result<Vec<usize>, ErrorReason> {
        let axes = self.get_tensor(id)?.shape().unwrap_or_default();
        let axes: Vec<_> = axes.iter().map(|axis| usize::try_from(axis).unwrap_or(0)).collect();
        ensure!(axes.len() <= 4, "has tensor {id} of rank {}; the limit is 4", axes.len());
        ensure!(
            axes.iter().all(|axis| (1..=MAX_AXIS_LENGTH).contains(axis)),
            "has tensor {id} of shape {axes:?}; axes must be from 1 to {MAX_AXIS_LENGTH}"
        );
        ensure!(
            axes.iter().product::<usize>() <= MAX_ELEMENT_COUNT,
            "has tensor {id} of shape {axes:?}; the limit is {MAX_ELEMENT_COUNT} elements"
        );
        Ok(axes)
    }

    pub(super) fn read_shape(self, id: i32) -> Result<TensorShape, ErrorReason> {
        match self.read_axes(id)?[..] {
            [1, height, width, channels] => Ok(TensorShape { height, width, channels }),
            [1, channels] => Ok(TensorShape { height: 1, width: 1, channels }),
            ref axes => {
                Err(format!("has tensor {id} of shape {axes:?}; expected [1, H, W, C] or [1, C]"))
            }
        }
    }

    pub(super) fn read_floats(self, id: i32) -> Result<Vec<f32>, ErrorReason> {
        let bytes = self.get_bytes(id)?;
        let values: Vec<f32> = match self.get_tensor(id)?.element().unwrap_or(FLOAT32) {
            FLOAT32 => bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect(),
            FLOAT16 => {
                bytes.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b).to_f32_const()).collect()
            }
            code => {
                return Err(format!("has tensor {id} of type {code}; expected FLOAT32 or FLOAT16"));
            }
        };
        ensure!(
            values.len() == self.read_axes(id)?.iter().product::<usize>(),
            "has {} values in tensor {id}, which does not match its shape",
            values.len()
        );
        Ok(values)
    }

    pub(super) fn read_integers(self, id: i32) -> Result<Vec<i32>, ErrorReason> {
        ensure!(
            self.get_tensor(id)?.element() == Some(INT32),
            "requires tensor {id} to be of type INT32"
        );
        Ok(self.get_bytes(id)?.as_chunks().0.iter().map(|&b| i32::from_le_bytes(b)).collect())
    }

    fn get_tensor(self, id: i32) -> Result<Tensor<'a>, ErrorReason> {
        let tensor = usize::try_from(id).ok().and_then(|id| self.tensors.iter().nth(id));
        tensor.ok_or_else(|| format!("references tensor {id}, which does not exist"))
    }

    fn get_bytes(self, id: i32) -> Result<&'a [u8], ErrorReason> {
        let buffer = self.buffers.iter().nth(self.get_tensor(id)?.buffer().unwrap_or(0) as usize);
        Ok(buffer
            .and_then(Buffer::data)
            .ok_or_else(|| format!("has no data for tensor {id}"))?
            .bytes())
    }
}
