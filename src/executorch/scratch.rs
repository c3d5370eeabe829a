//! Memory that lasts for one call.

use core::cell::Cell;
use core::{fmt, slice};

use super::argument::{Argument, Role, Slot};
use super::bridge::ffi::Frame;
use crate::{DType, Error, ErrorKind};

/// Gives out each byte once, as zero.
trait Arena {
    #[allow(clippy::mut_from_ref, reason = "that is what an allocator does")]
    fn zeros(&self, bytes: usize, alignment: usize) -> Option<&mut [u8]>;
}

/// The runtime's scratch memory, which lasts until the operator returns.
/// It is a parameter of the function, in any place, and not of the schema.
///
/// A test gets one from [`ScratchMemory`].
#[derive(Clone, Copy)]
pub struct Scratch<'a>(&'a dyn Arena);

impl<'a> Scratch<'a> {
    /// `len` zeros. Fails if the runtime has no temp allocator, or not that much left.
    pub fn zeros<T: DType>(&self, len: usize) -> Result<&'a mut [T], Error> {
        if len == 0 {
            return Ok(&mut []);
        }
        let bytes =
            core::alloc::Layout::array::<T>(len).or(Err(ErrorKind::TooLarge.at("scratch")))?.size();
        let zeros = self.0.zeros(bytes, align_of::<T>());
        let zeros = zeros.and_then(|zeros| bytemuck::checked::try_cast_slice_mut(zeros).ok());
        zeros.ok_or(ErrorKind::NoMemory { bytes }.at("scratch"))
    }
}

impl<'a> Argument<'a> for Scratch<'a> {
    const ROLE: Role = Role::Context;

    fn decode(slot: Slot<'a>) -> Result<Self, Error> {
        Ok(Self(slot.frame()))
    }
}

impl Arena for Frame {
    fn zeros(&self, bytes: usize, alignment: usize) -> Option<&mut [u8]> {
        let start = self.allocate(bytes, alignment);
        // SAFETY: the allocator gave these bytes to no one else, and takes them back only after the
        // call, which the frame does not outlive.
        (!start.is_null()).then(|| unsafe {
            start.write_bytes(0, bytes);
            slice::from_raw_parts_mut(start, bytes)
        })
    }
}

/// Bytes of your own as [`Scratch`], to call an operator's function with no ExecuTorch.
///
/// ```
/// use etbridge::executorch::ScratchMemory;
///
/// let mut bytes = [7; 64];
/// let memory = ScratchMemory::new(&mut bytes);
/// assert_eq!(memory.scratch().zeros::<f32>(2)?, [0.0; 2]);
/// assert!(memory.scratch().zeros::<f32>(15).is_err());
/// # Ok::<(), etbridge::Error>(())
/// ```
pub struct ScratchMemory<'a>(Cell<&'a mut [u8]>);

impl<'a> ScratchMemory<'a> {
    /// Each request takes some of `bytes`, and those that it skips to be aligned.
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self(Cell::new(bytes))
    }

    /// The argument for the function.
    pub fn scratch(&self) -> Scratch<'_> {
        Scratch(self)
    }
}

impl Arena for ScratchMemory<'_> {
    fn zeros(&self, bytes: usize, alignment: usize) -> Option<&mut [u8]> {
        let mut free = self.0.take();
        let skipped = free.as_ptr().addr().wrapping_neg() % alignment;
        let taken = free.split_off_mut(..skipped + bytes);
        self.0.set(free);
        let zeros = &mut taken?[skipped..];
        zeros.fill(0);
        Some(zeros)
    }
}

impl fmt::Debug for ScratchMemory<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScratchMemory").finish_non_exhaustive()
    }
}
