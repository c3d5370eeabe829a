//! Products of activations with packed weights, of which each has a lane to itself.
//!
//! Every result is summed in one order, whichever loop does it:
//!
//! ```text
//! cut the depth into runs, at each multiple of the group size and of DEPTH
//! for each run:
//!     sum = 0, and for each step: sum = fma(activation, code - zero_point, sum)
//!     result = fma(sum, scale, result)
//! ```

use core::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut, must_cast};

use super::codes::{Codes, NIBBLES, with_codes};
use super::{STRIP, Sums, VECTORS};
use crate::ET_ScalarType as Dtype;
use crate::kernels::lanes::{BFloat16, Codec, Half};
use crate::kernels::tile::{
    self, Matrix, Panel, TileWork, add_outer_product, add_products, for_each_tile, unrolled,
};
use crate::simd::{F32, I32, LANES, Simd, dispatch, prefetch, prefetch_all};

/// The steps of a block. Decoded, it leaves half of the first cache to the activations.
pub(crate) const DEPTH: usize = 128;
/// The room that a decoded block takes.
pub(crate) const BLOCK_BYTES: usize = DEPTH * size_of::<Sums>();
/// Up to this many rows of input, decoding again for each few is sooner than sharing a block: on
/// AVX2 by a quarter for eight rows, and by more for fewer.
const FEW_ROWS: usize = 11;

/// The packed weights of 16 columns of the output.
#[derive(Clone, Copy)]
pub(crate) struct PanelBytes<'a> {
    pub codes: &'a [u8],
    /// A vector for each group.
    pub scales: &'a [u8],
    /// Likewise, or empty.
    pub zeros: &'a [[i8; LANES]],
}

/// The packed weights of a strip.
#[derive(Clone, Copy)]
pub(crate) struct Strip<'a> {
    pub panels: [PanelBytes<'a>; VECTORS],
    /// That of the packed tensor: `Int` for 4-bit codes.
    pub dtype: Dtype,
    pub scale_dtype: Dtype,
    pub group_size: usize,
}

impl<'a> Strip<'a> {
    /// Whether [`Self::multiply`] serves this many rows of input.
    pub fn decodes_in_registers(&self, rows: usize) -> bool {
        fn most_rows<C: Codes>(_: C) -> usize {
            if C::IS_COMMON { FEW_ROWS } else { 1 }
        }
        self.group_size.is_multiple_of(NIBBLES)
            && rows <= with_codes!(self.dtype, |codes| most_rows(codes))
    }

    /// Adds the products with `activations`, whose first column is step `start`, a multiple of
    /// [`DEPTH`]. The weights never leave the registers.
    pub fn multiply(&self, activations: &Matrix<'_>, start: usize, sums: &mut [Sums]) {
        let runs = Runs::new(start..start + activations.sizes()[1], self.group_size);
        with_codes!(self.dtype, |codes| dispatch!(|simd| {
            // A copy cannot be what the sums point to, so the loops need not read it again.
            let strip = &{ *self };
            InRegisters { simd, codes, strip, activations, runs }.add_to(sums);
        }));
    }

    /// Decodes `steps`, which are within one block, for many rows of activations to share.
    pub fn decode<'b>(&'b self, steps: Range<usize>, buffer: &'b mut [u8]) -> Block<'b> {
        let decoded: &mut [Sums] = cast_slice_mut(&mut buffer[..steps.len() * size_of::<Sums>()]);
        let runs = Runs::new(steps, self.group_size);
        with_codes!(self.dtype, |codes| dispatch!(|simd| {
            for (vector, panel) in self.panels.iter().enumerate() {
                panel.decode(simd, codes, runs, decoded, vector);
            }
        }));
        Block { strip: self, runs, decoded: decoded.as_flattened().as_flattened() }
    }

    /// Adds the `sums` of a run, times its group's scales, to the results at `corner`.
    #[inline(always)]
    fn add_scaled<S: Simd, const ROWS: usize, const WIDTH: usize>(
        &self,
        sums: tile::Sums<S, ROWS, WIDTH>,
        group: usize,
        results: &mut [Sums; ROWS],
        first: usize,
    ) {
        let simd = sums[0][0].simd();
        unrolled!(for vector in 0..WIDTH {
            let scales = self.panels[first + vector].scales;
            let scales = match self.scale_dtype {
                Dtype::Half => Half.decode(simd, load::<32, _>(scales, group)),
                Dtype::BFloat16 => BFloat16.decode(simd, load::<32, _>(scales, group)),
                _ => F32::from_array(simd, load::<64, _>(scales, group)),
            };
            unrolled!(for row in 0..ROWS {
                let result = &mut results[row][first + vector];
                *result =
                    sums[row][vector].mul_add(scales, F32::from_array(simd, *result)).to_array();
            });
        });
    }
}

/// One vector of a panel's table. Meanwhile it asks for the same of the next strip.
#[inline(always)]
fn load<const BYTES: usize, T: Pod>(table: &[u8], index: usize) -> T {
    let bytes = &table.as_chunks::<BYTES>().0[index];
    prefetch(bytes, VECTORS * table.len());
    must_cast(*bytes)
}

impl PanelBytes<'_> {
    #[inline(always)]
    fn zeros<S: Simd>(&self, simd: S, group: usize) -> Option<I32<S>> {
        let zeros = self.zeros.get(group)?;
        prefetch(zeros, VECTORS * size_of_val(self.zeros));
        Some(I32::from_i8(simd, *zeros))
    }

    /// Sets one `vector` of each step that is `decoded`.
    #[inline(always)]
    fn decode<S: Simd, C: Codes>(
        self,
        simd: S,
        codes: C,
        runs: Runs,
        decoded: &mut [Sums],
        vector: usize,
    ) {
        let mut decoded = decoded.iter_mut();
        for (group, steps) in runs {
            let zeros = self.zeros(simd, group).unwrap_or(I32::splat(simd, 0));
            for (step, decoded) in steps.zip(&mut decoded) {
                let ahead = (step + DEPTH) * (size_of::<C::Unit>() / NIBBLES);
                prefetch(self.codes, ahead);
                decoded[vector] = codes.of_panel(self.codes, step, zeros).to_array();
            }
        }
    }
}

/// The runs in a range of steps, each with its group.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    start: usize,
    end: usize,
    group: usize,
    group_end: usize,
    group_size: usize,
}

impl Runs {
    #[inline]
    pub fn new(Range { start, end }: Range<usize>, group_size: usize) -> Self {
        let group = start / group_size;
        Self { start, end, group, group_end: (group + 1) * group_size, group_size }
    }
}

impl Iterator for Runs {
    type Item = (usize, Range<usize>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.start >= self.end {
            return None;
        }
        if self.start == self.group_end {
            (self.group, self.group_end) = (self.group + 1, self.group_end + self.group_size);
        }
        let start = self.start;
        self.start = self.end.min(self.group_end).min((start / DEPTH + 1) * DEPTH);
        Some((self.group, start..self.start))
    }
}

/// Where multiply-adds are emulated, writing a loop out would add only code.
macro_rules! unrolled_if_roomy {
    ($simd:ty, $($loop:tt)+) => {
        if const { <$simd>::IS_ROOMY } {
            unrolled!($($loop)+)
        } else {
            #[allow(clippy::needless_range_loop, reason = "`unrolled!` takes only a range")]
            $($loop)+
        }
    };
}

/// A product whose runs are whole units.
struct InRegisters<'a, S, C> {
    simd: S,
    codes: C,
    strip: &'a Strip<'a>,
    activations: &'a Matrix<'a>,
    runs: Runs,
}

impl<S: Simd, C: Codes> InRegisters<'_, S, C> {
    #[inline(always)]
    fn add_to(&self, sums: &mut [Sums]) {
        let mut row = 0;
        if const { S::IS_ROOMY && C::IS_COMMON } {
            self.add_bands::<4>(sums, &mut row);
            self.add_bands::<2>(sums, &mut row);
        }
        self.add_bands::<1>(sums, &mut row);
    }

    /// Moves `row` on by bands of `ROWS`, in tiles that leave half of the registers for decoding.
    #[inline(always)]
    fn add_bands<const ROWS: usize>(&self, sums: &mut [Sums], row: &mut usize) {
        while let Some(results) = sums[*row..].first_chunk_mut() {
            if const { S::IS_ROOMY && 2 * ROWS * VECTORS <= S::REGISTERS } {
                self.add_tile::<ROWS, VECTORS>(results, [*row, 0]);
            } else {
                for vector in 0..VECTORS {
                    self.add_tile::<ROWS, 1>(results, [*row, vector]);
                }
            }
            *row += ROWS;
        }
    }

    /// ```text
    /// for each run:
    ///     prepare its group's zero points
    ///     for each unit, and each of its eight steps:
    ///         decode a vector of each panel, and add its products with each row's activation
    ///     add the sums, scaled, to the results
    /// ```
    #[inline(always)]
    fn add_tile<const ROWS: usize, const WIDTH: usize>(
        &self,
        results: &mut [Sums; ROWS],
        [first_row, first]: [usize; 2],
    ) {
        let Self { simd, codes, strip, runs, .. } = *self;
        let (skipped, count) = (runs.start / NIBBLES, (runs.end - runs.start) / NIBBLES);
        let mut rows: [&[[f32; NIBBLES]]; ROWS] = [&[]; ROWS];
        unrolled!(for row in 0..ROWS {
            let elements = self.activations.row(first_row + row).as_flattened();
            rows[row] = &elements.as_chunks().0[..count];
        });
        let mut units: [&[C::Unit]; WIDTH] = [&[]; WIDTH];
        unrolled!(for vector in 0..WIDTH {
            units[vector] = &cast_slice(strip.panels[first + vector].codes)[skipped..][..count];
        });
        let next_strip = VECTORS * strip.panels[0].codes.len();

        let zero = F32::splat(simd, 0.0);
        let mut zeros = [C::prepare(I32::splat(simd, 0)); WIDTH];
        for (group, steps) in runs {
            unrolled!(for vector in 0..WIDTH {
                if let Some(points) = strip.panels[first + vector].zeros(simd, group) {
                    zeros[vector] = C::prepare(points);
                }
            });
            let mut sums = [[zero; WIDTH]; ROWS];
            for unit in steps.start / NIBBLES - skipped..count.min(steps.end / NIBBLES - skipped) {
                unrolled!(for vector in 0..WIDTH {
                    prefetch_all(&units[vector][unit..=unit], next_strip);
                });
                unrolled_if_roomy!(
                    S,
                    for step in 0..NIBBLES {
                        let mut weights = [zero; WIDTH];
                        unrolled!(for vector in 0..WIDTH {
                            weights[vector] =
                                codes.of_unit(simd, &units[vector][unit], step, &zeros[vector]);
                        });
                        add_outer_product(
                            &mut sums,
                            #[inline(always)]
                            |row| rows[row][unit][step],
                            weights,
                        );
                    }
                );
            }
            strip.add_scaled(sums, group, results, first);
        }
    }
}

/// Up to [`DEPTH`] steps of a strip, as `f32` but not yet scaled.
pub(crate) struct Block<'a> {
    strip: &'a Strip<'a>,
    runs: Runs,
    decoded: &'a [f32],
}

impl Block<'_> {
    /// Adds the products with `activations`, which have a column for each step.
    pub fn multiply(&self, activations: &Matrix<'_>, sums: &mut [Sums]) {
        let weights =
            Panel::new(self.decoded, [self.decoded.len() / STRIP, VECTORS], [STRIP, LANES]);
        dispatch!(|simd| {
            let sizes = [sums.len(), VECTORS];
            let mut work = Shared { block: self, activations: *activations, weights, sums };
            for_each_tile(simd, sizes, &mut work);
        });
    }
}

/// A product with a block that all rows share.
struct Shared<'a> {
    block: &'a Block<'a>,
    activations: Matrix<'a>,
    weights: Panel<'a>,
    sums: &'a mut [Sums],
}

impl TileWork for Shared<'_> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize, const WIDTH: usize>(&mut self, simd: S, corner: [usize; 2]) {
        let Block { strip, runs, .. } = *self.block;
        let results = self.sums[corner[0]..].first_chunk_mut().expect("a tile is inside the sums");
        for (group, steps) in runs {
            let steps = steps.start - runs.start..steps.end - runs.start;
            let left = self.activations.transposed().rows(steps.clone()).transposed();
            let zeros = [[F32::splat(simd, 0.0); WIDTH]; ROWS];
            let sums = add_products(simd, zeros, &left, &self.weights.rows(steps), corner);
            strip.add_scaled::<S, ROWS, WIDTH>(sums, group, results, corner[1]);
        }
    }
}
