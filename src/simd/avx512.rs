//! AVX-512, as far as every CPU since Skylake's servers has it: F, BW, DQ and VL.

use core::arch::asm;
use core::arch::x86_64::*;

use bytemuck::must_cast as cast;

use super::{BYTE_LANES, Backend, LANES};

#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    pub(super) fn is_supported() -> bool {
        super::avx2::Avx2::is_supported() && x86_has!("avx512f", "avx512bw", "avx512dq", "avx512vl")
    }

    /// # Safety
    ///
    /// [`Self::is_supported`] must be true.
    pub(super) const unsafe fn new_unchecked() -> Self {
        Self(())
    }
}

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;

/// In assembly, because LLVM 21 and 22 merge a `select` into this instruction, and may then permute
/// its table the wrong way. `make check-avx512` looks for such merges.
#[inline]
#[target_feature(enable = "avx512f")]
fn copysign(mut size: __m512, sign: __m512) -> __m512 {
    // SAFETY: it uses only the registers that it names, and the function has the feature.
    unsafe {
        asm!(
            "vpternlogd {size}, {sign}, {from_size}, 0xe4",
            size = inout(zmm_reg) size,
            sign = in(zmm_reg) sign,
            from_size = in(zmm_reg) _mm512_set1_epi32(i32::MAX),
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    size
}

/// The mask of `count` lanes, or of all.
#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    ((1_u32 << count.min(LANES)) - 1) as __mmask16
}

impl Backend for Avx512 {
    type F32 = [__m512; 1];
    type F64 = [__m512d; 2];
    type I32 = [__m512i; 1];
    type Mask = [__mmask16; 1];

    const REGISTER_LANES: usize = LANES;
    const REGISTERS: usize = 32;
    const MASKS_MOVES: bool = true;

    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx2,f16c,fma")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves that `is_supported` found each of those features.
        unsafe { enabled(body) }
    }

    #[inline(always)]
    fn load_first(self, floats: &[f32]) -> Self::F32 {
        // SAFETY: `self` proves that the CPU has this instruction, and the mask keeps it to `floats`.
        [unsafe { _mm512_maskz_loadu_ps(first_lanes(floats.len()), floats.as_ptr()) }]
    }

    #[inline(always)]
    fn store_first(self, [a]: Self::F32, floats: &mut [f32]) {
        // SAFETY: as for `load_first`.
        unsafe { _mm512_mask_storeu_ps(floats.as_mut_ptr(), first_lanes(floats.len()), a) }
    }

    per_register! { [0]
        fn splat_f32(; value: f32) -> F32 = _mm512_set1_ps(value);
        fn add_f32(a: F32, b: F32) -> F32 = _mm512_add_ps(a, b);
        fn sub_f32(a: F32, b: F32) -> F32 = _mm512_sub_ps(a, b);
        fn mul_f32(a: F32, b: F32) -> F32 = _mm512_mul_ps(a, b);
        fn div_f32(a: F32, b: F32) -> F32 = _mm512_div_ps(a, b);
        fn sqrt_f32(a: F32) -> F32 = _mm512_sqrt_ps(a);
        fn min_f32(a: F32, b: F32) -> F32 = _mm512_min_ps(a, b);
        fn max_f32(a: F32, b: F32) -> F32 = _mm512_max_ps(a, b);
        fn least_f32(a: F32, b: F32) -> F32 = _mm512_range_ps::<0b0100>(a, b);
        fn greatest_f32(a: F32, b: F32) -> F32 = _mm512_range_ps::<0b0101>(a, b);
        fn copysign_f32(size: F32, sign: F32) -> F32 = copysign(size, sign);
        fn mul_add_f32(a: F32, b: F32, c: F32) -> F32 = _mm512_fmadd_ps(a, b, c);
        fn round_f32(a: F32) -> F32 = _mm512_roundscale_ps::<NEAREST>(a);
        fn lt_f32(a: F32, b: F32) -> Mask = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b);
        fn le_f32(a: F32, b: F32) -> Mask = _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b);
        fn eq_f32(a: F32, b: F32) -> Mask = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b);
        fn and_ordered(mask: Mask, a: F32, b: F32) -> Mask =
            _mm512_mask_cmp_ps_mask::<_CMP_ORD_Q>(mask, a, b);
        fn unordered_f32(a: F32, b: F32) -> Mask = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(a, b);
        fn f32_to_bits(a: F32) -> I32 = _mm512_castps_si512(a);
        fn f32_from_bits(a: I32) -> F32 = _mm512_castsi512_ps(a);
        fn truncate_to_i32(a: F32) -> I32 = _mm512_cvttps_epi32(a);
        fn i32_to_f32(a: I32) -> F32 = _mm512_cvtepi32_ps(a);

        fn splat_i32(; value: i32) -> I32 = _mm512_set1_epi32(value);
        fn add_i32(a: I32, b: I32) -> I32 = _mm512_add_epi32(a, b);
        fn sub_i32(a: I32, b: I32) -> I32 = _mm512_sub_epi32(a, b);
        fn mul_i32(a: I32, b: I32) -> I32 = _mm512_mullo_epi32(a, b);
        fn min_i32(a: I32, b: I32) -> I32 = _mm512_min_epi32(a, b);
        fn max_i32(a: I32, b: I32) -> I32 = _mm512_max_epi32(a, b);
        fn max_u8(a: I32, b: I32) -> I32 = _mm512_max_epu8(a, b);
        fn multiply_pairs(a: I32, b: I32) -> I32 = _mm512_madd_epi16(a, b);
        fn and_i32(a: I32, b: I32) -> I32 = _mm512_and_epi32(a, b);
        fn or_i32(a: I32, b: I32) -> I32 = _mm512_or_epi32(a, b);
        fn xor_i32(a: I32, b: I32) -> I32 = _mm512_xor_epi32(a, b);
        fn shl_i32(a: I32; bits: u32) -> I32 = _mm512_sllv_epi32(a, _mm512_set1_epi32(bits as i32));
        fn shr_i32(a: I32; bits: u32) -> I32 = _mm512_srlv_epi32(a, _mm512_set1_epi32(bits as i32));
        fn lt_i32(a: I32, b: I32) -> Mask = _mm512_cmplt_epi32_mask(a, b);
        fn eq_i32(a: I32, b: I32) -> Mask = _mm512_cmpeq_epi32_mask(a, b);

        fn or_mask(a: Mask, b: Mask) -> Mask = a | b;
        fn and_mask(a: Mask, b: Mask) -> Mask = a & b;
        fn not_mask(a: Mask) -> Mask = !a;
        fn select(mask: Mask, yes: I32, no: I32) -> I32 = _mm512_mask_blend_epi32(mask, no, yes);

        fn widen_u8(; lanes: [u8; LANES]) -> I32 = _mm512_cvtepu8_epi32(cast(lanes));
        fn widen_i8(; lanes: [i8; LANES]) -> I32 = _mm512_cvtepi8_epi32(cast(lanes));
        fn widen_u16(; lanes: [u16; LANES]) -> I32 = _mm512_cvtepu16_epi32(cast(lanes));
        fn widen_i16(; lanes: [i16; LANES]) -> I32 = _mm512_cvtepi16_epi32(cast(lanes));
        // Plain `_mm512_cvtph_ps` suppresses exceptions, and that form cannot read memory.
        fn f16_to_f32(; lanes: [u16; LANES]) -> F32 =
            _mm512_cvt_roundph_ps::<_MM_FROUND_CUR_DIRECTION>(cast(lanes));
    }

    per_register! { [0 1]
        fn add_f64(a: F64, b: F64) -> F64 = _mm512_add_pd(a, b);
        fn sub_f64(a: F64, b: F64) -> F64 = _mm512_sub_pd(a, b);
        fn mul_f64(a: F64, b: F64) -> F64 = _mm512_mul_pd(a, b);
        fn div_f64(a: F64, b: F64) -> F64 = _mm512_div_pd(a, b);
    }

    #[inline(always)]
    fn mask_bits(self, mask: Self::Mask) -> u16 {
        mask[0]
    }

    per_vector! {
        fn zip_i32(a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            [[_mm512_permutex2var_epi32(a[0], low, b[0])], [_mm512_permutex2var_epi32(a[0], high, b[0])]]
        }
        fn zip_i64(a: Self::I32, b: Self::I32) -> [Self::I32; 2] {
            let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
            let high = _mm512_add_epi64(low, _mm512_set1_epi64(4));
            [[_mm512_permutex2var_epi64(a[0], low, b[0])], [_mm512_permutex2var_epi64(a[0], high, b[0])]]
        }
        fn unzip_f32(a: Self::F32, b: Self::F32) -> [Self::F32; 2] {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
            [[_mm512_permutex2var_ps(a[0], even, b[0])], [_mm512_permutex2var_ps(a[0], odd, b[0])]]
        }
        fn swap_lanes(a: Self::I32, distance: usize) -> Self::I32 {
            match distance {
                1 => [_mm512_shuffle_epi32::<0b10_11_00_01>(a[0])],
                2 => [_mm512_shuffle_epi32::<0b01_00_11_10>(a[0])],
                4 => [_mm512_shuffle_i32x4::<0b10_11_00_01>(a[0], a[0])],
                _ => [_mm512_shuffle_i32x4::<0b01_00_11_10>(a[0], a[0])],
            }
        }
        fn f64_to_f32(a: Self::F64) -> Self::F32 {
            [_mm512_insertf32x8::<1>(_mm512_castps256_ps512(_mm512_cvtpd_ps(a[0])), _mm512_cvtpd_ps(a[1]))]
        }
        fn f32_to_f64(a: Self::F32) -> Self::F64 {
            let (low, high) = (_mm512_castps512_ps256(a[0]), _mm512_extractf32x8_ps::<1>(a[0]));
            [_mm512_cvtps_pd(low), _mm512_cvtps_pd(high)]
        }
        fn try_round_to_i8(a: [Self::F32; 4], offset: i16) -> Option<[i8; 4 * LANES]> {
            let [a, b, c, d] = per_register!(@each [0 1 2 3], i, { _mm512_cvtps_epi32(a[i][0]) });
            let (low, high) = (_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d));
            // NaN and what is too large have both become the minimum.
            if _mm512_cmpeq_epi16_mask(_mm512_min_epi16(low, high), _mm512_set1_epi16(i16::MIN)) != 0 {
                return None;
            }
            let offset = _mm512_set1_epi16(offset);
            let bytes = _mm512_packs_epi16(_mm512_adds_epi16(low, offset), _mm512_adds_epi16(high, offset));
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            Some(cast(_mm512_permutexvar_epi32(order, bytes)))
        }
        fn look_up(table: &[u8; 256], bytes: [u8; BYTE_LANES]) -> [u8; BYTE_LANES] {
            // Only pairs of bytes can be permuted, so each byte finds its pair and then its half.
            let ([a, b, c, d], bytes): ([__m512i; 4], __m512i) = (cast(*table), cast(bytes));
            let both = [bytes, _mm512_srli_epi16::<8>(bytes)];
            let [even, odd] = per_register!(@each [0 1], i, {
                let pair = _mm512_srli_epi16::<1>(both[i]);
                let pairs = _mm512_mask_blend_epi16(
                    _mm512_test_epi16_mask(both[i], _mm512_set1_epi16(0x80)),
                    _mm512_permutex2var_epi16(a, pair, b),
                    _mm512_permutex2var_epi16(c, pair, d),
                );
                let shift = _mm512_and_si512(_mm512_slli_epi16::<3>(both[i]), _mm512_set1_epi16(8));
                _mm512_srlv_epi16(pairs, shift)
            });
            cast(_mm512_mask_blend_epi8(0xaaaa_aaaa_aaaa_aaaa, even, _mm512_slli_epi16::<8>(odd)))
        }
        fn low_u8(a: Self::I32) -> [u8; LANES] {
            cast(_mm512_cvtepi32_epi8(a[0]))
        }
        fn low_u16(a: Self::I32) -> [u16; LANES] {
            cast(_mm512_cvtepi32_epi16(a[0]))
        }
        fn f32_to_f16(a: Self::F32) -> [u16; LANES] {
            cast(_mm512_cvtps_ph::<NEAREST>(a[0]))
        }
    }
}
