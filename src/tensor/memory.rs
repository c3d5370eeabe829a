//! The memory behind a shared view.

use core::marker::PhantomData;

use bytemuck::Pod;

#[cfg(feature = "ndarray")]
use super::gaps::Gaps;

/// The bytes from a tensor's lowest element to its highest.
///
/// This is no slice because the gaps of an `ndarray` view may be borrowed mutably by someone else.
/// [`Self::run`] refuses them, so no reference to such a gap ever exists.
#[derive(Clone, Copy)]
pub(crate) struct Memory<'a> {
    start: *const u8,
    len: usize,
    #[cfg(feature = "ndarray")]
    gaps: Gaps,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: this is a shared borrow of plain bytes.
unsafe impl Send for Memory<'_> {}
// SAFETY: as above.
unsafe impl Sync for Memory<'_> {}

impl<'a> Memory<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        // SAFETY: all of the slice is borrowed for `'a`.
        unsafe { Self::from_raw(bytes.as_ptr(), bytes.len()) }
    }

    /// # Safety
    ///
    /// `start` must not be null, and the `len` bytes from it must lie in one allocation. They must
    /// stay readable and unchanged for `'a`, but for gaps that are named before any is read.
    #[inline]
    pub unsafe fn from_raw(start: *const u8, len: usize) -> Self {
        Self {
            start,
            len,
            #[cfg(feature = "ndarray")]
            gaps: Gaps::NONE,
            borrow: PhantomData,
        }
    }

    /// Only the elements of `layout`, which have `size` bytes, may be read.
    #[cfg(feature = "ndarray")]
    pub fn without_gaps(self, layout: &super::Layout, size: usize) -> Self {
        Self { gaps: Gaps::of(layout, size, self.start), ..self }
    }

    /// None of the bytes, but still their address.
    #[inline]
    pub fn emptied(self) -> Memory<'static> {
        // SAFETY: `start` is not null, and there is nothing to read.
        unsafe { Memory::from_raw(self.start, 0) }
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

    /// The bytes from `offset` on.
    #[inline]
    pub fn skip(self, offset: usize) -> Self {
        self.narrow(offset, self.len.saturating_sub(offset))
    }

    /// `len` adjacent elements, `offset` elements from the lowest. Panics if any is not borrowed.
    #[inline(always)]
    pub fn run<T: Pod>(self, offset: isize, len: usize) -> &'a [T] {
        let (offset, count) = (offset as usize, self.len / size_of::<T>());
        let start = self.start.cast::<T>();
        assert!(len <= count && offset <= count - len && start.is_aligned());
        #[cfg(feature = "ndarray")]
        assert!(!self.gaps.touch(start.wrapping_add(offset).cast(), len * size_of::<T>()));
        // SAFETY: by those checks the run is aligned, in bounds and in no gap, so the constructors
        // promise that it is borrowed for `'a`. Any bytes make a `T`.
        unsafe { core::slice::from_raw_parts(start.add(offset), len) }
    }
}
