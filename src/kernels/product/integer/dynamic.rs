//! Layers from floats to floats, whose inputs were quantized for this call.
//!
//! ```text
//! result = shift * row_sum, where the inputs have a zero point
//! for each run of the depth:
//!     sum = Σ input * code, in integers, less zero_point * Σ input
//!     result = fma(sum * the input's scale, the weight's scale, result)
//! ```
//!
//! A sum of nibbles is small. So it starts from the bits of [`LIFT`], and then is the float
//! `LIFT + sum` with no conversion. The multiply-add with the input's scale takes that out again, exactly.

use core::array::from_fn;
use core::ops::Range;

use bytemuck::must_cast;

use super::{Ahead, Cover, Cursor, Layer, VECTOR};
use crate::kernels::product::packed::Strip;
use crate::kernels::product::tile::Sums as Floats;
use crate::kernels::product::{Epilogue, Lanes, NIBBLE_OFFSET, Results, Sink, Upcoming};
use crate::simd::dots::{Dots, Form, Inputs, Multiplier, NIBBLE_RUN, STEP, Sums};
use crate::simd::{F32, I32, LANES};

/// Floats within 2^22 of this are the whole numbers.
const LIFT: f32 = 12_582_912.0;

/// What a run of a row has besides its codes, as the workspace holds it.
pub(crate) struct Header(pub [u8; Self::BYTES]);

impl Header {
    pub const BYTES: usize = 16;

    /// For a run with this `scale` whose codes have this `sum`, of a row with this `zero_point`.
    #[inline(always)]
    pub fn new(rows: &QuantizedRows, scale: f32, sum: i32, zero_point: f32) -> Self {
        if rows.has_nibbles {
            // With two bits fewer, its product with `LIFT` is exact.
            let scale = f32::from_bits(scale.to_bits().wrapping_add(2) & !3);
            let (scale, unlift) = match -LIFT * scale {
                unlift if unlift.is_finite() => (scale, unlift),
                _ => (f32::NAN, f32::NAN),
            };
            let start = LIFT.to_bits().wrapping_add_signed(-NIBBLE_OFFSET * sum);
            return Self(must_cast([f32::from_bits(start), scale, unlift, -scale * zero_point]));
        }
        let shift = -scale * zero_point;
        let start = if rows.form == Form::Unsigned { -128 * sum } else { 0 };
        Self(must_cast([start as u32, scale.to_bits(), (-sum as f32).to_bits(), shift.to_bits()]))
    }

    /// What a sum starts from, which undoes the offset of unsigned weights.
    const START: usize = 0;
    const SCALE: usize = 4;
    /// For bytes.
    const NEGATED_SUM: usize = 8;
    /// For nibbles.
    const UNLIFT: usize = 8;
    const SHIFT: usize = 12;
}

/// How the workspace holds a row: a [`Header`] for each run, and then its codes.
#[derive(Clone, Copy)]
pub(crate) struct QuantizedRows {
    /// The bytes from row to row.
    pub pitch: usize,
    /// Those of a row, and of a run.
    pub steps: usize,
    pub run_steps: usize,
    /// If so, a step has its even terms first, as a word of weights has them in its low nibbles.
    pub has_nibbles: bool,
    pub form: Form,
}

impl QuantizedRows {
    #[inline(always)]
    pub fn runs(&self) -> usize {
        self.steps.div_ceil(self.run_steps)
    }

    /// The bytes of a step's codes.
    #[inline(always)]
    pub fn step_bytes(&self) -> usize {
        if self.has_nibbles { STEP } else { self.form.size() * STEP }
    }
}

/// Some rows and a strip of weights, whose groups are whole runs.
pub(crate) struct Dynamic<'a> {
    pub layout: &'a QuantizedRows,
    pub bytes: &'a [u8],
    pub strip: &'a Strip<'a>,
    /// The strip's panels.
    pub weights: &'a [u8],
    /// The sums of its rows, if the inputs have zero points.
    pub row_sums: Option<&'a [Lanes]>,
}

impl Dynamic<'_> {
    pub fn multiply(
        &self,
        multiplier: Multiplier,
        epilogue: &Epilogue<'_>,
        results: &mut Results<'_>,
        upcoming: Upcoming,
    ) {
        let (layout, [rows, columns]) = (self.layout, results.sizes());
        let (vectors, runs) = (columns.div_ceil(LANES), layout.runs());
        let panel = layout.steps * if layout.has_nibbles { VECTOR } else { 2 * VECTOR };
        assert!(vectors * panel <= self.weights.len() && multiplier.form() == layout.form);
        let row = runs * Header::BYTES + layout.steps * layout.step_bytes() + size_of::<Inputs>();
        assert!(row <= layout.pitch && rows.saturating_mul(layout.pitch) <= self.bytes.len());
        debug_assert!(!layout.has_nibbles || layout.run_steps * STEP <= NIBBLE_RUN);
        let checked = Checked {
            layer: self,
            layout: *layout,
            sizes: [rows, vectors, layout.steps],
            runs,
            runs_a_group: self.strip.group_size.div_ceil(layout.run_steps * STEP),
            panel,
            sink: Sink::new(epilogue, results),
        };
        match layout.has_nibbles {
            true => multiplier.run(Cover(Kind::<true>(checked), upcoming)),
            false => multiplier.run(Cover(Kind::<false>(checked), upcoming)),
        }
    }
}

/// The arguments of [`Dynamic::multiply`], which found all that a tile reads in its memory.
struct Checked<'a> {
    layer: &'a Dynamic<'a>,
    layout: QuantizedRows,
    sizes: [usize; 3],
    runs: usize,
    runs_a_group: usize,
    /// The bytes of a panel.
    panel: usize,
    sink: Sink<'a>,
}

struct Kind<'a, const HAS_NIBBLES: bool>(Checked<'a>);

impl<const HAS_NIBBLES: bool> Layer for Kind<'_, HAS_NIBBLES> {
    #[inline(always)]
    fn sizes(&self) -> [usize; 3] {
        self.0.sizes
    }

    #[inline(always)]
    fn tile<D: Dots, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        dots: D,
        rows: Range<usize>,
        [first, apart]: [usize; 2],
        mut ahead: Ahead,
    ) {
        let Checked { layer, layout, sizes, runs, runs_a_group, panel, ref sink } = self.0;
        assert!(
            rows.start < rows.end
                && rows.end <= sizes[0]
                && first + (VECTORS - 1) * apart < sizes[1]
        );
        let (simd, place) = (dots.simd(), |vector: usize| first + vector * apart);
        let panels: [_; VECTORS] = from_fn(|vector| layer.strip.panels[place(vector)]);
        let starts: [_; ROWS] = from_fn(|row| (rows.start + row).min(rows.end - 1) * layout.pitch);
        let mut headers = Cursor::new(layer.bytes);
        let mut inputs = headers.skip(runs * Header::BYTES);
        let mut weights = Cursor::new(layer.weights).skip(first * panel);
        macro_rules! field {
            ($row:expr, $field:ident) => {
                // SAFETY: it is in a header of one of the rows, or in the padding of an empty row.
                must_cast(*unsafe { headers.at::<4>(starts[$row] + Header::$field) })
            };
        }

        let mut results: Floats<_, ROWS, VECTORS> = [[F32::splat(simd, 0.0); VECTORS]; ROWS];
        if let Some(row_sums) = layer.row_sums.filter(|_| runs > 0) {
            unrolled!(for row in 0..ROWS {
                let shift: f32 = field!(row, SHIFT);
                unrolled!(for vector in 0..VECTORS {
                    results[row][vector] = F32::from_array(simd, row_sums[place(vector)]) * shift;
                });
            });
        }
        let (mut left, mut group, mut turn) = (layout.steps, 0, 0);
        while left > 0 {
            let steps = left.min(layout.run_steps);
            let mut sums = [[I32::splat(simd, 0); VECTORS]; ROWS];
            if const { if HAS_NIBBLES { !D::IS_NARROW } else { matches!(D::FORM, Form::Unsigned) } }
            {
                unrolled!(for row in 0..ROWS {
                    sums[row] = [I32::splat(simd, field!(row, START)); VECTORS];
                });
                dots.rearrange(&mut sums);
            }
            macro_rules! step {
                () => {{
                    let (inputs, weights) = (&mut inputs, &mut weights);
                    // SAFETY: the rows and the panels have as many steps as the runs together.
                    unsafe {
                        Self::step::<D, _, _>(
                            dots,
                            &mut sums,
                            &starts,
                            inputs,
                            weights,
                            apart * panel,
                        )
                    };
                    if ROWS > 1 {
                        ahead.step();
                    }
                }};
            }
            if const { HAS_NIBBLES && D::IS_NARROW && ROWS > 2 } && steps == NIBBLE_RUN / STEP {
                unrolled!(for _step in 0..4 {
                    step!()
                });
            } else {
                for _ in 0..steps {
                    step!();
                }
            }
            dots.rearrange(&mut sums);
            let mut terms = results;
            unrolled!(for row in 0..ROWS {
                unrolled!(for vector in 0..VECTORS {
                    let sum = sums[row][vector];
                    terms[row][vector] = match (HAS_NIBBLES, D::IS_NARROW) {
                        (true, true) => {
                            F32::from_bits(dots.widen(sum) + I32::splat(simd, field!(row, START)))
                        }
                        (true, false) => F32::from_bits(sum),
                        (false, _) => sum.to_f32(),
                    };
                });
            });
            if !panels[0].zeros.is_empty() {
                unrolled!(for vector in 0..VECTORS {
                    let zeros = I32::from_i8(simd, panels[vector].zeros[group]).to_f32();
                    unrolled!(for row in 0..ROWS {
                        let negated = if HAS_NIBBLES {
                            let start = F32::from_bits(I32::splat(simd, field!(row, START)));
                            (start - LIFT) / NIBBLE_OFFSET as f32
                        } else {
                            F32::splat(simd, field!(row, NEGATED_SUM))
                        };
                        terms[row][vector] = zeros.mul_add(negated, terms[row][vector]);
                    });
                });
            }
            unrolled!(for vector in 0..VECTORS {
                let scales = panels[vector].scales(simd, layer.strip.scale_dtype, group);
                unrolled!(for row in 0..ROWS {
                    let (term, [scale, unlift]): (_, [f32; 2]) =
                        (terms[row][vector], [field!(row, SCALE), field!(row, UNLIFT)]);
                    let term = if HAS_NIBBLES { term.mul_add(scale, unlift) } else { term * scale };
                    results[row][vector] = term.mul_add(scales, results[row][vector]);
                });
            });
            (left, headers, turn) = (left - steps, headers.skip(Header::BYTES), turn + 1);
            if turn == runs_a_group {
                (group, turn) = (group + 1, 0);
            }
        }
        if ROWS > 1 {
            return sink.store(results, 0..rows.len(), [rows.start, first]);
        }
        unrolled!(for vector in 0..VECTORS {
            sink.store([[results[0][vector]]], 0..1, [rows.start, place(vector)]);
        });
    }
}

impl<const HAS_NIBBLES: bool> Kind<'_, HAS_NIBBLES> {
    /// Adds a step, and moves past it.
    ///
    /// # Safety
    ///
    /// `inputs` must have it at each of `starts`, and `weights` in panels that are `panel` bytes apart.
    #[inline(always)]
    unsafe fn step<D: Dots, const ROWS: usize, const VECTORS: usize>(
        dots: D,
        sums: &mut Sums<D, ROWS, VECTORS>,
        starts: &[usize; ROWS],
        inputs: &mut Cursor<'_>,
        weights: &mut Cursor<'_>,
        panel: usize,
    ) {
        let (rows, codes) = (*inputs, *weights);
        // SAFETY: the caller said so.
        let rows = |row: usize| unsafe { rows.at(starts[row]) };
        macro_rules! add {
            ($method:ident, |$half:ident| $index:expr, |$words:ident| $body:expr) => {
                dots.$method(
                    sums,
                    rows,
                    #[inline(always)]
                    |vector, $half| {
                        let (offset, is_streamed) =
                            (vector * panel + $index * VECTOR, ROWS == 1 && $half == $index);
                        // SAFETY: the caller said so, and a step of bytes has two vectors.
                        let $words = unsafe { codes.weights(dots.simd(), offset, is_streamed) };
                        $body
                    },
                )
            };
        }
        if HAS_NIBBLES {
            add!(add_unsigned, |half| 0, |words| (words >> (4 * half as u32)) & 0x0f0f_0f0f);
            (*inputs, *weights) = (inputs.skip(STEP), weights.skip(VECTOR));
            return;
        }
        if const { matches!(D::FORM, Form::Unsigned) } {
            add!(add_unsigned, |half| half, |words| words ^ 0x8080_8080_u32 as i32);
        } else {
            add!(add_signed, |half| half, |words| words);
        }
        (*inputs, *weights) = (inputs.skip(D::FORM.size() * STEP), weights.skip(2 * VECTOR));
    }
}
