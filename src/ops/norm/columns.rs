//! Softmax with a lane for each row, where rows of `f32` lie side by side or are short.
//!
//! Over the channels of an image that is 3 times as fast as the driver's rows for 64 of them, and
//! 30 times for 4. It gives the same bits, since it adds in the same order.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::kernels::IS_MICROCONTROLLER;
use crate::kernels::norm::columns::{SHORT_ROW, strip, transposed};
use crate::kernels::row::PAGE_BYTES;
use crate::simd::LANES;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// Writes the softmax along `dim`, if both tensors have such rows. Says whether they do.
pub(super) fn softmax(
    input: &TensorView<'_>,
    dim: usize,
    is_log: bool,
    cost: usize,
    out: &mut TensorViewMut<'_>,
) -> bool {
    let (Some(&len), Some(&step)) = (out.sizes().get(dim), out.strides().get(dim)) else {
        return false;
    };
    let is_short = step == 1 && len <= SHORT_ROW && out.len() >= 4 * len;
    let fits = !IS_MICROCONTROLLER
        && input.dtype == Dtype::Float
        && (step >= LANES as isize || is_short)
        && (2..=PAGE_BYTES / size_of::<f32>()).contains(&len)
        && !input.is_empty()
        && !input.is_in_place()
        && input.layout.matches(&out.layout);
    let Some(source) = fits.then(|| input.as_bytes()).flatten() else { return false };

    let (source, width): (&[f32], _) = (cast_slice(source), step as usize);
    let area = len * if is_short { LANES } else { width };
    let blocks = Units { data: out.data, unit: area * size_of::<f32>() };
    let cost = source.len().saturating_mul(cost);
    threads::split(source.len().div_ceil(area), cost, [blocks], |blocks, [target]| {
        let sources = source[blocks.start * area..].chunks(area);
        for (source, target) in sources.zip(cast_slice_mut(target).chunks_mut(area)) {
            if is_short {
                transposed(source, len, is_log, target);
                continue;
            }
            // The last strip steps back to end at the edge.
            for first in (0..width).step_by(LANES).map(|first| first.min(width - LANES)) {
                strip(&source[first..], [len, width], is_log, &mut target[first..]);
            }
        }
    });
    true
}
