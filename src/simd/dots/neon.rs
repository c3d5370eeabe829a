//! Products of bytes on 64-bit ARM: with `smmla`, with `sdot`, or else in 16 bits.
//!
//! The intrinsics of the first two are not yet stable, so they are assembly. That is not marked as
//! pure, which keeps it in order and loads near their uses: else the sums would not stay in registers.

use core::arch::aarch64::*;
use core::arch::asm;

use bytemuck::must_cast as cast;

use super::{Dots, Form, Found, Inputs, Sums};
use crate::simd::neon::Neon;
use crate::simd::{I32, LANES, interleave};

/// One with `sdot`, and two with `smmla` too.
pub(super) fn extensions() -> usize {
    static FOUND: Found = Found::new();
    FOUND.get(|| detect().into_iter().take_while(|&has| has).count())
}

/// A selective build has no `std`, so this asks the system itself.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn detect() -> [bool; 2] {
    use core::ffi::c_ulong;
    // SAFETY: glibc, musl and Bionic declare it so, and it takes any key.
    unsafe extern "C" {
        safe fn getauxval(key: c_ulong) -> c_ulong;
    }
    // `HWCAP_ASIMDDP` of `AT_HWCAP`, and `HWCAP2_I8MM` of `AT_HWCAP2`.
    [(16, 20), (26, 13)].map(|(key, bit)| getauxval(key) >> bit & 1 == 1)
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn detect() -> [bool; 2] {
    #[cfg(feature = "std")]
    return [
        std::arch::is_aarch64_feature_detected!("dotprod"),
        std::arch::is_aarch64_feature_detected!("i8mm"),
    ];
    #[cfg(not(feature = "std"))]
    [cfg!(target_feature = "dotprod"), cfg!(target_feature = "i8mm")]
}

#[cfg(all(test, feature = "std"))]
#[test]
fn detection_agrees_with_std() {
    use std::arch::is_aarch64_feature_detected as has;
    assert_eq!(detect(), [has!("dotprod"), has!("i8mm")]);
}

/// The bytes of each row's step.
#[inline(always)]
fn steps<'a, const ROWS: usize>(inputs: impl Fn(usize) -> &'a Inputs) -> [int8x8_t; ROWS] {
    let mut rows = [cast(0_u64); ROWS];
    unrolled!(for row in 0..ROWS {
        rows[row] = cast(inputs(row).as_chunks::<8>().0[0]);
    });
    rows
}

/// Adds the products of two halves of `i16` to their four registers of `sums`.
macro_rules! add_wide {
    ($sums:expr, $weights:expr, $inputs:expr) => {
        I32::new(Neon, cast(per_register!(@each [0 1], i, {
            let (sums, weights, inputs) = ($sums.raw(), $weights[i], $inputs[i]);
            [
                vmlal_s16(sums[2 * i], vget_low_s16(weights), vget_low_s16(inputs)),
                vmlal_high_s16(sums[2 * i + 1], weights, inputs),
            ]
        })))
    };
}

impl Dots for Neon {
    type Simd = Self;

    const FORM: Form = Form::Signed;
    const TILE: [usize; 2] = [4, 1];

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn add_signed<'a, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        inputs: impl Fn(usize) -> &'a Inputs,
        weights: impl Fn(usize, usize) -> I32<Self>,
    ) {
        // SAFETY: this module is built only for targets with NEON, and these touch no memory.
        unsafe {
            let mut rows = [[0_i16; 8]; ROWS];
            unrolled!(for row in 0..ROWS {
                rows[row] = cast(vmovl_s8(cast(inputs(row).as_chunks::<8>().0[0])));
            });
            unrolled!(for vector in 0..VECTORS {
                unrolled!(for term in 0..8 {
                    let words: [int16x8_t; 4] = cast(weights(vector, term / 4).raw());
                    let factors = per_register!(@each [0 2], i, {
                        let pairs = match term / 2 % 2 {
                            0 => vuzp1q_s16(words[i], words[i + 1]),
                            _ => vuzp2q_s16(words[i], words[i + 1]),
                        };
                        vshrq_n_s16::<8>(if term % 2 == 0 { vshlq_n_s16::<8>(pairs) } else { pairs })
                    });
                    unrolled!(for row in 0..ROWS {
                        let input = [vdupq_n_s16(rows[row][term]); 2];
                        sums[row][vector] = add_wide!(sums[row][vector], factors, input);
                    });
                });
            });
        }
    }

    #[inline(always)]
    fn add_each(self, sums: I32<Self>, inputs: [u8; LANES], weights: [i8; LANES]) -> I32<Self> {
        let (inputs, weights) = (cast(inputs), cast(weights));
        // SAFETY: as above.
        unsafe {
            let inputs: [int16x8_t; 2] =
                cast([vmovl_u8(vget_low_u8(inputs)), vmovl_high_u8(inputs)]);
            let weights = [vmovl_s8(vget_low_s8(weights)), vmovl_high_s8(weights)];
            add_wide!(sums, weights, inputs)
        }
    }
}

/// Adds to each lane of `sums` the products of its four `weights` with a `HALF` of `inputs`.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot<const HALF: usize>(mut sums: int32x4_t, weights: int32x4_t, inputs: int8x8_t) -> int32x4_t {
    // SAFETY: it uses only the registers that it names, and the function has the feature.
    unsafe {
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.4b[{3}]",
            inout(vreg) sums, in(vreg) weights, in(vreg) inputs, const HALF,
            options(nostack, preserves_flags),
        );
    }
    sums
}

/// Adds to two rows of two `sums` the products of two rows of `inputs` and two of `weights`.
#[inline]
#[target_feature(enable = "i8mm")]
fn smmla(mut sums: int32x4_t, inputs: int8x16_t, weights: int32x4_t) -> int32x4_t {
    // SAFETY: as in `sdot`.
    unsafe {
        asm!(
            "smmla {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums, in(vreg) inputs, in(vreg) weights,
            options(nostack, preserves_flags),
        );
    }
    sums
}

/// A token, and the items of [`Dots`] that both have alike.
macro_rules! extension {
    ($(#[$doc:meta])* $name:ident, $features:literal, { $($items:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name(());

        impl $name {
            /// # Safety
            ///
            /// [`extensions`] must have counted it.
            pub(super) const unsafe fn new_unchecked() -> Self {
                Self(())
            }
        }

        impl Dots for $name {
            type Simd = Neon;

            const FORM: Form = Form::Signed;
            const TILE: [usize; 2] = [6, 1];

            #[inline(always)]
            fn simd(self) -> Neon {
                Neon
            }

            #[inline(always)]
            fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn enabled<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                // SAFETY: `self` proves that the CPU has those features.
                unsafe { enabled(body) }
            }

            #[inline(always)]
            fn add_each(self, sums: I32<Neon>, inputs: [u8; LANES], weights: [i8; LANES]) -> I32<Neon> {
                Neon.add_each(sums, inputs, weights)
            }

            $($items)*
        }
    };
}

extension!(
    /// Most CPUs since the Cortex-A55.
    Sdot, "dotprod", {
        #[inline(always)]
        fn add_signed<'a, const ROWS: usize, const VECTORS: usize>(
            self,
            sums: &mut Sums<Self, ROWS, VECTORS>,
            inputs: impl Fn(usize) -> &'a Inputs,
            weights: impl Fn(usize, usize) -> I32<Neon>,
        ) {
            self.add::<1, ROWS, VECTORS>(sums, steps(inputs), weights);
        }

        /// The mask of the nibbles takes the register that would be loaded ahead.
        #[inline(always)]
        fn add_unsigned<'a, const ROWS: usize, const VECTORS: usize>(
            self,
            sums: &mut Sums<Self, ROWS, VECTORS>,
            inputs: impl Fn(usize) -> &'a Inputs,
            weights: impl Fn(usize, usize) -> I32<Neon>,
        ) {
            self.add::<0, ROWS, VECTORS>(sums, steps(inputs), weights);
        }
    }
);

impl Sdot {
    /// A step, in which each register of weights is loaded `AHEAD` turns before it is multiplied.
    #[inline(always)]
    fn add<const AHEAD: usize, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        rows: [int8x8_t; ROWS],
        weights: impl Fn(usize, usize) -> I32<Neon>,
    ) {
        unrolled!(for vector in 0..VECTORS {
            let mut factors = [weights(vector, 0).raw()[0]; 8];
            unrolled!(for turn in 0..8 {
                if let Some(next) = factors.get_mut(turn + AHEAD) {
                    *next = weights(vector, (turn + AHEAD) / 4).raw()[(turn + AHEAD) % 4];
                }
                unrolled!(for row in 0..ROWS {
                    let (mut own, i) = (sums[row][vector].raw(), turn % 4);
                    // SAFETY: `self` proves that the CPU has the feature.
                    own[i] = unsafe {
                        match turn / 4 {
                            0 => sdot::<0>(own[i], factors[turn], rows[row]),
                            _ => sdot::<1>(own[i], factors[turn], rows[row]),
                        }
                    };
                    sums[row][vector] = I32::new(Neon, own);
                });
            });
        });
    }
}

extension!(
    /// Most CPUs since the Cortex-A510. A pair of rows shares its registers: one has their first two
    /// sums of four, and the other their last two.
    Smmla, "dotprod,i8mm", {
        #[inline(always)]
        fn add_signed<'a, const ROWS: usize, const VECTORS: usize>(
            self,
            sums: &mut Sums<Self, ROWS, VECTORS>,
            inputs: impl Fn(usize) -> &'a Inputs,
            weights: impl Fn(usize, usize) -> I32<Neon>,
        ) {
            if const { ROWS % 2 == 1 } {
                return Sdot(()).add_signed(sums, inputs, weights);
            }
            let rows = steps::<ROWS>(inputs);
            unrolled!(for vector in 0..VECTORS {
                unrolled!(for i in 0..4 {
                    let (first, second) = (weights(vector, 0).raw()[i], weights(vector, 1).raw()[i]);
                    let factors = interleave::<4>(cast(first), cast(second));
                    unrolled!(for row in 0..ROWS {
                        let mut own = sums[row][vector].raw();
                        // SAFETY: `self` proves that the CPU has these, which touch no memory.
                        own[i] = unsafe {
                            smmla(own[i], vcombine_s8(rows[row & !1], rows[row | 1]), cast(factors[row % 2]))
                        };
                        sums[row][vector] = I32::new(Neon, own);
                    });
                });
            });
        }

        #[inline(always)]
        fn rearrange<const ROWS: usize, const VECTORS: usize>(self, sums: &mut Sums<Self, ROWS, VECTORS>) {
            if const { ROWS % 2 == 1 } {
                return;
            }
            let before = *sums;
            unrolled!(for row in 0..ROWS {
                unrolled!(for vector in 0..VECTORS {
                    let (upper, lower) = (before[row & !1][vector].raw(), before[row | 1][vector].raw());
                    sums[row][vector] = I32::new(Neon, per_register!(@each [0 1 2 3], i, {
                        cast(interleave::<8>(cast(upper[i]), cast(lower[i]))[row % 2])
                    }));
                });
            });
        }
    }
);
