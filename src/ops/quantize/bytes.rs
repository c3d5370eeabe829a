//! Elementwise operations from 8-bit codes to 8-bit codes.

use crate::driver::{Reader, Tile, broadcast, by_element};
use crate::kernels::quantize::bytes::{Arithmetic, look_up};
use crate::ops::coding::{Coding, OutCoding};
use crate::ops::numbers::codes_of;
use crate::{Error, Input, Output, TensorView, TensorViewMut};

/// The work for an element, in bytes copied or what takes as long.
const LOOKUP_COST: usize = 4;
const ARITHMETIC_COST: usize = 8;

/// Sets each element to `table[byte]`, for the `byte` of an `input` of `i8` or `u8`. So the entries
/// of -128 to -1 follow that of 127.
///
/// `table` has the sizes `[256]` and the dtype of `out`, which is `i8` or `u8` too. Any function of
/// one quantized tensor is such a table, and so is a change of scale.
///
/// ```
/// use etbridge::{TensorView, lookup_int8};
///
/// let sizes: [u8; 256] = std::array::from_fn(|byte| (byte as i8).unsigned_abs());
/// let (input, mut out) = (TensorView::from_slice(&[-128_i8, -1, 7], &[3])?, [0_u8; 3]);
/// lookup_int8(&input, &TensorView::from_slice(&sizes, &[256])?, &mut out)?;
/// assert_eq!(out, [128, 1, 7]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn lookup_int8<'o>(
    input: &TensorView<'_>,
    table: &TensorView<'_>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    lookup(input, table, out.into())
}

/// The sum of two quantized tensors that broadcast, with the bits that [`dequantize`], an addition
/// in `f32` and [`quantize`] would give. A negative scale subtracts.
///
/// Each input is `i8` or `u8`, and `out` has the dtype of the first.
///
/// ```
/// use etbridge::{Coding, TensorView, add_int8};
///
/// let x = TensorView::from_slice(&[-8_i8, 0, 8], &[3])?;
/// let halves = Coding { scale: 0.5, zero_point: 0 };
/// let after_relu = Coding { scale: 2.0, zero_point: -100 }.clamped(-100, 127);
/// let mut out = [0_i8; 3];
/// add_int8((&x, halves), (&x, halves), after_relu, &mut out)?;
/// assert_eq!(out, [-100, -100, -96]);
/// # Ok::<(), etbridge::Error>(())
/// ```
///
/// [`dequantize`]: crate::dequantize
/// [`quantize`]: crate::quantize
pub fn add_int8<'o>(
    input: (&TensorView<'_>, Coding),
    other: (&TensorView<'_>, Coding),
    result: impl Into<OutCoding>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    combine(false, input, other, result.into(), out.into())
}

/// As [`add_int8`], for their product.
pub fn mul_int8<'o>(
    input: (&TensorView<'_>, Coding),
    other: (&TensorView<'_>, Coding),
    result: impl Into<OutCoding>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    combine(true, input, other, result.into(), out.into())
}

fn lookup(input: &TensorView<'_>, table: &TensorView<'_>, out: Output<'_>) -> Result<(), Error> {
    codes_of(input.dtype, "self")?;
    codes_of(table.dtype, "table")?;
    table.layout.expect_sizes(&[256]).map_err(|kind| kind.at("table"))?;
    out.expect_dtype(table.dtype)?;
    let (view, mut entries) = (&mut TensorViewMut::blank(), [0; 256]);
    out.resize_region(input.sizes(), view)?;
    Reader::new(table, table.dtype).read(&Tile::line(0, 0..entries.len()), &mut entries);
    let (source, sink) = (Input::from(input).read_as(input.dtype), view.write_as(table.dtype));
    by_element([source], [sink], LOOKUP_COST, &|_, [run], [out]| look_up(&entries, run, out))
}

fn combine(
    multiplies: bool,
    (input, coding): (&TensorView<'_>, Coding),
    (other, other_coding): (&TensorView<'_>, Coding),
    result: OutCoding,
    out: Output<'_>,
) -> Result<(), Error> {
    let operands = [
        coding.decoder(input.dtype, ["self", "scale", "zero_point"])?,
        other_coding.decoder(other.dtype, ["other", "other_scale", "other_zero_point"])?,
    ];
    let kernel = Arithmetic { multiplies, operands, result: result.encoder(input.dtype)? };
    let (inputs, view) = ([input.into(), other.into()], &mut TensorViewMut::blank());
    let sizes = broadcast(&inputs, &["self", "other"])?;
    out.expect_dtype(input.dtype)?;
    out.resize_region(&sizes, view)?;
    let sources = inputs.map(|input| input.read_as(input.dtype()));
    let sink = view.write_as(input.dtype);
    by_element(sources, [sink], ARITHMETIC_COST, &|_, runs, [out]| kernel.run(runs, out))
}
