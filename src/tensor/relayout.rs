//! The arithmetic of views: layouts that show a part of another, or show it differently.
//!
//! Where the element at index zero changes, its offset in the old layout comes with the new one.
//! That offset is zero if the new layout has no elements.

use core::iter::zip;
use core::ops::{Bound, RangeBounds};

use super::{Layout, MAX_RANK, PerAxis, wrap_dim};
use crate::{Error, ErrorKind};

impl Layout {
    /// Every `step`th index in `range` along `dim`. Bounds count from the end if negative, and
    /// are then clamped.
    #[inline]
    pub fn slice(
        &self,
        dim: i64,
        range: impl RangeBounds<i64>,
        step: i64,
    ) -> Result<(Self, isize), Error> {
        let dim = self.existing_dim(dim)?;
        if step < 1 {
            return Err(ErrorKind::OutOfRange { min: 1, max: i64::MAX, found: step }.at("step"));
        }
        let size = self.sizes[dim] as i64;
        let place = |index: i64, past: i64| {
            (if index < 0 { index + size } else { index }).saturating_add(past).clamp(0, size)
        };
        let start = match range.start_bound() {
            Bound::Included(&index) => place(index, 0),
            Bound::Excluded(&index) => place(index, 1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => place(index, 1),
            Bound::Excluded(&index) => place(index, 0),
            Bound::Unbounded => size,
        };
        let len = ((end - start).max(0) as u64).div_ceil(step as u64);
        Ok(self.narrow(dim, start as usize, len as usize, step.min(size) as usize))
    }

    /// `len` indices along `dim`, `step` apart from `start` on. They must all exist.
    pub fn narrow(&self, dim: usize, start: usize, len: usize, step: usize) -> (Self, isize) {
        assert!(len == 0 || start + (len - 1) * step < self.sizes[dim]);
        let mut part = *self;
        part.sizes[dim] = len;
        if len > 1 {
            part.strides[dim] *= step as isize;
        }
        part.recount();
        let shift = if part.len() == 0 { 0 } else { start as isize * self.strides[dim] };
        (part, shift)
    }

    /// One index along `dim`, from the end if negative, without that dimension.
    pub fn select(&self, dim: i64, index: i64) -> Result<(Self, isize), Error> {
        let dim = self.existing_dim(dim)?;
        let size = self.sizes[dim] as i64;
        if !(-size..size).contains(&index) {
            let kind = ErrorKind::OutOfRange { min: -size, max: size - 1, found: index };
            return Err(kind.at("index"));
        }
        let index = if index < 0 { index + size } else { index };
        let (mut part, shift) = self.narrow(dim, index as usize, 1, 1);
        part.sizes.remove(dim);
        part.strides.remove(dim);
        Ok((part, shift))
    }

    /// Backwards along each of `dims`.
    pub fn flip(&self, dims: &[i64]) -> Result<(Self, isize), Error> {
        let (mut flipped, mut shift, mut seen) = (*self, 0, 0_u32);
        for &dim in dims {
            let dim = wrap_dim(dim, self.rank()).map_err(|error| error.at("dims"))?;
            if seen & (1 << dim) != 0 {
                return Err(Error::invalid("dims", "each dimension at most once, found one twice"));
            }
            seen |= 1 << dim;
            if self.len() > 1 && self.sizes[dim] > 1 {
                shift += (self.sizes[dim] - 1) as isize * self.strides[dim];
                flipped.strides[dim] = -self.strides[dim];
            }
        }
        flipped.recount();
        Ok((flipped, shift))
    }

    /// Repeated to have `sizes`: along new leading dimensions, and along those of size one.
    pub fn broadcast_to(&self, sizes: &[usize]) -> Result<Self, Error> {
        let Some(added) = sizes.len().checked_sub(self.rank()) else {
            return Err(ErrorKind::Rank { expected: self.rank(), found: sizes.len() }.at("sizes"));
        };
        let mut strides = PerAxis::with_rank(sizes.len()).map_err(|error| error.at("sizes"))?;
        for (dim, (&size, &stride)) in zip(added.., zip(self.sizes(), self.strides())) {
            if size == sizes[dim] {
                strides[dim] = stride;
            } else if size != 1 {
                return Err(ErrorKind::Size { dim, expected: size, found: sizes[dim] }.at("sizes"));
            }
        }
        Self::strided(sizes, &strides)
    }

    /// The same elements in the same row-major order, with other sizes, if strides can say that.
    pub fn reshape(&self, sizes: &[usize]) -> Result<Self, Error> {
        let mut reshaped = Self::contiguous(sizes).map_err(|error| error.at("sizes"))?;
        if reshaped.len() != self.len() {
            let (expected, found) = (self.len(), reshaped.len());
            return Err(ErrorKind::Length { expected, found }.at("sizes"));
        }
        if self.is_contiguous() {
            return Ok(reshaped);
        }
        // for each new dimension, from the innermost:
        //     it takes its size, as a factor, out of the innermost merged axis that has some left
        let mut axes = self.axes();
        for (dim, &size) in sizes.iter().enumerate().rev().filter(|(_, size)| **size > 1) {
            let Some(axis) = axes.last_mut().filter(|axis| axis.size.is_multiple_of(size)) else {
                return Err(Error::invalid("sizes", "a shape that needs no copy, found another"));
            };
            reshaped.strides[dim] = axis.strides[0];
            if axis.size == size {
                axes.pop();
            } else {
                (axis.size, axis.strides[0]) = (axis.size / size, axis.strides[0] * size as isize);
            }
        }
        reshaped.recount();
        Ok(reshaped)
    }

    /// With a dimension of size one, which is `dim` of the result.
    pub fn unsqueeze(&self, dim: i64) -> Result<Self, Error> {
        let dim = wrap_dim(dim, self.rank() + 1).map_err(|error| error.at("dim"))?;
        if self.rank() == MAX_RANK {
            return Err(ErrorKind::RankLimit { found: MAX_RANK + 1 }.at("self"));
        }
        let mut wider = *self;
        wider.sizes.push(1);
        wider.strides.push(0);
        wider.sizes[dim..].rotate_right(1);
        wider.strides[dim..].rotate_right(1);
        Ok(wider)
    }

    /// [`wrap_dim`] for an operation that a tensor of rank zero has no dimension for.
    #[inline]
    pub fn existing_dim(&self, dim: i64) -> Result<usize, Error> {
        if self.rank() == 0 {
            return Err(Error::invalid("self", "at least one dimension, found none"));
        }
        wrap_dim(dim, self.rank()).map_err(|error| error.at("dim"))
    }
}
