//! Loops over single elements. The compiler vectorises those of folds that are exact in any order.

use core::iter::zip;

use super::block::Block;
use super::fold::{Fold, Run};
use crate::simd::{LANES, dispatch};

/// What does not fill the compiler's vectors is left to a scalar loop. Gathering is quicker than
/// that, but for the largest elements.
pub(super) const fn shortest_row(element_bytes: usize) -> usize {
    if element_bytes == 8 { LANES / 4 } else { 2 * LANES }
}

/// For a fold whose result is the same in any order. `row_part` joins adjacent elements.
#[inline(always)]
pub(super) fn run_with<F: Fold>(
    fold: F,
    block: &Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
    row_part: impl Fn(&[F::Element]) -> F::Part,
) {
    if block.width >= LANES && block.width_stride == 1 {
        dispatch!(|_simd| for (data, totals) in block.groups(data, totals) {
            columns(fold, *block, data, totals);
        });
    } else if block.depth >= F::SHORTEST_ROW.min(LANES) && block.depth_stride == 1 {
        dispatch!(|_simd| for (data, totals) in block.groups(data, totals) {
            rows(fold, *block, data, totals, &row_part);
        });
    } else {
        singly(fold, block, data, totals);
    }
}

/// [`run_with`] the fold's own join.
#[inline(always)]
pub(super) fn run<F: Fold>(
    fold: F,
    block: &Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    run_with(
        fold,
        block,
        data,
        totals,
        #[inline(always)]
        move |run| {
            let neutral = fold.neutral(run[0]);
            let mut part = fold.part(neutral, neutral, 0);
            for &element in run {
                part = fold.join(part, fold.part(element, neutral, 0));
            }
            part
        },
    );
}

#[inline(always)]
fn rows<F: Fold>(
    fold: F,
    block: Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
    row_part: &impl Fn(&[F::Element]) -> F::Part,
) {
    for (row, total) in totals.iter_mut().enumerate() {
        let (mut rest, mut start) = (&data[row * block.width_stride..][..block.depth], block.start);
        while let [first, ..] = *rest {
            let len = rest.len().min(F::ROW_RUN);
            let run = Run { neutral: fold.neutral(first), start, len };
            *total = fold.merge(*total, fold.total(row_part(&rest[..len]), run));
            (rest, start) = (&rest[len..], start + len);
        }
    }
}

#[inline(always)]
fn columns<F: Fold>(fold: F, block: Block<'_>, data: &[F::Element], totals: &mut [F::Total]) {
    for line in 0..block.depth {
        let elements = &data[line * block.depth_stride..][..totals.len()];
        for (total, &element) in zip(&mut *totals, elements) {
            let run = Run { neutral: fold.neutral(element), start: block.start + line, len: 1 };
            *total = fold.merge(*total, fold.total(fold.part(element, run.neutral, 0), run));
        }
    }
}

/// Any fold and any strides, without vectors.
#[inline(never)]
pub(super) fn singly<F: Fold>(
    fold: F,
    block: &Block<'_>,
    data: &[F::Element],
    totals: &mut [F::Total],
) {
    for (data, totals) in block.groups(data, totals) {
        let mut line = 0;
        while line < block.depth {
            let (start, len) = (block.start + line, F::COLUMN_RUN.min(block.depth - line));
            for (column, total) in totals.iter_mut().enumerate() {
                let at = line * block.depth_stride + column * block.width_stride;
                let neutral = fold.neutral(data[at]);
                let mut part = fold.part(data[at], neutral, 0);
                for position in 1..len {
                    let element = data[at + position * block.depth_stride];
                    part = fold.join(part, fold.part(element, neutral, position));
                }
                *total = fold.merge(*total, fold.total(part, Run { neutral, start, len }));
            }
            line += len;
        }
    }
}
