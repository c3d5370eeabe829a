//! Sizes and strides.

use core::iter::zip;

use super::{MAX_RANK, PerAxis};
use crate::{Error, ErrorKind};

/// Where each element of a tensor is, counted in elements from the one at index zero.
///
/// The product of the sizes, with zeros counted as ones, is at most [`Layout::MAX_LEN`].
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    rank: usize,
    len: usize,
    sizes: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl Layout {
    /// Leaves room to count in bytes, whatever the dtype, without overflow.
    const MAX_LEN: usize = isize::MAX as usize / 16;

    /// One element and no dimensions.
    pub const SCALAR: Self = Self { rank: 0, len: 1, sizes: [0; MAX_RANK], strides: [0; MAX_RANK] };

    /// Row-major and without gaps.
    #[inline]
    pub fn contiguous(sizes: &[usize]) -> Result<Self, Error> {
        let mut layout = Self::SCALAR;
        layout.set_dense(sizes.iter().copied(), 0..sizes.len())?;
        Ok(layout)
    }

    /// The same sizes without gaps, with the dimensions stored in `order`, the outermost first.
    pub fn with_dim_order(&self, order: impl Dims) -> Result<Self, Error> {
        let mut layout = Self::SCALAR;
        layout.set_dense(self.sizes().iter().copied(), order)?;
        Ok(layout)
    }

    /// Becomes `sizes` without gaps, stored in `order`. It works in place since a layout is large
    /// enough for its copies to show in the time of a small call.
    #[inline(always)]
    pub fn set_dense(&mut self, sizes: impl Dims, order: impl Dims) -> Result<(), Error> {
        let rank = sizes.len();
        if rank > MAX_RANK {
            return Err(ErrorKind::RankLimit { found: rank }.into());
        }
        let mut unseen = Unseen::new(rank, order.len())?;
        zip(&mut self.sizes, sizes).for_each(|(slot, size)| *slot = size);
        let (mut stride, mut len) = (1_usize, 1);
        for dim in order.rev() {
            unseen.take(dim)?;
            self.strides[dim] = stride as isize;
            let outer = stride.checked_mul(self.sizes[dim].max(1));
            stride = outer.filter(|&outer| outer <= Self::MAX_LEN).ok_or(ErrorKind::TooLarge)?;
            len *= self.sizes[dim];
        }
        (self.rank, self.len) = (rank, len);
        Ok(())
    }

    /// Any strides. Those that are never followed become zero, so that they cannot overflow.
    pub fn strided(sizes: &[usize], strides: &[isize]) -> Result<Self, Error> {
        let mut layout = Self::contiguous(sizes).map_err(|error| error.at("sizes"))?;
        if strides.len() != sizes.len() {
            let (expected, found) = (sizes.len(), strides.len());
            return Err(ErrorKind::Length { expected, found }.at("strides"));
        }
        let mut span = 0_usize;
        for (dim, (&size, &stride)) in zip(sizes, strides).enumerate() {
            layout.strides[dim] = if size == 1 || layout.len == 0 { 0 } else { stride };
            let reach = layout.strides[dim].unsigned_abs().saturating_mul(size.saturating_sub(1));
            span = span.saturating_add(reach);
        }
        if span > Self::MAX_LEN {
            return Err(ErrorKind::TooLarge.at("strides"));
        }
        Ok(layout)
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn sizes(&self) -> &[usize] {
        &self.sizes[..self.rank]
    }

    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// How far the elements reach before the one at index zero, and from it on.
    pub fn reach(&self) -> (usize, usize) {
        let (mut before, mut after) = (0, usize::from(self.len > 0));
        if self.len > 0 {
            for (&size, &stride) in zip(self.sizes(), self.strides()) {
                *(if stride < 0 { &mut before } else { &mut after }) +=
                    (size - 1) * stride.unsigned_abs();
            }
        }
        (before, after)
    }

    /// The dimensions by falling stride: the order in which a dense tensor stores them.
    #[inline]
    pub fn memory_order(&self) -> PerAxis<u8> {
        let mut order = PerAxis::new();
        for dim in 0..self.rank {
            order.push(dim as u8);
            let stride = self.strides[dim].unsigned_abs();
            let mut place = dim;
            while place > 0 && self.strides[usize::from(order[place - 1])].unsigned_abs() < stride {
                order.swap(place - 1, place);
                place -= 1;
            }
        }
        order
    }

    /// Whether the elements lie one after another, row-major.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.is_stored_in(0..self.rank)
    }

    /// Whether the elements lie one after another, in some order of the dimensions.
    pub fn is_dense(&self) -> bool {
        self.is_contiguous() || self.is_stored_in(self.memory_order().iter().map(|&dim| dim.into()))
    }

    /// Whether the elements lie one after another in `order`, which is checked to be a permutation.
    #[cfg(feature = "executorch")]
    #[inline]
    pub fn has_dim_order(&self, order: impl Dims + Clone) -> Result<bool, Error> {
        let mut unseen = Unseen::new(self.rank, order.len())?;
        order.clone().try_for_each(|dim| unseen.take(dim))?;
        Ok(self.is_stored_in(order))
    }

    #[inline]
    fn is_stored_in(&self, order: impl Dims) -> bool {
        let mut expected = 1;
        self.len == 0
            || order.rev().all(|dim| {
                let fits = self.sizes[dim] == 1 || self.strides[dim] == expected as isize;
                expected *= self.sizes[dim];
                fits
            })
    }

    /// Whether both have the same sizes, and every element at the same place.
    #[inline]
    pub fn matches(&self, other: &Self) -> bool {
        self.rank == other.rank
            && (0..self.rank).all(|dim| {
                self.sizes[dim] == other.sizes[dim]
                    && (self.strides[dim] == other.strides[dim]
                        || self.sizes[dim] == 1
                        || self.len == 0)
            })
    }

    /// Checks that this has the sizes of a result.
    #[inline]
    pub fn expect_sizes(&self, sizes: &[usize]) -> Result<(), ErrorKind> {
        if self.rank != sizes.len() {
            return Err(ErrorKind::Rank { expected: sizes.len(), found: self.rank });
        }
        match zip(sizes, self.sizes()).position(|(expected, found)| expected != found) {
            Some(dim) => Err(ErrorKind::Size { dim, expected: sizes[dim], found: self.sizes[dim] }),
            None => Ok(()),
        }
    }

    /// The same elements, with dimension `i` being what `dims[i]` was.
    #[inline]
    pub fn permute(&self, dims: &[i64]) -> Result<Self, Error> {
        let mut unseen = Unseen::new(self.rank, dims.len())?;
        let mut permuted = Self { rank: self.rank, len: self.len, ..Self::SCALAR };
        for (place, &dim) in dims.iter().enumerate() {
            let dim = wrap_dim(dim, self.rank)?;
            unseen.take(dim)?;
            (permuted.sizes[place], permuted.strides[place]) = (self.sizes[dim], self.strides[dim]);
        }
        Ok(permuted)
    }

    /// Where the element at `index` is, if there is one.
    #[inline]
    pub fn offset(&self, index: &[usize]) -> Option<isize> {
        let inside = index.len() == self.rank && zip(index, self.sizes()).all(|(i, size)| i < size);
        inside.then(|| zip(index, self.strides()).map(|(&i, stride)| i as isize * stride).sum())
    }
}

/// A number for each dimension.
pub(crate) trait Dims: DoubleEndedIterator<Item = usize> + ExactSizeIterator {}

impl<I: DoubleEndedIterator<Item = usize> + ExactSizeIterator> Dims for I {}

/// The dimensions that a permutation has yet to name, a bit for each.
struct Unseen(u32);

impl Unseen {
    #[inline]
    fn new(rank: usize, named: usize) -> Result<Self, ErrorKind> {
        if named != rank {
            return Err(ErrorKind::Length { expected: rank, found: named });
        }
        Ok(Self((1 << rank) - 1))
    }

    #[inline]
    fn take(&mut self, dim: usize) -> Result<(), ErrorKind> {
        if dim >= MAX_RANK || self.0 & (1 << dim) == 0 {
            return Err(ErrorKind::Invalid { expected: "each dimension exactly once" });
        }
        self.0 &= !(1 << dim);
        Ok(())
    }
}

/// A dimension as PyTorch names it, from the end if negative. Rank 0 takes 0 and -1, as rank 1 does.
#[inline]
pub(crate) fn wrap_dim(dim: i64, rank: usize) -> Result<usize, Error> {
    let count = rank.max(1) as i64;
    if !(-count..count).contains(&dim) {
        return Err(ErrorKind::OutOfRange { min: -count, max: count - 1, found: dim }.into());
    }
    Ok(if dim < 0 { dim + count } else { dim } as usize)
}
