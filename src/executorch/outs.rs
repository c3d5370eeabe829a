//! Lending out the tensors that a call writes, once each is known to be apart from all the others.

use core::ops::Range;
use core::panic::RefUnwindSafe;
use core::slice;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::bridge::ffi::TensorParts;
use super::call::Call;
use super::tensor::{Described, narrow};
use crate::error::certain;
use crate::tensor::{Host, Layout, Place};
use crate::{ET_ScalarType, Error, ErrorKind, TensorViewMut};

// SAFETY: of a function's arguments only its outs refer to the call, as a `Host`, and they do not
// outlive the function. Meanwhile `roles` is only read, no method of `Host` touches `rooms`, and what
// resizing changes is used under `is_resizing`.
unsafe impl Sync for Call<'_> {}

impl RefUnwindSafe for Call<'_> {}

struct Resizing<'a>(&'a Call<'a>);

impl Drop for Resizing<'_> {
    fn drop(&mut self) {
        self.0.is_resizing.store(false, Release);
    }
}

impl Call<'_> {
    #[inline]
    fn lock(&self) -> Resizing<'_> {
        while self.is_resizing.swap(true, Acquire) {
            core::hint::spin_loop();
        }
        Resizing(self)
    }

    #[inline]
    fn parts(&self, place: Place) -> Result<TensorParts, Error> {
        let value = &self.values[place.slot];
        Ok(value.parts().copied().or_else(|| value.item(place.item)).ok_or(ErrorKind::Null)?)
    }

    /// Whether `test` holds for any tensor but the one at `place`. It is also given that one's slot.
    #[inline(always)]
    fn any_other(&self, place: Place, test: impl Fn(usize, &TensorParts) -> bool) -> bool {
        self.values.iter().enumerate().any(|(slot, value)| match value.parts() {
            Some(parts) => slot != place.slot && test(slot, parts),
            None => (0..value.tensor_count())
                .filter(|&item| place != Place { slot, item })
                .any(|item| value.item(item).is_some_and(|parts| test(slot, &parts))),
        })
    }

    /// The elements of the tensor at `place`, whose `layout` this sets. It is resized to `sizes`, if
    /// they are given: for good if `keeps`, and else only to see that it can be.
    ///
    /// # Safety
    ///
    /// No view of the tensor may be in use.
    unsafe fn claim(
        &self,
        place: Place,
        sizes: Option<&[usize]>,
        keeps: bool,
        layout: &mut Layout,
    ) -> Result<(*mut u8, usize), Error> {
        let _lock = self.lock();
        let parts = &self.parts(place)?;
        let out = Described::new(parts)?;
        // What is wrong with it already is said first, and never reaches ExecuTorch.
        out.read_layout(layout)?;
        if let Some(sizes) = sizes.filter(|&sizes| sizes != layout.sizes()) {
            if sizes.len() != layout.rank() || !parts.resizable {
                layout.expect_sizes(sizes)?;
            }
            // Growing it would grow an input that is the same tensor.
            if self.any_other(place, |_, other| other.identity == parts.identity) {
                return Err(ErrorKind::Overlap.into());
            }
            layout.set_dense(sizes.len(), out.dim_order(), |dim, _| Ok(sizes[dim]))?;
            // SAFETY: this is a well-formed tensor of that rank, which by the caller's promise and
            // the check above no view has. Its sizes and strides are not read from `parts` again.
            if !unsafe { self.frame.resize(place.slot, place.item, &narrow(sizes)?, keeps) } {
                return Err(ErrorKind::TooSmall { needed: layout.len() }.into());
            }
        }

        let (start, len) = out.bytes(layout.len())?;
        let extent = start.addr()..start.addr().saturating_add(len);
        let clashes = |slot: usize, other: &TensorParts| {
            (other.identity == parts.identity || other.reaches(&extent))
                && !(self.roles.get().elementwise >> slot & 1 == 1 && is_same(other, out, layout))
        };
        if self.any_other(place, clashes) {
            Err(ErrorKind::Overlap.into())
        } else {
            Ok((start, len))
        }
    }

    /// Lends out the tensor at `place` as `view`, with new `sizes` if they are given.
    ///
    /// # Safety
    ///
    /// No view that this place was lent as before may be in use.
    #[inline]
    pub unsafe fn lend<'a>(
        &'a self,
        place: Place,
        sizes: Option<&[usize]>,
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error> {
        // SAFETY: by the caller's promise no view has the tensor. `claim` checks its pointer, that it
        // has so many bytes, and that no other argument reaches them, but for an elementwise input,
        // whose view has no memory.
        view.data = unsafe {
            let (start, len) = self.claim(place, sizes, true, &mut view.layout)?;
            slice::from_raw_parts_mut(start, len)
        };
        Ok(())
    }
}

/// Whether `input` is the very elements of `out`, which has this `layout`.
#[cold]
fn is_same(input: &TensorParts, out: Described<'_>, layout: &Layout) -> bool {
    let own = &mut Layout::blank();
    Described::new(input).is_ok_and(|input| {
        input.parts.data == out.parts.data
            && input.dtype.element_size() == out.dtype.element_size()
            && input.read_layout(own).is_ok()
            && own.sizes() == layout.sizes()
            && own.matches(layout)
    })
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
    fn blame(&self, place: Place, error: Error) -> Error {
        Call::blame(self, place.slot, error)
    }

    fn dtype(&self, place: Place) -> ET_ScalarType {
        let _lock = self.lock();
        let dtype = self.parts(place).and_then(|parts| parts.dtype.try_into());
        certain(dtype, "each out was described when it was decoded")
    }

    fn has_input_at(&self, start: *const u8) -> bool {
        let is_here = |parts: &TensorParts| parts.data.cast_const() == start && parts.len > 0;
        self.values.iter().enumerate().any(|(slot, value)| {
            self.roles.get().elementwise >> slot & 1 == 1 && value.parts().is_some_and(is_here)
        })
    }

    unsafe fn check(&self, place: Place, sizes: &[usize]) -> Result<(), Error> {
        // SAFETY: the caller's promise is the same.
        let claimed = unsafe { self.claim(place, Some(sizes), false, &mut Layout::blank()) };
        claimed.map(drop).map_err(|error| self.blame(place.slot, error))
    }

    unsafe fn resize<'a>(
        &'a self,
        place: Place,
        sizes: &[usize],
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.lend(place, Some(sizes), view) }
            .map_err(|error| self.blame(place.slot, error))
    }
}
