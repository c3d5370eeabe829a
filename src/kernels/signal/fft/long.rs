//! The transform of one line, as short ones of the columns and then of the rows of a matrix.

use bytemuck::{cast, cast_slice, cast_slice_mut};

use super::complex::{Arena, Roots, Sample, Split, block, set_block};
use super::short::Short;
use crate::simd::{LANES, Simd, dispatch};
use crate::tensor::axes::steps;

/// The tables and the scratch for one [smooth](super::is_smooth) length.
pub(crate) struct Long<'a, T> {
    down: Short<'a, T>,
    across: Short<'a, T>,
    /// The root between the two steps is that of its row and lane, a block of `by_lane`, times that
    /// of its row and the first column of its vector.
    by_lane: &'a [T],
    by_strip: &'a [[T; 2]],
    /// A block for each row of a strip of columns.
    strip: &'a mut [T],
    /// A band of those rows, in their order and with their roots.
    square: &'a mut [T],
    /// For each band, a block for each column of each strip.
    bands: &'a mut [T],
}

impl<'a, T: Sample> Long<'a, T> {
    const BLOCK: usize = 2 * T::LANES;

    /// The rows and columns that leave the fewest lanes unused, and are the nearest to a square.
    fn shape(len: usize) -> [usize; 2] {
        let divisors = (1..=len.isqrt()).rev().filter(|&rows| len.is_multiple_of(rows));
        let blocks = |&[rows, columns]: &[usize; 2]| {
            rows * columns.div_ceil(T::LANES) + columns * rows.div_ceil(T::LANES)
        };
        divisors.map(|rows| [rows, len / rows]).min_by_key(blocks).unwrap_or([1, len])
    }

    fn band(columns: usize) -> usize {
        columns.next_multiple_of(T::LANES) * Self::BLOCK
    }

    /// The elements that a line needs room for. Vectors reach past its end.
    pub fn room(len: usize) -> usize {
        len + T::LANES
    }

    pub fn bytes(len: usize) -> usize {
        let [rows, columns] = Self::shape(len);
        Short::<T>::bytes(rows)
            + Short::<T>::bytes(columns)
            + 2 * Arena::bytes::<T>(rows * Self::BLOCK)
            + Arena::bytes::<[T; 2]>(rows * columns.div_ceil(T::LANES))
            + Arena::bytes::<T>(T::LANES * Self::BLOCK)
            + Arena::bytes::<T>(rows.div_ceil(T::LANES) * Self::band(columns))
    }

    /// The order of `roots` is a multiple of `len`.
    pub fn new(len: usize, roots: &Roots, arena: &mut Arena<'a>) -> Self {
        let ([rows, columns], spacing) = (Self::shape(len), roots.order / len);
        let by_lane = arena.take(rows * Self::BLOCK);
        for (row, block) in by_lane.chunks_exact_mut(Self::BLOCK).enumerate() {
            for lane in 0..T::LANES {
                [block[lane], block[T::LANES + lane]] =
                    roots.at(row * lane.min(columns - 1) * spacing);
            }
        }
        let by_strip = arena.take(rows * columns.div_ceil(T::LANES));
        for (strip, of_rows) in by_strip.chunks_exact_mut(rows).enumerate() {
            for (row, root) in of_rows.iter_mut().enumerate() {
                *root = roots.at(row * strip * T::LANES * spacing);
            }
        }
        Self {
            down: Short::new(rows, roots, arena),
            across: Short::new(columns, roots, arena),
            by_lane,
            by_strip,
            strip: arena.take(rows * Self::BLOCK),
            square: arena.take(T::LANES * Self::BLOCK),
            bands: arena.take(rows.div_ceil(T::LANES) * Self::band(columns)),
        }
    }

    /// Transforms `line`, in place. Lanes that have no row or column hold anything.
    #[inline(never)]
    pub fn run(&mut self, line: &mut Split<'_, T>) {
        dispatch!(|simd| {
            self.transform_columns(simd, line.reborrow());
            self.transform_rows(line.reborrow());
        });
    }

    #[inline(always)]
    fn transform_columns<S: Simd>(&mut self, simd: S, line: Split<'_, T>) {
        let (height, width, places) = (self.down.len(), self.across.len(), self.down.places);
        let (strip, square, by_lane) = (&mut *self.strip, &mut *self.square, self.by_lane);
        for (index, by_strip) in self.by_strip.chunks(height).enumerate() {
            let first = index * T::LANES;
            for (row, block) in strip.chunks_exact_mut(Self::BLOCK).enumerate() {
                let (at, (re, im)) = (row * width + first, block.split_at_mut(T::LANES));
                re.copy_from_slice(&line.re[at..at + T::LANES]);
                im.copy_from_slice(&line.im[at..at + T::LANES]);
            }
            self.down.run(strip);
            let bands = self.bands.chunks_mut(Self::band(width));
            for (rows, band) in steps(0..height, T::LANES).zip(bands) {
                for (row, turned) in rows.zip(square.chunks_exact_mut(Self::BLOCK)) {
                    let roots = block(simd, by_lane, row).parts();
                    let value = block(simd, strip, places[row] as usize) * roots;
                    let [cos, sin] = &by_strip[row];
                    let value = if first == 0 { value } else { value * [*cos, *sin] };
                    set_block::<T, S>(turned, 0, value);
                }
                transpose(simd, square, &mut band[first * Self::BLOCK..][..square.len()]);
            }
        }
    }

    /// What the last band writes past its rows, the others put right.
    #[inline(always)]
    fn transform_rows(&mut self, line: Split<'_, T>) {
        let (height, width) = (self.down.len(), self.across.len());
        for index in (0..height.div_ceil(T::LANES)).rev() {
            let band = &mut self.bands[index * Self::band(width)..][..width * Self::BLOCK];
            self.across.run(band);
            for (column, &place) in self.across.places.iter().enumerate() {
                let at = column * height + index * T::LANES;
                let (re, im) =
                    band[place as usize * Self::BLOCK..][..Self::BLOCK].split_at(T::LANES);
                line.re[at..at + T::LANES].copy_from_slice(re);
                line.im[at..at + T::LANES].copy_from_slice(im);
            }
        }
    }
}

/// Gives each block of `target` a lane of each of `square`, which has as many as there are lanes.
#[inline(always)]
fn transpose<T: Sample, S: Simd>(simd: S, square: &[T], target: &mut [T]) {
    if T::LANES == 1 {
        return target[..2].copy_from_slice(&square[..2]);
    }
    let len = 2 * LANES * LANES;
    let square: &[[[[u8; 16]; 4]; 2]] = cast_slice(&square[..len]);
    let target: &mut [[[[T; LANES]; 2]; 4]] = cast_slice_mut(&mut target[..len]);
    for (quad, blocks) in target.iter_mut().enumerate() {
        for part in 0..2 {
            let vectors = simd.transpose_quads(
                #[inline(always)]
                |lane| square[lane][part][quad],
            );
            for (block, vector) in blocks.iter_mut().zip(vectors) {
                block[part] = cast(vector);
            }
        }
    }
}
