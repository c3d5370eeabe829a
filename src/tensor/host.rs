//! A runtime that owns outputs, as the layers below its bridge see it.

use core::panic::RefUnwindSafe;

use crate::{ET_ScalarType, Error, TensorViewMut};

/// Which of a host's outputs: an argument, or an item of one that is a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub slot: usize,
    pub item: usize,
}

pub(crate) trait Host: Sync + RefUnwindSafe {
    /// `error`, with the name of that argument.
    fn blame(&self, place: Place, error: Error) -> Error;

    fn dtype(&self, place: Place) -> ET_ScalarType;

    /// Whether an input's elements start at this address.
    fn has_input_at(&self, start: *const u8) -> bool;

    /// Whether [`Self::resize`] would succeed. Nothing changes.
    ///
    /// # Safety
    ///
    /// The output must not have been lent out.
    unsafe fn check(&self, place: Place, sizes: &[usize]) -> Result<(), Error>;

    /// Resizes an output, and lends it out as `view`, which has its dtype. Its bytes may never have
    /// been written.
    ///
    /// # Safety
    ///
    /// No place may be asked for twice.
    unsafe fn resize<'a>(
        &'a self,
        place: Place,
        sizes: &[usize],
        view: &mut TensorViewMut<'a>,
    ) -> Result<(), Error>;
}
