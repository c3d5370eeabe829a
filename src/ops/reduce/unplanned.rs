//! Calls that are one block for one thread, which are done in less time than a plan takes to make.

use super::engine::TOTALS_BYTES;
use super::method::Method;
use super::plan::Selection;
use super::sink::{Sink, emit};
use super::source::convert;
use crate::kernels::reduce::{Block, NUMBER_BYTES, WORTH_WIDENING, fold_block};
use crate::kernels::{with_buffer, with_zeros};
use crate::simd::LANES;
use crate::tensor::Layout;
use crate::{TensorView, threads};

/// All of `input` as a block, if it makes one that a plan would not better.
#[inline(always)]
pub(super) fn whole_block<'a>(
    method: &Method,
    input: &TensorView<'a>,
    selection: Selection,
    out: &Layout,
) -> Option<Block<'a>> {
    let (traits, len) = (method.reducer.traits(), input.len());
    let (results, depth, is_few) = (out.len(), selection.count, len < WORTH_WIDENING);
    let is_plain = input.is_contiguous() && out.is_contiguous() && method.route[0] == input.dtype;
    let is_converted = method.route != [input.dtype; 3];
    let is_large = threads::is_worth_splitting(len.saturating_mul(traits.cost))
        || results.saturating_mul(traits.total_bytes) > TOTALS_BYTES;
    if len == 0 || !is_plain || is_large || (is_converted && !is_few) {
        return None;
    }
    let (width, width_stride, depth_stride) = match selection.inner_len(input.sizes())? {
        1 if is_few || results < LANES || depth >= traits.shortest_row => (results, depth, 1),
        // A narrow block may be widened, which takes it to be one group.
        inner @ 2.. if is_few || inner >= LANES || inner == results => (inner, 1, inner),
        _ => return None,
    };
    let (data, group_stride) = (input.bytes(0, len), width * depth);
    Some(Block {
        data,
        group_stride,
        width,
        width_stride,
        depth,
        depth_stride,
        start: 0,
        is_far: false,
    })
}

/// Writes the `results` of a [`whole_block`] to `sinks`.
#[inline(never)]
pub(super) fn run(method: &Method, block: &Block<'_>, results: usize, sinks: &mut [Sink<'_>; 2]) {
    let (reducer, traits) = (method.reducer, method.reducer.traits());
    with_zeros::<TOTALS_BYTES, _>(results * traits.total_bytes, |totals| {
        if !traits.starts_as_zeros {
            reducer.clear(totals);
        }
        if method.route == [method.route[0]; 3] {
            fold_block(reducer, block, totals);
        } else {
            fold_converted(method, block, totals);
        }
        emit(method, totals, results, sinks, 0, 1);
    });
}

#[inline(never)]
fn fold_converted(method: &Method, block: &Block<'_>, totals: &mut [u8]) {
    let len = block.data.len() >> method.route[0].element_size().ilog2();
    with_buffer::<{ 2 * WORTH_WIDENING * NUMBER_BYTES }, _>(2 * len * NUMBER_BYTES, |stage| {
        let data = convert(&method.route, Some(block.data), len, stage);
        method.reducer.fold(&Block { data, ..*block }, totals);
    });
}
