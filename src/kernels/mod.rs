//! Loops over slices, which know nothing of shapes.

use core::mem::MaybeUninit;

pub(crate) mod convert;
mod float8;
pub(crate) mod lanes;
pub(crate) mod transpose;

#[cfg(feature = "linear")]
pub(crate) mod linear;

#[cfg(feature = "pad")]
pub(crate) mod pad;

#[cfg(feature = "quantize")]
pub(crate) mod quantize;

#[cfg(feature = "reduce")]
pub(crate) mod reduce;

/// Runs `work` on zeros on the stack, aligned for any vector: as many bytes as it `needs`, rounded
/// up to a power of two, but no more than `BYTES`. Zeroing them all would show in a short call.
#[inline(always)]
pub(crate) fn with_buffer<const BYTES: usize, R>(
    needs: usize,
    work: impl FnOnce(&mut [u8]) -> R,
) -> R {
    #[repr(align(64))]
    struct Aligned<const N: usize>(MaybeUninit<[u8; N]>);

    const FEWEST: usize = 256;
    const { assert!(BYTES >= FEWEST) };
    let mut room = Aligned::<BYTES>(MaybeUninit::uninit());
    let start = room.0.as_mut_ptr().cast::<u8>();
    let len = needs.clamp(FEWEST, BYTES).next_power_of_two().min(BYTES);
    // SAFETY: `len` is from `FEWEST` to `BYTES`, and that many bytes of `room` are zeroed.
    work(unsafe {
        start.write_bytes(0, FEWEST);
        if len > FEWEST {
            start.add(FEWEST).write_bytes(0, len - FEWEST);
        }
        core::slice::from_raw_parts_mut(start, len)
    })
}
