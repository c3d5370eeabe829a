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
    /// With 64 bits, this leaves room to count in bytes whatever the dtype.
    const MAX_LEN: usize = isize::MAX as usize >> if usize::BITS > 32 { 4 } else { 0 };

    /// All zeros, which is quick to make, and no layout until it is set.
    pub const BLANK: Self = Self { rank: 0, len: 0, sizes: [0; MAX_RANK], strides: [0; MAX_RANK] };

    /// Row-major and without gaps.
    #[inline]
    pub fn contiguous(sizes: &[usize]) -> Result<Self, Error> {
        Self::dense(sizes, 0..sizes.len())
    }

    /// The same sizes without gaps, with the dimensions stored in `order`, the outermost first.
    pub fn with_dim_order(&self, order: impl Dims) -> Result<Self, Error> {
        Self::dense(self.sizes(), order)
    }

    #[inline]
    fn dense(sizes: &[usize], order: impl Dims) -> Result<Self, Error> {
        let mut layout = Self::BLANK;
        layout.set_dense(sizes.len(), order, |dim, _| Ok(sizes[dim]))?;
        Ok(layout)
    }

    /// Becomes dense, stored in `order`. `size_of` is given each dimension, with its stride.
    /// This works in place since a layout is large enough for its copies to show in a small call.
    #[inline(always)]
    pub fn set_dense(
        &mut self,
        rank: usize,
        order: impl Dims,
        mut size_of: impl FnMut(usize, usize) -> Result<usize, ErrorKind>,
    ) -> Result<(), Error> {
        if rank > MAX_RANK {
            return Err(ErrorKind::RankLimit { found: rank }.into());
        }
        let mut unseen = Unseen::new(rank, order.len())?;
        let (mut stride, mut empty) = (1_usize, false);
        for dim in order.rev() {
            unseen.take(dim, DIM_ORDER)?;
            let size = size_of(dim, stride)?;
            (self.sizes[dim], self.strides[dim]) = (size, stride as isize);
            match size {
                0 => empty = true,
                _ => stride = stride.checked_mul(size).ok_or(ErrorKind::TooLarge)?,
            }
        }
        if stride > Self::MAX_LEN {
            return Err(ErrorKind::TooLarge.into());
        }
        (self.rank, self.len) = (rank, if empty { 0 } else { stride });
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
    pub fn has_dim_order(&self, order: impl Dims) -> Result<bool, Error> {
        let mut unseen = Unseen::new(self.rank, order.len())?;
        let (mut expected, mut fits) = (1, true);
        for dim in order.rev() {
            unseen.take(dim, DIM_ORDER)?;
            if self.strides[dim] != expected as isize && self.sizes[dim] != 1 {
                fits = false;
            }
            expected *= self.sizes[dim];
        }
        Ok(fits || self.len == 0)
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

    /// Becomes the elements of `source`, with dimension `i` being what `dims[i]` is there.
    #[inline]
    pub fn set_permuted(&mut self, source: &Self, dims: &[i64]) -> Result<(), Error> {
        let mut unseen = Unseen::new(source.rank, dims.len())?;
        for (place, &dim) in dims.iter().enumerate() {
            let dim = wrap_dim(dim, source.rank)?;
            unseen.take(dim, "each dimension exactly once")?;
            (self.sizes[place], self.strides[place]) = (source.sizes[dim], source.strides[dim]);
        }
        (self.rank, self.len) = (source.rank, source.len);
        Ok(())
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

const DIM_ORDER: &str = "a dim order with each dimension exactly once";

/// The dimensions that a permutation has yet to name.
struct Unseen {
    rank: usize,
    seen: u32,
}

impl Unseen {
    #[inline(always)]
    fn new(rank: usize, named: usize) -> Result<Self, ErrorKind> {
        if named != rank {
            return Err(ErrorKind::Length { expected: rank, found: named });
        }
        Ok(Self { rank: rank.min(MAX_RANK), seen: 0 })
    }

    #[inline(always)]
    fn take(&mut self, dim: usize, expected: &'static str) -> Result<(), ErrorKind> {
        if dim >= self.rank || self.seen & (1 << dim) != 0 {
            return Err(ErrorKind::Invalid { expected });
        }
        self.seen |= 1 << dim;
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
