//! Cutting a signal into frames.

use crate::kernels::convert::Conversion;
use crate::tensor::{Layout, PerAxis, wrap_dim};
use crate::{Error, ErrorKind, MAX_RANK, Output, TensorView, TensorViewMut, driver};

/// Copies frames of `size` elements along `dim`, which start `step` apart. In the result, `dim`
/// counts the frames, and a new last dimension has their elements.
///
/// ```
/// let signal = etbridge::TensorView::from_slice(&[1, 2, 3, 4, 5], &[5])?;
/// let mut frames = [0; 6];
/// etbridge::unfold_copy(&signal, 0, 3, 2, &mut frames)?;
/// assert_eq!(frames, [1, 2, 3, 3, 4, 5]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn unfold_copy<'o>(
    input: &TensorView<'_>,
    dim: i64,
    size: usize,
    step: usize,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let frames = TensorView { layout: framed(&input.layout, dim, size, step)?, ..*input };
    let (out, mut view) = (out.into(), TensorViewMut::blank());
    out.expect_dtype(input.dtype)?;
    out.resize_region(frames.sizes(), &mut view)?;
    driver::copy(&frames, Conversion::new(input.dtype, input.dtype), &mut view)
}

fn framed(layout: &Layout, dim: i64, size: usize, step: usize) -> Result<Layout, Error> {
    let dim = wrap_dim(dim, layout.rank()).map_err(|error| error.at("dimension"))?;
    let len = layout.sizes().get(dim).copied().unwrap_or(1);
    if size > len {
        let found = size.try_into().unwrap_or(i64::MAX);
        return Err(ErrorKind::OutOfRange { min: 0, max: len as i64, found }.at("size"));
    }
    if step == 0 {
        return Err(ErrorKind::Number { expected: "a positive number", found: 0 }.at("step"));
    }
    if layout.rank() == MAX_RANK {
        return Err(ErrorKind::RankLimit { found: MAX_RANK + 1 }.at("self"));
    }
    let stride = layout.strides().get(dim).copied().unwrap_or(0);
    let mut sizes: PerAxis<usize> = layout.sizes().iter().copied().chain([size]).collect();
    let mut strides: PerAxis<isize> = layout.strides().iter().copied().chain([stride]).collect();
    if layout.rank() > 0 {
        (sizes[dim], strides[dim]) = ((len - size) / step + 1, stride * step.min(len) as isize);
    }
    Layout::strided(&sizes, &strides)
}
