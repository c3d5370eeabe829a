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
    not(feature = "all-families"),
    allow(dead_code, unused_imports, reason = "the families share code, and any may be left out")
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod dtype;
mod error;
#[cfg(feature = "executorch")]
pub mod executorch;
mod kernels;
mod ops;
mod simd;
mod tensor;
mod threads;

pub use dtype::{
    DType, ET_ScalarType, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, FloatDType, Overflow, Scalar,
};
pub use error::{Error, ErrorKind};
pub use half::{bf16, f16};
#[cfg(feature = "cast")]
pub use ops::cast::{cast, cast_with_overflow, copy, permute_copy};
#[cfg(feature = "linear")]
pub use ops::linear::*;
#[cfg(feature = "pad")]
pub use ops::pad::*;
#[cfg(feature = "quantize")]
pub use ops::quantize::*;
#[cfg(feature = "reduce")]
pub use ops::reduce::*;
pub use simd::SimdLevel;
#[cfg(feature = "alloc")]
pub use tensor::Tensor;
pub use tensor::{MAX_RANK, Output, TensorView, TensorViewMut, TypedView, TypedViewMut};

/// The manual's examples, as doctests.
#[cfg(all(doctest, feature = "alloc", feature = "all-families"))]
mod manual {
    macro_rules! pages {
        ($($name:ident)*) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
            mod $name {}
        )*};
    }

    pages!(cast linear pad quantize reduce rust);

    #[doc = include_str!("../README.md")]
    mod readme {}
}
