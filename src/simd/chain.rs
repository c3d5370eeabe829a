//! Chains of fused multiply-adds, on a CPU that has no such instruction.
//!
//! The sums stay in `f64`, where a product of two `f32` is exact, and each is rounded to the bits of
//! an `f32` by an integer addition and a mask. That is the one rounding of the exact sum, unless the
//! `f64` lies halfway between two `f32`, or a factor is extreme. Those rare steps take the slow way.

use core::array::from_fn;

use super::LANES;
use super::emulate::{EXTRA_BITS, HALFWAY, mul_add_by_odd};

/// Whether it is zero, or from 2^-51 to under 2^51 in size. The product of two such is a multiple of
/// the least subnormal, so a subnormal sum is exact, and is too small to make any sum overflow.
#[inline(always)]
fn is_moderate(factor: f32) -> bool {
    let size = factor.abs().to_bits() as i32;
    // A test for zero itself would become a branch, which no CPU can predict after a ReLU.
    ((size - 1) as u32 >= ((127 - 51) << 23) - 1) & (size < (127 + 51) << 23)
}

#[cfg(not(sse2))]
#[inline(always)]
fn any_lacks_extra_bits(lanes: [u64; LANES]) -> bool {
    lanes.iter().fold(0, |borrows, bits| borrows | (bits & EXTRA_BITS).wrapping_sub(1)) >> 63 != 0
}

/// The compiler would compare whole lanes, which takes longer than the sums do.
#[cfg(sse2)]
#[inline(always)]
fn any_lacks_extra_bits(lanes: [u64; LANES]) -> bool {
    use core::arch::x86_64::*;
    let pairs: [[__m128; 2]; 4] = bytemuck::must_cast(lanes);
    // SAFETY: SSE2 is part of this target, and these touch no memory.
    unsafe {
        let zero = _mm_setzero_si128();
        let lacking = pairs.iter().fold(zero, |lacking, &[a, b]| {
            let low_halves = _mm_castps_si128(_mm_shuffle_ps::<0b10_00_10_00>(a, b));
            _mm_or_si128(lacking, _mm_cmpeq_epi32(_mm_slli_epi32::<3>(low_halves), zero))
        });
        _mm_movemask_epi8(lacking) != 0
    }
}

/// A vector to multiply by, made ready once for all the chains that take it.
#[repr(align(16))]
pub(crate) struct Factors<'a> {
    wide: [f64; LANES],
    lanes: &'a [f32; LANES],
    are_moderate: bool,
}

impl<'a> Factors<'a> {
    #[inline(always)]
    pub fn new(lanes: &'a [f32; LANES]) -> Self {
        let are_moderate = lanes.iter().fold(true, |all, &lane| all & is_moderate(lane));
        Self { wide: from_fn(|lane| lanes[lane].into()), lanes, are_moderate }
    }
}

/// Sixteen sums, each the value of an `f32`.
#[derive(Clone, Copy)]
#[repr(align(16))]
pub(crate) struct Chains([f64; LANES]);

impl Chains {
    pub const ZERO: Self = Self([0.0; LANES]);

    /// Adds `element` times each of the `factors`, and rounds once.
    #[inline(always)]
    pub fn add_product(&mut self, element: f32, factors: &Factors<'_>) {
        if factors.are_moderate && is_moderate(element) {
            let raised: [u64; LANES] = from_fn(|lane| {
                let sum = f64::from(element) * factors.wide[lane] + self.0[lane];
                sum.to_bits().wrapping_add(HALFWAY)
            });
            if !any_lacks_extra_bits(raised) {
                self.0 = from_fn(|lane| f64::from_bits(raised[lane] & !EXTRA_BITS));
                return;
            }
        }
        self.add_any_product(element, factors.lanes);
    }

    #[cold]
    #[inline(never)]
    fn add_any_product(&mut self, element: f32, factors: &[f32; LANES]) {
        self.0 = mul_add_by_odd(&[element; LANES], factors, &self.to_array()).map(f64::from);
    }

    #[inline(always)]
    pub fn to_array(self) -> [f32; LANES] {
        self.0.map(|sum| sum as f32)
    }
}
