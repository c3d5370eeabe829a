//! What an instruction set provides. Kernels use it through the types of `vector`.

use bytemuck::Pod;

use super::{emulate, interleave};

/// The lanes of every vector.
pub const LANES: usize = 16;
/// The bytes of a vector of `i32`, for the few primitives that give each a lane.
pub(crate) const BYTE_LANES: usize = 4 * LANES;

/// An instruction set. A value of such a type proves that the CPU has it.
///
/// Code that is generic over it is compiled once for each set, and gives the same bits on all, but
/// for which NaN a NaN is. The trait is sealed.
#[expect(private_bounds, reason = "the bound seals the trait, and hides the primitives")]
pub trait Simd: Backend {}

impl<B: Backend> Simd for B {}

/// The primitives of an instruction set.
///
/// Every method gives the same bits on every implementation, but for which NaN a NaN is.
pub(crate) trait Backend: Copy + Send + Sync + 'static {
    type F32: Pod;
    type F64: Pod;
    type I32: Pod;
    type Mask: Copy;

    /// The lanes of one register.
    const REGISTER_LANES: usize;
    /// How many `F32` vectors the registers hold at once.
    const REGISTERS: usize;
    /// Whether that is enough for unrolling a loop to be worth its code.
    const IS_ROOMY: bool = Self::REGISTERS >= 8;

    /// Whether the first lanes of a vector are loaded and stored as quickly as all.
    const MASKS_MOVES: bool = false;

    /// Calls `body`, compiled for this instruction set if it is inlined.
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat_f32(self, value: f32) -> Self::F32;
    fn add_f32(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn sub_f32(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn mul_f32(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn div_f32(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn sqrt_f32(self, a: Self::F32) -> Self::F32;
    fn min_f32(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn max_f32(self, a: Self::F32, b: Self::F32) -> Self::F32;
    fn lt_f32(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn le_f32(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn eq_f32(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn and_ordered(self, mask: Self::Mask, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn unordered_f32(self, a: Self::F32, b: Self::F32) -> Self::Mask;
    fn f32_to_bits(self, a: Self::F32) -> Self::I32;
    fn f32_from_bits(self, a: Self::I32) -> Self::F32;
    fn truncate_to_i32(self, a: Self::F32) -> Self::I32;
    fn i32_to_f32(self, a: Self::I32) -> Self::F32;

    fn splat_i32(self, value: i32) -> Self::I32;
    fn add_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn sub_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn mul_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn min_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn max_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    /// The greater of each pair of unsigned bytes.
    fn max_u8(self, a: Self::I32, b: Self::I32) -> Self::I32;
    /// Each lane is two `i16`. It becomes the sum of their products, which wraps.
    fn multiply_pairs(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn and_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn or_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn xor_i32(self, a: Self::I32, b: Self::I32) -> Self::I32;
    fn shl_i32(self, a: Self::I32, bits: u32) -> Self::I32;
    fn shr_i32(self, a: Self::I32, bits: u32) -> Self::I32;
    fn lt_i32(self, a: Self::I32, b: Self::I32) -> Self::Mask;
    fn eq_i32(self, a: Self::I32, b: Self::I32) -> Self::Mask;
    /// Lane `i` becomes what lane `i ^ distance` was. `distance` is the constant 1, 2, 4 or 8.
    fn swap_lanes(self, a: Self::I32, distance: usize) -> Self::I32;
    /// The lanes of `a` and `b` in turn: their lower halves, and their upper.
    fn zip_i32(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2];
    /// The same, for pairs of lanes.
    fn zip_i64(self, a: Self::I32, b: Self::I32) -> [Self::I32; 2];
    /// The even lanes of `a` and then of `b`, and the odd ones.
    fn unzip_f32(self, a: Self::F32, b: Self::F32) -> [Self::F32; 2];

    fn or_mask(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn and_mask(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn not_mask(self, a: Self::Mask) -> Self::Mask;
    fn mask_bits(self, mask: Self::Mask) -> u16;
    fn select(self, mask: Self::Mask, yes: Self::I32, no: Self::I32) -> Self::I32;

    fn f32_to_f64(self, a: Self::F32) -> Self::F64;
    fn f64_to_f32(self, a: Self::F64) -> Self::F32;
    fn add_f64(self, a: Self::F64, b: Self::F64) -> Self::F64;
    fn sub_f64(self, a: Self::F64, b: Self::F64) -> Self::F64;
    fn mul_f64(self, a: Self::F64, b: Self::F64) -> Self::F64;
    fn div_f64(self, a: Self::F64, b: Self::F64) -> Self::F64;

    fn widen_u8(self, lanes: [u8; LANES]) -> Self::I32;
    fn widen_i8(self, lanes: [i8; LANES]) -> Self::I32;
    fn widen_u16(self, lanes: [u16; LANES]) -> Self::I32;
    fn widen_i16(self, lanes: [i16; LANES]) -> Self::I32;
    fn low_u8(self, a: Self::I32) -> [u8; LANES];
    fn low_u16(self, a: Self::I32) -> [u16; LANES];

    fn mul_add_f32(self, a: Self::F32, b: Self::F32, c: Self::F32) -> Self::F32;

    /// Whether a multiply-add is an instruction.
    #[inline(always)]
    fn fuses(self) -> bool {
        true
    }

    /// `a * b + c` for the hottest loops, where keeping `c` in registers is worth any code.
    #[inline(always)]
    fn add_product_f32(self, a: f32, b: Self::F32, c: Self::F32) -> Self::F32 {
        self.mul_add_f32(self.splat_f32(a), b, c)
    }

    /// Up to sixteen `floats`, followed by zeros.
    #[inline(always)]
    fn load_first(self, floats: &[f32]) -> Self::F32 {
        bytemuck::cast(floats.first_chunk().copied().unwrap_or_else(|| emulate::padded(floats)))
    }

    /// Sets up to sixteen `floats` to the first lanes.
    #[inline(always)]
    fn store_first(self, a: Self::F32, floats: &mut [f32]) {
        match floats.first_chunk_mut::<LANES>() {
            Some(whole) => *whole = bytemuck::cast(a),
            None => emulate::store_part(bytemuck::cast(a), floats),
        }
    }

    #[inline(always)]
    fn copysign_f32(self, size: Self::F32, sign: Self::F32) -> Self::F32 {
        let size = self.and_i32(self.f32_to_bits(size), self.splat_i32(i32::MAX));
        let sign = self.and_i32(self.f32_to_bits(sign), self.splat_i32(i32::MIN));
        self.f32_from_bits(self.or_i32(size, sign))
    }

    /// What a NaN gives differs between CPUs.
    #[inline(always)]
    fn least_f32(self, a: Self::F32, b: Self::F32) -> Self::F32 {
        let (one, other) = (self.min_f32(a, b), self.min_f32(b, a));
        self.f32_from_bits(self.or_i32(self.f32_to_bits(one), self.f32_to_bits(other)))
    }

    /// What a NaN gives differs between CPUs.
    #[inline(always)]
    fn greatest_f32(self, a: Self::F32, b: Self::F32) -> Self::F32 {
        let (one, other) = (self.max_f32(a, b), self.max_f32(b, a));
        self.f32_from_bits(self.and_i32(self.f32_to_bits(one), self.f32_to_bits(other)))
    }

    /// Each lane rounded to nearest even, plus `offset`, saturated. `offset` is within ±2^14.
    /// It declines if a lane is NaN, and may for other reasons, so callers need a way of their own.
    #[inline(always)]
    fn try_round_to_i8(self, _a: [Self::F32; 4], _offset: i16) -> Option<[i8; 4 * LANES]> {
        None
    }

    /// Four vectors, each of which has one of the four words that `quad` gives for each lane.
    #[inline(always)]
    fn transpose_quads(self, quad: impl Fn(usize) -> [u8; 16]) -> [Self::I32; 4] {
        let mut quarters = [[[0; 16]; 4]; 4];
        for (quarter, first) in [0, 4, 8, 12].into_iter().enumerate() {
            let [a, b] = interleave::<4>(quad(first), quad(first + 2));
            let [c, d] = interleave::<4>(quad(first + 1), quad(first + 3));
            [quarters[0][quarter], quarters[1][quarter]] = interleave::<4>(a, c);
            [quarters[2][quarter], quarters[3][quarter]] = interleave::<4>(b, d);
        }
        bytemuck::cast(quarters)
    }

    /// Each of the four without its lowest `bits`, clamped to a byte of its lane, the first lowest.
    #[inline(always)]
    fn pack_bytes(self, a: [Self::I32; 4], bits: u32) -> Self::I32 {
        let (zeros, most) = (self.splat_i32(0), self.splat_i32(255));
        let mut word = zeros;
        for (a, place) in a.into_iter().zip([0, 8, 16, 24]) {
            let byte = self.min_i32(self.shr_i32(self.max_i32(a, zeros), bits), most);
            word = self.or_i32(word, self.shl_i32(byte, place));
        }
        word
    }

    /// The entry that each byte numbers.
    #[inline(always)]
    fn look_up(self, table: &[u8; 256], bytes: [u8; BYTE_LANES]) -> [u8; BYTE_LANES] {
        core::array::from_fn(|lane| table[usize::from(bytes[lane])])
    }

    #[inline(always)]
    fn round_f32(self, a: Self::F32) -> Self::F32 {
        emulate::round(self, a)
    }

    #[inline(always)]
    fn f16_to_f32(self, lanes: [u16; LANES]) -> Self::F32 {
        emulate::f16_to_f32(self, lanes)
    }

    #[inline(always)]
    fn f32_to_f16(self, a: Self::F32) -> [u16; LANES] {
        emulate::f32_to_f16(self, a)
    }
}

/// Methods of [`Backend`] that do the same to each register of a vector, listed in `$registers`.
/// Arguments after a semicolon are not vectors.
#[cfg(any(sse2, neon))]
macro_rules! per_register {
    ($registers:tt $(
        fn $name:ident($($vector:ident: $kind:ident),* $(; $plain:ident: $ty:ty)?) -> $result:ident
            = $body:expr;
    )*) => {$(
        #[inline(always)]
        fn $name(self $(, $vector: Self::$kind)* $(, $plain: $ty)?) -> Self::$result {
            per_register!(@each $registers, _index, {
                $(let $vector = $vector[_index];)*
                // SAFETY: `self` proves that the CPU has these instructions, which touch no memory.
                #[allow(unused_unsafe)]
                unsafe { $body }
            })
        }
    )*};
    (@each [$($register:literal)*], $index:ident, $body:block) => {
        [$({
            let $index: usize = $register;
            $body
        }),*]
    };
}

/// Methods of [`Backend`] that work on a whole vector at once.
#[cfg(any(sse2, neon))]
macro_rules! per_vector {
    ($(fn $name:ident($($argument:ident: $ty:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $ty),*) -> $result {
            // SAFETY: `self` proves that the CPU has these instructions, which touch no memory.
            unsafe { $body }
        }
    )*};
}

/// Whether the CPU has all the features.
#[cfg(sse2)]
macro_rules! x86_has {
    ($($feature:tt),+) => {{
        #[cfg(feature = "std")]
        let found = $(std::is_x86_feature_detected!($feature))&&+;
        #[cfg(not(feature = "std"))]
        let found = $($crate::simd::cpuid::has($feature))&&+;
        found
    }};
}
