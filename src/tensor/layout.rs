//! Sizes and strides.

use core::iter::zip;

use super::axes::{Axis, merge};
use super::{MAX_RANK, PerAxis};
use crate::{Error, ErrorKind};

/// Where each element of a tensor is, counted in elements from the one at index zero.
///
/// The product of the sizes, with zeros counted as ones, is at most [`Layout::MAX_LEN`].
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    len: usize,
    /// Kept, since nearly every call asks, and most go a shorter way if it holds.
    is_contiguous: bool,
    /// Whoever changes these calls [`recount`](Self::recount), unless only sizes of one come or go.
    pub(super) sizes: PerAxis<usize>,
    pub(super) strides: PerAxis<isize>,
}

impl Layout {
    /// With 64 bits, this leaves room to count in bytes whatever the dtype.
    const MAX_LEN: usize = isize::MAX as usize >> if usize::BITS > 32 { 4 } else { 0 };

    /// Rank zero.
    pub const SCALAR: Self =
        Self { len: 1, is_contiguous: true, sizes: PerAxis::new(), strides: PerAxis::new() };

    /// No layout until it is set. That is done in place, since a copy would show in a small call.
    #[inline(always)]
    pub fn blank() -> Self {
        Self { len: 0, is_contiguous: false, sizes: PerAxis::new(), strides: PerAxis::new() }
    }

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
        let mut layout = Self::blank();
        layout.set_dense(sizes.len(), order, |dim, _| Ok(sizes[dim]))?;
        Ok(layout)
    }

    /// Becomes dense, stored in `order`. `size_of` is given each dimension, with its stride.
    #[inline(always)]
    pub fn set_dense(
        &mut self,
        rank: usize,
        order: impl Dims,
        mut size_of: impl FnMut(usize, usize) -> Result<usize, ErrorKind>,
    ) -> Result<(), Error> {
        self.sizes.reset(rank)?;
        self.strides.reset(rank)?;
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
        self.len = if empty { 0 } else { stride };
        self.is_contiguous = self.is_stored_in(0..rank);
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
        layout.is_contiguous = layout.is_stored_in(0..sizes.len());
        Ok(layout)
    }

    /// Works out again what follows from the sizes and the strides.
    pub(super) fn recount(&mut self) {
        self.len = self.sizes.iter().product();
        self.is_contiguous = self.is_stored_in(0..self.rank());
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The stride along `dim` of a tensor of `rank` that this is broadcast to.
    #[inline(always)]
    pub fn broadcast_stride(&self, rank: usize, dim: usize) -> isize {
        let own = (dim + self.rank()).wrapping_sub(rank);
        if self.sizes.get(own).is_some_and(|&size| size != 1) { self.strides[own] } else { 0 }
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

    /// The dimensions in the order in which a dense tensor stores them: by falling stride, but
    /// row-major wherever that is true.
    #[inline]
    pub fn memory_order(&self) -> impl Dims + Clone + use<> {
        // Four bits each, which keeps the list in a register.
        const ROW_MAJOR: u64 = 0xfedc_ba98_7654_3210;
        let order = if self.is_contiguous { ROW_MAJOR } else { self.order_by_stride() };
        (0..self.rank()).map(move |place| (order >> (4 * place) & 0xf) as usize)
    }

    fn order_by_stride(&self) -> u64 {
        let mut order = PerAxis::new();
        for dim in 0..self.rank() {
            order.insert_by_key(dim, |dim| self.strides[dim].unsigned_abs());
        }
        order.iter().rev().fold(0, |packed, &dim| packed << 4 | dim as u64)
    }

    /// The fewest axes that walk the elements in row-major order.
    pub fn axes(&self) -> PerAxis<Axis<1>> {
        let dims = zip(self.sizes(), self.strides());
        merge(dims.map(|(&size, &stride)| Axis { size, strides: [stride] }))
    }

    /// Whether the elements lie one after another, row-major.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous
    }

    /// Whether the elements lie one after another, in some order of the dimensions.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.is_contiguous || self.is_stored_in(self.memory_order())
    }

    /// Whether the elements lie one after another in `order`, which is checked to be a permutation.
    #[inline(never)]
    pub fn has_dim_order(&self, order: impl Dims) -> Result<bool, Error> {
        let mut unseen = Unseen::new(self.rank(), order.len())?;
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

    fn is_stored_in(&self, order: impl Dims) -> bool {
        let mut expected = 1;
        self.len == 0
            || order.rev().all(|dim| {
                let fits = self.sizes[dim] == 1 || self.strides[dim] == expected as isize;
                expected *= self.sizes[dim];
                fits
            })
    }

    /// Whether `other`, which has the same sizes, has every element at the same place.
    #[inline]
    pub fn matches(&self, other: &Self) -> bool {
        let mut dims = zip(self.sizes(), zip(self.strides(), other.strides()));
        (self.is_contiguous && other.is_contiguous)
            || dims.all(|(&size, (ours, theirs))| ours == theirs || size == 1)
    }

    /// Checks that this has the sizes of a result.
    #[inline]
    pub fn expect_sizes(&self, sizes: &[usize]) -> Result<(), ErrorKind> {
        if self.rank() != sizes.len() {
            return Err(ErrorKind::Rank { expected: sizes.len(), found: self.rank() });
        }
        match zip(sizes, self.sizes()).position(|(expected, found)| expected != found) {
            Some(dim) => Err(ErrorKind::Size { dim, expected: sizes[dim], found: self.sizes[dim] }),
            None => Ok(()),
        }
    }

    /// Becomes the elements of `source`, with dimension `i` being what `dims[i]` is there.
    #[inline]
    pub fn set_permuted(&mut self, source: &Self, dims: &[i64]) -> Result<(), Error> {
        let mut unseen = Unseen::new(source.rank(), dims.len())?;
        self.sizes.clear();
        self.strides.clear();
        for &dim in dims {
            let dim = wrap_dim(dim, source.rank())?;
            unseen.take(dim, "each dimension exactly once")?;
            self.sizes.push(source.sizes[dim]);
            self.strides.push(source.strides[dim]);
        }
        self.len = source.len;
        self.is_contiguous = self.is_stored_in(0..dims.len());
        Ok(())
    }

    /// Where the element at `index` is, if there is one.
    #[inline]
    pub fn offset(&self, index: &[usize]) -> Option<isize> {
        let inside =
            index.len() == self.rank() && zip(index, self.sizes()).all(|(i, size)| i < size);
        inside.then(|| zip(index, self.strides()).map(|(&i, stride)| i as isize * stride).sum())
    }
}

/// A number for each dimension.
pub(crate) trait Dims: DoubleEndedIterator<Item = usize> + ExactSizeIterator {}

impl<I: DoubleEndedIterator<Item = usize> + ExactSizeIterator> Dims for I {}

const DIM_ORDER: &str = "a dim order with each dimension exactly once, found another";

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
