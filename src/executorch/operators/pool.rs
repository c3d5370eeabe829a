//! Pools. PyTorch has an operator for each number of dimensions, and ours take that from a list.
#![allow(clippy::too_many_arguments, reason = "the schema decides")]

use core::iter::zip;

use crate::executorch::operator::Operator;
use crate::{Coding, Divisor, Error, ErrorKind, Output, PoolWindow, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "aten::_adaptive_avg_pool2d.out(Tensor self, SymInt[2] output_size, *, Tensor(a!) out) -> Tensor(a!)" => adaptive_avg_pool_in::<2>,
    "aten::_adaptive_avg_pool3d.out(Tensor self, SymInt[3] output_size, *, Tensor(a!) out) -> Tensor(a!)" => adaptive_avg_pool_in::<3>,
    "aten::adaptive_max_pool2d.out(Tensor self, int[2] output_size, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))" => adaptive_max_pool_with_indices::<2>,
    "aten::adaptive_max_pool3d.out(Tensor self, int[3] output_size, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))" => adaptive_max_pool_with_indices::<3>,
    "aten::avg_pool2d.out(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None, *, Tensor(a!) out) -> Tensor(a!)" => avg_pool_in::<2>,
    "aten::avg_pool3d.out(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None, *, Tensor(a!) out) -> Tensor(a!)" => avg_pool_in::<3>,
    "aten::max_pool2d_with_indices.out(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))" => max_pool_with_indices::<2>,
    "aten::max_pool3d_with_indices.out(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False, *, Tensor(a!) out, Tensor(b!) indices) -> (Tensor(a!), Tensor(b!))" => max_pool_with_indices::<3>,
    "etbridge::adaptive_avg_pool.out(Tensor self, SymInt[] output_size, *, Tensor(a!) out) -> Tensor(a!)" => adaptive_avg_pool,
    "etbridge::adaptive_avg_pool_int8.out(Tensor self, SymInt[] output_size, float scale, int zero_point, float out_scale, int out_zero_point, int quant_min, int quant_max, *, Tensor(a!) out) -> Tensor(a!)" => adaptive_avg_pool_int8,
    "etbridge::adaptive_max_pool.out(Tensor self, SymInt[] output_size, *, Tensor(a!) out) -> Tensor(a!)" => adaptive_max_pool,
    "etbridge::avg_pool.out(Tensor self, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding, bool ceil_mode, bool count_include_pad, int? divisor_override, *, Tensor(a!) out) -> Tensor(a!)" => avg_pool,
    "etbridge::avg_pool_int8.out(Tensor self, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding, bool ceil_mode, bool count_include_pad, int? divisor_override, float scale, int zero_point, float out_scale, int out_zero_point, int quant_min, int quant_max, *, Tensor(a!) out) -> Tensor(a!)" => avg_pool_int8,
    "etbridge::max_pool.out(Tensor self, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool ceil_mode, *, Tensor(a!) out) -> Tensor(a!)" => max_pool,
};

/// A size for each of `N` dimensions.
fn each<const N: usize>(sizes: &[i64], name: &'static str) -> Result<[i64; N], Error> {
    sizes.try_into().or(Err(ErrorKind::Length { expected: N, found: sizes.len() }.at(name)))
}

/// The same, where one may stand for all.
fn window_size<const N: usize>(sizes: &[i64]) -> Result<[i64; N], Error> {
    if let [all] = *sizes { Ok([all; N]) } else { each(sizes, "kernel_size") }
}

fn divisor(count_include_pad: bool, divisor_override: Option<i64>) -> Divisor {
    let counted = if count_include_pad { Divisor::Padded } else { Divisor::Unpadded };
    divisor_override.map_or(counted, Divisor::Fixed)
}

fn adaptive_avg_pool(input: &TensorView, output_size: &[i64], out: Output) -> Result<(), Error> {
    crate::adaptive_avg_pool(input, output_size, out)
}

fn adaptive_avg_pool_in<const N: usize>(
    input: &TensorView,
    output_size: &[i64],
    out: Output,
) -> Result<(), Error> {
    crate::adaptive_avg_pool(input, &each::<N>(output_size, "output_size")?, out)
}

fn adaptive_avg_pool_int8(
    input: &TensorView,
    output_size: &[i64],
    scale: f64,
    zero_point: i64,
    out_scale: f64,
    out_zero_point: i64,
    min: i64,
    max: i64,
    out: Output,
) -> Result<(), Error> {
    let result = Coding::of(out_scale, out_zero_point).clamped(min, max);
    crate::adaptive_avg_pool_int8((input, Coding::of(scale, zero_point)), output_size, result, out)
}

fn adaptive_max_pool(input: &TensorView, output_size: &[i64], out: Output) -> Result<(), Error> {
    crate::adaptive_max_pool(input, output_size, out, None)
}

fn adaptive_max_pool_with_indices<const N: usize>(
    input: &TensorView,
    output_size: &[i64],
    out: Output,
    indices: Output,
) -> Result<(), Error> {
    crate::adaptive_max_pool(input, &each::<N>(output_size, "output_size")?, out, Some(indices))
}

fn avg_pool(
    input: &TensorView,
    kernel_size: &[i64],
    stride: &[i64],
    padding: &[i64],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: Option<i64>,
    out: Output,
) -> Result<(), Error> {
    let window = PoolWindow::new(kernel_size).stride(stride).padding(padding).ceil_mode(ceil_mode);
    crate::avg_pool(input, &window, divisor(count_include_pad, divisor_override), out)
}

fn avg_pool_int8(
    input: &TensorView,
    kernel_size: &[i64],
    stride: &[i64],
    padding: &[i64],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: Option<i64>,
    scale: f64,
    zero_point: i64,
    out_scale: f64,
    out_zero_point: i64,
    min: i64,
    max: i64,
    out: Output,
) -> Result<(), Error> {
    let result = Coding::of(out_scale, out_zero_point).clamped(min, max);
    let window = PoolWindow::new(kernel_size).stride(stride).padding(padding).ceil_mode(ceil_mode);
    let divisor = divisor(count_include_pad, divisor_override);
    crate::avg_pool_int8((input, Coding::of(scale, zero_point)), &window, divisor, result, out)
}

fn avg_pool_in<const N: usize>(
    input: &TensorView,
    kernel_size: &[i64],
    stride: &[i64],
    padding: &[i64],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: Option<i64>,
    out: Output,
) -> Result<(), Error> {
    let size = &window_size::<N>(kernel_size)?;
    // In PyTorch's `avg_pool3d` alone, padding makes no room for a window.
    let image = input.sizes().last_chunk::<N>().filter(|_| N == 3);
    if image.is_some_and(|image| zip(image, size).any(|(&len, &size)| (len as i64) < size)) {
        return Err(Error::invalid("self", "images as large as the window, found smaller ones"));
    }
    avg_pool(input, size, stride, padding, ceil_mode, count_include_pad, divisor_override, out)
}

fn max_pool(
    input: &TensorView,
    kernel_size: &[i64],
    stride: &[i64],
    padding: &[i64],
    dilation: &[i64],
    ceil_mode: bool,
    out: Output,
) -> Result<(), Error> {
    let window = PoolWindow::new(kernel_size).stride(stride).padding(padding).dilation(dilation);
    crate::max_pool(input, &window.ceil_mode(ceil_mode), out, None)
}

fn max_pool_with_indices<const N: usize>(
    input: &TensorView,
    kernel_size: &[i64],
    stride: &[i64],
    padding: &[i64],
    dilation: &[i64],
    ceil_mode: bool,
    out: Output,
    indices: Output,
) -> Result<(), Error> {
    let size = window_size::<N>(kernel_size)?;
    let window = PoolWindow::new(&size).stride(stride).padding(padding).dilation(dilation);
    crate::max_pool(input, &window.ceil_mode(ceil_mode), out, Some(indices))
}
