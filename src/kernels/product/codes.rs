//! From the codes of a panel to vectors of `code - zero_point`, which are exact in `f32`.
//!
//! A step of a panel is one code of each of its 16 rows.

use core::hint::black_box;

use bytemuck::{Pod, cast_slice};

use crate::kernels::float8::Decoder;
use crate::kernels::lanes::Codec;
use crate::simd::{F32, I32, LANES, Simd};

/// The 4-bit codes in a word, and so the steps in a unit of any format.
pub(crate) const NIBBLES: usize = 8;
/// What is added to a 4-bit code to store it.
pub(crate) const NIBBLE_OFFSET: i32 = 8;

/// A way to store the codes of a panel.
pub(super) trait Codes: Copy {
    /// [`NIBBLES`] steps.
    type Unit: Pod;
    /// The zero points of a group, as [`Self::of_unit`] wants them.
    type Zeros<S: Simd>: Copy;

    /// Whether several rows of input are worth loops of their own that decode in registers.
    const IS_COMMON: bool = true;

    fn prepare<S: Simd>(zeros: I32<S>) -> Self::Zeros<S>;
    /// The quick way, for a `step` that is a constant.
    fn of_unit<S: Simd>(
        self,
        simd: S,
        unit: &Self::Unit,
        step: usize,
        zeros: &Self::Zeros<S>,
    ) -> F32<S>;
    /// Any one step of a panel.
    fn of_panel<S: Simd>(self, panel: &[u8], step: usize, zeros: I32<S>) -> F32<S>;
}

#[derive(Clone, Copy)]
pub(super) struct Int4 {
    /// All bits of a float's exponent.
    exponent: i32,
}

impl Int4 {
    /// The floats in whose mantissa the first, second, third and fourth nibble count in ones.
    const BASES: [f32; 4] = [8_388_608.0, 524_288.0, 32_768.0, 2048.0];

    #[inline(always)]
    pub fn new() -> Self {
        // If it knew the number, the compiler would set these bits for each step, not for four.
        Self { exponent: black_box(f32::INFINITY.to_bits() as i32) }
    }
}

impl Codes for Int4 {
    type Unit = [i32; LANES];
    type Zeros<S: Simd> = [F32<S>; 4];

    #[inline(always)]
    fn prepare<S: Simd>(zeros: I32<S>) -> [F32<S>; 4] {
        let (zeros, [a, b, c, d]) = ((zeros + NIBBLE_OFFSET).to_f32(), Self::BASES);
        [zeros + a, zeros + b, zeros + c, zeros + d]
    }

    /// Four steps share a word whose exponent is set to all ones. One mask then picks both a nibble
    /// and the exponent of its base, which makes the float `base + nibble` with no conversion.
    #[inline(always)]
    fn of_unit<S: Simd>(
        self,
        simd: S,
        unit: &Self::Unit,
        step: usize,
        zeros: &[F32<S>; 4],
    ) -> F32<S> {
        let (words, place) = (I32::from_array(simd, *unit), step % 4);
        let four = (if step < 4 { words } else { words >> 16 }) | self.exponent;
        let mask = Self::BASES[place].to_bits() | (0xf << (4 * place));
        F32::from_bits(four & mask as i32) - zeros[place]
    }

    #[inline(always)]
    fn of_panel<S: Simd>(self, panel: &[u8], step: usize, zeros: I32<S>) -> F32<S> {
        let words = I32::from_array(zeros.simd(), cast_slice(panel)[step / NIBBLES]);
        (((words >> (step % NIBBLES * 4) as u32) & 0xf) - (zeros + NIBBLE_OFFSET)).to_f32()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Int8;

impl Codes for Int8 {
    type Unit = [[i8; LANES]; NIBBLES];
    type Zeros<S: Simd> = I32<S>;

    #[inline(always)]
    fn prepare<S: Simd>(zeros: I32<S>) -> I32<S> {
        zeros
    }

    #[inline(always)]
    fn of_unit<S: Simd>(self, simd: S, unit: &Self::Unit, step: usize, zeros: &I32<S>) -> F32<S> {
        (I32::from_i8(simd, unit[step]) - *zeros).to_f32()
    }

    #[inline(always)]
    fn of_panel<S: Simd>(self, panel: &[u8], step: usize, zeros: I32<S>) -> F32<S> {
        (I32::from_i8(zeros.simd(), cast_slice(panel)[step]) - zeros).to_f32()
    }
}

/// Float8 has no zero points.
impl<D: Decoder> Codes for D {
    type Unit = [[u8; LANES]; NIBBLES];
    type Zeros<S: Simd> = ();

    const IS_COMMON: bool = false;

    #[inline(always)]
    fn prepare<S: Simd>(_: I32<S>) {}

    #[inline(always)]
    fn of_unit<S: Simd>(self, simd: S, unit: &Self::Unit, step: usize, (): &()) -> F32<S> {
        self.widen(simd, unit[step])
    }

    #[inline(always)]
    fn of_panel<S: Simd>(self, panel: &[u8], step: usize, zeros: I32<S>) -> F32<S> {
        self.widen(zeros.simd(), cast_slice(panel)[step])
    }
}

/// Floats of 16 bits, which have none either.
#[derive(Clone, Copy)]
pub(super) struct Floats<C>(pub C);

impl<C: Codec<Raw = u16>> Codes for Floats<C> {
    type Unit = [[u16; LANES]; NIBBLES];
    type Zeros<S: Simd> = ();

    #[inline(always)]
    fn prepare<S: Simd>(_: I32<S>) {}

    #[inline(always)]
    fn of_unit<S: Simd>(self, simd: S, unit: &Self::Unit, step: usize, (): &()) -> F32<S> {
        self.0.decode(simd, unit[step])
    }

    #[inline(always)]
    fn of_panel<S: Simd>(self, panel: &[u8], step: usize, zeros: I32<S>) -> F32<S> {
        self.0.decode(zeros.simd(), cast_slice(panel)[step])
    }
}

/// Runs `body` with the [`Codes`] of a packed tensor's dtype, which is not `Float`.
macro_rules! with_codes {
    ($dtype:expr, |$codes:ident| $body:expr) => {
        match $dtype {
            $crate::ET_ScalarType::Int => {
                let $codes = $crate::kernels::product::codes::Int4::new();
                $body
            }
            $crate::ET_ScalarType::Char => {
                let $codes = $crate::kernels::product::codes::Int8;
                $body
            }
            $crate::ET_ScalarType::Half => {
                let $codes = $crate::kernels::product::codes::Floats($crate::kernels::lanes::Half);
                $body
            }
            $crate::ET_ScalarType::BFloat16 => {
                let $codes =
                    $crate::kernels::product::codes::Floats($crate::kernels::lanes::BFloat16);
                $body
            }
            float8 => $crate::kernels::float8::with_decoder!(float8, |$codes| $body),
        }
    };
}

pub(super) use with_codes;
