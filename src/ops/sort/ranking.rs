//! The engine of `sort`, `topk` and `median`.
//!
//! ```text
//! for each line, in a stretch of the memory of `indices`:
//!     make a word of each chosen element: the upper half of its key, and then its index
//!     sort the words; where wide keys tie, sort again by their lower halves
//! if lines are not stretches of `indices`, move each index to its place
//! fetch the values
//! ```
//!
//! No two words are equal, so the sort is stable. An index fills half of its `i64`, which leaves the
//! other half to move them through.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::keys::{Keys, Source};
use super::{Direction, select, short};
use crate::driver::move_bytes;
use crate::kernels::sort::keys::Encoding;
use crate::ops::lines::{Lines, along};
use crate::tensor::axes::Offsets;
use crate::tensor::{Layout, PerAxis};
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, Error, Output, TensorView, TensorViewMut};

const INDEX: u64 = u32::MAX as u64;
/// Looking at an element, sorting one and fetching one take as long as copying so many bytes.
const SCAN_COST: usize = 8;
const SORT_COST: usize = 200;
const FETCH_COST: usize = 24;

/// Which elements of a line are wanted.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    First(usize),
    Median,
}

pub(super) struct Ranking {
    pub dim: usize,
    pub choice: Choice,
    pub direction: Direction,
    pub keepdim: bool,
}

impl Ranking {
    pub fn run(
        &self,
        input: &TensorView<'_>,
        values: Output<'_>,
        indices: Output<'_>,
    ) -> Result<(), Error> {
        values.expect_dtype(input.dtype).map_err(|error| error.at("values"))?;
        indices.expect_dtype(Dtype::Long).map_err(|error| error.at("indices"))?;
        let mut sizes: PerAxis<usize> = input.sizes().iter().copied().collect();
        match sizes.get_mut(self.dim) {
            Some(size) if self.keepdim => *size = self.count(),
            Some(_) => _ = sizes.remove(self.dim),
            None => {}
        }
        let (outs, names) = ((values, indices), ["values", "indices"]);
        let (mut values, mut indices) = (TensorViewMut::blank(), TensorViewMut::blank());
        Output::resize_both(outs, [&sizes; 2], (&mut values, &mut indices), names)?;
        if values.is_empty() {
            return Ok(());
        }
        let input = if input.rank() == 0 { &input.unsqueeze(0)? } else { input };
        if sizes.len() < input.rank() {
            for layout in [&mut values.layout, &mut indices.layout] {
                *layout = layout.unsqueeze(self.dim as i64)?;
            }
        }
        self.find_indices(input, &mut indices);
        let found = (&indices.layout, cast_slice(indices.data));
        move_bytes(input, &mut values, |values| match input.dtype.element_size() {
            1 => self.fetch::<u8>(input, found, values),
            2 => self.fetch::<u16>(input, found, values),
            4 => self.fetch::<u32>(input, found, values),
            _ => self.fetch::<u64>(input, found, values),
        });
        Ok(())
    }

    fn count(&self) -> usize {
        match self.choice {
            Choice::First(count) => count,
            Choice::Median => 1,
        }
    }

    fn find_indices(&self, input: &TensorView<'_>, indices: &mut TensorViewMut<'_>) {
        let (lines, count) = (Lines::of(&indices.layout, self.dim), self.count());
        let (across, along) = (lines.axes([&input.layout]), along(&input.layout, self.dim));
        let source = Source::new(input, &across, &[along], self.direction);
        let sorted = if let Choice::Median = self.choice { input.len() / 4 } else { indices.len() };
        let cost = sorted.saturating_mul(SORT_COST);
        let cost = cost.saturating_add(input.len().saturating_mul(SCAN_COST));
        let stretches = Units { data: indices.data, unit: 8 * count };
        threads::split(lines.count(), cost, [stretches], |range, [data]| {
            if short::serves(source.encoding, [range.len(), along.size], self.choice) {
                let (lines, indices) = ((input, &*across, along), cast_slice_mut(data));
                return short::choose(lines, source.encoding, self.choice, range, indices);
            }
            let starts = Offsets::within(&*across, [0], range.clone());
            let stretches = cast_slice_mut(data).chunks_exact_mut(count);
            source.with_keys(|keys| {
                for ((line, [start]), words) in range.zip(starts).zip(stretches) {
                    self.choose(keys, line, words);
                    sort_words(words, source.encoding, (input, start, along.strides[0]));
                }
            });
        });
        if lines.pitch > 1 && count > 1 {
            for block in cast_slice_mut(indices.data).chunks_exact_mut(count * lines.pitch) {
                interleave(block, count, lines.pitch);
            }
        }
    }

    /// Fills `words` with those of a line's chosen elements.
    fn choose(&self, keys: &mut Keys<'_>, line: usize, words: &mut [u64]) {
        match self.choice {
            Choice::Median => words[0] = select::median(keys, line) as u64,
            Choice::First(count) if count == keys.len => keys.scan(line, |first, page| {
                for (place, (slot, &key)) in words[first..].iter_mut().zip(page).enumerate() {
                    *slot = word(first + place, key);
                }
            }),
            Choice::First(count) => {
                let mut taken = 0;
                select::smallest(keys, line, count, |index, key| {
                    words[taken] = word(index, key);
                    taken += 1;
                });
            }
        }
    }

    fn fetch<T: Pod>(
        &self,
        input: &TensorView<'_>,
        (layout, indices): (&Layout, &[u64]),
        values: &mut TensorViewMut<'_>,
    ) {
        let (lines, count) = (Lines::of(&values.layout, self.dim), self.count());
        let layouts = [&input.layout, layout, &values.layout];
        let (across, steps) = (lines.axes(layouts), layouts.map(|each| each.strides()[self.dim]));
        let (block, cost) = (count * lines.pitch, values.len().saturating_mul(FETCH_COST));
        let blocks = Units { data: values.data, unit: block * size_of::<T>() };
        threads::split(lines.blocks, cost, [blocks], |blocks, [data]| {
            let (data, memory): (&mut [T], _) = (cast_slice_mut(data), input.memory);
            let origins = [input.origin, 0, -((blocks.start * block) as isize)];
            let range = blocks.start * lines.pitch..blocks.end * lines.pitch;
            for [from, at, to] in Offsets::within(&*across, origins, range) {
                for place in 0..count as isize {
                    let index = indices[(at + place * steps[1]) as usize] as isize;
                    data[(to + place * steps[2]) as usize] =
                        memory.run(from + index * steps[0], 1)[0];
                }
            }
        });
    }
}

#[inline(always)]
pub(super) fn word(index: usize, key: u64) -> u64 {
    key & !INDEX | index as u64
}

/// Sorts `words`, and leaves their indices. They are of the line that has this start and stride.
pub(super) fn sort_words(
    words: &mut [u64],
    encoding: Encoding,
    (input, start, stride): (&TensorView<'_>, isize, isize),
) {
    words.sort_unstable();
    if encoding.is_wide() {
        for ties in words.chunk_by_mut(|a, b| a ^ b <= INDEX).filter(|ties| ties.len() > 1) {
            for tie in &mut *ties {
                let index = (*tie & INDEX) as usize;
                let bits = input.memory.run(input.origin + start + index as isize * stride, 1)[0];
                *tie = word(index, encoding.wide_key(bits) << 32);
            }
            ties.sort_unstable();
        }
    }
    words.iter_mut().for_each(|word| *word &= INDEX);
}

/// Transposes `lines` of `count` indices, one after another, so that they lie side by side.
fn interleave(block: &mut [u64], count: usize, lines: usize) {
    // A band of lines writes whole cache lines.
    for band in crate::tensor::axes::steps(0..lines, 16) {
        for place in 0..count {
            for line in band.clone() {
                block[place * lines + line] |= block[line * count + place] << 32;
            }
        }
    }
    block.iter_mut().for_each(|word| *word >>= 32);
}
