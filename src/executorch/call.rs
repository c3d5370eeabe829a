//! One call of an operator: its stack, and lending out its outputs.

use core::cell::{Cell, UnsafeCell};
use core::iter::zip;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::slice;

use super::bridge::ffi::{self, Frame, Tag, TensorParts, Value};
use super::operator::Operator;
use super::tensor::{Described, narrow};
use crate::tensor::{Host, Layout};
use crate::{Error, ErrorKind, TensorView, TensorViewMut};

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
        let old = self.tensor(slot)?.sizes();
        if old.len() != sizes.len() {
            return Err(ErrorKind::Rank { expected: sizes.len(), found: old.len() }.into());
        }
        if let Some(dim) = zip(sizes, old).position(|(&new, &old)| usize::try_from(old) != Ok(new))
        {
            self.grow(slot, sizes, dim)?;
        }
        let out = self.tensor(slot)?;
        out.read_layout(&mut view.layout)?;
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

    /// Gives the output `sizes`, of its own rank, the first to differ being that of `dim`.
    #[inline(never)]
    fn grow(&self, slot: usize, sizes: &[usize], dim: usize) -> Result<(), Error> {
        let (out, mut layout) = (self.tensor(slot)?, Layout::BLANK);
        // What is wrong with it already is said first, and never reaches ExecuTorch.
        out.read_layout(&mut layout)?;
        if !out.parts.resizable {
            return Err(
                ErrorKind::Size { dim, expected: sizes[dim], found: layout.sizes()[dim] }.into()
            );
        }
        let needed = Layout::contiguous(sizes)?.len();
        // SAFETY: the slot holds a well-formed tensor of this rank that is not lent out, and `out`
        // is not used again.
        if unsafe { self.frame.resize(slot, &narrow(sizes)?) } {
            Ok(())
        } else {
            Err(ErrorKind::TooSmall { needed }.into())
        }
    }

    #[inline(never)]
    fn check_same_elements(&self, slot: usize, out: &TensorViewMut<'_>) -> Result<(), Error> {
        let (input, mut layout) = (self.tensor(slot)?, Layout::BLANK);
        input.read_layout(&mut layout)?;
        let same = input.dtype.element_size() == out.dtype.element_size();
        if same && layout.matches(&out.layout) { Ok(()) } else { Err(ErrorKind::Overlap.into()) }
    }
}

/// Whether a tensor of `value` is the one with this `identity`, or has bytes in `extent`.
#[inline(always)]
fn overlaps(value: &Value, identity: usize, extent: &Range<usize>) -> bool {
    let clashes = |parts: &TensorParts| {
        Described::new(parts).map_or(true, |other| {
            let Range { start, end } = other.extent();
            parts.identity == identity || start.max(extent.start) < end.min(extent.end)
        })
    };
    match value.parts() {
        Some(parts) => clashes(parts),
        None => (0..value.len).filter_map(|index| value.item(index)).any(|parts| clashes(&parts)),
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
        // SAFETY: the caller's promise is the same.
        unsafe { self.lend_output(slot, sizes, view) }.map_err(|error| self.blame(slot, error))
    }
}
