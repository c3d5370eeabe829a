//! A part of a tensor, to write.

use core::fmt;
use core::ops::RangeBounds;

use super::Layout;
use crate::{Error, TensorViewMut};

/// Some elements of a [`TensorViewMut`], which may have gaps between them.
///
/// `&mut Region` is an [`Output`](crate::Output) for casts, arithmetic, moves, norms, and
/// [`map`](crate::map) and its kin. The others refuse a region that has gaps.
///
/// ```
/// # #[cfg(feature = "cast")] {
/// use etbridge::{TensorView, TensorViewMut, copy};
///
/// let mut data = [0; 6];
/// let mut cache = TensorViewMut::from_slice(&mut data, &[2, 3])?;
/// let latest = TensorView::from_slice(&[7, 8], &[2, 1])?;
/// copy(&latest, &mut cache.region().slice(1, 2..)?)?;
/// assert_eq!(data, [0, 0, 7, 0, 0, 8]);
/// # }
/// # Ok::<(), etbridge::Error>(())
/// ```
pub struct Region<'a>(pub(crate) TensorViewMut<'a>);

impl TensorViewMut<'_> {
    /// All of the tensor, to take a part of.
    pub fn region(&mut self) -> Region<'_> {
        Region(self.view_mut())
    }
}

impl Region<'_> {
    /// As [`TensorView::slice`](crate::TensorView::slice).
    pub fn slice(self, dim: i64, range: impl RangeBounds<i64>) -> Result<Self, Error> {
        let part = self.0.layout.slice(dim, range, 1)?;
        Ok(self.part(part))
    }

    /// As [`TensorView::select`](crate::TensorView::select).
    pub fn select(self, dim: i64, index: i64) -> Result<Self, Error> {
        let part = self.0.layout.select(dim, index)?;
        Ok(self.part(part))
    }

    /// The size of each dimension.
    pub fn sizes(&self) -> &[usize] {
        self.0.sizes()
    }

    /// The elements of a layout with no negative stride, which starts `shift` elements into this.
    pub(crate) fn part(self, (layout, shift): (Layout, isize)) -> Self {
        let size = self.0.dtype.element_size();
        let data = &mut self.0.data[shift as usize * size..][..layout.reach().1 * size];
        Self(TensorViewMut::new(layout, data, self.0.dtype))
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
