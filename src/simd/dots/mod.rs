//! Sums of products of bytes, on whichever instructions the CPU has for them.
//!
//! This is a second token beside the level, so that only the integer products are compiled again
//! for VNNI, `sdot` and `smmla`. The sums are exact, and so the same with all.

#[cfg(neon)]
mod neon;
#[cfg(portable)]
mod portable;
#[cfg(sse2)]
mod x86;

use bytemuck::must_cast;

use super::level::Token;
use super::{I32, LANES, Simd};

/// The terms that each sum gains in a step. A vector of weights has half of them, four to a lane.
pub(crate) const STEP: usize = 8;
/// The most terms of a sum with 4-bit weights, which 16 bits then hold.
pub(crate) const NIBBLE_RUN: usize = 32;

/// The sums of a tile, in registers.
pub(crate) type Sums<D, const ROWS: usize, const VECTORS: usize> =
    [[I32<<D as Dots>::Simd>; VECTORS]; ROWS];

/// A row's inputs of a step, and if they are bytes, eight more that do not matter.
pub(crate) type Inputs = [u8; 2 * STEP];

/// How inputs must be stored to meet signed bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "each architecture has some")]
pub(crate) enum Form {
    Signed,
    Unsigned,
    /// As `i16`.
    Wide,
}

impl Form {
    /// The bytes of an input.
    #[inline(always)]
    pub const fn size(self) -> usize {
        if matches!(self, Self::Wide) { 2 } else { 1 }
    }
}

/// Instructions that multiply bytes. A value of such a type proves that the CPU has them.
///
/// In a step, `inputs` is given a row, and `weights` a vector and a half of the step.
pub(crate) trait Dots: Copy {
    type Simd: Simd;

    const FORM: Form;
    /// The rows and the vectors of the largest tile that the registers hold.
    const TILE: [usize; 2];
    /// Whether a lane of [`Self::add_unsigned`] is two sums of 16 bits.
    const IS_NARROW: bool = false;

    fn simd(self) -> Self::Simd;

    /// Calls `body`, compiled for these instructions if it is inlined.
    #[inline(always)]
    fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        super::level::vectorize(self.simd(), body)
    }

    /// A step of signed weights, and inputs of [`Self::FORM`].
    fn add_signed<'a, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        inputs: impl Fn(usize) -> &'a Inputs,
        weights: impl Fn(usize, usize) -> I32<Self::Simd>,
    );

    /// A step of signed inputs and unsigned weights. Unless the form is [`Form::Unsigned`], those
    /// are under 16, and a sum has at most [`NIBBLE_RUN`] terms.
    #[inline(always)]
    fn add_unsigned<'a, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        inputs: impl Fn(usize) -> &'a Inputs,
        weights: impl Fn(usize, usize) -> I32<Self::Simd>,
    ) {
        const { assert!(matches!(Self::FORM, Form::Signed)) };
        self.add_signed(sums, inputs, weights);
    }

    /// Adds the halves of narrow sums.
    #[inline(always)]
    fn widen(self, sums: I32<Self::Simd>) -> I32<Self::Simd> {
        sums
    }

    /// Puts sums in the order that steps keep them in, or back.
    #[inline(always)]
    fn rearrange<const ROWS: usize, const VECTORS: usize>(self, _: &mut Sums<Self, ROWS, VECTORS>) {
    }

    /// Adds one product to each lane.
    fn add_each(
        self,
        sums: I32<Self::Simd>,
        inputs: [u8; LANES],
        weights: [i8; LANES],
    ) -> I32<Self::Simd>;
}

/// A step in which each of so many `WORDS` of a row's inputs meets all lanes of `weights`.
#[inline(always)]
fn by_words<'a, S: Simd, const WORDS: usize, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[I32<S>; VECTORS]; ROWS],
    inputs: impl Fn(usize) -> &'a Inputs,
    weights: impl Fn(usize, usize) -> I32<S>,
    add: impl Fn(I32<S>, i32, I32<S>) -> I32<S>,
) {
    let input = |row: usize, word: usize| must_cast(inputs(row).as_chunks::<4>().0[word]);
    // A single row shares no weights, so it holds one vector of them at a time.
    if const { ROWS == 1 } {
        return unrolled!(for vector in 0..VECTORS {
            unrolled!(for word in 0..WORDS {
                sums[0][vector] = add(sums[0][vector], input(0, word), weights(vector, word));
            });
        });
    }
    unrolled!(for word in 0..WORDS {
        let mut factors = sums[0];
        unrolled!(for vector in 0..VECTORS {
            factors[vector] = weights(vector, word);
        });
        unrolled!(for row in 0..ROWS {
            let input = input(row, word);
            unrolled!(for vector in 0..VECTORS {
                sums[row][vector] = add(sums[row][vector], input, factors[vector]);
            });
        });
    });
}

/// A count of extensions that is asked for once. Without `std` nothing else remembers it, and in a
/// virtual machine each question takes microseconds.
#[cfg(any(sse2, neon))]
struct Found(core::sync::atomic::AtomicUsize);

#[cfg(any(sse2, neon))]
impl Found {
    const UNKNOWN: usize = usize::MAX;

    const fn new() -> Self {
        Self(core::sync::atomic::AtomicUsize::new(Self::UNKNOWN))
    }

    fn get(&self, ask: fn() -> usize) -> usize {
        use core::sync::atomic::Ordering::Relaxed;

        if self.0.load(Relaxed) == Self::UNKNOWN {
            self.0.store(ask(), Relaxed);
        }
        self.0.load(Relaxed)
    }
}

/// Work that is compiled for each kind of [`Dots`].
pub(crate) trait Job {
    type Result;

    fn run<D: Dots>(self, dots: D) -> Self::Result;
}

/// The instructions of one call. Its inputs are stored for them, so all its threads use these.
#[derive(Clone, Copy)]
pub(crate) struct Multiplier {
    level: Token,
    /// How many of the level's extensions it uses. The CPU has them.
    extensions: usize,
}

impl Multiplier {
    /// The best on the current level.
    pub fn current() -> Self {
        let level = Token::current();
        let extensions = match level {
            #[cfg(sse2)]
            Token::Avx2(_) => x86::avx2_extensions(),
            #[cfg(sse2)]
            Token::Avx512(_) => x86::avx512_extensions(),
            #[cfg(neon)]
            Token::Neon(_) => neon::extensions(),
            #[allow(unreachable_patterns, reason = "some targets have no other level")]
            _ => 0,
        };
        #[cfg(test)]
        let extensions =
            extensions.min(MOST_EXTENSIONS.load(core::sync::atomic::Ordering::Relaxed));
        Self { level, extensions }
    }

    #[inline(always)]
    pub fn run<J: Job>(self, job: J) -> J::Result {
        match (self.level, self.extensions) {
            #[cfg(portable)]
            (Token::Portable(simd), _) => job.run(simd),
            #[cfg(all(sse2, not(left_out = "sse2")))]
            (Token::Sse2(simd), _) => job.run(x86::Plain(simd)),
            #[cfg(all(sse2, not(left_out = "avx2")))]
            (Token::Avx2(simd), 0) => job.run(x86::Plain(simd)),
            // SAFETY: `current` found the extension.
            #[cfg(all(sse2, not(left_out = "avx2")))]
            (Token::Avx2(simd), _) => job.run(unsafe { x86::Vnni::new_unchecked(simd) }),
            #[cfg(all(sse2, not(left_out = "avx512")))]
            (Token::Avx512(simd), 0) => job.run(x86::Plain(simd)),
            // SAFETY: as above.
            #[cfg(all(sse2, not(left_out = "avx512")))]
            (Token::Avx512(simd), _) => job.run(unsafe { x86::Vnni::new_unchecked(simd) }),
            #[cfg(neon)]
            (Token::Neon(simd), 0) => job.run(simd),
            // SAFETY: as above.
            #[cfg(neon)]
            (Token::Neon(_), 1) => job.run(unsafe { neon::Sdot::new_unchecked() }),
            // SAFETY: as above.
            #[cfg(neon)]
            (Token::Neon(_), _) => job.run(unsafe { neon::Smmla::new_unchecked() }),
            #[allow(unreachable_patterns, reason = "a build may leave levels out")]
            _ => unreachable!(),
        }
    }

    /// Its [`Dots::FORM`].
    pub fn form(self) -> Form {
        struct Ask;

        impl Job for Ask {
            type Result = Form;

            fn run<D: Dots>(self, _: D) -> Form {
                D::FORM
            }
        }
        self.run(Ask)
    }
}

/// Lets a test reach the paths of lesser CPUs.
#[cfg(test)]
pub(crate) static MOST_EXTENSIONS: core::sync::atomic::AtomicUsize =
    core::sync::atomic::AtomicUsize::new(usize::MAX);
