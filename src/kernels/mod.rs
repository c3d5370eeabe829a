//! Loops over slices, which know nothing of shapes.

use core::mem::MaybeUninit;

#[cfg(any(feature = "pool", feature = "quantize"))]
pub(crate) mod coding;
pub(crate) mod convert;
mod float8;
#[cfg(any(feature = "linear", feature = "move", feature = "quantize"))]
pub(crate) mod indices;
pub(crate) mod lanes;
pub(crate) mod plane;
#[cfg(any(feature = "move", feature = "signal", feature = "sort"))]
pub(crate) mod real;
mod route;
pub(crate) mod row;
mod spaced;
pub(crate) mod transpose;

#[cfg(feature = "attention")]
pub(crate) mod attention;

#[cfg(feature = "convolution")]
pub(crate) mod convolution;

#[cfg(feature = "math")]
pub(crate) mod math;

#[cfg(feature = "move")]
pub(crate) mod movement;

#[cfg(feature = "norm")]
pub(crate) mod norm;

#[cfg(feature = "pad")]
pub(crate) mod pad;

#[cfg(feature = "pool")]
pub(crate) mod pool;

#[cfg(any(
    feature = "attention",
    feature = "convolution",
    feature = "linear",
    feature = "norm",
    feature = "recurrent"
))]
pub(crate) mod product;

#[cfg(any(feature = "linear", feature = "quantize"))]
pub(crate) mod quantize;

#[cfg(feature = "recurrent")]
pub(crate) mod recurrent;

#[cfg(any(feature = "pool", feature = "quantize", feature = "reduce"))]
pub(crate) mod reduce;

#[cfg(feature = "signal")]
pub(crate) mod signal;

#[cfg(feature = "sort")]
pub(crate) mod sort;

/// Such a chip has little stack and flash, and neither the caches nor the vector registers that large
/// buffers and special loops are for.
pub(crate) const IS_MICROCONTROLLER: bool =
    cfg!(all(target_os = "none", target_pointer_width = "32"));

/// Runs `work` on zeros on the stack, aligned for any vector: as many bytes as it `needs`, rounded
/// up to a power of two, but no more than `BYTES`. Zeroing them all would show in a short call.
#[inline(always)]
pub(crate) fn with_buffer<const BYTES: usize, R>(
    needs: usize,
    work: impl FnOnce(&mut [u8]) -> R,
) -> R {
    with_zeros::<BYTES, R>(needs.clamp(FEW_BYTES, BYTES).next_power_of_two().min(BYTES), work)
}

/// So many bytes are zeroed sooner than a call could zero fewer.
const FEW_BYTES: usize = 256;

/// [`with_buffer`] of exactly `len` bytes, which are no more than `BYTES`.
#[inline(always)]
pub(crate) fn with_zeros<const BYTES: usize, R>(
    len: usize,
    work: impl FnOnce(&mut [u8]) -> R,
) -> R {
    #[repr(align(64))]
    struct Aligned<const N: usize>(MaybeUninit<[u8; N]>);

    const { assert!(BYTES >= FEW_BYTES) };
    assert!(len <= BYTES);
    let mut room = Aligned::<BYTES>(MaybeUninit::uninit());
    let start = room.0.as_mut_ptr().cast::<u8>();
    // SAFETY: `room` has both `FEW_BYTES` and `len` bytes, and at least `len` are zeroed.
    work(unsafe {
        start.write_bytes(0, FEW_BYTES);
        if len > FEW_BYTES {
            start.add(FEW_BYTES).write_bytes(0, len - FEW_BYTES);
        }
        core::slice::from_raw_parts_mut(start, len)
    })
}
