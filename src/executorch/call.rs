//! One call of an operator: its stack, and telling the runtime how it ended.

use core::cell::{Cell, UnsafeCell};
use core::fmt::{self, Display, Write};
use core::mem::MaybeUninit;
use core::slice;
use core::sync::atomic::AtomicBool;

use super::bridge::ffi::{Failure, Frame, Value};
use super::names::{MAX_ARGUMENTS, Names};
use super::panic::guard;
use crate::kernels::IS_MICROCONTROLLER;
use crate::{Error, ErrorKind, TensorView};

pub(super) struct Call<'a> {
    pub frame: &'a Frame,
    pub names: &'a Names,
    /// The stack less its return slot, or the first [`MAX_ARGUMENTS`] of it.
    pub values: &'a [Value],
    pub stack_size: usize,
    /// Set before the function is called, and cleared only after it.
    pub roles: Cell<Roles>,
    /// Held while an output is resized, which the function may do on several threads.
    pub is_resizing: AtomicBool,
    /// Room for the view of each tensor, since views are large enough for their copies to show.
    rooms: &'a [Room],
}

type Room = UnsafeCell<MaybeUninit<TensorView<'static>>>;

/// A microcontroller's stack gets rooms for only so many, in a call that has no more.
const FEW_TENSORS: usize = 4;

fn count_tensors(values: &[Value]) -> usize {
    values.iter().filter(|value| value.parts().is_some()).count()
}

/// What the function does with its arguments, as a bit for each slot.
#[derive(Clone, Copy, Default)]
pub struct Roles {
    /// Outs, and tensors that are updated in place.
    pub(super) written: u32,
    /// Inputs that may be the very elements of one of those.
    pub(super) elementwise: u32,
}

/// The right to decode a call's arguments, which is given out once.
pub struct Entry<'a>(pub(super) &'a Call<'a>);

/// Runs `function` on a stack. Gives a bit for each slot that it wrote, or 0 if it failed.
///
/// # Safety
///
/// `values` must be the slots of `frame`'s stack but the last, up to [`MAX_ARGUMENTS`] of them.
#[inline(always)]
pub(super) unsafe fn run(
    names: &Names,
    function: impl FnOnce(Entry<'_>),
    frame: &Frame,
    values: *const Value,
    stack_size: usize,
) -> u32 {
    let len = stack_size.saturating_sub(1).min(MAX_ARGUMENTS);
    // SAFETY: by the caller's promise.
    let values = unsafe { slice::from_raw_parts(values, len) };
    let with_rooms = |rooms: &[Room]| {
        let (roles, is_resizing) = (Cell::default(), AtomicBool::new(false));
        let call = &Call { frame, names, values, stack_size, roles, is_resizing, rooms };
        let report =
            |message: &str| call.fail(Failure::Internal, &format_args!("panicked: {message}"));
        guard(|| function(Entry(call)), report);
        call.roles.get().written
    };
    match IS_MICROCONTROLLER && count_tensors(values) <= FEW_TENSORS {
        true => lend_rooms::<FEW_TENSORS>(with_rooms),
        false => lend_rooms::<MAX_ARGUMENTS>(with_rooms),
    }
}

#[cfg_attr(target_os = "none", inline(never))]
fn lend_rooms<const N: usize>(work: impl FnOnce(&[Room]) -> u32) -> u32 {
    work(&[const { UnsafeCell::new(MaybeUninit::uninit()) }; N])
}

impl Call<'_> {
    /// The room of a `slot` that holds a tensor. No other has the same.
    #[inline(always)]
    pub fn room(&self, slot: usize) -> &Room {
        &self.rooms[if IS_MICROCONTROLLER { count_tensors(&self.values[..slot]) } else { slot }]
    }

    #[cold]
    #[inline(never)]
    pub fn blame(&self, slot: usize, error: Error) -> Error {
        error.at(self.names.argument(slot))
    }

    #[cold]
    #[inline(never)]
    pub fn refuse(&self, error: &Error) {
        let failure = match error.kind() {
            ErrorKind::Type { .. } => Failure::InvalidType,
            ErrorKind::NoMemory { .. } => Failure::MemoryAllocationFailed,
            _ => Failure::InvalidArgument,
        };
        self.fail(failure, error);
    }

    #[cold]
    #[inline(never)]
    pub fn refuse_stack(&self, expected: usize) {
        let found = self.stack_size;
        let reason = format_args!("stack: expected {expected} values, found {found}");
        self.fail(Failure::InvalidProgram, &reason);
    }

    #[cold]
    #[inline(never)]
    pub fn fail(&self, failure: Failure, reason: &dyn Display) {
        self.roles.take();
        let mut line = Line { bytes: [0; 255], len: 0 };
        // The only error is a full line, and then the start of it is still worth logging.
        let _ = write!(line, "{}: {reason}", self.names.name());
        // SAFETY: the function has returned or will not be called, so no view of the outputs that this
        // shrinks back is used again.
        unsafe { self.frame.fail(failure, &line.bytes[..line.len]) }
    }
}

/// One line of the log, as long as ExecuTorch prints.
struct Line {
    bytes: [u8; 255],
    len: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for letter in text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }) {
            let end = self.len + letter.len_utf8();
            letter.encode_utf8(self.bytes.get_mut(self.len..end).ok_or(fmt::Error)?);
            self.len = end;
        }
        Ok(())
    }
}
