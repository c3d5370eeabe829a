//! Softmax and normalisation: of a row, of rows side by side, and by given statistics.

pub(crate) mod adjacent;
pub(crate) mod channels;
pub(crate) mod columns;
mod line;
pub(crate) mod moments;
mod real;
pub(crate) mod rows;
pub(crate) mod running;

use super::product::{Activation, Results};

/// Applies an activation to results that were just stored, and so are in the first cache.
#[inline]
pub(crate) fn activate(activation: Activation, results: &mut [f32]) {
    if activation != Activation::None {
        let len = results.len();
        activation.apply(&mut Results::new(results, [1, len], len));
    }
}
