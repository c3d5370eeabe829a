//! Telling the runtime how a call ended.

use core::fmt::{self, Display, Write};

use super::bridge::ffi::Failure;
use super::call::Call;
use crate::{Error, ErrorKind};

impl Call<'_> {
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
    pub fn refuse_with(&self, error: &dyn Display) {
        self.fail(Failure::InvalidArgument, error);
    }

    #[cold]
    #[inline(never)]
    pub fn refuse_stack(&self, expected: usize) {
        let error = ErrorKind::Length { expected, found: self.stack_size }.at("stack");
        self.fail(Failure::InvalidProgram, &error);
    }

    #[cold]
    pub fn report_panic(&self, message: &str) {
        self.fail(Failure::Internal, &format_args!("panicked: {message}"));
    }

    fn fail(&self, failure: Failure, reason: &dyn Display) {
        self.outputs.set(0);
        let mut line = Line { bytes: [0; 255], len: 0 };
        // The only error is a full line, and then the start of it is still worth logging.
        let _ = write!(line, "{}: {reason}", self.operator.name());
        // SAFETY: the function has returned, so no view is left of the outputs that this shrinks back.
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

/// Runs `work` for a caller in C++, where a panic that arrived would abort the process.
///
/// Whatever `work` was writing may be half written, which the error that `on_panic` reports covers.
#[inline]
pub(super) fn guard(work: impl FnOnce(), on_panic: impl FnOnce(&str)) {
    #[cfg(feature = "std")]
    if let Err(payload) = std::panic::catch_unwind(core::panic::AssertUnwindSafe(work)) {
        let formatted = payload.downcast_ref::<std::string::String>().map(|text| text.as_str());
        on_panic(
            formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("with no message"),
        );
    }
    #[cfg(not(feature = "std"))]
    {
        let _ = on_panic;
        work();
    }
}
