//! Exact stand-ins for instructions that the older sets lack.
//!
//! The long ones are not inlined, which would add much to the size. So only a baseline may use them.

use super::{F32, I32, LANES, Simd};

const F32_INFINITY: i32 = 0x7f80_0000;
const F16_INFINITY: i32 = 0x7c00;
/// The difference of the two exponent biases, where `f32` keeps its exponent.
const REBIAS: i32 = (127 - 15) << 23;
const F16_SMALLEST_NORMAL: f32 = 1.0 / 16384.0;

#[inline(always)]
pub(super) fn round<S: Simd>(simd: S, a: S::F32) -> S::F32 {
    let value = F32::new(simd, a);
    let size = value.abs();
    // From 2^23 on there are only whole numbers, so adding it rounds.
    let whole = F32::splat(simd, 8_388_608.0);
    let rounded = ((size + whole) - whole).to_bits() | (value.to_bits() ^ size.to_bits());
    size.lt(whole).select(F32::from_bits(rounded), value).raw()
}

#[inline(never)]
pub(super) fn f16_to_f32<S: Simd>(simd: S, lanes: [u16; LANES]) -> S::F32 {
    let code = I32::from_u16(simd, lanes);
    let magnitude = code & 0x7fff;
    let normal = F32::from_bits((magnitude << 13) + REBIAS);
    // A subnormal was read with a leading one that it lacks, and at half its scale.
    let size = normal.min(normal + normal - F16_SMALLEST_NORMAL).to_bits();
    let size = magnitude.lt(I32::splat(simd, F16_INFINITY)).select(size, size | F32_INFINITY);
    F32::from_bits(size | ((code ^ magnitude) << 16)).raw()
}

#[inline(never)]
pub(super) fn f32_to_f16<S: Simd>(simd: S, a: S::F32) -> [u16; LANES] {
    let value = F32::new(simd, a);
    let size = value.abs().min(F32::splat(simd, 65536.0));
    let bits = size.to_bits();
    // The last place of 0.5 is worth the smallest subnormal, so adding it rounds to one.
    let subnormal = (size + 0.5).to_bits() - 0.5_f32.to_bits() as i32;
    let normal = (bits + (0xfff - REBIAS) + ((bits >> 13) & 1)) >> 13;
    let magnitude = size.lt(F32::splat(simd, F16_SMALLEST_NORMAL)).select(subnormal, normal);
    let magnitude = value.is_nan().select(I32::splat(simd, 0x7e00), magnitude);
    (magnitude | ((value.to_bits() >> 16) & 0x8000)).low_u16()
}

/// The bits of an `f64` that an `f32` lacks, and their value halfway between two normal `f32`.
pub(super) const EXTRA_BITS: u64 = (1 << 29) - 1;
pub(super) const HALFWAY: u64 = 1 << 28;

/// `a * b + c`, rounded once. Products are exact in `f64`, and rounding their sums twice is wrong
/// only halfway between two `f32`, or among subnormals.
#[inline(never)]
#[cfg_attr(target_feature = "fma", allow(dead_code))]
pub(super) fn mul_add(a: &[f32; LANES], b: &[f32; LANES], c: &[f32; LANES]) -> [f32; LANES] {
    let (mut rounded, mut is_doubtful) = ([0.0_f32; LANES], false);
    for lane in 0..LANES {
        let sum = f64::from(a[lane]) * f64::from(b[lane]) + f64::from(c[lane]);
        rounded[lane] = sum as f32;
        is_doubtful |= sum.to_bits() as u32 & EXTRA_BITS as u32 == HALFWAY as u32;
        // A sum that rounds to zero was exact.
        is_doubtful |= (1..=f32::MIN_POSITIVE.to_bits()).contains(&rounded[lane].abs().to_bits());
    }
    if is_doubtful { mul_add_by_odd(a, b, c) } else { rounded }
}

/// The same in every case. Rounding an inexact sum to odd keeps the rounding to `f32` from being a
/// second one.
#[inline(never)]
pub(super) fn mul_add_by_odd(a: &[f32; LANES], b: &[f32; LANES], c: &[f32; LANES]) -> [f32; LANES] {
    core::array::from_fn(|lane| {
        let (product, addend) = (f64::from(a[lane]) * f64::from(b[lane]), f64::from(c[lane]));
        let sum = product + addend;
        let added = sum - product;
        let lost = (product - (sum - added)) + (addend - added);
        let inexact = u64::from(lost.abs() > 0.0);
        let too_far = inexact & ((lost.to_bits() ^ sum.to_bits()) >> 63);
        f64::from_bits((sum.to_bits() - too_far) | inexact) as f32
    })
}

/// Fewer `floats` than a vector has, followed by zeros.
#[cold]
#[inline(never)]
pub(super) fn padded(floats: &[f32]) -> [f32; LANES] {
    let mut lanes = [0.0; LANES];
    lanes[..floats.len()].copy_from_slice(floats);
    lanes
}

/// Sets fewer `floats` than a vector has.
#[cold]
#[inline(never)]
pub(super) fn store_part(lanes: [f32; LANES], floats: &mut [f32]) {
    floats.copy_from_slice(&lanes[..floats.len()]);
}
