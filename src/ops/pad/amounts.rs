//! Which amounts each mode allows, and where they make an axis read.

use core::iter::zip;

use super::constant::{ZEROS, pattern_of};
use crate::kernels::pad::{Border, Segment};
use crate::tensor::PerAxis;
use crate::{Error, ErrorKind, Scalar, TensorView};

/// What is added before and after one dimension.
pub(super) type Amount = [i64; 2];

/// How a border is filled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    Constant(Scalar),
    Reflect,
    Replicate,
    Circular,
}

impl Mode {
    /// Checks a pad of `input`, and appends the result's sizes. Errors give the sides these `names`.
    #[inline]
    pub(super) fn check(
        self,
        input: &TensorView<'_>,
        amounts: &[Amount],
        names: [&'static str; 2],
        sizes: &mut PerAxis<usize>,
    ) -> Result<Border, Error> {
        let mut grows = false;
        for (dim, (&size, &amount)) in zip(input.sizes(), amounts).enumerate() {
            sizes.push(if amount == [0, 0] {
                size
            } else {
                self.resize(dim, size, amount, names)?
            });
            grows |= amount[0] > 0 || amount[1] > 0;
        }
        Ok(match self {
            Self::Constant(value) if grows => Border::Constant(pattern_of(value, input.dtype())?),
            Self::Constant(_) => Border::Constant(ZEROS),
            Self::Reflect => Border::Reflect,
            Self::Replicate => Border::Replicate,
            Self::Circular => Border::Circular,
        })
    }

    /// The size that `amount` gives a dimension, if this mode allows it.
    #[inline]
    fn resize(
        self,
        dim: usize,
        size: usize,
        [before, after]: Amount,
        names: [&'static str; 2],
    ) -> Result<usize, Error> {
        let (size, most) = (size as i64, before.max(after));
        let added = match self {
            // These crop first, so the other side cannot make up for too large a crop.
            Self::Constant(_) | Self::Circular => before.min(0).saturating_add(after.min(0)),
            Self::Reflect | Self::Replicate => before.saturating_add(after),
        };
        // A rule is about both sides, and the one that goes further gets the blame.
        let (cropping, growing) =
            (names[usize::from(after < before)], names[usize::from(after > before)]);
        let (name, expected, limit, found) = match self {
            _ if added < -size => (cropping, "crops that total at least", -size, added),
            Self::Reflect if most >= size => (growing, "an amount less than the size", size, most),
            Self::Replicate if size == 0 => (growing, "a size to replicate of at least", 1, 0),
            Self::Circular if most > size + added => {
                (growing, "an amount to wrap around of at most", size + added, most)
            }
            _ => {
                let padded = i128::from(size) + i128::from(before) + i128::from(after);
                return Ok(
                    isize::try_from(padded).or(Err(ErrorKind::TooLarge.at(growing)))? as usize
                );
            }
        };
        Err(ErrorKind::LimitInDimension { expected, limit, dim: dim as u8, found }.at(name))
    }
}

/// The segments of a checked dimension that goes from `size` to `len`, at `stride` in the source.
#[inline]
pub(super) fn segments(
    border: &Border,
    size: usize,
    len: usize,
    before: i64,
    stride: isize,
) -> [Segment; 3] {
    let (size, len) = (size as i64, len as i64);
    let low = before.clamp(0, len);
    let cropped = before.min(0).saturating_neg();
    let middle = (size - cropped).clamp(0, len - low);
    // The first index that each border reads, and its direction.
    let (first_low, first_high, direction) = match border {
        Border::Constant(_) => (0, 0, 0),
        Border::Reflect => (before, (size - 2) - (cropped - size).max(0), -1),
        Border::Replicate => (0, size - 1, 0),
        Border::Circular => (cropped + middle - low, cropped, 1),
    };
    let segment = |len: i64, first: i64, direction: isize| Segment {
        len: len as usize,
        start: if len == 0 { 0 } else { first as isize * stride },
        step: direction * stride,
    };
    [
        segment(low, first_low, direction),
        segment(middle, cropped, 1),
        segment(len - low - middle, first_high, direction),
    ]
}
