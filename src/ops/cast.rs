//! Changing a tensor's dtype, its layout, or both.

use crate::driver;
use crate::kernels::convert::Conversion;
use crate::{Error, Output, Overflow, TensorView, TensorViewMut};

/// Converts `input` to the dtype and the dim order of `out`, as PyTorch's `to` does.
///
/// Bool, the integers, the floats, float8 and the complex types all convert to each other.
/// Quantized and bit types can only be copied.
///
/// ```
/// use etbridge::{ET_ScalarType, F8E4M3Fn, Tensor, TensorView, cast};
///
/// let input = TensorView::from_slice(&[0.3_f32, -1.5, 1e3], &[3])?;
/// let mut bytes = [0_u8; 3];
/// cast(&input, &mut bytes)?;
/// assert_eq!(bytes, [0, 255, 232]);
///
/// let mut small = Tensor::new(ET_ScalarType::Float8_e4m3fn);
/// cast(&input, &mut small)?;
/// assert_eq!(small.as_slice::<F8E4M3Fn>()?, [0.3125, -1.5, 448.0].map(F8E4M3Fn::from_f32));
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn cast<'o>(input: &TensorView<'_>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    convert(input, None, out.into(), None)
}

/// [`cast`], with a say in what becomes of values too large for a float8 `out`.
///
/// ```
/// use etbridge::{F8E5M2, Overflow, TensorView, cast_with_overflow};
///
/// let mut out = [F8E5M2::ZERO];
/// cast_with_overflow(&TensorView::from_slice(&[1e9_f32], &[])?, Overflow::Saturate, &mut out)?;
/// assert_eq!(out, [F8E5M2::MAX]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn cast_with_overflow<'o>(
    input: &TensorView<'_>,
    overflow: Overflow,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let out = out.into();
    if out.dtype().float8_format().is_none() {
        return Err(Error::dtype("a float8 dtype", out.dtype()).at("out"));
    }
    convert(input, Some(overflow), out, None)
}

/// Copies `input` into the dim order of `out`, which has the same dtype.
///
/// ```
/// use etbridge::{TensorView, TensorViewMut, copy};
///
/// let planes = TensorView::from_slice(b"rrggbb", &[1, 3, 1, 2])?;
/// let mut pixels = [0; 6];
/// let out = TensorViewMut::from_slice(&mut pixels, &[1, 3, 1, 2])?;
/// copy(&planes, &mut out.with_dim_order(&[0, 2, 3, 1])?)?;
/// assert_eq!(&pixels, b"rgbrgb");
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn copy<'o>(input: &TensorView<'_>, out: impl Into<Output<'o>>) -> Result<(), Error> {
    let out = out.into();
    out.expect_dtype(input.dtype())?;
    cast(input, out)
}

/// Copies `input` with its dimensions reordered: dimension `i` of `out` is `dims[i]` of `input`.
///
/// ```
/// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let mut transposed = [0; 6];
/// etbridge::permute_copy(&matrix, &[1, 0], &mut transposed)?;
/// assert_eq!(transposed, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn permute_copy<'o>(
    input: &TensorView<'_>,
    dims: &[i64],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let mut permuted = TensorView::blank();
    input.permute_into(dims, &mut permuted)?;
    copy(&permuted, out)
}

/// A cast, into an output that must have the `dim_order`, if one is given.
pub(crate) fn convert(
    input: &TensorView<'_>,
    overflow: Option<Overflow>,
    out: Output<'_>,
    dim_order: Option<&[i64]>,
) -> Result<(), Error> {
    let (from, to) = (input.dtype(), out.dtype());
    let Some(conversion) = Conversion::between(from, to) else {
        return match from.is_number() {
            true => Err(Error::dtype("bool or a number type", to).at("out")),
            false => out.expect_dtype(from),
        };
    };
    let view = &mut TensorViewMut::blank();
    out.resize_region(input.sizes(), view)?;
    if let Some(order) = dim_order {
        check_dim_order(order, view)?;
    }
    driver::copy(input, conversion.with_overflow(overflow), view)
}

#[inline]
fn check_dim_order(order: &[i64], out: &TensorViewMut<'_>) -> Result<(), Error> {
    let order = order.iter().map(|&dim| usize::try_from(dim).unwrap_or(usize::MAX));
    match out.layout.has_dim_order(order) {
        Ok(true) => Ok(()),
        Ok(false) => Err(Error::invalid("dim_order", "the dim order of out, found another")),
        Err(error) => Err(error.at("dim_order")),
    }
}
