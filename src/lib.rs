//! Fast, checked tensor kernels for [ExecuTorch], and a bridge to write its operators in safe Rust.
//!
//! Every operation reads [`TensorView`]s and writes an [`Output`]: a slice, a mutable view, or an
//! owned [`Tensor`] that grows to fit. Results equal PyTorch's and are the same on every CPU. A bad
//! argument gives an [`Error`] and nothing is written. Only a growing `Tensor` allocates.
//!
//! ```
//! # #[cfg(feature = "cast")] {
//! use etbridge::{ET_ScalarType, Tensor, TensorView, bf16};
//!
//! let input = TensorView::from_slice(&[0.5_f32, 257.0], &[2])?;
//! let mut out = Tensor::new(ET_ScalarType::BFloat16);
//! etbridge::cast(&input, &mut out)?;
//! assert_eq!(out.as_slice::<bf16>()?, [0.5, 256.0].map(bf16::from_f32));
//! # }
//! # Ok::<(), etbridge::Error>(())
//! ```
//!
//! None of that needs ExecuTorch. The feature `executorch` adds the module of that name, which
//! registers these operations, and yours, with the C++ runtime.
//!
//! [ExecuTorch]: https://pytorch.org/executorch

#![no_std]
#![cfg_attr(
    not(all(feature = "all-families", feature = "executorch")),
    allow(dead_code, unused_imports, reason = "the features share code, and any may be left out")
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[macro_use]
mod unrolled;

mod driver;
mod dtype;
mod error;
#[cfg(feature = "executorch")]
pub mod executorch;
mod kernels;
mod ops;
pub mod simd;
mod tensor;
mod threads;

pub use driver::Input;
pub use driver::public::{AsInput, IntoOutputs, map, map_rows, reduce_rows, update};
pub use driver::user_row::{Row, RowMut};
pub use dtype::{
    DType, ET_ScalarType, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, FloatDType, Overflow, Scalar,
    Unchecked,
};
pub use error::{Error, ErrorKind, Real};
pub use half::{bf16, f16};
#[cfg(any(
    feature = "convolution",
    feature = "linear",
    feature = "norm",
    feature = "recurrent"
))]
pub use kernels::product::Activation;
#[cfg(feature = "attention")]
pub use ops::attention::{Pairs, attention, rotary};
#[cfg(feature = "cast")]
pub use ops::cast::{cast, cast_with_overflow, copy, permute_copy};
#[cfg(any(feature = "pool", feature = "quantize"))]
pub use ops::coding::{Coding, OutCoding};
#[cfg(feature = "convolution")]
pub use ops::convolution::{
    Algorithm, Border, Filters, Window, convolution, convolution_int8, convolution_packed,
    pack_filters, pack_filters_int8,
};
#[cfg(feature = "linear")]
pub use ops::linear::{
    Fused, addmm, bmm, embedding_packed, linear, linear_dynamic, linear_float8, linear_fused,
    linear_int8, linear_packed, mm,
};
#[cfg(feature = "math")]
pub use ops::math;
#[cfg(feature = "move")]
pub use ops::movement::{
    BagMode, Bags, as_strided_copy, assign, cat, embedding, embedding_bag, expand_copy, flip,
    gather, index, index_put, index_put_in_place, index_select, repeat, scatter, scatter_add,
    scatter_value, select_copy, select_scatter, slice_copy, slice_scatter, split_copy,
    split_with_sizes_copy, squeeze_copy, unsqueeze_copy, upsample_bilinear2d, upsample_nearest2d,
    view_as_complex_copy, view_as_real_copy, view_copy,
};
#[cfg(feature = "norm")]
pub use ops::norm::{
    Norm, batch_norm, batch_norm_inference, group_norm, layer_norm, log_softmax, normalize, softmax,
};
#[cfg(all(feature = "pad", feature = "alloc"))]
pub use ops::pad::Padded;
#[cfg(feature = "pad")]
pub use ops::pad::{Pad, PadBuilder, circular_pad, constant_pad, reflection_pad, replication_pad};
#[cfg(feature = "pool")]
pub use ops::pool::{
    Divisor, PoolWindow, adaptive_avg_pool, adaptive_avg_pool_int8, adaptive_max_pool, avg_pool,
    avg_pool_int8, max_pool,
};
#[cfg(feature = "linear")]
pub use ops::product::integer::{Blocks, DynamicWeight, Quantizer};
#[cfg(any(feature = "convolution", feature = "linear"))]
pub use ops::product::integer::{Int8Layer, pack_int8};
#[cfg(any(feature = "convolution", feature = "linear", feature = "recurrent"))]
pub use ops::product::{PackedFormat, PackedWeight, pack_int4, pack_panels};
#[cfg(feature = "quantize")]
pub use ops::quantize::{
    Granularity, MappingType, QParams, add_int8, choose_qparams, choose_qparams_affine, dequantize,
    dequantize_affine, dequantize_float8, dequantize_per_channel_group, lookup_int8, mul_int8,
    pack_quantized, quantize, quantize_affine, quantize_float8, quantize_per_channel_group,
    quantized_embedding, unpack_quantized,
};
#[cfg(feature = "recurrent")]
pub use ops::recurrent::{Recurrence, gru, lstm};
#[cfg(feature = "reduce")]
pub use ops::reduce::{
    ReduceOp, any, argmax, argmin, max_with_indices, mean, min_with_indices, reduce, var, var_mean,
};
#[cfg(feature = "signal")]
pub use ops::signal::{
    Fourier, Interpolation, Outside, ResizeFilter, Scaling, fft, fft_workspace, grid_sample,
    resize, unfold_copy,
};
#[cfg(feature = "sort")]
pub use ops::sort::{Direction, cumsum, median, median_with_indices, nms, nonzero, sort, topk};
#[cfg(any(feature = "move", feature = "signal"))]
pub use ops::upsampling::Upsampling;
pub use simd::level::SimdLevel;
#[cfg(feature = "alloc")]
pub use tensor::Tensor;
pub use tensor::{
    MAX_RANK, Output, Outputs, Region, TensorView, TensorViewMut, TypedView, TypedViewMut,
};

/// What the macros expand to. None of it is a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::driver::public::Runs;
    pub use crate::driver::user_row::Rows;
    pub use crate::simd::level::{Token, vectorize};
}

/// The manual's examples, as doctests.
#[cfg(all(doctest, feature = "alloc", feature = "all-families"))]
mod manual {
    macro_rules! pages {
        ($($name:ident)*) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
            mod $name {}
        )*};
    }

    pages!(attention cast convolution linear math pad pool quantize recurrent reduce rust signal);

    #[cfg(feature = "executorch")]
    #[doc = include_str!("../docs/operators-in-rust.md")]
    mod operators_in_rust {}

    #[doc = include_str!("../README.md")]
    mod readme {}
}
