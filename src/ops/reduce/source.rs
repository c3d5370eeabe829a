//! Handing blocks of an input to a reducer: where they lie, or gathered and converted on a stage.

use super::plan::Plan;
use crate::driver::{Reader, Tile};
use crate::kernels::convert::Conversion;
use crate::kernels::reduce::Block;
use crate::kernels::with_buffer;
use crate::simd::LANES;
use crate::tensor::axes::Axis;
use crate::{ET_ScalarType as Dtype, TensorView};

/// This decides where blocks end, and so the order of additions.
const STAGE_BYTES: usize = 6 << 10;
/// The extra work for an element that is staged, in bytes copied or what takes as long.
const STAGING_COST: usize = 8;

pub(super) struct Source<'a> {
    input: &'a TensorView<'a>,
    /// Where the input's index zero is in its memory, in numbers: two to a complex element.
    origin: isize,
    conversion: Conversion,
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
    pub fn new(
        input: &'a TensorView<'a>,
        route: &[Dtype; 3],
        parts: usize,
        plan: &'a mut Plan,
    ) -> Self {
        // A block is one slice, which may not span the gaps of a view.
        let is_direct = *route == [route[0]; 3] && !plan.is_scattered() && input.layout.is_dense();
        if is_direct {
            plan.bundle_lines();
        }
        let plan = &*plan;
        let direct = Self {
            input,
            origin: input.origin * parts as isize,
            conversion: Conversion::via(route[0], route[1], route[2]),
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
        let room = STAGE_BYTES >> size.ilog2();
        let (width, depth) = (plan.across.size, plan.down.size);
        let (widest, deepest) = if width * depth <= room {
            (width, depth)
        } else {
            let fitting = if plan.is_along_rows() { room } else { (room / width).max(LANES) };
            (room / depth.min(fitting), depth.min(fitting))
        };
        let needs = Some(widest * deepest * size);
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
        let (outer, inner) = (across.strides[0] as usize, bundle.strides[0] as usize);
        let mut block = Block {
            data: &[],
            group_stride: outer,
            width,
            width_stride: outer,
            depth,
            depth_stride: down.strides[0] as usize,
            start,
        };
        if self.needs.is_some() {
            self.stage(at, &mut block, stage);
            return block;
        }
        let last =
            (width - 1) * outer + (bundle.size - 1) * inner + (depth - 1) * block.depth_stride;
        let [size, _] = self.conversion.sizes();
        block.data = self.input.memory.run((self.origin + at) * size as isize, (last + 1) * size);
        if bundle.size > 1 {
            (block.width, block.width_stride) = (bundle.size, inner);
        }
        block
    }

    /// Gives `block` its elements without gaps and in the reducer's dtype, and the strides of those.
    #[inline(never)]
    fn stage<'s>(&'s self, at: isize, block: &mut Block<'s>, stage: &'s mut [u8]) {
        let across = Axis { size: block.width, strides: [self.plan.across.strides[0]] };
        let down = Axis { size: block.depth, ..self.plan.down };
        let (rows, columns, strides) = match self.plan.is_along_rows() {
            true => (across, down, (block.depth, 1)),
            false => (down, across, (1, block.width)),
        };
        let offset = self.origin + at - self.input.origin;
        let reader = Reader::matrix(self.input, offset, &[rows], &[columns], self.conversion);
        block.data = reader.lend(&Tile { rows: 0..rows.size, columns: 0..columns.size }, stage);
        (block.group_stride, (block.width_stride, block.depth_stride)) = (0, strides);
    }
}
