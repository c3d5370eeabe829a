//! The loops of attention, but for its matrix products.

mod masks;
pub(crate) mod rotary;
mod softmax;

use crate::kernels::product::{Lanes, dots};
use crate::simd::LANES;

pub(crate) use masks::{Sight, apply_mask, hidden_at_end, hide_later_keys};
pub(crate) use softmax::Softmax;

/// The most keys that are scored at once.
pub(crate) const MOST_KEYS: usize = 80;
/// The most queries that get a row each. From about so many on, lanes are the faster.
pub(crate) const FEW_QUERIES: usize = dots::MOST_ROWS;

/// How a buffer holds some numbers for each of some queries: elements, scores or results.
///
/// With a lane for each query, keys and values are the broadcast side of both products, so they are
/// read in place, and the softmax never crosses lanes. But one query would take as long as sixteen,
/// which is 7 times as long as with a row.
#[derive(Clone, Copy)]
pub(crate) enum Arrangement {
    /// Each query has a row of whole vectors.
    Rows { queries: usize },
    /// Each query has a lane in each row, and a row has this many vectors.
    Lanes { vectors: usize },
}

impl Arrangement {
    pub fn new(queries: usize) -> Self {
        match queries {
            ..=FEW_QUERIES => Self::Rows { queries },
            _ => Self::Lanes { vectors: queries.div_ceil(LANES) },
        }
    }

    /// The rows that hold `len` numbers for each query, and the vectors of a row.
    #[inline(always)]
    pub fn sizes(self, len: usize) -> [usize; 2] {
        match self {
            Self::Rows { queries } => [queries, len.div_ceil(LANES)],
            Self::Lanes { vectors } => [len, vectors],
        }
    }

    /// The start of `buffer`, where it holds `len` numbers for each query.
    #[inline(always)]
    pub fn part(self, buffer: &mut [Lanes], len: usize) -> &mut [Lanes] {
        let [rows, pitch] = self.sizes(len);
        &mut buffer[..rows * pitch]
    }
}

/// Multiplies all `vectors` by `factor`.
pub(crate) fn scale(vectors: &mut [Lanes], factor: f32) {
    crate::simd::dispatch!(|_simd| vectors
        .as_flattened_mut()
        .iter_mut()
        .for_each(|x| *x *= factor));
}
