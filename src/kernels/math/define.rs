//! From a body of a few lines to loops over runs of bytes.

use core::array::from_fn;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::kernels::lanes::Codec;
use crate::simd::{F32, I32, LANES, Mask, Simd};

/// Defines [`Bodies`](super::Bodies). Each arm names dtypes, and gives the result for operands of
/// them: vectors for `Half`, `BFloat16` and `Float`, and single elements for the rest. `Mask` is
/// `Bool` with a loop for each instruction set, for what models do to masks as large as their scores.
macro_rules! bodies {
    ($(
        $(#[$doc:meta])*
        $name:ident $operands:tt $(-> $bool:ident)? $(costs $cost:literal)? {
            $($($dtype:ident)|+ => $body:expr,)+
        }
    )*) => {$(
        $(#[$doc])*
        pub(crate) static $name: super::Bodies<{ bodies!(@count $operands) }> = super::Bodies {
            kernels: &[$($(
                (bodies!(@dtype $dtype), bodies!(@kernel $dtype $operands $body)),
            )+)+],
            gives_bools: !stringify!($($bool)?).is_empty(),
            cost: 0 $(+ $cost)?,
        };
    )*};
    (@count ($($operand:ident),+)) => { [$(stringify!($operand)),+].len() };
    (@dtype Mask) => { crate::ET_ScalarType::Bool };
    (@dtype $dtype:ident) => { crate::ET_ScalarType::$dtype };

    (@kernel Half $($rest:tt)+) => { bodies!(@vectors Half $($rest)+) };
    (@kernel BFloat16 $($rest:tt)+) => { bodies!(@vectors BFloat16 $($rest)+) };
    (@kernel Float $($rest:tt)+) => { bodies!(@vectors Float $($rest)+) };
    (@kernel Double $($rest:tt)+) => { bodies!(@elements f64, $($rest)+) };
    (@kernel Bool $($rest:tt)+) => { bodies!(@elements bool, $($rest)+) };
    (@kernel Byte $($rest:tt)+) => { bodies!(@elements u8, $($rest)+) };
    (@kernel Int $($rest:tt)+) => { bodies!(@elements i32, $($rest)+) };
    (@kernel Long $($rest:tt)+) => { bodies!(@elements i64, $($rest)+) };
    (@kernel UInt64 $($rest:tt)+) => { bodies!(@elements u64, $($rest)+) };
    (@kernel ComplexDouble $($rest:tt)+) => { bodies!(@elements super::complex::Complex, $($rest)+) };
    (@kernel Mask ($($operand:ident),+) $body:expr) => {
        |inputs, out| crate::simd::dispatch!(|_simd| {
            super::define::each(inputs, out, |[$($operand),+]: [bool; _]| $body)
        })
    };

    (@elements $ty:ty, ($($operand:ident),+) $body:expr) => {
        |inputs, out| super::define::each(inputs, out, |[$($operand),+]: [$ty; _]| $body)
    };
    (@vectors $codec:ident ($($operand:ident),+) $body:expr) => {
        |[$($operand),+], out| {
            use crate::kernels::lanes::{$codec, Codec, map_lanes};

            let inputs = [$(bytemuck::cast_slice($operand)),+];
            let out = bytemuck::cast_slice_mut(out);
            crate::simd::dispatch!(|simd| {
                map_lanes(simd, inputs, [out], false, #[inline(always)] |[$($operand),+]| {
                    $(let $operand = $codec.decode(simd, $operand);)+
                    [super::define::Lanes::encode($body, $codec)]
                })
            });
        }
    };
}

/// What a body over vectors gives, for operands that `C` decoded.
pub(super) trait Lanes<C> {
    type Raw;

    fn encode(self, codec: C) -> [Self::Raw; LANES];
}

impl<S: Simd, C: Codec> Lanes<C> for F32<S> {
    type Raw = C::Raw;

    #[inline(always)]
    fn encode(self, codec: C) -> [C::Raw; LANES] {
        codec.encode(self)
    }
}

impl<S: Simd, C> Lanes<C> for Mask<S> {
    type Raw = u8;

    #[inline(always)]
    fn encode(self, _: C) -> [u8; LANES] {
        self.select(I32::splat(self.simd(), 1), I32::splat(self.simd(), 0)).low_u8()
    }
}

/// What a body over single elements takes and gives.
pub(super) trait Element {
    /// What it is in memory.
    type Raw: Pod;

    fn decode(raw: Self::Raw) -> Self;
    fn encode(self) -> Self::Raw;
}

impl Element for bool {
    type Raw = u8;

    #[inline(always)]
    fn decode(raw: u8) -> Self {
        raw != 0
    }

    #[inline(always)]
    fn encode(self) -> u8 {
        self.into()
    }
}

macro_rules! plain_elements {
    ($($ty:ty),*) => {$(
        impl Element for $ty {
            type Raw = Self;

            #[inline(always)]
            fn decode(raw: Self) -> Self {
                raw
            }

            #[inline(always)]
            fn encode(self) -> Self {
                self
            }
        }
    )*};
}

plain_elements!(u8, i32, i64, u64, f64);

#[inline(always)]
pub(super) fn each<A: Element, B: Element, const N: usize>(
    inputs: [&[u8]; N],
    out: &mut [u8],
    body: impl Fn([A; N]) -> B,
) {
    let out: &mut [B::Raw] = cast_slice_mut(out);
    let inputs: [&[A::Raw]; N] = from_fn(|input| &cast_slice(inputs[input])[..out.len()]);
    for at in 0..out.len() {
        out[at] = body(from_fn(|input| A::decode(inputs[input][at]))).encode();
    }
}
