//! What a static library without `std` has to define, for the archive that CMake builds.

use core::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    safe fn abort() -> !;
    fn etbridge_log_panic(text: *const u8, len: usize, line: u32);
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    // Using `info` links the texts of all panics, for which flash has no room.
    if cfg!(not(target_os = "none"))
        && let Some(place) = info.location()
    {
        let text = info.message().as_str().unwrap_or(place.file());
        // SAFETY: it only reads those bytes.
        unsafe { etbridge_log_panic(text.as_ptr(), text.len(), place.line()) };
    }
    abort()
}

/// cxx links `alloc`, but nothing that C++ can call in this archive allocates.
struct NoHeap;

// SAFETY: an allocator may refuse every request, and then has nothing to free.
unsafe impl GlobalAlloc for NoHeap {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        core::ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: NoHeap = NoHeap;
