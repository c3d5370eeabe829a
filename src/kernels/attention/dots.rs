//! The scores of a few queries, as dot products along the rows of the keys.

use super::{FEW_QUERIES, Lanes};
use crate::kernels::tile::{Panel, Upcoming, merge, unrolled};
use crate::simd::{F32, LANES, Simd, dispatch};

/// Gives each row of `queries` a row of `scores`, with a lane for each row of `keys`, or adds to it.
/// Lanes past the last key repeat that one. For each key, it fetches a row of both `upcoming`.
///
/// ```text
/// for each 16 keys:
///     for each 4 of them, for each query:
///         multiply and add along the rows, in a vector for each key
///         add lanes 8 and then 4 apart, which merges the four vectors
///     for each query: add lanes 2 and then 1 apart, which merges four of those
/// ```
pub(crate) fn dot_products(
    queries: &[Lanes],
    keys: &Panel<'_>,
    adds: bool,
    scores: &mut [Lanes],
    upcoming: [Upcoming; 2],
) {
    dispatch!(|simd| {
        let (keys, [mut values, mut later_keys]) = (*keys, upcoming);
        let [count, width] = keys.sizes();
        let (rows, pitch) = (queries.len() / width, count.div_ceil(LANES));
        let mut quarters = [[F32::splat(simd, 0.0); 4]; FEW_QUERIES];
        for vector in 0..pitch {
            for quarter in 0..4 {
                let mut four: [&[Lanes]; 4] = [&[]; 4];
                unrolled!(for key in 0..4 {
                    four[key] = keys.row((count - 1).min(vector * LANES + quarter * 4 + key));
                });
                values.fetch(4);
                later_keys.fetch(4);
                for (row, quarters) in quarters[..rows].iter_mut().enumerate() {
                    quarters[quarter] = four_products(simd, &queries[row * width..][..width], four);
                }
            }
            for (row, &[a, b, c, d]) in quarters[..rows].iter().enumerate() {
                let mixed = merge::<_, 1>(merge::<_, 2>(a, c), merge::<_, 2>(b, d)).to_array();
                let mut products = [0.0; LANES];
                for (key, product) in products.iter_mut().enumerate() {
                    *product = mixed[key % 4 * 4 + key / 4];
                }
                let (scores, products) =
                    (&mut scores[row * pitch + vector], F32::from_array(simd, products));
                *scores = if adds { F32::from_array(simd, *scores) + products } else { products }
                    .to_array();
            }
        }
    });
}

/// Four dot products, each still spread over four adjacent lanes.
#[inline(always)]
fn four_products<S: Simd>(simd: S, query: &[Lanes], keys: [&[Lanes]; 4]) -> F32<S> {
    let mut sums = [F32::splat(simd, 0.0); 4];
    for (step, &lanes) in query.iter().enumerate() {
        let query = F32::from_array(simd, lanes);
        unrolled!(for key in 0..4 {
            sums[key] = query.mul_add(F32::from_array(simd, keys[key][step]), sums[key]);
        });
    }
    let [a, b, c, d] = sums;
    merge::<S, 4>(merge::<S, 8>(a, c), merge::<S, 8>(b, d))
}
