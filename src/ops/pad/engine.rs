//! The one engine: a pad of any mode, rank and layout as a few axes, walked in the output's order.

use super::amounts::{Amount, segments};
use crate::driver::{copy_box, move_bytes};
use crate::kernels::pad::{Border, MIDDLE, PaddedAxis, Planes, Segment, fill};
use crate::tensor::axes::Axis;
use crate::tensor::{Memory, PerAxis};
use crate::threads::{self, Units};
use crate::{TensorView, TensorViewMut};

/// So much of a stack of small planes is gathered at a time, which stays in the second cache.
const GATHERED_BYTES: usize = 128 << 10;

/// Sets `out`, which has the sizes that the checked `amounts` give.
///
/// ```text
/// for each dimension, in the order of the output's memory:
///     if it has a border: it is an axis of three segments
///     else: move the origin past any crop, and merge it into the last axis if the two are one run
/// write the axes, by planes if the innermost is a run in the source, and else by boxes
/// ```
pub(super) fn run(
    input: &TensorView<'_>,
    amounts: &[Amount],
    border: &Border,
    out: &mut TensorViewMut<'_>,
) {
    if out.is_empty() {
        return;
    }
    let size = input.dtype.element_size();
    let mut origin = input.origin * size as isize;
    let mut axes = PerAxis::<PaddedAxis>::new();
    for dim in out.layout.memory_order() {
        let (old, len, before) = (input.sizes()[dim], out.sizes()[dim], amounts[dim][0]);
        let pitch = out.strides()[dim] as usize * size;
        // Any stride serves a single element, and this one makes it a run.
        let stride = if old == 1 { pitch as isize } else { input.strides()[dim] * size as isize };
        if len != old || before != 0 {
            let segments = segments(border, old, len, before, stride);
            if let (Border::Constant(pattern), 0) = (border, segments[MIDDLE].len) {
                return fill(pattern, out.data);
            }
            if len > 1 && segments[MIDDLE].len < len {
                axes.push(PaddedAxis { segments, pitch });
                continue;
            }
            // Only one segment has places here, and the others start at zero.
            origin += segments.iter().map(|segment| segment.start).sum::<isize>();
        }
        match axes.last_mut() {
            _ if len == 1 => {}
            Some(outer)
                if outer.is_plain() && outer.segments[MIDDLE].step == stride * len as isize =>
            {
                *outer = PaddedAxis::plain(outer.len() * len, stride, pitch);
            }
            _ => axes.push(PaddedAxis::plain(len, stride, pitch)),
        }
    }
    let is_run = |axis: &PaddedAxis| axis.segments[MIDDLE].step == axis.pitch as isize;
    match &*axes {
        [] => axes.push(PaddedAxis::plain(1, size as isize, size)),
        // What is not padded inside the innermost padded axis is one cell of it.
        [.., outer, inner] if inner.is_plain() && is_run(inner) && is_run(outer) => {
            axes.pop();
        }
        _ => {}
    }

    let is_small = has_small_stacks(&axes, out.data.len());
    let at_once = if is_small { (GATHERED_BYTES / axes[0].pitch).max(1) } else { usize::MAX };
    let by_planes = axes.last().is_some_and(is_run) && !is_small;
    let job = Job { source: input.memory, size, border, by_planes };
    move_bytes(input, out, |out| job.share(&axes, at_once, origin, out.data));
}

/// Whether an output of `bytes` is many stacks of planes, each too small to repay setting it up.
/// Gathering those is 4 to 7 times as fast.
fn has_small_stacks(axes: &[PaddedAxis], bytes: usize) -> bool {
    const SMALL_CELLS: usize = 128;
    const FEW_STACKS: usize = 4;
    let [.., stacks, _, _, columns] = axes else { return false };
    stacks.pitch.div_ceil(SMALL_CELLS) <= columns.pitch && bytes / FEW_STACKS > stacks.pitch
}

struct Job<'a> {
    source: Memory<'a>,
    /// The bytes of an element.
    size: usize,
    border: &'a Border,
    /// This needs the innermost axis to be a run in the source too. Without it, boxes are gathered.
    by_planes: bool,
}

impl Job<'_> {
    /// [`Self::write`], with the outermost axis shared among threads, `at_once` places at most.
    #[inline(never)]
    fn share(&self, axes: &PerAxis<PaddedAxis>, at_once: usize, origin: isize, target: &mut [u8]) {
        let (len, cost) = (axes[0].len(), 2 * target.len());
        let slabs = Units { data: target, unit: axes[0].pitch };
        threads::split(len, cost, [slabs], |mut slabs, [mut target]| {
            if slabs.len().min(at_once) == len {
                return self.write(axes, origin, target);
            }
            while !slabs.is_empty() {
                let (mut axes, count, part) = (*axes, slabs.len().min(at_once), target);
                axes[0].narrow(slabs.start..slabs.start + count);
                let (now, later) = part.split_at_mut(count * axes[0].pitch);
                self.write(&axes, origin, now);
                (slabs.start, target) = (slabs.start + count, later);
            }
        });
    }

    fn write(&self, axes: &[PaddedAxis], origin: isize, target: &mut [u8]) {
        if !self.by_planes {
            if let Border::Constant(pattern) = self.border {
                fill(pattern, target);
            }
            return self.gather(axes, &mut PerAxis::new(), [origin, 0], target);
        }
        let planes =
            |rows, columns| Planes { source: self.source, border: self.border, rows, columns };
        let one = Segment { len: 1, start: origin, step: 0 };
        match axes {
            [] => {}
            [columns] => planes(&PaddedAxis::plain(1, 0, target.len()), columns).write(one, target),
            [rows, columns] => planes(rows, columns).write(one, target),
            [outer, inner @ ..] => {
                let mut rest = target;
                for (index, segment) in outer.segments.iter().enumerate() {
                    let segment = Segment { start: origin + segment.start, ..*segment };
                    let block;
                    (block, rest) = rest.split_at_mut(segment.len * outer.pitch);
                    match (self.border, inner) {
                        _ if segment.len == 0 => {}
                        (Border::Constant(pattern), _) if index != MIDDLE => fill(pattern, block),
                        (_, [rows, columns]) => planes(rows, columns).write(segment, block),
                        _ => (0..segment.len).for_each(|place| {
                            let part = &mut block[place * outer.pitch..][..outer.pitch];
                            self.write(inner, segment.at(place), part);
                        }),
                    }
                }
            }
        }
    }

    /// Copies each box that the `chosen` segments make with one segment of each of `axes`.
    /// Offsets and strides are those of the source and of the target.
    fn gather(
        &self,
        axes: &[PaddedAxis],
        chosen: &mut PerAxis<Axis<2>>,
        corner: [isize; 2],
        target: &mut [u8],
    ) {
        let Some((axis, inner)) = axes.split_first() else {
            return self.gather_box(chosen, corner, target);
        };
        let mut to = corner[1];
        for (index, segment) in axis.segments.iter().enumerate() {
            if segment.len > 0 && (index == MIDDLE || !matches!(self.border, Border::Constant(_))) {
                chosen
                    .push(Axis { size: segment.len, strides: [segment.step, axis.pitch as isize] });
                self.gather(inner, chosen, [corner[0] + segment.start, to], target);
                chosen.pop();
            }
            to += (segment.len * axis.pitch) as isize;
        }
    }

    #[inline(never)]
    fn gather_box(&self, axes: &[Axis<2>], [from, to]: [isize; 2], target: &mut [u8]) {
        let elements = |bytes: isize| bytes >> self.size.ilog2();
        let mut all: PerAxis<_> =
            axes.iter().map(|axis| Axis { strides: axis.strides.map(elements), ..*axis }).collect();
        // A place on the innermost axis may be a run of several elements.
        let run = all.last().map_or(1, |axis| axis.strides[1] as usize);
        all.push_merged(Axis { size: run, strides: [1, 1] });
        copy_box(self.source, elements(from), &all, self.size, &mut target[to as usize..]);
    }
}
