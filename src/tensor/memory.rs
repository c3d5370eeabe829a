//! The memory behind a shared view.

use core::marker::PhantomData;

use bytemuck::Pod;

/// The bytes from a tensor's lowest element to its highest.
///
/// This is no slice because the gaps of a strided view may be borrowed mutably by someone else.
/// Kernels ask only for runs of elements, so no reference to a gap ever exists.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    start: *const u8,
    len: usize,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: this is a shared borrow of plain bytes.
unsafe impl Send for Memory<'_> {}
// SAFETY: as above.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len(), borrow: PhantomData }
    }

    /// # Safety
    ///
    /// `start` must not be null, the `len` bytes from it must lie in one allocation, and the
    /// elements of the view that this goes into must stay readable and unchanged for `'a`.
    #[inline]
    pub unsafe fn from_raw(start: *const u8, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    /// None of the bytes, but still their address.
    #[inline]
    pub fn emptied(self) -> Memory<'static> {
        Memory { start: self.start, len: 0, borrow: PhantomData }
    }

    #[inline]
    pub fn as_ptr(self) -> *const u8 {
        self.start
    }

    /// Whether it is too much to be in a core's own caches. Prefetching less only costs time.
    #[inline]
    pub fn is_far(self) -> bool {
        self.len > 1 << 20
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The `len` bytes from `offset` on, for a view of some of the elements.
    #[inline]
    pub fn narrow(self, offset: usize, len: usize) -> Self {
        assert!(len <= self.len && offset <= self.len - len);
        Self { start: self.start.wrapping_add(offset), len, ..self }
    }

    /// `len` adjacent elements, `offset` elements from the lowest. They must be the view's own.
    #[inline(always)]
    pub fn run<T: Pod>(self, offset: isize, len: usize) -> &'a [T] {
        let (offset, count) = (offset as usize, self.len / size_of::<T>());
        let start = self.start.cast::<T>();
        assert!(len <= count && offset <= count - len && start.is_aligned());
        // SAFETY: the run is aligned and in bounds by that check, any bytes make a `T`, and the
        // constructors promise that the view's elements are borrowed for `'a`.
        unsafe { core::slice::from_raw_parts(start.add(offset), len) }
    }
}
