//! Views of a view. They change only the layout, and copy no element.

use core::ops::RangeBounds;

use super::view::no_bytes;
use super::{Layout, Memory};
use crate::{Error, TensorView};

impl TensorView<'_> {
    /// The indices in `range` along `dim`. As in PyTorch, a negative dimension or bound counts from
    /// the end, and bounds outside the tensor are clamped.
    ///
    /// ```
    /// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert!(matrix.slice(1, 1..)?.typed::<i32>()?.iter().eq([2, 3, 5, 6]));
    /// assert!(matrix.slice(0, -1..99)?.typed::<i32>()?.iter().eq([4, 5, 6]));
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    #[inline]
    pub fn slice(&self, dim: i64, range: impl RangeBounds<i64>) -> Result<Self, Error> {
        self.slice_by(dim, range, 1)
    }

    /// Every `step`th index of a [`slice`](Self::slice). The step must be positive.
    ///
    /// ```
    /// let row = etbridge::TensorView::from_slice(&[0, 1, 2, 3, 4, 5], &[6])?;
    /// assert!(row.slice_by(0, 1.., 2)?.typed::<i32>()?.iter().eq([1, 3, 5]));
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    #[inline]
    pub fn slice_by(
        &self,
        dim: i64,
        range: impl RangeBounds<i64>,
        step: i64,
    ) -> Result<Self, Error> {
        Ok(self.part(self.layout.slice(dim, range, step)?))
    }

    /// One index along `dim`, without that dimension. Either counts from the end if negative.
    ///
    /// ```
    /// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert!(matrix.select(1, -1)?.typed::<i32>()?.iter().eq([3, 6]));
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    pub fn select(&self, dim: i64, index: i64) -> Result<Self, Error> {
        Ok(self.part(self.layout.select(dim, index)?))
    }

    /// The same elements, backwards along each of `dims`.
    ///
    /// ```
    /// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?;
    /// assert!(matrix.flip(&[1])?.typed::<i32>()?.iter().eq([2, 1, 4, 3]));
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    pub fn flip(&self, dims: &[i64]) -> Result<Self, Error> {
        Ok(self.part(self.layout.flip(dims)?))
    }

    /// Repeated to have `sizes`: along new leading dimensions, and along those of size one.
    ///
    /// ```
    /// let column = etbridge::TensorView::from_slice(&[1, 2], &[2, 1])?;
    /// assert!(column.broadcast_to(&[1, 2, 3])?.typed::<i32>()?.iter().eq([1, 1, 1, 2, 2, 2]));
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    pub fn broadcast_to(&self, sizes: &[usize]) -> Result<Self, Error> {
        Ok(self.part((self.layout.broadcast_to(sizes)?, 0)))
    }

    /// The same elements in the same row-major order, with other sizes. Like PyTorch's `view`, it
    /// fails where that would take a copy, which it never does for a contiguous tensor.
    ///
    /// ```
    /// let matrix = etbridge::TensorView::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3])?;
    /// assert_eq!(matrix.reshape(&[3, 2])?.typed::<i32>()?.get(&[1, 0]), Some(3));
    /// assert!(matrix.permute(&[1, 0])?.reshape(&[6]).is_err());
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    pub fn reshape(&self, sizes: &[usize]) -> Result<Self, Error> {
        Ok(Self { layout: self.layout.reshape(sizes)?, ..*self })
    }

    /// The same elements with a new dimension of size one, which is `dim` of the result.
    ///
    /// ```
    /// let row = etbridge::TensorView::from_slice(&[1, 2, 3], &[3])?;
    /// assert_eq!(row.unsqueeze(-1)?.sizes(), [3, 1]);
    /// # Ok::<(), etbridge::Error>(())
    /// ```
    pub fn unsqueeze(&self, dim: i64) -> Result<Self, Error> {
        Ok(Self { layout: self.layout.unsqueeze(dim)?, ..*self })
    }

    /// The view of some of these elements, with the one at index zero `shift` from this view's.
    #[inline]
    pub(crate) fn part(&self, (layout, shift): (Layout, isize)) -> Self {
        let (before, after) = layout.reach();
        let size = self.dtype.element_size();
        let memory = if after == 0 || self.memory.is_empty() {
            Memory::new(no_bytes())
        } else {
            let lowest = (self.origin + shift) as usize - before;
            self.memory.narrow(lowest * size, (before + after) * size)
        };
        Self { layout, memory, origin: before as isize, dtype: self.dtype }
    }
}
