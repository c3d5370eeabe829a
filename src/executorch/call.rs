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
    /// The bit of an input that is read through the output, since it starts at the same address.
    pub in_place: Cell<u32>,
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

    /// The elements of an output that is [usual](Described::read_usual), has these `sizes` already,
    /// and is apart from the other tensors. Sets `layout` to its own.
    ///
    /// It has elements, so another slot that holds the very same tensor reaches them too.
    #[inline(always)]
    fn usual_output(
        &self,
        slot: usize,
        sizes: &[usize],
        layout: &mut Layout,
    ) -> Option<(*mut u8, usize)> {
        let (start, len) = self.tensor(slot).ok()?.read_usual(layout)?;
        layout.expect_sizes(sizes).ok()?;
        let extent = start.addr()..start.addr().wrapping_add(len);
        let is_apart = |other: usize| {
            let parts = self.values.get(other).and_then(Value::parts);
            parts.is_some_and(|parts| !parts.reaches(&extent))
        };
        slots(self.tensors.get() & !(1 << slot)).all(is_apart).then_some((start, len))
    }

    /// [`Self::usual_output`] for any output, which it resizes, or else says what is wrong.
    #[inline(always)]
    fn any_output(
        &self,
        slot: usize,
        sizes: &[usize],
        layout: &mut Layout,
    ) -> Result<(*mut u8, usize), Error> {
        let mut out = self.tensor(slot)?;
        // What is wrong with it already is said first, and never reaches ExecuTorch.
        out.read_layout(layout)?;
        if layout.sizes() != sizes {
            out = self.grow(slot, sizes, layout)?;
        }
        let (start, len) = out.bytes(layout.len())?;
        let extent = start.addr()..start.addr().saturating_add(len);
        let clashes =
            |other: &TensorParts| other.identity == out.parts.identity || other.reaches(&extent);
        for other in slots(self.tensors.get() & !(1 << slot)) {
            let value = &self.values[other];
            let mut items = (0..value.len).filter_map(|index| value.item(index));
            if self.in_place.get() == 1 << other {
                self.check_same_elements(other, out, layout)?;
            } else if value.parts().is_some_and(clashes) || items.any(|item| clashes(&item)) {
                return Err(ErrorKind::Overlap.into());
            }
        }
        Ok((start, len))
    }

    /// Gives the output, and its `layout`, other `sizes`.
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

    fn check_same_elements(
        &self,
        slot: usize,
        out: Described<'_>,
        layout: &Layout,
    ) -> Result<(), Error> {
        let (input, own) = (self.tensor(slot)?, &mut Layout::blank());
        input.read_layout(own)?;
        let same =
            input.dtype.element_size() == out.dtype.element_size() && own.sizes() == layout.sizes();
        if same && own.matches(layout) { Ok(()) } else { Err(ErrorKind::Overlap.into()) }
    }
}

impl TensorParts {
    /// Whether it has bytes in `extent`.
    #[inline(always)]
    fn reaches(&self, extent: &Range<usize>) -> bool {
        let size = ET_ScalarType::try_from(self.dtype).map_or(0, ET_ScalarType::element_size);
        let start = self.data.addr();
        start.max(extent.start) < start.wrapping_add(self.len.wrapping_mul(size)).min(extent.end)
    }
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
        #[inline(never)]
        fn unusual(
            call: &Call<'_>,
            slot: usize,
            sizes: &[usize],
            layout: &mut Layout,
        ) -> Result<(*mut u8, usize), Error> {
            call.any_output(slot, sizes, layout).map_err(|error| call.blame(slot, error))
        }

        let (start, len) = match self.usual_output(slot, sizes, &mut view.layout) {
            Some(elements) => elements,
            None => unusual(self, slot, sizes, &mut view.layout)?,
        };
        // SAFETY: the pointer was checked, the tensor has that many bytes, no other argument
        // reaches them, and the caller asks for this slot only once.
        view.data = unsafe { slice::from_raw_parts_mut(start, len) };
        Ok(())
    }
}
