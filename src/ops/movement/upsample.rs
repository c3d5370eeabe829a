//! Resizing images.

use super::bilinear::interpolate;
use super::lookup::{Lookup, Shape};
use super::selector::{Choices, Selector};
use super::views::resize_like;
use crate::{Error, Output, TensorView, TensorViewMut, Upsampling};

/// Resizes images of sizes `[batch, channels, height, width]`, by repeating or skipping pixels.
///
/// ```
/// use etbridge::{TensorView, Upsampling};
///
/// let image = TensorView::from_slice(&[1_u8, 2], &[1, 1, 1, 2])?;
/// let mut out = [0_u8; 8];
/// etbridge::upsample_nearest2d(&image, Upsampling::Factors([2.0, 2.0]), &mut out)?;
/// assert_eq!(out, [1, 1, 2, 2, 1, 1, 2, 2]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn upsample_nearest2d<'o>(
    input: &TensorView<'_>,
    upsampling: Upsampling,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    nearest(input, upsampling, out.into())
}

fn nearest(input: &TensorView<'_>, upsampling: Upsampling, out: Output<'_>) -> Result<(), Error> {
    let (sizes, factors) = upsampling.resolve(input)?;
    let selectors = &[2, 3].map(|dim| {
        let (from, to) = (input.sizes()[dim], sizes[dim]);
        // PyTorch's kernel for small results overrules a factor that came to the same size, or twice.
        let is_overruled = sizes[2] + sizes[3] <= 128 && (to == from || to == 2 * from);
        let scale = match factors {
            Some(factors) if !is_overruled => (1.0 / factors[dim - 2]) as f32,
            _ => from as f32 / to as f32,
        };
        Selector { choices: Choices::Scaled { scale }, dim, result_dim: dim }
    });
    let mut shape = Shape::default();
    (0..4).for_each(|dim| shape.push(sizes[dim], (dim < 2).then_some(dim)));
    Lookup { shape: &shape, selectors }.take(input, out)
}

/// Resizes images of sizes `[batch, channels, height, width]`, by interpolating between the four
/// nearest pixels. With `align_corners` the centres of the corner pixels stay where they are, and
/// without it the edges of the image do.
///
/// It takes floats and integers, and computes in `f32`, or for `f64` in that. `u8` is rounded
/// as PyTorch does it, and other integers truncate.
///
/// ```
/// use etbridge::{TensorView, Upsampling};
///
/// let image = TensorView::from_slice(&[0.0_f32, 4.0], &[1, 1, 1, 2])?;
/// let mut out = [0.0_f32; 4];
/// etbridge::upsample_bilinear2d(&image, Upsampling::Size([1, 4]), false, &mut out)?;
/// assert_eq!(out, [0.0, 1.0, 3.0, 4.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn upsample_bilinear2d<'o>(
    input: &TensorView<'_>,
    upsampling: Upsampling,
    align_corners: bool,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    if !input.dtype.is_floating_point() && !input.dtype.is_integer() {
        return Err(Error::dtype("a real or integer dtype", input.dtype).at("input"));
    }
    let (sizes, factors) = upsampling.resolve(input)?;
    let mut view = TensorViewMut::blank();
    resize_like(input, &sizes, out.into(), &mut view)?;
    interpolate(input, factors, align_corners, &mut view);
    Ok(())
}
