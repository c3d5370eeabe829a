//! The kernels that C++ calls without a program. `cpp/direct.cpp` is the other side.
//!
//! Each is an operator that is in no table: its tensors are on a stack, the rest in a closure.

use self::ffi::Stack;
use super::argument::InPlace;
use super::bridge::ffi::{Frame, Value};
use super::call::{self, Entry};
use super::function::invoke;
use super::names::{Names, join, joined_len};
use super::selection::SELECTION;
use crate::{ET_ScalarType, Error, Output, Scalar, TensorView};
#[cfg(feature = "quantize")]
use crate::{Granularity, QParams};

#[cxx::bridge(namespace = "etbridge::direct")]
mod ffi {
    /// What `Frame::enter` gave C++, for a stack of `size` slots.
    struct Stack {
        frame: *const Frame,
        values: *const Value,
        size: usize,
    }

    extern "C++" {
        include!("etbridge/src/executorch/bridge.rs.h");

        #[namespace = "etbridge::bridge"]
        type Frame = super::Frame;
        #[namespace = "etbridge::bridge"]
        type Value = super::Value;
        #[namespace = "etbridge"]
        type ET_ScalarType = crate::ET_ScalarType;
        #[cfg(feature = "reduce")]
        #[namespace = "etbridge"]
        type ReduceOp = crate::ReduceOp;
    }

    #[cfg(feature = "cast")]
    extern "Rust" {
        fn cast(stack: &Stack, dtype: ET_ScalarType);
        fn permute_copy(stack: &Stack, dims: &[i64]);
    }

    #[cfg(feature = "pad")]
    extern "Rust" {
        fn constant_pad(stack: &Stack, pad: &[i64]);
        fn reflection_pad(stack: &Stack, pad: &[i64]);
        fn replication_pad(stack: &Stack, pad: &[i64]);
        fn circular_pad(stack: &Stack, pad: &[i64]);
    }

    #[cfg(feature = "reduce")]
    extern "Rust" {
        fn reduce(stack: &Stack, op: ReduceOp, dims: &[i64], keepdim: bool);
    }

    #[cfg(feature = "quantize")]
    extern "Rust" {
        fn quantize(stack: &Stack, scale: f64, zero: i64, min: i64, max: i64, dtype: ET_ScalarType);
        fn dequantize(stack: &Stack, scale: f64, zero: i64, dtype: ET_ScalarType);
        fn quantize_per_channel(stack: &Stack, axis: i64, min: i64, max: i64, dtype: ET_ScalarType);
        fn dequantize_per_channel(stack: &Stack, axis: i64, dtype: ET_ScalarType);
    }

    #[cfg(feature = "linear")]
    extern "Rust" {
        fn linear_float8(stack: &Stack);
    }
}

fn run(names: &Names, stack: &Stack, function: &dyn Fn(Entry<'_>)) {
    // SAFETY: only `cpp/direct.cpp` makes a `Stack`, from a frame that it is inside and its values.
    unsafe { call::run(names, function, &*stack.frame, stack.values, stack.size) };
}

fn left_out() -> Error {
    Error::invalid("ETBRIDGE_OPERATORS", "a selection with this call's operator")
}

/// Defines a function of the bridge from its plain parameters, those on the stack, and a body.
///
/// A selective build has the body only with an operator whose name begins as one of those listed,
/// since a shared library exports these functions, and would keep every kernel for them.
macro_rules! direct {
    ($($family:literal $operators:tt: fn $name:ident($($plain:ident: $plain_type:ty),*)
        ($($boxed:ident: $boxed_type:ty),+) $body:block
    )*) => {$(
        #[cfg(feature = $family)]
        fn $name(stack: &Stack, $($plain: $plain_type),*) {
            // Only the names matter, for the log.
            const SCHEMA: &str = concat!(
                "etbridge::", stringify!($name), "(", $("Any ", stringify!($boxed), ", ",)+ ")"
            );
            static NAMES: Names = Names::new(&join::<{ joined_len(SCHEMA) }>(SCHEMA));
            let function = |$($boxed: $boxed_type),+| {
                if const { SELECTION.has_any(&$operators) } $body else { Err(left_out()) }
            };
            run(&NAMES, stack, &|entry| invoke(function, entry));
        }
    )*};
}

direct! {
    "cast" ["aten::_to_copy.", "dim_order_ops::_to_dim_order_copy."]:
    fn cast(dtype: ET_ScalarType)(input: InPlace, out: Output) {
        out.expect_dtype(dtype)?;
        crate::cast(input.0, out)
    }

    "cast" ["aten::permute_copy."]:
    fn permute_copy(dims: &[i64])(input: &TensorView, out: Output) {
        crate::permute_copy(input, dims, out)
    }

    "pad" ["aten::constant_pad_nd."]:
    fn constant_pad(pad: &[i64])(input: &TensorView, value: Scalar, out: Output) {
        crate::constant_pad(input, pad, value, out)
    }

    "pad" ["aten::reflection_pad"]:
    fn reflection_pad(pad: &[i64])(input: &TensorView, out: Output) {
        crate::reflection_pad(input, pad, out)
    }

    "pad" ["aten::replication_pad"]:
    fn replication_pad(pad: &[i64])(input: &TensorView, out: Output) {
        crate::replication_pad(input, pad, out)
    }

    "pad" ["etbridge::circular_pad."]:
    fn circular_pad(pad: &[i64])(input: &TensorView, out: Output) {
        crate::circular_pad(input, pad, out)
    }

    "reduce" ["aten::amax.", "aten::amin.", "aten::sum.", "aten::prod."]:
    fn reduce(op: crate::ReduceOp, dims: &[i64], keepdim: bool)
        (input: &TensorView, out: Output)
    {
        crate::reduce(op, input, dims, keepdim, out)
    }

    "quantize" ["quantized_decomposed::quantize_per_tensor."]:
    fn quantize(scale: f64, zero: i64, min: i64, max: i64, dtype: ET_ScalarType)
        (input: InPlace, out: Output)
    {
        out.expect_dtype(dtype)?;
        crate::quantize(input.0, &QParams::per_tensor(scale as f32, zero), min..=max, out)
    }

    "quantize" ["quantized_decomposed::dequantize_per_tensor."]:
    fn dequantize(scale: f64, zero: i64, dtype: ET_ScalarType)
        (input: InPlace, out: Output)
    {
        out.expect_dtype(dtype)?;
        crate::dequantize(input.0, &QParams::per_tensor(scale as f32, zero), out)
    }

    "quantize" ["quantized_decomposed::quantize_per_channel."]:
    fn quantize_per_channel(axis: i64, min: i64, max: i64, dtype: ET_ScalarType)
        (input: InPlace, scale: &TensorView, zero_point: Option<&TensorView>, out: Output)
    {
        out.expect_dtype(dtype)?;
        let params = QParams::new(Granularity::Channel(axis), scale, zero_point);
        crate::quantize(input.0, &params, min..=max, out)
    }

    "quantize" ["quantized_decomposed::dequantize_per_channel."]:
    fn dequantize_per_channel(axis: i64, dtype: ET_ScalarType)
        (input: InPlace, scale: &TensorView, zero_point: Option<&TensorView>, out: Output)
    {
        out.expect_dtype(dtype)?;
        let params = QParams::new(Granularity::Channel(axis), scale, zero_point);
        crate::dequantize(input.0, &params, out)
    }

    "linear" ["etbridge::linear_float8."]:
    fn linear_float8()(
        input: &TensorView, weight: &TensorView, scale: &TensorView, bias: Option<&TensorView>,
        out: Output
    ) {
        crate::linear_float8(input, weight, scale, bias, out)
    }
}
