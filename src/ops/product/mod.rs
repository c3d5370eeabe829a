//! The one engine of matrix products, under linear layers and convolutions.
//!
//! | part | its choices |
//! |---|---|
//! | [`Rows`] | those of a matrix, an [`Operand`]; or the patches of an image |
//! | [`Weights`] | the panels of a [`PackedWeight`]; or a [`Plain`] matrix, packed a block at a time |
//! | [`Product`] | blocks those for the caches, and adds bias, addend and activation |
//! | [`Target`] | shares the result among threads, and writes it in any dtype and layout |
//!
//! The products of [`integer`] have a left side and a tile of their own, and share the rest.

mod driver;
mod finish;
#[cfg(any(feature = "convolution", feature = "linear"))]
pub(crate) mod integer;
mod operand;
mod pack;
mod packed;
mod panels;
mod plain;
mod target;
mod wide;

pub(crate) use self::driver::{BLOCK_ROWS, Product, Rows, cost};
pub(crate) use self::finish::Finish;
pub(crate) use self::operand::{Operand, Source, axes_of, even_stride, find_corners};
pub(crate) use self::pack::zeroed_panels;
pub use self::pack::{pack_int4, pack_panels};
pub use self::packed::{PackedFormat, PackedWeight};
pub(crate) use self::plain::{Plain, Scale, sum_dtype};
pub(crate) use self::target::{Part, Target};
use crate::simd::{CACHE_LINE, from_cache_line};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Output, TensorView, TensorViewMut,
};

/// Checks that a tensor called `name` has a dtype whose products are summed in `f32`.
pub(crate) fn check_real(dtype: Dtype, name: &'static str) -> Result<(), Error> {
    match dtype {
        Dtype::Float | Dtype::Half | Dtype::BFloat16 => Ok(()),
        _ => Err(Error::dtype("Float, Half or BFloat16", dtype).at(name)),
    }
}

/// Checks that a `bias` is a float for each of so many `outputs`.
pub(crate) fn check_bias(bias: Option<&TensorView<'_>>, outputs: usize) -> Result<(), Error> {
    let Some(bias) = bias else { return Ok(()) };
    bias.layout.expect_sizes(&[outputs]).map_err(|kind| kind.at("bias"))?;
    FloatDType::try_from(bias.dtype).map(drop).map_err(|error| error.at("bias"))
}

/// Checks that a residual or a gate has the dtype and the sizes of the result.
pub(crate) fn check_like_result(
    view: Option<&TensorView<'_>>,
    expected: Dtype,
    sizes: &[usize],
    name: &'static str,
) -> Result<(), Error> {
    match view {
        None => Ok(()),
        Some(view) if view.dtype == expected => view.layout.expect_sizes(sizes),
        Some(view) => Err(ErrorKind::Dtype { expected, found: view.dtype }),
    }
    .map_err(|kind| kind.at(name))
}

/// Gives the out its `sizes`, and the workspace its `len`. Unless the out is empty, lends it to `work`
/// with the workspace's bytes, less the cache line that lets them start at one.
pub(crate) fn with_outs(
    outputs: (Output<'_>, Output<'_>),
    (dtype, sizes): (Dtype, &[usize]),
    (kind, len): (Dtype, usize),
    work: &mut dyn FnMut(&mut TensorViewMut<'_>, &mut [u8]),
) -> Result<(), Error> {
    outputs.0.expect_dtype(dtype)?;
    outputs.1.expect_dtype(kind).map_err(|error| error.at("workspace"))?;
    let (out, workspace) = (&mut TensorViewMut::blank(), &mut TensorViewMut::blank());
    Output::resize_both(outputs, [sizes, &[len]], (out, workspace), ["out", "workspace"])?;
    if !out.is_empty() {
        let bytes = workspace.data.len().saturating_sub(CACHE_LINE);
        work(out, &mut from_cache_line(workspace.data)[..bytes]);
    }
    Ok(())
}
