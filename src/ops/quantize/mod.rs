//! Quantization. Per tensor, channel, token and block are one idea: a scale for each block.

pub(crate) mod affine;
mod bytes;
pub(crate) mod check;
pub(crate) mod choose;
pub(crate) mod decomposed;
mod embedding;
mod engine;
mod float8;
pub(crate) mod groups;
mod pack;
mod params;
mod table;

pub use crate::kernels::quantize::choice::MappingType;
pub use affine::{dequantize_affine, quantize_affine};
pub use bytes::{add_int8, lookup_int8, mul_int8};
pub use choose::{choose_qparams, choose_qparams_affine};
pub use decomposed::{dequantize, quantize};
pub use embedding::quantized_embedding;
pub use float8::{dequantize_float8, quantize_float8};
pub use groups::{dequantize_per_channel_group, quantize_per_channel_group};
pub use pack::{pack_quantized, unpack_quantized};
pub use params::{Granularity, QParams};
