//! Narrow weights in panels: decoding a run of them for the register tile, or feeding that tile's
//! step straight from their codes.
//!
//! Every result is summed in one order, whichever way it goes:
//!
//! ```text
//! cut the depth into runs, at each multiple of the group size and of DEPTH
//! for each run:
//!     sum = 0, and for each step: sum = fma(activation, code - zero_point, sum)
//!     result = fma(sum, scale, result)
//! ```

use core::ops::Range;

use bytemuck::{Pod, cast_slice, must_cast};

use super::codes::{Codes, NIBBLES, with_codes};
use super::tile::{TILE_VECTORS, add_outer_product};
use super::{Lanes, Matrix};
use crate::ET_ScalarType as Dtype;
use crate::kernels::lanes::{BFloat16, Codec, Half};
use crate::simd::{F32, I32, LANES, Simd, dispatch, prefetch, prefetch_all};

/// The most steps that are decoded at once. A strip of so many fits in the first cache.
pub(crate) const DEPTH: usize = 128;
/// Up to this many rows of input, decoding again for each few is sooner than sharing a block: on
/// AVX2 by a quarter for eight rows, and by more for fewer.
const FEW_ROWS: usize = 11;
/// The panels that are decoded side by side in the registers.
const PAIR: usize = 2;

/// The packed weights of 16 columns of the output.
#[derive(Clone, Copy)]
pub(crate) struct PanelBytes<'a> {
    pub codes: &'a [u8],
    /// A vector for each group.
    pub scales: &'a [u8],
    /// Likewise, or empty.
    pub zeros: &'a [[i8; LANES]],
}

/// The packed weights of some neighbouring columns.
#[derive(Clone, Copy)]
pub(crate) struct Strip<'a> {
    pub panels: &'a [PanelBytes<'a>],
    /// That of the packed tensor: `Int` for 4-bit codes.
    pub dtype: Dtype,
    pub scale_dtype: Dtype,
    pub group_size: usize,
}

/// Whether [`Strip::add_products`] serves so many `rows` of input.
pub(crate) fn decodes_in_registers(dtype: Dtype, group_size: usize, rows: usize) -> bool {
    fn most_rows<C: Codes>(_: C) -> usize {
        if C::IS_COMMON { FEW_ROWS } else { 1 }
    }
    dtype != Dtype::Float
        && group_size.is_multiple_of(NIBBLES)
        && rows <= with_codes!(dtype, |codes| most_rows(codes))
}

impl Strip<'_> {
    /// Adds the products with `activations`, whose first column is step `start`, a multiple of
    /// [`DEPTH`]. A row of `sums` has a vector for each panel. The weights never leave the registers.
    pub fn add_products(&self, activations: &Matrix<'_>, start: usize, sums: &mut [Lanes]) {
        let runs = Runs::new(start..start + activations.sizes()[1], self.group_size);
        with_codes!(self.dtype, |codes| dispatch!(|simd| {
            // A copy cannot be what the sums point to, so the loops need not read it again.
            InRegisters { simd, codes, strip: *self, activations, runs }.add_to(sums);
        }));
    }

    /// Fills `decoded` with a row of vectors for each of the `steps` of a run, not yet scaled.
    pub fn decode(&self, steps: Range<usize>, decoded: &mut [Lanes]) {
        let (group, pitch) = (steps.start / self.group_size, self.panels.len());
        with_codes!(self.dtype, |codes| dispatch!(|simd| {
            for (vector, panel) in self.panels.iter().enumerate() {
                let decoded = decoded[vector..].iter_mut().step_by(pitch);
                panel.decode(simd, codes, group, steps.clone(), decoded);
            }
        }));
    }

    /// Sets a vector of `scales` for each panel to those of the group that has `step`.
    pub fn read_scales(&self, step: usize, scales: &mut [Lanes]) {
        let group = step / self.group_size;
        dispatch!(|simd| for (panel, scales) in self.panels.iter().zip(&mut *scales) {
            *scales = panel.scales(simd, self.scale_dtype, group).to_array();
        });
    }
}

/// One vector of a panel's table. Meanwhile it asks for the same of the next strip.
#[inline(always)]
fn load<const BYTES: usize, T: Pod>(table: &[u8], index: usize) -> T {
    let bytes = &table.as_chunks::<BYTES>().0[index];
    prefetch(bytes, TILE_VECTORS * table.len());
    must_cast(*bytes)
}

impl PanelBytes<'_> {
    #[inline(always)]
    pub(super) fn scales<S: Simd>(&self, simd: S, dtype: Dtype, group: usize) -> F32<S> {
        match dtype {
            Dtype::Half => Half.decode(simd, load::<32, _>(self.scales, group)),
            Dtype::BFloat16 => BFloat16.decode(simd, load::<32, _>(self.scales, group)),
            _ => F32::from_array(simd, load::<64, _>(self.scales, group)),
        }
    }

    #[inline(always)]
    fn zeros<S: Simd>(&self, simd: S, group: usize) -> Option<I32<S>> {
        let zeros = self.zeros.get(group)?;
        prefetch(zeros, PAIR * size_of_val(self.zeros));
        Some(I32::from_i8(simd, *zeros))
    }

    #[inline(always)]
    fn decode<'d, S: Simd, C: Codes>(
        self,
        simd: S,
        codes: C,
        group: usize,
        steps: Range<usize>,
        decoded: impl Iterator<Item = &'d mut Lanes>,
    ) {
        let zeros = self.zeros(simd, group).unwrap_or(I32::splat(simd, 0));
        for (step, decoded) in steps.zip(decoded) {
            prefetch(self.codes, (step + DEPTH) * (size_of::<C::Unit>() / NIBBLES));
            *decoded = codes.of_panel(self.codes, step, zeros).to_array();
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
    strip: Strip<'a>,
    activations: &'a Matrix<'a>,
    runs: Runs,
}

impl<S: Simd, C: Codes> InRegisters<'_, S, C> {
    #[inline(always)]
    fn add_to(&self, sums: &mut [Lanes]) {
        let panels = self.strip.panels.len();
        for first in (0..panels).step_by(PAIR) {
            let (pair, mut row) = (first..panels.min(first + PAIR), 0);
            if const { S::IS_ROOMY && C::IS_COMMON } {
                self.add_bands::<4>(sums, &mut row, &pair);
                self.add_bands::<2>(sums, &mut row, &pair);
            }
            self.add_bands::<1>(sums, &mut row, &pair);
        }
    }

    /// Moves `row` on by bands of `ROWS`, in tiles that leave half of the registers for decoding.
    #[inline(always)]
    fn add_bands<const ROWS: usize>(
        &self,
        sums: &mut [Lanes],
        row: &mut usize,
        pair: &Range<usize>,
    ) {
        while *row + ROWS <= self.activations.sizes()[0] {
            if const { S::IS_ROOMY && 2 * ROWS * PAIR <= S::REGISTERS } && pair.len() == PAIR {
                self.add_tile::<ROWS, PAIR>(sums, [*row, pair.start]);
            } else {
                for vector in pair.clone() {
                    self.add_tile::<ROWS, 1>(sums, [*row, vector]);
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
        results: &mut [Lanes],
        [first_row, first]: [usize; 2],
    ) {
        let Self { simd, codes, strip, runs, .. } = *self;
        let (panels, pitch) = (&strip.panels[first..][..WIDTH], strip.panels.len());
        let (skipped, count) = (runs.start / NIBBLES, (runs.end - runs.start) / NIBBLES);
        let mut rows: [&[[f32; NIBBLES]]; ROWS] = [&[]; ROWS];
        unrolled!(for row in 0..ROWS {
            let elements = self.activations.row(first_row + row).as_flattened();
            rows[row] = &elements.as_chunks().0[..count];
        });
        let mut units: [&[C::Unit]; WIDTH] = [&[]; WIDTH];
        unrolled!(for vector in 0..WIDTH {
            units[vector] = &cast_slice(panels[vector].codes)[skipped..][..count];
        });
        let next_pair = PAIR * panels[0].codes.len();

        let zero = F32::splat(simd, 0.0);
        let mut zeros = [C::prepare(I32::splat(simd, 0)); WIDTH];
        for (group, steps) in runs {
            unrolled!(for vector in 0..WIDTH {
                if let Some(points) = panels[vector].zeros(simd, group) {
                    zeros[vector] = C::prepare(points);
                }
            });
            let mut sums = [[zero; WIDTH]; ROWS];
            for unit in steps.start / NIBBLES - skipped..count.min(steps.end / NIBBLES - skipped) {
                unrolled!(for vector in 0..WIDTH {
                    prefetch_all(&units[vector][unit..=unit], next_pair);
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
            unrolled!(for vector in 0..WIDTH {
                let scales = panels[vector].scales(simd, strip.scale_dtype, group);
                unrolled!(for row in 0..ROWS {
                    let result = &mut results[(first_row + row) * pitch + first + vector];
                    let prior = F32::from_array(simd, *result);
                    *result = sums[row][vector].mul_add(scales, prior).to_array();
                });
            });
        }
    }
}
