//! A list of places for results.

use core::fmt;
use core::ops::Range;

use super::{Host, Place};
use crate::{ET_ScalarType, Error, ErrorKind, Output, TensorViewMut};

/// A list of outs, each yielded once as an [`Output`]: an operator's `Tensor(a!)[]`, or made from a
/// slice of mutable views or of owned tensors.
///
/// To write nothing when one is refused, [`check`](Self::check) them all first.
///
/// ```
/// use etbridge::{ET_ScalarType, Error, Outputs, Tensor, TensorView};
///
/// fn unbind(input: TensorView, mut outs: Outputs) -> Result<(), Error> {
///     for index in 0..outs.len() {
///         outs.check(index, input.dtype(), input.select(0, index as i64)?.sizes())?;
///     }
///     outs.zip(0..).try_for_each(|(out, index)| {
///         let row = input.select(0, index)?.typed::<i32>()?;
///         out.resize_typed(row.sizes())?.assign(row.iter())
///     })
/// }
///
/// let mut rows = [Tensor::new(ET_ScalarType::Int), Tensor::new(ET_ScalarType::Int)];
/// unbind(TensorView::from_slice(&[1, 2, 3, 4], &[2, 2])?, (&mut rows[..]).into())?;
/// assert_eq!(rows[1].as_slice::<i32>()?, [3, 4]);
/// # Ok::<(), Error>(())
/// ```
pub struct Outputs<'a, 'v>(Items<'a, 'v>);

enum Items<'a, 'v> {
    Views(&'a mut [TensorViewMut<'v>]),
    #[cfg(feature = "alloc")]
    Owned(&'a mut [crate::Tensor]),
    /// The slot, and the items that have not been yielded.
    Hosted(&'a dyn Host, usize, Range<usize>),
}

impl<'a> Outputs<'a, '_> {
    /// # Safety
    ///
    /// There must be no other `Outputs` or `Output` for this slot of this host.
    pub(crate) unsafe fn hosted(host: &'a dyn Host, slot: usize, len: usize) -> Self {
        Self(Items::Hosted(host, slot, 0..len))
    }

    /// Checks that one of the outs that are left can take a result of this dtype and these sizes.
    /// Nothing changes.
    pub fn check(
        &mut self,
        index: usize,
        dtype: ET_ScalarType,
        sizes: &[usize],
    ) -> Result<(), Error> {
        let mut out = self.peek(index)?;
        out.expect_dtype(dtype)?;
        out.check(sizes)
    }

    /// The dtype of one of the outs that are left.
    pub fn dtype(&mut self, index: usize) -> Result<ET_ScalarType, Error> {
        self.peek(index).map(|out| out.dtype())
    }

    /// One of the outs that are left, which must not be resized: it is yet to be yielded.
    fn peek(&mut self, index: usize) -> Result<Output<'_>, Error> {
        if index >= self.len() {
            return Err(ErrorKind::Length { expected: index + 1, found: self.len() }.at("out"));
        }
        Ok(match &mut self.0 {
            Items::Views(views) => (&mut views[index]).into(),
            #[cfg(feature = "alloc")]
            Items::Owned(tensors) => (&mut tensors[index]).into(),
            // SAFETY: the item has not been yielded, and cannot be while this is borrowed.
            Items::Hosted(host, slot, items) => unsafe {
                let place = Place { slot: *slot, item: items.start + index };
                Output::hosted(*host, place, host.dtype(place))
            },
        })
    }
}

impl<'a> Iterator for Outputs<'a, '_> {
    type Item = Output<'a>;

    fn next(&mut self) -> Option<Output<'a>> {
        Some(match &mut self.0 {
            Items::Views(views) => views.split_off_first_mut()?.into(),
            #[cfg(feature = "alloc")]
            Items::Owned(tensors) => tensors.split_off_first_mut()?.into(),
            // SAFETY: the range yields each item once, and there is no other for this slot.
            Items::Hosted(host, slot, items) => unsafe {
                let place = Place { slot: *slot, item: items.next()? };
                Output::hosted(*host, place, host.dtype(place))
            },
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = match &self.0 {
            Items::Views(views) => views.len(),
            #[cfg(feature = "alloc")]
            Items::Owned(tensors) => tensors.len(),
            Items::Hosted(.., items) => items.len(),
        };
        (len, Some(len))
    }
}

impl ExactSizeIterator for Outputs<'_, '_> {}

impl<'a, 'v> From<&'a mut [TensorViewMut<'v>]> for Outputs<'a, 'v> {
    fn from(views: &'a mut [TensorViewMut<'v>]) -> Self {
        Self(Items::Views(views))
    }
}

#[cfg(feature = "alloc")]
impl<'a> From<&'a mut [crate::Tensor]> for Outputs<'a, 'a> {
    fn from(tensors: &'a mut [crate::Tensor]) -> Self {
        Self(Items::Owned(tensors))
    }
}

impl fmt::Debug for Outputs<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outputs").field("len", &self.len()).finish_non_exhaustive()
    }
}
