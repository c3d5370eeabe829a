//! Weighted sums of `u8` pixels in fixed point, for sixteen lines at once.
//!
//! A pixel has one to four elements. In *words*, each lane has four adjacent elements of its line. In
//! *pairs*, it has one element of an even pixel and the same of the next, as two `i16`.

use core::iter::zip;

use bytemuck::{cast, cast_slice};

use crate::simd::{I32, LANES, Simd, dispatch};

pub(crate) type Vector = [i32; LANES];

/// The most elements of a pixel.
pub(crate) const MOST_ELEMENTS: usize = 4;

/// Runs `function` with a constant number of elements.
macro_rules! by_elements {
    ($elements:expr, $function:ident($($argument:expr),*)) => {
        dispatch!(|simd| match $elements {
            1 => $function::<_, 1>(simd, $($argument),*),
            2 => $function::<_, 2>(simd, $($argument),*),
            3 => $function::<_, 3>(simd, $($argument),*),
            _ => $function::<_, 4>(simd, $($argument),*),
        })
    };
}

/// Makes each four pixels of `words` two `pairs`.
#[inline(never)]
pub(crate) fn pair_up(elements: usize, words: &[Vector], pairs: &mut [Vector]) {
    by_elements!(elements, pair_all(words, pairs));
}

#[inline(always)]
fn pair_all<S: Simd, const ELEMENTS: usize>(simd: S, words: &[Vector], pairs: &mut [Vector]) {
    let pairs = pairs.as_chunks_mut::<ELEMENTS>().0.as_chunks_mut::<2>().0;
    for (words, pairs) in zip(words.as_chunks::<ELEMENTS>().0, pairs) {
        let words = &{ *words };
        for index in 0..2 * ELEMENTS {
            let (pair, element) = (index / ELEMENTS, index % ELEMENTS);
            let even = 2 * pair * ELEMENTS + element;
            let both = byte(simd, words, even) | byte(simd, words, even + ELEMENTS) << 16;
            pairs[pair][element] = both.to_array();
        }
    }
}

#[inline(always)]
fn byte<S: Simd>(simd: S, words: &[Vector], index: usize) -> I32<S> {
    (I32::from_array(simd, words[index / 4]) >> (8 * (index % 4) as u32)) & 0xff
}

/// Some neighbouring results.
#[derive(Clone, Copy)]
pub(crate) struct Results<'a> {
    /// The pixels of each, from an even one to an even one.
    pub spans: &'a [[u32; 2]],
    /// Their weights, which start `pitch` apart and have so many `bits` after the point.
    pub weights: &'a [i16],
    pub pitch: usize,
    pub bits: u32,
}

/// Where results go: into every `step`th of some words, after the elements that are `done`.
pub(crate) struct Target<'a> {
    pub words: &'a mut [Vector],
    pub step: usize,
    pub done: usize,
}

/// Adds `results` to `target`. The first of `pairs` has the pixel `first`.
#[inline(never)]
pub(crate) fn weigh_pairs(
    elements: usize,
    results: Results<'_>,
    (pairs, first): (&[Vector], usize),
    target: &mut Target<'_>,
) {
    let (words, step, done) = (&mut *target.words, target.step, target.done);
    by_elements!(elements, weigh_all(results, (pairs, first), (words, step, done)));
    target.done += elements * results.spans.len();
}

#[inline(always)]
fn weigh_all<S: Simd, const ELEMENTS: usize>(
    simd: S,
    Results { spans, weights, pitch, bits }: Results<'_>,
    (pairs, first): (&[Vector], usize),
    (words, step, mut done): (&mut [Vector], usize, usize),
) {
    let (pairs, weights) = (pairs.as_chunks::<ELEMENTS>().0, cast_slice::<_, [i16; 2]>(weights));
    let half = 1 << bits >> 1;
    let begun = if done.is_multiple_of(4) { [0; LANES] } else { words[done / 4 * step] };
    let mut word = I32::from_array(simd, begun);
    for (slot, &[start, end]) in spans.iter().enumerate() {
        let pairs = &pairs[(start as usize - first) / 2..(end as usize - first) / 2];
        let mut sums = [I32::splat(simd, 0); MOST_ELEMENTS];
        sums[..ELEMENTS].fill(I32::splat(simd, half));
        for (pair, &weights) in zip(pairs, &weights[slot * (pitch / 2)..]) {
            let weights = I32::splat(simd, cast(weights));
            for element in 0..ELEMENTS {
                let products = I32::from_array(simd, pair[element]).multiply_pairs(weights);
                sums[element] = sums[element] + products;
            }
        }
        let (pixel, filled) = (I32::pack_bytes(sums, bits), done % 4);
        word = if ELEMENTS == 4 { pixel } else { word | pixel << (8 * filled as u32) };
        if filled + ELEMENTS >= 4 {
            words[done / 4 * step] = word.to_array();
            // What did not fit begins the next word.
            word = pixel >> 8 >> (8 * (3 - filled) as u32);
        }
        done += ELEMENTS;
    }
    if !done.is_multiple_of(4) {
        words[done / 4 * step] = word.to_array();
    }
}
