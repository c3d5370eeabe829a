//! Cutting a call into blocks of queries that share their keys, and giving those to threads.

use core::ops::Range;

use super::block::Block;
use super::plan::Plan;
use super::queries::Queries;
use crate::tensor::axes::{Axis, Offsets, merge};
use crate::threads::{self, Shared};
use crate::{TensorView, TensorViewMut};

/// The size of a dimension that is counted from the last, or one if there is none.
pub(super) fn size_from_end(view: &TensorView<'_>, back: usize) -> usize {
    view.sizes().iter().rev().nth(back).copied().unwrap_or(1)
}

/// Its stride, which is zero where it broadcasts or has nothing to read.
fn stride_from_end(view: &TensorView<'_>, back: usize) -> isize {
    if size_from_end(view, back) == 1 || view.is_empty() {
        0
    } else {
        view.strides()[view.rank() - 1 - back]
    }
}

/// The arguments of a call, checked. Neither the values nor the result are empty.
pub(super) struct Heads<'a> {
    pub query: &'a TensorView<'a>,
    pub key: &'a TensorView<'a>,
    pub value: &'a TensorView<'a>,
    pub mask: Option<&'a TensorView<'a>>,
    pub is_causal: bool,
    pub scale: f32,
}

/// Something for the query, the key, the value, the mask and the out, in that order.
type Each<T> = [T; 5];

impl Heads<'_> {
    pub fn run(&self, out: &mut TensorViewMut<'_>) {
        let result = out.view();
        let views = [self.query, self.key, self.value, self.mask.unwrap_or(self.query), &result];
        let axis = |back| Axis {
            size: size_from_end(&result, back),
            strides: views.map(|view| stride_from_end(view, back)),
        };
        let batch = merge((3..result.rank()).rev().map(axis));
        let (heads, mut rows, columns) = (axis(2), axis(1), axis(0));
        // How many heads of the result share one of each tensor.
        let sharing = views.map(|view| heads.size / size_from_end(view, 2).min(heads.size));

        // In a step of decoding, the heads of a group take the place of a head's queries.
        let (mut group, mut keys) = (1, size_from_end(self.key, 1));
        let is_causal = self.is_causal && rows.size > 1;
        if rows.size == 1 {
            group = greatest_common_divisor(sharing[1], sharing[2]);
            keys = if self.is_causal { 1 } else { keys };
            let [query, _, _, mask, out] = heads.strides;
            rows =
                Axis { size: group, strides: [query, rows.strides[1], rows.strides[2], mask, out] };
        }

        let (width, value_width) = (size_from_end(self.query, 0), columns.size);
        let plan = Plan::new(rows.size, width, value_width);
        let (groups, blocks) = (heads.size / group, rows.size.div_ceil(plan.queries));
        let units = result.len() / (rows.size * value_width) * blocks;
        // Reading an element of a key takes as long as copying it, and two products as one byte.
        let per_key = (width + value_width).saturating_mul(4 + rows.size.min(plan.queries) / 2);
        let cost = units.saturating_mul(keys).saturating_mul(per_key);

        let (dtype, target) = (out.dtype, Shared::new(out.data));
        threads::split(units, cost, [], |units, []| {
            plan.with_room(|room| {
                for unit in units {
                    let (matrix, head) = (unit / blocks / groups, unit / blocks % groups * group);
                    let mut starts: Each<isize> =
                        Offsets::within(&*batch, [0; 5], matrix..matrix + 1)
                            .next()
                            .unwrap_or_default();
                    for (index, start) in starts.iter_mut().enumerate() {
                        *start += (head / sharing[index]) as isize * heads.strides[index];
                    }
                    let block = |index: usize, view, sizes| {
                        let strides = [rows.strides[index], columns.strides[index]];
                        Block { view, start: starts[index], sizes, strides }
                    };
                    let own = queries_in_turn(unit % blocks, blocks, plan.queries, rows.size);
                    let keys = if is_causal { keys.min(own.end) } else { keys };
                    let queries = Queries {
                        query: block(0, self.query, [rows.size, width]).rows(&own),
                        key: block(1, self.key, [keys, width]),
                        value: block(2, self.value, [keys, value_width]),
                        mask: self.mask.map(|mask| block(3, mask, [rows.size, keys]).rows(&own)),
                        position: is_causal.then_some(own.start),
                        scale: self.scale,
                    };
                    queries.attend(room, &|part, results, pitch| {
                        let size = dtype.element_size();
                        let (step, len) = (columns.strides[4] as usize * size, part.len() * size);
                        let run = if step <= size { len } else { size };
                        for (index, row) in own.clone().enumerate() {
                            let mut rest = &results[index * pitch..][..len];
                            let mut at =
                                rows.advance(starts, row)[4] as usize * size + part.start * step;
                            while let Some(bytes) = rest.split_off(..run) {
                                // SAFETY: these are elements of this unit's own queries. The out is
                                // dense, so no other has them, and `split` gives a unit to one thread.
                                unsafe { target.part(at..at + run) }.copy_from_slice(bytes);
                                at += step;
                            }
                        }
                    });
                }
            });
        });
    }
}

/// The queries of one of a head's `blocks`, which are taken from both ends in turn. Later queries
/// see more keys under a causal mask, and so each thread gets about as much work.
fn queries_in_turn(turn: usize, blocks: usize, at_once: usize, count: usize) -> Range<usize> {
    let block = if turn.is_multiple_of(2) { turn / 2 } else { blocks - 1 - turn / 2 };
    block * at_once..count.min((block + 1) * at_once)
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
