//! NEON, which every 64-bit ARM CPU has.

use core::arch::aarch64::*;
use core::arch::asm;

use bytemuck::must_cast as cast;

use super::{BYTE_LANES, Backend, LANES};

#[derive(Clone, Copy)]
pub struct Neon;

impl Backend for Neon {
    type F32 = [float32x4_t; 4];
    type F64 = [float64x2_t; 8];
    type I32 = [int32x4_t; 4];
    type Mask = [uint32x4_t; 4];

    const REGISTER_LANES: usize = 4;
    const REGISTERS: usize = 8;

    #[inline(never)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    per_register! { [0 1 2 3]
        fn splat_f32(; value: f32) -> F32 = vdupq_n_f32(value);
        fn add_f32(a: F32, b: F32) -> F32 = vaddq_f32(a, b);
        fn sub_f32(a: F32, b: F32) -> F32 = vsubq_f32(a, b);
        fn mul_f32(a: F32, b: F32) -> F32 = vmulq_f32(a, b);
        fn div_f32(a: F32, b: F32) -> F32 = vdivq_f32(a, b);
        fn sqrt_f32(a: F32) -> F32 = vsqrtq_f32(a);
        // `fmin` and `fmax` treat NaN and -0 in their own way.
        fn min_f32(a: F32, b: F32) -> F32 = vbslq_f32(vcltq_f32(a, b), a, b);
        fn max_f32(a: F32, b: F32) -> F32 = vbslq_f32(vcgtq_f32(a, b), a, b);
        fn least_f32(a: F32, b: F32) -> F32 = vminq_f32(a, b);
        fn greatest_f32(a: F32, b: F32) -> F32 = vmaxq_f32(a, b);
        fn mul_add_f32(a: F32, b: F32, c: F32) -> F32 = vfmaq_f32(c, a, b);
        fn round_f32(a: F32) -> F32 = vrndnq_f32(a);
        fn lt_f32(a: F32, b: F32) -> Mask = vcltq_f32(a, b);
        fn le_f32(a: F32, b: F32) -> Mask = vcleq_f32(a, b);
        fn eq_f32(a: F32, b: F32) -> Mask = vceqq_f32(a, b);
        fn and_ordered(mask: Mask, a: F32, b: F32) -> Mask =
            vandq_u32(mask, vandq_u32(vceqq_f32(a, a), vceqq_f32(b, b)));
        fn unordered_f32(a: F32, b: F32) -> Mask =
            vmvnq_u32(vandq_u32(vceqq_f32(a, a), vceqq_f32(b, b)));
        fn f32_to_bits(a: F32) -> I32 = vreinterpretq_s32_f32(a);
        fn f32_from_bits(a: I32) -> F32 = vreinterpretq_f32_s32(a);
        fn truncate_to_i32(a: F32) -> I32 = vbslq_s32(
            vcltq_f32(a, vdupq_n_f32(-(i32::MIN as f32))), vcvtq_s32_f32(a), vdupq_n_s32(i32::MIN)
        );
        fn i32_to_f32(a: I32) -> F32 = vcvtq_f32_s32(a);

        fn splat_i32(; value: i32) -> I32 = vdupq_n_s32(value);
        fn add_i32(a: I32, b: I32) -> I32 = vaddq_s32(a, b);
        fn sub_i32(a: I32, b: I32) -> I32 = vsubq_s32(a, b);
        fn mul_i32(a: I32, b: I32) -> I32 = vmulq_s32(a, b);
        fn min_i32(a: I32, b: I32) -> I32 = vminq_s32(a, b);
        fn max_i32(a: I32, b: I32) -> I32 = vmaxq_s32(a, b);
        fn max_u8(a: I32, b: I32) -> I32 = cast(vmaxq_u8(cast(a), cast(b)));
        fn multiply_pairs(a: I32, b: I32) -> I32 = vpaddq_s32(
            vmull_s16(vget_low_s16(cast(a)), vget_low_s16(cast(b))), vmull_high_s16(cast(a), cast(b))
        );
        fn and_i32(a: I32, b: I32) -> I32 = vandq_s32(a, b);
        fn or_i32(a: I32, b: I32) -> I32 = vorrq_s32(a, b);
        fn xor_i32(a: I32, b: I32) -> I32 = veorq_s32(a, b);
        fn shl_i32(a: I32; bits: u32) -> I32 = vshlq_s32(a, vdupq_n_s32(bits as i32));
        fn shr_i32(a: I32; bits: u32) -> I32 =
            vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a), vdupq_n_s32(-(bits as i32))));
        fn lt_i32(a: I32, b: I32) -> Mask = vcltq_s32(a, b);
        fn eq_i32(a: I32, b: I32) -> Mask = vceqq_s32(a, b);

        fn or_mask(a: Mask, b: Mask) -> Mask = vorrq_u32(a, b);
        fn and_mask(a: Mask, b: Mask) -> Mask = vandq_u32(a, b);
        fn not_mask(a: Mask) -> Mask = vmvnq_u32(a);
        fn select(mask: Mask, yes: I32, no: I32) -> I32 = vbslq_s32(mask, yes, no);
    }

    per_register! { [0 1 2 3 4 5 6 7]
        fn add_f64(a: F64, b: F64) -> F64 = vaddq_f64(a, b);
        fn sub_f64(a: F64, b: F64) -> F64 = vsubq_f64(a, b);
        fn mul_f64(a: F64, b: F64) -> F64 = vmulq_f64(a, b);
        fn div_f64(a: F64, b: F64) -> F64 = vdivq_f64(a, b);
    }

    #[inline(always)]
    fn zip_i32(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
        cast(per_register!(@each [0 1 2 3], i, { interleave::<4>(cast(a[i]), cast(b[i])) }))
    }

    #[inline(always)]
    fn zip_i64(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
        cast(per_register!(@each [0 1 2 3], i, { interleave::<8>(cast(a[i]), cast(b[i])) }))
    }

    per_vector! {
        fn unzip_f32(a: Self::F32, b: Self::F32) -> [Self::F32; 2] {
            let all: [float32x4_t; 8] = cast([a, b]);
            [
                per_register!(@each [0 2 4 6], i, { vuzp1q_f32(all[i], all[i + 1]) }),
                per_register!(@each [0 2 4 6], i, { vuzp2q_f32(all[i], all[i + 1]) }),
            ]
        }
        fn swap_lanes(a: Self::I32, distance: usize) -> Self::I32 {
            match distance {
                1 => per_register!(@each [0 1 2 3], i, { vrev64q_s32(a[i]) }),
                2 => per_register!(@each [0 1 2 3], i, { vextq_s32::<2>(a[i], a[i]) }),
                4 => [a[1], a[0], a[3], a[2]],
                _ => [a[2], a[3], a[0], a[1]],
            }
        }
        fn mask_bits(mask: Self::Mask) -> u16 {
            let weights: uint8x16_t = cast([[1_u8, 2, 4, 8, 16, 32, 64, 128]; 2]);
            let bits = vandq_u8(cast(Neon.low_u8(cast(mask))), weights);
            u16::from_le_bytes([vaddv_u8(vget_low_u8(bits)), vaddv_u8(vget_high_u8(bits))])
        }
        fn f64_to_f32(a: Self::F64) -> Self::F32 {
            per_register!(@each [0 2 4 6], i, { vcvt_high_f32_f64(vcvt_f32_f64(a[i]), a[i + 1]) })
        }
        fn f32_to_f64(a: Self::F32) -> Self::F64 {
            cast(per_register!(@each [0 1 2 3], i, {
                [vcvt_f64_f32(vget_low_f32(a[i])), vcvt_high_f64_f32(a[i])]
            }))
        }
        fn widen_u8(lanes: [u8; LANES]) -> Self::I32 {
            let bytes = cast(lanes);
            Neon.widen_u16(cast([vmovl_u8(vget_low_u8(bytes)), vmovl_high_u8(bytes)]))
        }
        fn widen_i8(lanes: [i8; LANES]) -> Self::I32 {
            let bytes = cast(lanes);
            Neon.widen_i16(cast([vmovl_s8(vget_low_s8(bytes)), vmovl_high_s8(bytes)]))
        }
        fn widen_u16(lanes: [u16; LANES]) -> Self::I32 {
            let words: [uint16x8_t; 2] = cast(lanes);
            cast(per_register!(@each [0 1], i, {
                [vmovl_u16(vget_low_u16(words[i])), vmovl_high_u16(words[i])]
            }))
        }
        fn widen_i16(lanes: [i16; LANES]) -> Self::I32 {
            let words: [int16x8_t; 2] = cast(lanes);
            cast(per_register!(@each [0 1], i, {
                [vmovl_s16(vget_low_s16(words[i])), vmovl_high_s16(words[i])]
            }))
        }
        fn try_round_to_i8(a: [Self::F32; 4], offset: i16) -> Option<[i8; 4 * LANES]> {
            // This maximum keeps a NaN.
            let greatest = per_register!(@each [0 1 2 3], i, {
                vmaxq_f32(vmaxq_f32(a[i][0], a[i][1]), vmaxq_f32(a[i][2], a[i][3]))
            });
            let greatest = vmaxq_f32(vmaxq_f32(greatest[0], greatest[1]), vmaxq_f32(greatest[2], greatest[3]));
            if vmaxvq_f32(greatest).is_nan() {
                return None;
            }
            Some(cast(per_register!(@each [0 1 2 3], i, {
                let [low, high] = per_register!(@each [0 2], j, {
                    let words = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(a[i][j])), vcvtnq_s32_f32(a[i][j + 1]));
                    vqaddq_s16(words, vdupq_n_s16(offset))
                });
                vqmovn_high_s16(vqmovn_s16(low), high)
            })))
        }
        fn look_up(table: &[u8; 256], bytes: [u8; BYTE_LANES]) -> [u8; BYTE_LANES] {
            let (rows, bytes): ([uint8x16_t; 16], [uint8x16_t; 4]) = (cast(*table), cast(bytes));
            let [a, b, c, d] = per_register!(@each [0 4 8 12], row, {
                uint8x16x4_t(rows[row], rows[row + 1], rows[row + 2], rows[row + 3])
            });
            // Each quarter of the table leaves the lanes whose index is past it as they are.
            cast(per_register!(@each [0 1 2 3], i, {
                let found = vqtbl4q_u8(a, bytes[i]);
                let found = vqtbx4q_u8(found, b, veorq_u8(bytes[i], vdupq_n_u8(64)));
                let found = vqtbx4q_u8(found, c, veorq_u8(bytes[i], vdupq_n_u8(128)));
                vqtbx4q_u8(found, d, veorq_u8(bytes[i], vdupq_n_u8(192)))
            }))
        }
        fn low_u8(a: Self::I32) -> [u8; LANES] {
            let [low, high] = cast(Neon.low_u16(a));
            cast(vuzp1q_u8(low, high))
        }
        fn low_u16(a: Self::I32) -> [u16; LANES] {
            let [a, b, c, d] = cast(a);
            cast([vuzp1q_u16(a, b), vuzp1q_u16(c, d)])
        }
        // The intrinsics for these two need Rust 1.94.
        fn f16_to_f32(lanes: [u16; LANES]) -> Self::F32 {
            let words: [uint16x8_t; 2] = cast(lanes);
            cast(per_register!(@each [0 1], i, {
                let (low, high): (float32x4_t, float32x4_t);
                asm!(
                    "fcvtl {low:v}.4s, {words:v}.4h",
                    "fcvtl2 {high:v}.4s, {words:v}.8h",
                    words = in(vreg) words[i], low = out(vreg) low, high = lateout(vreg) high,
                    options(pure, nomem, nostack),
                );
                [low, high]
            }))
        }
        fn f32_to_f16(a: Self::F32) -> [u16; LANES] {
            cast(per_register!(@each [0 2], i, {
                let words: uint16x8_t;
                asm!(
                    "fcvtn {words:v}.4h, {low:v}.4s",
                    "fcvtn2 {words:v}.8h, {high:v}.4s",
                    low = in(vreg) a[i], high = in(vreg) a[i + 1], words = out(vreg) words,
                    options(pure, nomem, nostack),
                );
                words
            }))
        }
    }
}

/// Alternates the `SIZE`-byte elements of `a` and `b`.
#[inline(always)]
pub(crate) fn interleave<const SIZE: usize>(a: [u8; 16], b: [u8; 16]) -> [[u8; 16]; 2] {
    // SAFETY: this module is built only for targets with NEON, and these touch no memory.
    unsafe {
        match SIZE {
            1 => cast([vzip1q_u8(cast(a), cast(b)), vzip2q_u8(cast(a), cast(b))]),
            2 => cast([vzip1q_u16(cast(a), cast(b)), vzip2q_u16(cast(a), cast(b))]),
            4 => cast([vzip1q_u32(cast(a), cast(b)), vzip2q_u32(cast(a), cast(b))]),
            8 => cast([vzip1q_u64(cast(a), cast(b)), vzip2q_u64(cast(a), cast(b))]),
            _ => [a, b],
        }
    }
}
