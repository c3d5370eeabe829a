//! Keeping a panic from reaching C++.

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
