//! Dot products of a few rows with the rows of a matrix, which is read once and where it lies.
//!
//! The register tile would need that matrix transposed, which takes longer than a few rows do. Here
//! lane `l` takes terms `l`, `l + 16` and so on, each by a fused multiply-add. Then lanes 8 apart are
//! added, and those 4, 2 and 1 apart.

use bytemuck::{Pod, Zeroable};

use super::{Epilogue, Matrix, Prior, Results, Upcoming};
use crate::ET_ScalarType as Dtype;
use crate::kernels::float8::{Decoder, with_decoder};
use crate::kernels::lanes::{self, Codec};
use crate::simd::{F32, LANES, Simd, dispatch};
use crate::tensor::Memory;

/// The most rows on the left.
pub(crate) const MOST_ROWS: usize = 8;

/// Rows of adjacent floats, of 8 to 32 bits. Each gives a column of the results.
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a> {
    pub memory: Memory<'a>,
    pub dtype: Dtype,
    /// The first element of the first, and the elements from one to the next.
    pub start: isize,
    pub stride: isize,
}

/// Sets `results` to `left · linesᵀ` times the scale of `epilogue`, or adds that to them if they are
/// its prior. The rest of it does not apply. For each line, this fetches a row of both `upcoming`.
#[inline(never)]
pub(crate) fn multiply(
    left: &Matrix<'_>,
    lines: &Lines<'_>,
    epilogue: &Epilogue<'_>,
    results: &mut Results<'_>,
    upcoming: [Upcoming; 2],
) {
    macro_rules! with {
        (|$simd:ident, $lanes:ident| $decode:expr) => {
            dispatch!(|$simd| Dots { simd: $simd, left: *left, lines: *lines }.run(
                #[inline(always)]
                |$lanes| $decode,
                epilogue,
                results,
                upcoming
            ))
        };
    }
    match lines.dtype {
        Dtype::Float => with!(|simd, lanes| F32::from_array(simd, lanes)),
        Dtype::Half => with!(|simd, lanes| lanes::Half.decode(simd, lanes)),
        Dtype::BFloat16 => with!(|simd, lanes| lanes::BFloat16.decode(simd, lanes)),
        float8 => with_decoder!(float8, |decoder| with!(|simd, lanes| decoder.widen(simd, lanes))),
    }
}

struct Dots<'a, S> {
    simd: S,
    left: Matrix<'a>,
    lines: Lines<'a>,
}

impl<S: Simd> Dots<'_, S> {
    /// ```text
    /// for each 16 lines, of which the last repeats:
    ///     for each 4 of them, for each row:
    ///         multiply and add along the depth, in a vector for each line
    ///         add lanes 8 and then 4 apart, which merges the four vectors
    ///     for each row: add lanes 2 and then 1 apart, which merges four of those
    /// ```
    #[inline(always)]
    fn run<T: Pod>(
        &self,
        decode: impl Fn([T; LANES]) -> F32<S>,
        epilogue: &Epilogue<'_>,
        results: &mut Results<'_>,
        mut upcoming: [Upcoming; 2],
    ) {
        let (simd, Lines { memory, start, stride, .. }) = (self.simd, self.lines);
        let ([rows, depth], [_, count]) = (self.left.sizes(), results.sizes());
        let mut quarters = [[F32::splat(simd, 0.0); 4]; MOST_ROWS];
        for vector in 0..count.div_ceil(LANES) {
            let first = vector * LANES;
            for quarter in 0..4.min((count - first).div_ceil(4)) {
                let mut four: [&[T]; 4] = [&[]; 4];
                unrolled!(for line in 0..4 {
                    let index = (count - 1).min(first + quarter * 4 + line);
                    four[line] = memory.run(start + index as isize * stride, depth);
                });
                upcoming[0].fetch(4);
                upcoming[1].fetch(4);
                for (row, quarters) in quarters[..rows].iter_mut().enumerate() {
                    quarters[quarter] = self.four(self.left.row(row).as_flattened(), four, &decode);
                }
            }
            let scale = epilogue.scale.vector(simd, vector);
            for (row, &[a, b, c, d]) in quarters[..rows].iter().enumerate() {
                let mixed = merge::<_, 1>(merge::<_, 2>(a, c), merge::<_, 2>(b, d)).to_array();
                let mut products = [0.0; LANES];
                for (line, product) in products.iter_mut().enumerate() {
                    *product = mixed[line % 4 * 4 + line / 4];
                }
                let products = F32::from_array(simd, products);
                let results = &mut results.row(row)[first..count.min(first + LANES)];
                match epilogue.prior {
                    Prior::Results => products.mul_add(scale, F32::load_first(simd, results)),
                    _ => products * scale,
                }
                .store_first(results);
            }
        }
    }

    /// Four dot products, each still spread over four adjacent lanes.
    #[inline(always)]
    fn four<T: Pod>(
        &self,
        row: &[f32],
        lines: [&[T]; 4],
        decode: &impl Fn([T; LANES]) -> F32<S>,
    ) -> F32<S> {
        let (whole, rest) = row.as_chunks::<LANES>();
        let mut chunks: [&[[T; LANES]]; 4] = [&[]; 4];
        unrolled!(for line in 0..4 {
            chunks[line] = &lines[line].as_chunks().0[..whole.len()];
        });
        let mut sums = [F32::splat(self.simd, 0.0); 4];
        for (step, &lanes) in whole.iter().enumerate() {
            let lanes = F32::from_array(self.simd, lanes);
            unrolled!(for line in 0..4 {
                sums[line] = lanes.mul_add(decode(chunks[line][step]), sums[line]);
            });
        }
        if !rest.is_empty() {
            let lanes = F32::load_first(self.simd, rest);
            let ends = padded_ends(lines, rest.len());
            unrolled!(for line in 0..4 {
                sums[line] = lanes.mul_add(decode(ends[line]), sums[line]);
            });
        }
        let [a, b, c, d] = sums;
        merge::<S, 4>(merge::<S, 8>(a, c), merge::<S, 8>(b, d))
    }
}

/// The last `len` elements of each line, followed by zeros.
#[inline(never)]
fn padded_ends<T: Pod>(lines: [&[T]; 4], len: usize) -> [[T; LANES]; 4] {
    lines.map(|line| {
        let mut end = <[T; LANES]>::zeroed();
        end[..len].copy_from_slice(&line[line.len() - len..]);
        end
    })
}

/// Adds lanes that are `APART`, in `low` for the lower lane of each two, and in `high` for the upper.
#[inline(always)]
fn merge<S: Simd, const APART: usize>(low: F32<S>, high: F32<S>) -> F32<S> {
    let (simd, sources) = (low.simd(), [low.to_array(), high.to_array()]);
    let mut terms = [[0.0; LANES]; 2];
    for lane in 0..LANES {
        let source = &sources[lane / APART % 2];
        (terms[0][lane], terms[1][lane]) = (source[lane & !APART], source[lane | APART]);
    }
    F32::from_array(simd, terms[0]) + F32::from_array(simd, terms[1])
}
