//! Putting the table of operators in ExecuTorch's global registry, from a program in Rust.

use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering};

unsafe extern "C" {
    fn etbridge_replace_kernels() -> c_int;
}

/// Whether the registry has all our kernels.
static REPLACED: AtomicBool = AtomicBool::new(false);

/// Why [`replace_kernels`] did not do all of its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// Another thread might have been reading the registry, so nothing was changed.
    #[error(
        "replace_kernels: expected a process that is known to have one thread; call it at the \
         start of `main`, or use `replace_kernels_unchecked`"
    )]
    Threads,
    /// Stock's kernels were replaced, but the operators that stock lacks were not added.
    #[error(
        "replace_kernels: ExecuTorch's registry has no room for the operators that it lacks; \
         build it with a larger MAX_KERNEL_NUM"
    )]
    Full,
}

/// Has every method that ExecuTorch loads from now on call the kernels of
/// [`export_operators!`](crate::export_operators), which the program must use to link.
///
/// This is `etbridge::replace_kernels()` of C++, for hosts such as the crate `executorch`.
///
/// ```no_run
/// etbridge::export_operators!();
///
/// fn main() -> Result<(), etbridge::executorch::RegistryError> {
///     etbridge::executorch::replace_kernels()?;
///     // Start threads and load models.
///     Ok(())
/// }
/// ```
///
/// ExecuTorch's registry has no lock, and safe code on any thread can read it by loading a method. So
/// this refuses unless the process has one thread, which it can tell on Linux, Android and Apple's
/// systems, with the feature `std`. Once it has succeeded, it does nothing more, on any thread.
pub fn replace_kernels() -> Result<(), RegistryError> {
    if REPLACED.load(Ordering::Acquire) {
        return Ok(());
    }
    if !is_only_thread() {
        return Err(RegistryError::Threads);
    }
    // SAFETY: there is no other thread, and only this one could start another.
    unsafe { replace_kernels_unchecked() }
}

/// [`replace_kernels`], in a process with any number of threads.
///
/// # Safety
///
/// Meanwhile, no other thread may load a method, or otherwise read or change ExecuTorch's registry.
pub unsafe fn replace_kernels_unchecked() -> Result<(), RegistryError> {
    // SAFETY: by the caller's promise.
    if unsafe { etbridge_replace_kernels() } != 0 {
        return Err(RegistryError::Full);
    }
    REPLACED.store(true, Ordering::Release);
    Ok(())
}

/// False where that cannot be known.
fn is_only_thread() -> bool {
    #[cfg(all(feature = "std", any(target_os = "linux", target_os = "android")))]
    return std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);

    #[cfg(all(feature = "std", target_vendor = "apple"))]
    {
        unsafe extern "C" {
            safe fn pthread_is_threaded_np() -> c_int;
        }
        return pthread_is_threaded_np() == 0;
    }

    #[allow(unreachable_code, reason = "it is reached on the other systems")]
    false
}
