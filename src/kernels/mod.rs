//! Loops over slices, which know nothing of shapes.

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

/// Runs `work` on `BYTES` bytes of stack, or on far fewer if it `needs` few: all are zeroed first,
/// which a small call should not pay for. They are aligned for any vector.
#[inline(always)]
pub(crate) fn with_buffer<const BYTES: usize, R>(
    needs: usize,
    work: impl FnOnce(&mut [u8]) -> R,
) -> R {
    #[repr(align(64))]
    struct Aligned<const N: usize>([u8; N]);

    const FEW: usize = 256;
    let (mut small, mut large);
    work(if needs <= FEW {
        small = Aligned([0; FEW]);
        &mut small.0
    } else {
        large = Aligned([0; BYTES]);
        &mut large.0
    })
}
