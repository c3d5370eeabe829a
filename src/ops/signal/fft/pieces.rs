//! Transforms for which there is no room. Each piece of the result is made from all of the input.
//!
//! Along the last dimension, a line is cut into blocks that the stack holds.
//!
//! - If their length divides the line's, a piece is frequencies that are evenly spaced. The blocks
//!   are weighed and added, and their sum is transformed.
//! - If not, a piece is neighbouring frequencies. Each block is transformed with a chirp, and the
//!   results are weighed and added.
//!
//! Along the other dimensions, lines are weighed and added as the definition says.

use core::iter::zip;
use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::alone::{Method, join, separate};
use super::pass::{Form, Pass, STACK_BYTES, on_stack};
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::real::vectorized;
use crate::kernels::signal::fft::{Arena, Chirp, Complex, Long, Roots, Sample, Split, is_smooth};
use crate::ops::lines::Lines;
use crate::tensor::PerAxis;
use crate::tensor::axes::{Axis, Offsets, steps};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The elements that are read or written at once.
const PAGE: usize = 64;
/// Blocks that divide the line are from so short to so long.
const DIVISORS: Range<usize> = 64..1025;

/// How lines are cut.
#[derive(Clone, Copy)]
struct Blocks {
    len: usize,
    is_divisor: bool,
}

impl Blocks {
    fn choose<T: Sample>(whole: usize) -> Self {
        let divisors = (DIVISORS.start.min(whole)..DIVISORS.end.min(whole + 1)).rev();
        let divisors = divisors.filter(|&len| whole.is_multiple_of(len) && is_smooth(len));
        let chirps = [384, 192, 96].map(|len| Self { len: whole.min(len), is_divisor: false });
        let mut all = divisors.map(|len| Self { len, is_divisor: true }).chain(chirps);
        all.find(|blocks| blocks.bytes::<T>() <= STACK_BYTES).expect("the shortest fit")
    }

    fn room<T: Sample>(self) -> usize {
        if self.is_divisor { Long::<T>::room(self.len) } else { Chirp::<T>::room(self.len) }
    }

    fn bytes<T: Sample>(self) -> usize {
        (if self.is_divisor { Long::<T>::bytes(self.len) } else { Chirp::<T>::bytes(self.len) })
            + Split::<T>::bytes(self.room::<T>())
            + Split::<T>::bytes(Long::<T>::room(self.len))
            + 2 * Split::<T>::bytes(PAGE)
    }

    #[inline(never)]
    fn method<'a, T: Sample>(self, whole: usize, arena: &mut Arena<'a>) -> Method<'a, T> {
        match self.is_divisor {
            true => Method::Long(Roots::with(self.len, |roots| Long::new(self.len, roots, arena))),
            false => Method::Chirp(Chirp::new(self.len, whole, arena)),
        }
    }
}

/// The pieces of a line.
pub(super) fn count<T: Sample>(len: usize) -> usize {
    len.div_ceil(Blocks::choose::<T>(len).len)
}

/// Transforms along the dimension of `pass`, and along the `others`.
pub(super) fn transform<T: Sample>(
    pass: &Pass,
    others: &[usize],
    input: &TensorView<'_>,
    out: &mut TensorViewMut<'_>,
) {
    let blocks = Blocks::choose::<T>(pass.len);
    on_stack(blocks.bytes::<T>(), &mut |room| {
        let arena = &mut Arena(room);
        let mut work = Work {
            pass,
            others,
            input,
            method: blocks.method(pass.len, arena),
            block: Split::new(blocks.room::<T>(), arena),
            sum: Split::new(Long::<T>::room(blocks.len), arena),
            len: blocks.len,
            part: Split::new(PAGE, arena),
            page: arena.take::<T>(2 * PAGE),
        };
        Roots::with(pass.len, |roots| work.fill(blocks, roots, out));
    });
}

struct Work<'a, T> {
    pass: &'a Pass,
    others: &'a [usize],
    input: &'a TensorView<'a>,
    method: Method<'a, T>,
    /// That of a block, and of a piece.
    len: usize,
    block: Split<'a, T>,
    sum: Split<'a, T>,
    /// A page of the input, with its parts apart and as they are in tensors.
    part: Split<'a, T>,
    page: &'a mut [T],
}

impl<T: Sample> Work<'_, T> {
    #[inline(never)]
    fn fill(&mut self, blocks: Blocks, roots: &Roots, out: &mut TensorViewMut<'_>) {
        let dim = self.pass.dim;
        let (layout, lines) = (out.layout, Lines::of(&out.layout, dim));
        let (written, stride) = (layout.sizes()[dim], layout.strides()[dim]);
        for [start] in Offsets::new(&*lines.axes([&layout]), [0]) {
            // The output has no gaps, so an offset tells the index.
            let index = zip(layout.sizes(), layout.strides());
            let index = index.map(|(&size, &stride)| (start / stride.max(1)) as usize % size);
            let index: &PerAxis<usize> = &index.collect();
            if blocks.is_divisor {
                let spacing = self.pass.len / blocks.len;
                for first in 0..spacing.min(written) {
                    self.spaced_piece(index, first, roots);
                    let size = (written - first).div_ceil(spacing);
                    let axis = Axis { size, strides: [stride * spacing as isize] };
                    self.write(out, start + first as isize * stride, axis);
                }
            } else {
                for piece in steps(0..written, blocks.len) {
                    self.adjacent_piece(index, piece.start, roots);
                    let axis = Axis { size: piece.len(), strides: [stride] };
                    self.write(out, start + piece.start as isize * stride, axis);
                }
            }
            if self.pass.form == Form::FromReal && self.others.is_empty() {
                let size = out.dtype.element_size();
                for frequency in self.pass.real_frequencies() {
                    let at = (start + frequency as isize * stride) as usize * size;
                    out.data[at + size / 2..at + size].fill(0);
                }
            }
        }
    }

    /// Makes `sum` the frequencies from `first` on that are as far apart as there are blocks.
    fn spaced_piece(&mut self, index: &[usize], first: usize, roots: &Roots) {
        self.sum.clear_from(0);
        for block in steps(0..self.pass.reads(), self.len) {
            self.read(index, block.clone());
            let (re, im) = (&mut *self.sum.re, &mut *self.sum.im);
            add(re, im, &self.block, block.len(), roots.at_product(block.start, first));
        }
        turn(&mut self.sum, 0..self.len, first, roots);
        self.method.run(&mut self.sum);
    }

    /// Makes `sum` the frequencies from `first` on.
    fn adjacent_piece(&mut self, index: &[usize], first: usize, roots: &Roots) {
        let len = self.len;
        self.sum.clear_from(0);
        for block in steps(0..self.pass.reads(), len) {
            self.read(index, block.clone());
            turn(&mut self.block, block.clone(), first, roots);
            self.method.run(&mut self.block);
            turn(&mut self.block, 0..len, block.start, roots);
            add(self.sum.re, self.sum.im, &self.block, len, [T::ONE, T::ZERO]);
        }
    }

    /// Makes `block` some elements of the line whose transform is the output's line at `index`.
    #[inline(never)]
    fn read(&mut self, index: &[usize], block: Range<usize>) {
        let Self { pass, input, others, .. } = *self;
        let (sizes, strides) = (input.sizes(), input.strides());
        let (parts, part) = parts_of(input.dtype);
        let batch = (0..index.len()).filter(|dim| *dim != pass.dim && !others.contains(dim));
        let corner: isize = batch.map(|dim| index[dim] as isize * strides[dim]).sum();
        let along = [
            Axis { size: pass.reads(), strides: [strides[pass.dim] * parts as isize] },
            Axis { size: parts, strides: [1] },
        ];
        self.block.clear_from(0);
        for mut rest in 0..others.iter().map(|&dim| sizes[dim]).product() {
            let (mut start, mut turns) = (input.origin + corner, 0.0);
            for &dim in others {
                let (size, at) = (sizes[dim], rest % sizes[dim]);
                (rest, start) = (rest / size, start + at as isize * strides[dim]);
                turns += (at as u64 * index[dim] as u64 % size as u64) as f64 / size as f64;
            }
            let weight = Roots::of_turns(turns).map(T::from_f64);
            let (offset, conversion) =
                (start * parts as isize - input.origin, Conversion::new(part, T::SCALAR_TYPE));
            let reader = Reader::matrix(input, offset, &[], &along, conversion);
            for page in steps(block.clone(), PAGE) {
                let tile = Tile::line(0, page.start * parts..page.end * parts);
                let values = cast_slice(reader.lend(&tile, cast_slice_mut(self.page)));
                separate(values, parts == 2, pass.sign(), self.part.re, self.part.im);
                if pass.form == Form::ToReal && others.is_empty() {
                    for at in pass.real_frequencies().into_iter().filter(|at| page.contains(at)) {
                        self.part.im[at - page.start] = T::ZERO;
                    }
                }
                let at = page.start - block.start;
                add(
                    &mut self.block.re[at..],
                    &mut self.block.im[at..],
                    &self.part,
                    page.len(),
                    weight,
                );
            }
        }
        // The frequencies that are not stored add as much to the real parts as their conjugates.
        if pass.form == Form::ToReal {
            for at in block.start.max(1)..block.end.min(pass.len.div_ceil(2)) {
                let value = self.block.get(at - block.start);
                self.block.set(at - block.start, value + value);
            }
        }
    }

    /// Writes the first of `sum` along `axis`.
    #[inline(never)]
    fn write(&mut self, out: &mut TensorViewMut<'_>, start: isize, axis: Axis<1>) {
        let ((parts, part), scale) = (parts_of(out.dtype), T::from_f64(self.pass.scale));
        let along = [
            Axis { size: axis.size, strides: [axis.strides[0] * parts as isize] },
            Axis { size: parts, strides: [1] },
        ];
        let conversion = Conversion::new(T::SCALAR_TYPE, part);
        let mut writer = Writer::matrix(out.data, start * parts as isize, &[], &along, conversion);
        for page in steps(0..axis.size, PAGE) {
            let (re, im) = (&self.sum.re[page.clone()], &self.sum.im[page.clone()]);
            let values = &mut self.page[..page.len() * parts];
            join(re, im, parts == 2, [scale, scale * self.pass.sign()], values);
            writer.write(page.start * parts, cast_slice(values));
        }
    }
}

/// How many real numbers an element has, and their dtype.
fn parts_of(dtype: Dtype) -> (usize, Dtype) {
    dtype.complex_part().map_or((1, dtype), |part| (2, part))
}

/// Adds the first `len` of `terms`, times `weight`, to the starts of `re` and `im`.
#[inline(never)]
fn add<T: Sample>(re: &mut [T], im: &mut [T], terms: &Split<'_, T>, len: usize, weight: [T; 2]) {
    vectorized!(
        T,
        for ((re, im), (&a, &b)) in zip(zip(re, im), zip(&terms.re[..len], &*terms.im)) {
            Complex(*re, *im) = Complex(*re, *im) + Complex(a, b) * weight;
        }
    );
}

/// Multiplies the start of `line` by the roots whose exponents are `factor` times the `indices`.
#[inline(never)]
fn turn<T: Sample>(line: &mut Split<'_, T>, indices: Range<usize>, factor: usize, roots: &Roots) {
    const RUN: usize = 64;
    if factor == 0 {
        return;
    }
    let [mut cosines, mut sines] = [[T::ZERO; RUN]; 2];
    for at in 0..RUN {
        [cosines[at], sines[at]] = roots.at_product(at, factor);
    }
    for run in steps(0..indices.len(), RUN) {
        let first = roots.at_product::<T>(indices.start + run.start, factor);
        let pairs = zip(zip(&mut line.re[run.clone()], &mut line.im[run]), zip(&cosines, &sines));
        vectorized!(
            T,
            for ((re, im), (&cos, &sin)) in pairs {
                Complex(*re, *im) = Complex(*re, *im) * [cos, sin] * first;
            }
        );
    }
}
