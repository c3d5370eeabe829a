//! One call of an operator: reading its stack, and lending out its outputs.

use core::cell::Cell;
use core::iter::zip;
use core::ops::Range;
use core::slice;

use super::bridge::ffi::{self, Frame, Tag, Tensor, Value};
use super::operator::Operator;
use super::tensor::{Described, narrow};
use crate::tensor::{Host, Layout, no_bytes};
use crate::{Error, ErrorKind, TensorViewMut};

/// The most arguments of an operator, outs included.
pub(super) const MAX_ARGUMENTS: usize = 16;

pub(super) struct Call<'a> {
    pub frame: &'a Frame,
    pub operator: &'a Operator,
    /// A bit for each slot that was decoded as a tensor or a list of them.
    pub tensors: Cell<u32>,
    /// A bit for each slot that was decoded as an output.
    pub outputs: Cell<u32>,
    /// The slot of an input that is read through the output, since it starts at the same address.
    pub in_place: Cell<Option<usize>>,
}

/// The slots whose bits are set.
pub(super) fn slots(mut bits: u32) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let slot = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(slot)
    })
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(operator: &'a Operator, frame: &'a Frame) -> Self {
        Self {
            frame,
            operator,
            tensors: Cell::new(0),
            outputs: Cell::new(0),
            in_place: Cell::new(None),
        }
    }

    #[cold]
    pub fn blame(&self, slot: usize, error: Error) -> Error {
        error.at(self.operator.argument_name(slot))
    }

    /// The tensor in `slot`, if that is what it holds.
    #[inline]
    pub fn tensor(&self, slot: usize) -> Option<&'a Tensor> {
        let value = self.frame.read(slot);
        // SAFETY: with this tag `items` is a tensor on the stack, which outlives the call.
        (value.tag == Tag::Tensor).then(|| unsafe { &*value.items.cast() })
    }

    /// # Safety
    ///
    /// As for [`Host::resize`].
    #[inline(always)]
    unsafe fn lend_output(&self, slot: usize, sizes: &[usize]) -> Result<TensorViewMut<'_>, Error> {
        let out = Described::new(self.tensor(slot).ok_or(ErrorKind::Null)?)?;
        if out.sizes().len() != sizes.len() {
            return Err(ErrorKind::Rank { expected: sizes.len(), found: out.sizes().len() }.into());
        }
        let mut view = TensorViewMut { layout: Layout::SCALAR, data: no_bytes(), dtype: out.dtype };
        out.lay_out(sizes.iter().copied(), &mut view.layout)?;
        let (start, len) = out.bytes(view.len())?;
        match zip(sizes, out.sizes()).position(|(&new, &old)| usize::try_from(old) != Ok(new)) {
            None => out.check_agrees(&view.layout)?,
            Some(dim) => self.grow(slot, &out, &view.layout, dim)?,
        }
        let extent = start.addr()..start.addr().saturating_add(len);
        for other in slots(self.tensors.get() & !(1 << slot)) {
            if self.in_place.get() == Some(other) {
                self.check_same_elements(other, &view)?;
            } else if self.overlaps(other, out.identity(), &extent) {
                return Err(ErrorKind::Overlap.into());
            }
        }
        // SAFETY: the pointer was checked, the tensor has that many bytes now, no other argument
        // reaches them, and the caller asks for this slot only once.
        view.data = unsafe { slice::from_raw_parts_mut(start, len) };
        Ok(view)
    }

    /// Gives the output the sizes of `layout`, the first to differ being that of `dim`.
    #[inline(never)]
    fn grow(&self, slot: usize, out: &Described, layout: &Layout, dim: usize) -> Result<(), Error> {
        if !out.is_resizable() {
            let (expected, found) = (layout.sizes()[dim], out.sizes()[dim] as usize);
            return Err(ErrorKind::Size { dim, expected, found }.into());
        }
        // SAFETY: the slot holds a tensor of this rank with a valid dim order, not yet lent out.
        if unsafe { self.frame.resize(slot, &narrow(layout.sizes())?) } {
            Ok(())
        } else {
            Err(ErrorKind::TooSmall { needed: layout.len() }.into())
        }
    }

    /// Whether a tensor in `slot` is the one with this `identity`, or has bytes in `extent`.
    #[inline(always)]
    fn overlaps(&self, slot: usize, identity: usize, extent: &Range<usize>) -> bool {
        let value = self.frame.read(slot);
        (0..if value.tag == Tag::Tensor { 1 } else { value.len }).any(|index| {
            // SAFETY: `tensors` has only slots that hold one tensor or `len` of them.
            unsafe { tensor_at(&value, index) }.is_some_and(|tensor| {
                Described::new(tensor).map_or(true, |other| {
                    let Range { start, end } = other.extent();
                    other.identity() == identity || start.max(extent.start) < end.min(extent.end)
                })
            })
        })
    }

    #[inline(never)]
    fn check_same_elements(&self, slot: usize, out: &TensorViewMut<'_>) -> Result<(), Error> {
        let input = self.tensor(slot).ok_or(ErrorKind::Null)?.view()?;
        let same = input.dtype.element_size() == out.dtype.element_size();
        if same && input.layout.matches(&out.layout) {
            Ok(())
        } else {
            Err(ErrorKind::Overlap.into())
        }
    }
}

/// A tensor of `value`, unless it is an optional one that is absent.
///
/// # Safety
///
/// `value` must be a tensor, or a list of more than `index` of them, of a call that outlives `'a`.
#[inline]
pub(super) unsafe fn tensor_at<'a>(value: &Value, index: usize) -> Option<&'a Tensor> {
    // SAFETY: by the caller's promise.
    unsafe {
        if value.tag == Tag::Tensor { value.items.cast() } else { ffi::tensor_at(value, index) }
            .as_ref()
    }
}

impl Host for Call<'_> {
    unsafe fn resize(&self, slot: usize, sizes: &[usize]) -> Result<TensorViewMut<'_>, Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.lend_output(slot, sizes) }.map_err(|error| self.blame(slot, error))
    }
}
