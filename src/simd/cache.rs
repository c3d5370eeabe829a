//! Cache lines: starting at one, and asking for one before its turn.

/// The bytes of a cache line.
pub(crate) const CACHE_LINE: usize = 64;

/// What `data` has from its first cache line on.
#[inline]
pub(crate) fn from_cache_line<T>(data: &mut [T]) -> &mut [T] {
    let skipped = data.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
    data.get_mut(skipped..).unwrap_or_default()
}

/// Asks for the cache line `ahead` bytes past the start of `data`, which need not exist.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(data: *const T, ahead: usize) {
    let address = data.cast::<i8>().wrapping_add(ahead);
    // SAFETY: a prefetch reads nothing and cannot fault, and SSE is part of this target.
    #[cfg(sse2)]
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    // SAFETY: a prefetch reads nothing and cannot fault, and every 64-bit ARM CPU has this one.
    #[cfg(neon)]
    unsafe {
        core::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(sse2, neon)))]
    let _ = address;
}

/// [`prefetch`] into the second cache alone, for a line that would not last in the first.
#[inline(always)]
pub(crate) fn prefetch_far(address: *const u8) {
    // SAFETY: as in `prefetch`.
    #[cfg(sse2)]
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    // SAFETY: as in `prefetch`.
    #[cfg(neon)]
    unsafe {
        core::arch::asm!("prfm pldl2keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(sse2, neon)))]
    let _ = address;
}

/// [`prefetch`] for as many lines as `data` has.
#[inline(always)]
pub(crate) fn prefetch_all<T>(data: &[T], ahead: usize) {
    (0..size_of_val(data)).step_by(CACHE_LINE).for_each(|line| prefetch(data, ahead + line));
}

/// `address`, whose history the compiler forgets. It would else give each place that a loop reads
/// relative to it a pointer of its own, and x86 would spend an instruction on moving each.
#[inline(always)]
pub(crate) fn opaque<T>(address: *const T) -> *const T {
    #[cfg(sse2)]
    let address = address.map_addr(|mut number| {
        // SAFETY: it is no instruction.
        unsafe {
            core::arch::asm!("/* {} */", inout(reg) number, options(pure, nomem, nostack, preserves_flags));
        }
        number
    });
    address
}
