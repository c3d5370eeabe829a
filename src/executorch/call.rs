//! One call of an operator: its stack, and lending out its outputs.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::ops::Range;
use core::slice;

use super::bridge::ffi::{self, Frame, Tag, TensorParts, Value};
use super::operator::Operator;
use super::tensor::{Described, narrow};
use crate::tensor::{Host, Layout};
use crate::{ET_ScalarType, Error, ErrorKind, TensorView, TensorViewMut};

/// The most arguments of an operator, outs included.
pub(super) const MAX_ARGUMENTS: usize = 16;

pub(super) struct Call<'a> {
    pub frame: &'a Frame,
    pub operator: &'a Operator,
    /// The stack less its return slot, or the first [`MAX_ARGUMENTS`] of it.
    pub values: &'a [Value],
    pub stack_size: usize,
    /// A bit for each slot that was decoded as a tensor or a list of them.
    pub tensors: Cell<u32>,
    /// A bit for each slot that was decoded as an output.
    pub outputs: Cell<u32>,
    /// The slot of an input that is read through the output, since it starts at the same address.
    pub in_place: Cell<Option<usize>>,
    pub views: &'a Views,
}

/// Room for the view of each slot. Views are large enough for their copies to show in a small call.
pub(super) type Views = [UnsafeCell<MaybeUninit<TensorView<'static>>>; MAX_ARGUMENTS];

/// The slots whose bits are set.
#[inline(always)]
fn slots(mut bits: u32) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let slot = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(slot)
    })
}

impl Value {
    /// The tensor, if this is one.
    #[inline(always)]
    pub(super) fn parts(&self) -> Option<&TensorParts> {
        // SAFETY: with this tag `items` is a `TensorParts`, which outlives the value.
        (self.tag == Tag::Tensor).then(|| unsafe { &*self.items.cast() })
    }

    /// A tensor of this list, unless this is none, or the tensor is past its end or absent.
    pub(super) fn item(&self, index: usize) -> Option<TensorParts> {
        if !matches!(self.tag, Tag::Tensors | Tag::OptionalTensors) || index >= self.len {
            return None;
        }
        // SAFETY: this is a list of more than `index` tensors, which outlive the value.
        unsafe { ffi::tensor_at(self, index).as_ref() }.map(ffi::describe)
    }
}

impl Call<'_> {
    #[cold]
    #[inline(never)]
    pub fn blame(&self, slot: usize, error: Error) -> Error {
        error.at(self.operator.argument_name(slot))
    }

    #[inline(always)]
    fn tensor(&self, slot: usize) -> Result<Described<'_>, Error> {
        Described::new(self.values[slot].parts().ok_or(ErrorKind::Null)?)
    }

    /// # Safety
    ///
    /// As for [`Host::resize`].
    #[inline(always)]
    unsafe fn lend_output(
        &self,
        slot: usize,
        sizes: &[usize],
        view: &mut TensorViewMut<'_>,
    ) -> Result<(), Error> {
        let mut out = self.tensor(slot)?;
        // What is wrong with it already is said first, and never reaches ExecuTorch.
        out.read_layout(&mut view.layout)?;
        if view.layout.expect_sizes(sizes).is_err() {
            out = self.grow(slot, sizes, &mut view.layout)?;
        }
        let (start, len) = out.bytes(view.len())?;
        let extent = start.addr()..start.addr().saturating_add(len);
        for other in slots(self.tensors.get() & !(1 << slot)) {
            if self.in_place.get() == Some(other) {
                self.check_same_elements(other, view)?;
            } else if overlaps(&self.values[other], out.parts.identity, &extent) {
                return Err(ErrorKind::Overlap.into());
            }
        }
        // SAFETY: the pointer was checked, the tensor has that many bytes, no other argument
        // reaches them, and the caller asks for this slot only once.
        view.data = unsafe { slice::from_raw_parts_mut(start, len) };
        Ok(())
    }

    /// Gives the output, and its `layout`, other `sizes`.
    #[cold]
    #[inline(never)]
    fn grow(
        &self,
        slot: usize,
        sizes: &[usize],
        layout: &mut Layout,
    ) -> Result<Described<'_>, Error> {
        if sizes.len() != layout.rank() || !self.tensor(slot)?.parts.resizable {
            layout.expect_sizes(sizes)?;
        }
        let needed = Layout::contiguous(sizes)?.len();
        // SAFETY: the slot holds a well-formed tensor of this rank that is not lent out, and no
        // earlier description of it is used again.
        if !unsafe { self.frame.resize(slot, &narrow(sizes)?) } {
            return Err(ErrorKind::TooSmall { needed }.into());
        }
        let out = self.tensor(slot)?;
        out.read_layout(layout).map(|()| out)
    }

    #[inline(never)]
    fn check_same_elements(&self, slot: usize, out: &TensorViewMut<'_>) -> Result<(), Error> {
        let (input, mut layout) = (self.tensor(slot)?, Layout::blank());
        input.read_layout(&mut layout)?;
        let same =
            input.dtype.element_size() == out.dtype.element_size() && layout.sizes() == out.sizes();
        if same && layout.matches(&out.layout) { Ok(()) } else { Err(ErrorKind::Overlap.into()) }
    }
}

/// Whether a tensor of `value` is the one with this `identity`, or has bytes in `extent`.
#[inline(always)]
fn overlaps(value: &Value, identity: usize, extent: &Range<usize>) -> bool {
    #[inline(never)]
    fn any_item(list: &Value, clashes: &dyn Fn(&TensorParts) -> bool) -> bool {
        (0..list.len).filter_map(|index| list.item(index)).any(|parts| clashes(&parts))
    }

    let &Range { start, end } = extent;
    let clashes = move |other: &TensorParts| {
        let size = ET_ScalarType::try_from(other.dtype).map_or(0, ET_ScalarType::element_size);
        let first = other.data.addr();
        let after = first.wrapping_add(other.len.wrapping_mul(size));
        other.identity == identity || first.max(start) < after.min(end)
    };
    value.parts().map_or_else(|| any_item(value, &{ clashes }), clashes)
}

impl Host for Call<'_> {
    fn blame(&self, slot: usize, error: Error) -> Error {
        Call::blame(self, slot, error)
    }

    unsafe fn resize<'a>(
        &'a self,
        slot: usize,
        sizes: &[usize],
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.lend_output(slot, sizes, view) }.map_err(|error| self.blame(slot, error))
    }
}
