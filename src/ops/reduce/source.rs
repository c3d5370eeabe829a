//! Handing blocks of an input to a reducer: where they lie, or gathered and converted on a stage.

use core::mem::swap;

use super::plan::Plan;
use crate::kernels::convert::Conversion;
use crate::kernels::reduce::Block;
use crate::kernels::transpose::Plane;
use crate::kernels::with_buffer;
use crate::simd::LANES;
use crate::{ET_ScalarType as Dtype, TensorView};

/// Two halves, which each step of gathering and converting goes between.
const STAGE_BYTES: usize = 12 << 10;
/// The extra work for an element that is staged, in bytes copied or what takes as long.
const STAGING_COST: usize = 8;

pub(super) struct Source<'a> {
    input: &'a TensorView<'a>,
    route: &'a [Dtype; 3],
    pub plan: &'a Plan,
    /// The bytes of stage that a block needs. None if it is read where it lies.
    needs: Option<usize>,
    /// The largest block.
    pub widest: usize,
    pub deepest: usize,
    /// The work for an element, beyond the reducer's.
    pub cost: usize,
}

impl<'a> Source<'a> {
    #[inline]
    pub fn new(input: &'a TensorView<'a>, route: &'a [Dtype; 3], plan: &'a mut Plan) -> Self {
        // A block is one slice, which may not span the gaps of a view.
        let is_direct = *route == [route[0]; 3] && !plan.is_scattered() && input.layout.is_dense();
        if is_direct {
            plan.bundle_lines();
        }
        let plan = &*plan;
        let direct = Self {
            input,
            route,
            plan,
            needs: None,
            widest: usize::MAX,
            deepest: usize::MAX,
            cost: 0,
        };
        if is_direct {
            return direct;
        }
        let size = route.iter().fold(1, |size, dtype| dtype.element_size().max(size));
        let room = (STAGE_BYTES / 2) >> size.ilog2();
        let (width, depth) = (plan.across.size, plan.down.size);
        let (widest, deepest) = if width * depth <= room {
            (width, depth)
        } else {
            let fitting = if plan.is_along_rows() { room } else { (room / width).max(LANES) };
            (room / depth.min(fitting), depth.min(fitting))
        };
        let needs = Some(2 * widest * deepest * size);
        Self { needs, widest, deepest, cost: STAGING_COST, ..direct }
    }

    /// Runs `work` with a stage for [`Self::block`], if it `reads` and one is needed.
    #[inline(always)]
    pub fn with_stage(&self, reads: bool, work: &mut dyn FnMut(&mut [u8])) {
        #[inline(never)]
        fn staged(needs: usize, work: &mut dyn FnMut(&mut [u8])) {
            with_buffer::<STAGE_BYTES, _>(needs, work);
        }
        match self.needs {
            Some(needs) if reads => staged(needs, work),
            _ => work(&mut []),
        }
    }

    /// The block whose first element is `at`, counted in numbers from the input's index zero.
    #[inline(always)]
    pub fn block<'s>(
        &'s self,
        at: isize,
        width: usize,
        depth: usize,
        start: usize,
        stage: &'s mut [u8],
    ) -> Block<'s> {
        let Plan { across, bundle, down, .. } = self.plan;
        if self.needs.is_some() {
            let (across, down) = ((width, across.strides[0]), (depth, down.strides[0]));
            let (width_stride, depth_stride, data) = match self.plan.is_along_rows() {
                true => (depth, 1, self.stage(at, across, down, stage)),
                false => (1, width, self.stage(at, down, across, stage)),
            };
            return Block {
                data,
                group_stride: 0,
                width,
                width_stride,
                depth,
                depth_stride,
                start,
                is_far: false,
            };
        }
        let (outer, inner) = (across.strides[0] as usize, bundle.strides[0] as usize);
        let (depth_stride, is_far) = (down.strides[0] as usize, self.input.memory.is_far());
        let data = self.run(
            at,
            (width - 1) * outer + (bundle.size - 1) * inner + (depth - 1) * depth_stride + 1,
        );
        let (width, width_stride) =
            if bundle.size > 1 { (bundle.size, inner) } else { (width, outer) };
        Block { data, group_stride: outer, width, width_stride, depth, depth_stride, start, is_far }
    }

    /// Where a number is in the input's memory, in bytes.
    #[inline(always)]
    fn byte_offset(&self, at: isize) -> isize {
        self.input.origin * self.input.dtype.element_size() as isize
            + at * self.route[0].element_size() as isize
    }

    #[inline(always)]
    fn run(&self, at: isize, len: usize) -> &'a [u8] {
        self.input.memory.run(self.byte_offset(at), len * self.route[0].element_size())
    }

    /// A matrix, given by the size and stride of each axis, without gaps and at the route's end.
    #[inline(never)]
    fn stage<'s>(
        &'s self,
        at: isize,
        (rows, row_stride): (usize, isize),
        (columns, column_stride): (usize, isize),
        stage: &'s mut [u8],
    ) -> &'s [u8] {
        let (len, size) = (rows * columns, self.route[0].element_size());
        let has_runs = column_stride == 1 || columns == 1;
        let mut in_place = None;
        if has_runs && (row_stride == columns as isize || rows == 1) {
            in_place = Some(self.run(at, len));
        } else {
            let plane = Plane {
                cell: if has_runs { columns * size } else { size },
                rows,
                columns: if has_runs { 1 } else { columns },
                row_step: row_stride * size as isize,
                column_step: column_stride * size as isize,
                target_step: columns * size,
            };
            plane.gather(self.input.memory, self.byte_offset(at), stage);
        }
        convert(self.route, in_place, len, stage)
    }
}

/// Takes `len` elements along `route`: those of `source`, or else those at the start of `stage`.
/// Each half of that has room for them in any of the dtypes.
fn convert<'s>(
    &[first, second, last]: &[Dtype; 3],
    mut source: Option<&'s [u8]>,
    len: usize,
    stage: &'s mut [u8],
) -> &'s [u8] {
    let (mut full, mut free) = stage.split_at_mut(stage.len() / 2);
    for (from, to) in [(first, second), (second, last)] {
        if from != to {
            let source = source.take().unwrap_or(&full[..len * from.element_size()]);
            Conversion::new(from, to).run(source, &mut free[..len * to.element_size()]);
            swap(&mut full, &mut free);
        }
    }
    source.unwrap_or(&full[..len * last.element_size()])
}
