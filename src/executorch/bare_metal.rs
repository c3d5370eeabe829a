//! What a static library without `std` has to define, for the archive that CMake builds.

use core::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    safe fn abort() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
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
