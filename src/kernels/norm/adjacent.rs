//! Norms of rows of `f32` that lie one after another, with the bits of [`rows`](super::rows).
//!
//! Several rows are measured before any is written. A short row would otherwise spend most of its
//! time waiting for its own sum, root and quotient.

use core::iter::zip;

use super::activate;
use super::line::map_line;
use super::moments::{Normalizer, to_single};
use crate::Activation;
use crate::kernels::row::PAGE_BYTES;
use crate::simd::{F32, LANES, Shuffle, Simd, dispatch};
use crate::tensor::axes::steps;

/// So many elements stay in the first cache from one pass to the next, with their results.
const CACHED: usize = 2048;

/// The rough mean, the slip and the rstd of each row of a batch, which has a lane for each.
type Measures = [[f32; LANES]; 3];

/// How rows of `len` elements are normalised.
pub(crate) struct Rows<'a> {
    pub normalizer: Normalizer,
    pub len: usize,
    /// So many elements in a row share a weight and a bias.
    pub area: usize,
    /// After so many rows the weights and biases start again.
    pub groups: usize,
    pub weight: Option<&'a [f32]>,
    pub bias: Option<&'a [f32]>,
    pub activation: Activation,
}

impl Rows<'_> {
    /// Normalises the rows from number `first` on. `stats` are empty, or get each mean and rstd.
    pub fn run(&self, first: usize, x: &[f32], out: &mut [f32], [means, rstds]: [&mut [f32]; 2]) {
        let Self { len, area, .. } = *self;
        let (parameters, mut measures) = (len / area, Measures::default());
        for batch in steps(0..x.len() / len, (CACHED / len).clamp(1, LANES)) {
            let elements = batch.start * len..batch.end * len;
            let (x, out) = (&x[elements.clone()], &mut out[elements]);
            self.measure(x, batch.len(), &mut measures);
            if !means.is_empty() {
                let [roughs, slips, own] = &measures;
                for (mean, (rough, slip)) in zip(&mut means[batch.clone()], zip(roughs, slips)) {
                    *mean = rough + slip;
                }
                zip(&mut rstds[batch.clone()], own).for_each(|(rstd, own)| *rstd = *own);
            }
            // A batch is one part, unless it is a long row. Then a part has whole planes, or lies in one.
            let own = (first + batch.start) % self.groups * parameters;
            for planes in steps(0..x.len(), area.max(CACHED / area * area)) {
                for part in steps(planes, CACHED) {
                    let (own, len) = (own + part.start / area, len.min(part.len()));
                    let (x, out) = (&x[part.clone()], &mut out[part]);
                    self.write(&measures, [len, own, self.groups * parameters], x, out);
                    activate(self.activation, out);
                }
            }
        }
    }

    #[inline(never)]
    fn measure(&self, x: &[f32], rows: usize, [roughs, slips, rstds]: &mut Measures) {
        let Self { normalizer, len, .. } = *self;
        let share = 1.0 / len as f64;
        dispatch!(|simd| {
            for row in 0..rows.min(LANES) {
                let x = &x[row * len..][..len];
                let moments = normalizer.moments(
                    share,
                    to_single,
                    #[inline(always)]
                    |rough| sums(simd, x, rough as f32),
                );
                (roughs[row], slips[row]) = (moments.rough as f32, moments.slip as f32);
                rstds[row] = normalizer.spread(moments.variance) as f32;
            }
            *rstds = F32::from_array(simd, *rstds).sqrt().recip().to_array();
        });
    }

    /// Writes rows of `len` elements. Their weights and biases start at number `own` of `all`.
    #[inline(never)]
    fn write(&self, measures: &Measures, [len, own, all]: [usize; 3], x: &[f32], out: &mut [f32]) {
        let Self { area, weight, bias, .. } = *self;
        dispatch!(|simd| {
            let (mut own, mut start) = (own, 0);
            for (&rough, (&slip, &rstd)) in zip(&measures[0], zip(&measures[1], &measures[2])) {
                if start == x.len() {
                    break;
                }
                let (x, out) = (&x[start..][..len], &mut out[start..][..len]);
                macro_rules! write {
                    ([$($input:expr),+], $out:expr, |$y:ident $(, $other:ident)*| $result:expr) => {
                        map_line(simd, [$($input),+], $out, #[inline(always)] |[x $(, $other)*]| {
                            let $y = (x - rough - slip) * rstd;
                            $result
                        })
                    };
                }
                if area > 1 {
                    for plane in steps(0..len, area) {
                        // Adding -0 changes nothing, not even a zero's sign.
                        let w = weight.map_or(1.0, |weight| weight[own]);
                        let b = bias.map_or(-0.0, |bias| bias[own]);
                        write!([&x[plane.clone()]], &mut out[plane], |y| y * w + b);
                        own += 1;
                    }
                } else {
                    match (weight, bias) {
                        (Some(w), Some(b)) => {
                            write!([x, &w[own..], &b[own..]], out, |y, w, b| y * w + b)
                        }
                        (Some(w), None) => write!([x, &w[own..]], out, |y, w| y * w),
                        (None, Some(b)) => write!([x, &b[own..]], out, |y, b| y + b),
                        (None, None) => write!([x], out, |y| y),
                    }
                    own += len;
                }
                (own, start) = (if own == all { 0 } else { own }, start + len);
            }
        });
    }
}

/// The sums of `x - rough` and of its square, in the order of a [`pass`](crate::kernels::row::pass).
#[inline(always)]
fn sums<S: Simd>(simd: S, x: &[f32], rough: f32) -> [f64; 2] {
    let (zero, mut totals) = (F32::splat(simd, 0.0), [0.0; 2]);
    for page in x.chunks(PAGE_BYTES / size_of::<f32>()) {
        let (vectors, rest) = page.as_chunks::<LANES>();
        let (mut slips, mut squares) = (zero, zero);
        for &lanes in vectors {
            let slip = F32::from_array(simd, lanes) - rough;
            (slips, squares) = (slips + slip, squares + slip * slip);
        }
        if !rest.is_empty() {
            // A short page has its elements in the first lanes here, and in the last in a pass.
            // Turning the lanes about changes no pair that their sum adds.
            let slip = match !vectors.is_empty() {
                true => {
                    let last = F32::load_first(simd, &page[page.len() - LANES..]);
                    zero.splice(LANES - rest.len(), last - rough)
                }
                false => (F32::load_first(simd, rest) - rough).splice(rest.len(), zero),
            };
            (slips, squares) = (slips + slip, squares + slip * slip);
        }
        totals[0] += f64::from(slips.reduce_sum());
        totals[1] += f64::from(squares.reduce_sum());
    }
    totals
}
