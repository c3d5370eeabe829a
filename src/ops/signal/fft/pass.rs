//! The transform of all lines along one dimension: what it reads and writes, and who does which.

use core::ops::Range;

use super::{alone, together};
use crate::driver::{Reader, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::signal::fft::{Arena, Sample, is_smooth};
use crate::kernels::with_zeros;
use crate::ops::lines::Lines;
use crate::simd::LANES;
use crate::tensor::axes::Axis;
use crate::tensor::{Layout, PerAxis};
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// What tables and lines may take of the stack.
pub(super) const STACK_BYTES: usize = 39 << 10;
/// What passes between a tensor and a line at once: at least, and where the stack has room.
pub(super) const PAGE_BYTES: usize = 2048;
const LARGE_PAGE_BYTES: usize = 8192;
/// Lines of fewer points fit the first cache with a lane each. So many fill the lanes alone.
const SHORT: usize = LANES * LANES;
/// Lines that lie side by side need no transposing for that, so it pays up to so many points.
const MOST_SIDE_BY_SIDE: usize = 1024;
/// Fewer lines than one for so many points leave too many lanes unused.
const POINTS_TO_A_LINE: usize = 32;
/// A point of a line takes as long as copying so many bytes.
const COST: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// It gives all frequencies.
    Whole,
    FromReal,
    ToReal,
}

pub(super) struct Pass {
    pub dim: usize,
    /// That of the signal.
    pub len: usize,
    pub form: Form,
    pub is_inverse: bool,
    pub scale: f64,
}

/// One side of a pass, as real numbers.
pub(super) struct Side {
    /// Those of a line, and the axes that lead through them.
    pub count: usize,
    pub along: [Axis<1>; 2],
    /// The axes from line to line.
    pub across: PerAxis<Axis<1>>,
    /// Whether each two are one point of the transform. If not, each is the real part of one.
    pub is_paired: bool,
    /// Whether it has complex numbers that are not adjacent along a line. Lines that are taken
    /// together then have a row for each point, in which the two parts alternate.
    pub is_woven: bool,
    pub part: Dtype,
}

impl Side {
    pub fn new(
        (layout, dtype): (&Layout, Dtype),
        lines: &Lines,
        pass: &Pass,
        len: usize,
        is_together: bool,
    ) -> Self {
        let parts = 1 + usize::from(dtype.complex_part().is_some());
        let mut across = lines.axes([layout]);
        across.iter_mut().for_each(|axis| axis.strides[0] *= parts as isize);
        let stride = layout.strides()[pass.dim] * parts as isize;
        let is_woven = is_together && parts == 2 && stride != 2 && len > 1;
        if is_woven {
            across.push(Axis { size: 2, strides: [1] });
        }
        Self {
            count: len * parts,
            along: [Axis { size: len, strides: [stride] }, Axis { size: parts, strides: [1] }],
            across,
            is_woven,
            is_paired: parts == 2 || pass.is_halved(),
            part: dtype.complex_part().unwrap_or(dtype),
        }
    }

    /// The rows and the columns of its matrix, in which a line is a column if `is_upright`.
    fn axes(&self, is_upright: bool) -> [&[Axis<1>]; 2] {
        let along = &self.along[..2 - usize::from(self.is_woven)];
        if is_upright { [along, &self.across] } else { [&self.across, along] }
    }

    pub fn reader<'a, T: Sample>(&self, input: &TensorView<'a>, is_upright: bool) -> Reader<'a> {
        let [rows, columns] = self.axes(is_upright);
        // The origin counts elements, and the reader their parts.
        let offset = input.origin * (self.along[1].size as isize - 1);
        Reader::matrix(input, offset, rows, columns, Conversion::new(self.part, T::SCALAR_TYPE))
    }
}

/// One thread's share of a pass.
pub(super) struct Share<'a> {
    pub pass: &'a Pass,
    pub lines: Range<usize>,
    pub from: &'a Side,
    pub reader: &'a Reader<'a>,
    pub to: &'a Side,
    pub writer: Writer<'a>,
}

impl Pass {
    /// Whether a real line is taken as a complex one of half its length.
    pub fn is_halved(&self) -> bool {
        self.form != Form::Whole && self.len.is_multiple_of(2)
    }

    /// The length of the complex transform.
    pub fn points(&self) -> usize {
        self.len >> usize::from(self.is_halved())
    }

    /// The elements of a line that are read.
    pub fn reads(&self) -> usize {
        if self.form == Form::ToReal { self.len / 2 + 1 } else { self.len }
    }

    /// What the imaginary parts of the input are multiplied by.
    pub fn sign<T: Sample>(&self) -> T {
        if self.is_inverse { -T::ONE } else { T::ONE }
    }

    /// What the real and the imaginary parts of the result are multiplied by.
    pub fn scales<T: Sample>(&self) -> [T; 2] {
        let is_doubled = self.is_halved() && self.form == Form::FromReal;
        let scale = T::from_f64(if is_doubled { self.scale / 2.0 } else { self.scale });
        [scale, scale * self.sign()]
    }

    /// The frequencies of a real line that have no imaginary part. The two may be the same.
    pub fn real_frequencies(&self) -> [usize; 2] {
        [0, if self.is_halved() { self.points() } else { 0 }]
    }

    /// Whether so many `lines` get a lane each.
    fn is_together(&self, lines: usize) -> bool {
        let points = self.points();
        points < SHORT && points <= POINTS_TO_A_LINE.saturating_mul(lines) && is_smooth(points)
    }

    /// Whether longer lines do, in so much `room`. It goes by the `sizes` alone, so that the layout
    /// does not show in the bits.
    fn is_side_by_side<T: Sample>(&self, sizes: &[usize], room: usize) -> bool {
        sizes[self.dim + 1..].iter().product::<usize>() >= LANES
            && self.points() <= MOST_SIDE_BY_SIDE
            && is_smooth(self.points())
            && together::bytes::<T>(self) <= room.max(STACK_BYTES)
    }

    /// Whether it can run with a workspace of so many bytes.
    pub fn fits<T: Sample>(&self, workspace: usize) -> bool {
        self.is_together(usize::MAX) || alone::bytes::<T>(self) <= workspace.max(STACK_BYTES)
    }

    pub fn run<T: Sample>(
        &self,
        input: &TensorView<'_>,
        workspace: &mut [u8],
        out: &mut TensorViewMut<'_>,
    ) {
        let lines = Lines::of(&out.layout, self.dim);
        let written = out.sizes()[self.dim];
        let is_together = self.is_together(lines.count())
            || self.is_side_by_side::<T>(out.sizes(), workspace.len());
        let from =
            &Side::new((&input.layout, input.dtype), &lines, self, self.reads(), is_together);
        let to = &Side::new((&out.layout, out.dtype), &lines, self, written, is_together);
        let bytes = if is_together { together::bytes::<T>(self) } else { alone::bytes::<T>(self) };
        let reader = &from.reader::<T>(input, is_together);
        // A unit fills the lanes, or has one of the scratches that the workspace has room for.
        let (blocks_in_unit, scratch) = match bytes <= STACK_BYTES {
            true => (T::LANES.div_ceil(lines.pitch).min(lines.blocks), 0),
            false => (lines.blocks.div_ceil(workspace.len() / bytes), bytes),
        };
        let lines_in_unit = blocks_in_unit * lines.pitch;
        let unit = lines_in_unit * written * out.dtype.element_size();
        let outputs = [Units { data: out.data, unit }, Units { data: workspace, unit: scratch }];
        let cost = (lines.count() * self.points()).saturating_mul(COST);
        let units = lines.blocks.div_ceil(blocks_in_unit);
        threads::split(units, cost, outputs, |units, [data, room]| {
            let lines = units.start * lines_in_unit..lines.count().min(units.end * lines_in_unit);
            let ([rows, columns], origin) = (to.axes(is_together), lines.start * to.count);
            let conversion = Conversion::new(T::SCALAR_TYPE, to.part);
            let writer = Writer::matrix(data, -(origin as isize), rows, columns, conversion);
            let mut share = Share { pass: self, lines, from, reader, to, writer };
            let mut work = |room: &mut [u8]| match is_together {
                true => together::transform::<T>(&mut share, Arena(room)),
                false => alone::transform::<T>(&mut share, Arena(room)),
            };
            if scratch == 0 {
                on_stack(STACK_BYTES.min(bytes + LARGE_PAGE_BYTES - PAGE_BYTES), &mut work)
            } else {
                work(room)
            }
        });
    }
}

/// What the tables have left of `arena`, in whole blocks.
pub(super) fn page<T: Sample>(mut arena: Arena<'_>) -> &mut [T] {
    let (len, block) = (arena.0.len().min(LARGE_PAGE_BYTES) / size_of::<T>(), 2 * LANES);
    arena.take(len / block * block)
}

#[inline(never)]
pub(super) fn on_stack(bytes: usize, work: &mut dyn FnMut(&mut [u8])) {
    with_zeros::<STACK_BYTES, _>(bytes, work);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Fourier, fft_workspace};

    /// The manual and `lower` promise both.
    fn check_room<T: Sample>(points_on_the_stack: usize) {
        for len in (1..2100).chain([4096, 10007, 29 * 31 * 31, 65537, 480_000]) {
            let zero = [T::ZERO];
            let line = TensorView::from_strided(&zero, &[len], &[0], 0).unwrap();
            let workspace = fft_workspace(&line, &[0], Fourier::Forward).unwrap();
            for form in [Form::Whole, Form::FromReal] {
                let pass = Pass { dim: 0, len, form, is_inverse: false, scale: 1.0 };
                assert!(pass.fits::<T>(workspace - 64), "{len}");
                let is_held = is_smooth(len) && pass.points() <= points_on_the_stack;
                assert!(!is_held || pass.fits::<T>(0), "{len}");
                assert!(!pass.is_together(99) || together::bytes::<T>(&pass) <= STACK_BYTES);
            }
        }
    }

    #[test]
    fn lines_fit_the_stack_or_the_workspace() {
        check_room::<f32>(1024);
        check_room::<f64>(512);
    }
}
