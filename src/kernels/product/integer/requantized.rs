//! Layers from bytes to bytes.

use core::array::from_fn;
use core::ops::Range;

use bytemuck::must_cast;

use super::{Ahead, Cover, Cursor, Layer, VECTOR};
use crate::kernels::lanes::SHIFT;
use crate::kernels::product::tile::TILE_VECTORS;
use crate::kernels::product::{Lanes, Results, Upcoming};
use crate::simd::dots::{Dots, Inputs, Multiplier, STEP, Sums};
use crate::simd::{F32, I32, LANES};

/// The left side. A row starts at a corner and comes in lines, as a patch of an image does.
#[derive(Clone, Copy)]
pub(crate) struct Patches<'a> {
    pub bytes: &'a [u8],
    pub corners: &'a [usize],
    /// Where each line starts in a row.
    pub lines: &'a [usize],
    pub steps: Steps,
}

/// What a line is.
#[derive(Clone, Copy)]
pub(crate) enum Steps {
    /// So many steps, in the multiplier's form, which all columns meet.
    Shared(usize),
    /// An unsigned byte for each column.
    Depthwise,
}

/// A strip of a layer: `clamp(round(fma(start + product, scale, bias)), bounds) + zero_point`.
pub(crate) struct Requantized<'a> {
    /// Its panels.
    pub weights: &'a [u8],
    pub starts: [[i32; LANES]; TILE_VECTORS],
    pub scales: [Lanes; TILE_VECTORS],
    pub biases: [Lanes; TILE_VECTORS],
    pub bounds: [f32; 2],
    pub zero_point: i32,
}

impl Steps {
    /// The bytes of a panel, for so many `lines`.
    pub fn panel_bytes(self, lines: usize) -> usize {
        match self {
            Self::Shared(steps) => lines * steps * 2 * VECTOR,
            Self::Depthwise => lines * LANES,
        }
    }
}

impl Requantized<'_> {
    pub fn multiply(
        &self,
        multiplier: Multiplier,
        left: &Patches<'_>,
        results: &mut Results<'_, u8>,
        upcoming: Upcoming,
    ) {
        let [rows, columns] = results.sizes();
        let (vectors, panel) = (columns.div_ceil(LANES), left.steps.panel_bytes(left.lines.len()));
        assert!(left.corners.len() == rows && vectors * panel <= self.weights.len());
        let (steps, line) = match left.steps {
            Steps::Shared(steps) => {
                let step = multiplier.form().size() * STEP;
                (steps, steps.saturating_sub(1) * step + size_of::<Inputs>())
            }
            Steps::Depthwise => (1, vectors * LANES),
        };
        let last = |places: &[usize]| places.iter().copied().max().unwrap_or(0);
        let reach = last(left.corners).saturating_add(last(left.lines)).saturating_add(line);
        assert!(reach <= left.bytes.len());
        let checked = Checked { strip: self, left: *left, steps, panel, results: results.all() };
        match left.steps {
            Steps::Shared(_) => multiplier.run(Cover(Kind::<false>(checked), upcoming)),
            Steps::Depthwise => multiplier.run(Cover(Kind::<true>(checked), upcoming)),
        }
    }
}

/// The arguments of [`Requantized::multiply`], which found all that a tile reads in its memory.
struct Checked<'a> {
    strip: &'a Requantized<'a>,
    left: Patches<'a>,
    /// Those of a line.
    steps: usize,
    /// The bytes of a panel.
    panel: usize,
    results: Results<'a, u8>,
}

struct Kind<'a, const IS_DEPTHWISE: bool>(Checked<'a>);

impl<const IS_DEPTHWISE: bool> Layer for Kind<'_, IS_DEPTHWISE> {
    #[inline(always)]
    fn sizes(&self) -> [usize; 3] {
        let [rows, columns] = self.0.results.sizes();
        [rows, columns.div_ceil(LANES), self.0.left.lines.len() * self.0.steps]
    }

    #[inline(always)]
    fn tile<D: Dots, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        dots: D,
        rows: Range<usize>,
        [first, apart]: [usize; 2],
        ahead: Ahead,
    ) {
        let Self(this) = self;
        // A strip is one tile of the widest kind.
        debug_assert!(VECTORS == 1 || apart == 1);
        assert!((first + VECTORS - 1) * LANES < this.results.sizes()[1]);
        let own = &this.left.corners[rows.clone()];
        let corners = match own.first_chunk::<ROWS>() {
            Some(whole) => *whole,
            None => from_fn(|row| own[row.min(own.len() - 1)]),
        };
        let starts = &this.strip.starts[first..][..VECTORS];
        let mut sums = [from_fn(|vector| I32::from_array(dots.simd(), starts[vector])); ROWS];
        if IS_DEPTHWISE {
            this.add_taps::<D, ROWS, VECTORS>(dots, &mut sums, corners, first);
        } else {
            this.add_lines::<D, ROWS, VECTORS>(dots, &mut sums, corners, first, ahead);
        }
        this.store::<D, ROWS, VECTORS>(sums, rows, first);
    }
}

impl Checked<'_> {
    #[inline(always)]
    fn add_lines<D: Dots, const ROWS: usize, const VECTORS: usize>(
        &self,
        dots: D,
        sums: &mut Sums<D, ROWS, VECTORS>,
        corners: [usize; ROWS],
        first: usize,
        ahead: Ahead,
    ) {
        let panel = self.panel;
        let panels = Cursor::new(self.strip.weights).skip(first * panel);
        dots.rearrange(sums);
        for (index, &line) in self.left.lines.iter().enumerate() {
            // Carrying these over from the line before would cost each step two more additions.
            let (mut weights, mut ahead) =
                (panels.skip(index * self.steps * 2 * VECTOR), ahead.after(index * self.steps));
            let mut inputs = Cursor::new(self.left.bytes).skip(line);
            for _ in 0..self.steps {
                dots.add_signed(
                    sums,
                    // SAFETY: it is a step of a line from a corner, which was checked.
                    #[inline(always)]
                    |row| unsafe { inputs.at(corners[row]) },
                    // SAFETY: the weights have a panel for each vector, with all steps of all lines.
                    #[inline(always)]
                    |vector, half| unsafe {
                        weights.weights(dots.simd(), vector * panel + half * VECTOR, ROWS == 1)
                    },
                );
                (inputs, weights) = (inputs.skip(D::FORM.size() * STEP), weights.skip(2 * VECTOR));
                if ROWS > 1 {
                    ahead.step();
                }
            }
        }
        dots.rearrange(sums);
    }

    #[inline(always)]
    fn add_taps<D: Dots, const ROWS: usize, const VECTORS: usize>(
        &self,
        dots: D,
        sums: &mut Sums<D, ROWS, VECTORS>,
        corners: [usize; ROWS],
        first: usize,
    ) {
        let mut weights = Cursor::new(self.strip.weights).skip(first * self.panel);
        for &tap in self.left.lines {
            let inputs = Cursor::new(self.left.bytes).skip(tap + first * LANES);
            unrolled!(for vector in 0..VECTORS {
                // SAFETY: the weights have a panel for each vector, with all taps.
                let factors = must_cast(*unsafe { weights.at::<LANES>(vector * self.panel) });
                unrolled!(for row in 0..ROWS {
                    // SAFETY: it is a vector of a line from a corner, which was checked.
                    let inputs = *unsafe { inputs.at(corners[row] + vector * LANES) };
                    sums[row][vector] = dots.add_each(sums[row][vector], inputs, factors);
                });
            });
            weights = weights.skip(LANES);
        }
    }

    #[inline(always)]
    fn store<D: Dots, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        sums: Sums<D, ROWS, VECTORS>,
        rows: Range<usize>,
        first: usize,
    ) {
        let (simd, strip, mut codes) =
            (sums[0][0].simd(), self.strip, [[[0; LANES]; VECTORS]; ROWS]);
        let [min, max] = [F32::splat(simd, strip.bounds[0]), F32::splat(simd, strip.bounds[1])];
        unrolled!(for vector in 0..VECTORS {
            let scale = F32::from_array(simd, strip.scales[first + vector]);
            let bias = F32::from_array(simd, strip.biases[first + vector]);
            unrolled!(for row in 0..ROWS {
                let clamped = sums[row][vector].to_f32().mul_add(scale, bias).max(min).min(max);
                codes[row][vector] = ((clamped + SHIFT).to_bits() + strip.zero_point).low_u8();
            });
        });
        let columns = first * LANES..self.results.sizes()[1].min((first + VECTORS) * LANES);
        let mut results = self.results.part(rows, columns);
        if results.sizes() == [ROWS, VECTORS * LANES] {
            unrolled!(for row in 0..ROWS {
                results.row(row).copy_from_slice(codes[row].as_flattened());
            });
        } else {
            store_part(codes.as_flattened().as_flattened(), VECTORS * LANES, results);
        }
    }
}

#[inline(never)]
fn store_part(codes: &[u8], pitch: usize, mut results: Results<'_, u8>) {
    let [rows, columns] = results.sizes();
    (0..rows).for_each(|row| results.row(row).copy_from_slice(&codes[row * pitch..][..columns]));
}
