//! Transforms of a line in each lane, in place, by decimation in frequency.

use core::iter::zip;

use bytemuck::{Zeroable, cast_slice_mut};

use super::complex::{Arena, Arithmetic, Complex, Roots, Sample};
use crate::simd::{Simd, dispatch};

/// A step for a prime takes time in proportion to it, so larger ones are left to chirps.
const LARGEST_PRIME: usize = 31;
const RADIXES: [usize; 13] = [8, 4, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, LARGEST_PRIME];

/// Whether a length above zero has only small prime factors.
pub(crate) fn is_smooth(len: usize) -> bool {
    radixes(len).product::<usize>() == len
}

fn radixes(mut len: usize) -> impl Iterator<Item = usize> {
    let mut next = 0;
    core::iter::from_fn(move || {
        while len > 1 && !len.is_multiple_of(*RADIXES.get(next)?) {
            next += 1;
        }
        (len > 1).then(|| {
            // Two steps of four are quicker than one of eight and one of two.
            let radix = if len.trailing_zeros() == 4 { 4 } else { RADIXES[next] };
            len /= radix;
            radix
        })
    })
}

/// Each step has as many as its transforms are long.
fn count_roots(len: usize) -> usize {
    radixes(len).scan(len, |rest, radix| Some(core::mem::replace(rest, *rest / radix))).sum()
}

/// The tables for one [smooth](is_smooth) length.
pub(crate) struct Short<'a, T> {
    /// The radix of each step, how far apart its points are, and how many transforms it cuts.
    steps: &'a [[u32; 3]],
    /// For each step, rows as long as its radix: the roots of that order, and then for each offset
    /// from one on, those that its frequencies are turned by.
    roots: &'a [[T; 2]],
    /// The block that each frequency ends in.
    pub places: &'a [u32],
}

impl<'a, T: Sample> Short<'a, T> {
    pub fn bytes(len: usize) -> usize {
        let steps = Arena::bytes::<[u32; 3]>(radixes(len).count());
        steps + Arena::bytes::<[T; 2]>(count_roots(len)) + Arena::bytes::<u32>(len)
    }

    /// The order of `all` is a multiple of `len`.
    pub fn new(len: usize, all: &Roots, arena: &mut Arena<'a>) -> Self {
        let steps = arena.take(radixes(len).count());
        let (roots, places) = (arena.take(count_roots(len)), arena.take::<u32>(len));
        let (spacing, mut unset) = (all.order / len, roots.iter_mut());
        places[0] = 0;
        let (mut gap, mut count) = (len, 1);
        for (step, radix) in steps.iter_mut().zip(radixes(len)) {
            gap /= radix;
            *step = [radix, gap, count].map(|number| number as u32);
            for offset in 0..gap {
                let exponent = (if offset == 0 { gap } else { offset }) * count * spacing;
                zip(0..radix, &mut unset)
                    .for_each(|(index, root)| *root = all.at(index * exponent));
            }
            for frequency in count..count * radix {
                places[frequency] = places[frequency - count] + gap as u32;
            }
            count *= radix;
        }
        Self { steps, roots, places }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Transforms the first `len` blocks, and leaves them at their [places](Self::places).
    #[inline(never)]
    pub fn run(&self, blocks: &mut [T]) {
        let blocks = cast_slice_mut(&mut blocks[..self.len() * 2 * T::LANES]);
        let mut rest = self.run_small_steps(blocks);
        for &step in self.steps.iter().filter(|[radix, ..]| *radix > 8) {
            let [radix, gap, count] = step.map(|number| number as usize);
            let roots;
            (roots, rest) = rest.split_at(radix * gap);
            step_by_prime::<T>([radix, gap, count], roots, blocks);
        }
    }

    /// The steps of a radix up to 8, which come first. Gives the roots of the others. Apart, so that
    /// the stack never holds the points of both kinds.
    #[inline(never)]
    fn run_small_steps(&self, blocks: &mut [T::Block]) -> &[[T; 2]] {
        dispatch!(|simd| {
            let (mut rest, blocks) = (self.roots, &mut *blocks);
            for &step in self.steps {
                let [radix, gap, count] = step.map(|number| number as usize);
                let (roots, later) = rest.split_at(radix * gap);
                match radix {
                    2 => run_step::<T, _, 2>(simd, [2, gap, count], roots, blocks),
                    3 => run_step::<T, _, 3>(simd, [3, gap, count], roots, blocks),
                    4 => run_step::<T, _, 4>(simd, [4, gap, count], roots, blocks),
                    5 => run_step::<T, _, 5>(simd, [5, gap, count], roots, blocks),
                    7 => run_step::<T, _, 7>(simd, [7, gap, count], roots, blocks),
                    8 => run_step::<T, _, 8>(simd, [8, gap, count], roots, blocks),
                    _ => break,
                }
                rest = later;
            }
            rest
        })
    }
}

/// Apart, since its points are on the stack.
#[inline(never)]
fn step_by_prime<T: Sample>(step: [usize; 3], roots: &[[T; 2]], blocks: &mut [T::Block]) {
    dispatch!(|simd| run_step::<T, _, LARGEST_PRIME>(simd, step, roots, blocks));
}

/// Cuts each of `count` transforms into `radix` of length `gap`.
#[inline(always)]
fn run_step<T: Sample, S: Simd, const MOST: usize>(
    simd: S,
    [radix, gap, count]: [usize; 3],
    roots: &[[T; 2]],
    blocks: &mut [T::Block],
) {
    let zero = T::load(simd, T::Block::zeroed().as_ref());
    let points = &mut [Complex(zero, zero); MOST][..radix];
    let (units, turns) = roots.split_at(radix);
    for part in 0..count {
        let part = &mut blocks[part * radix * gap..][..radix * gap];
        butterflies::<T, S>(
            simd,
            (part, gap),
            points,
            units,
            #[inline(always)]
            |_, value| value,
        );
        for offset in 1..gap {
            let turns = &turns[(offset - 1) * radix..offset * radix];
            butterflies::<T, S>(
                simd,
                (&mut part[offset..], gap),
                points,
                units,
                #[inline(always)]
                |index, value| {
                    let [cos, sin] = &turns[index];
                    if index == 0 { value } else { value * [*cos, *sin] }
                },
            );
        }
    }
}

/// Transforms as many `blocks` as there are `points`, which are `gap` apart, and has `turn` finish
/// each frequency. It takes a register of each at a time, since whole vectors would not fit them all.
#[inline(always)]
fn butterflies<T: Sample, S: Simd>(
    simd: S,
    (blocks, gap): (&mut [T::Block], usize),
    points: &mut [Complex<T::Vector<S>>],
    units: &[[T; 2]],
    turn: impl Fn(usize, Complex<T::Vector<S>>) -> Complex<T::Vector<S>>,
) {
    for register in 0..T::LANES / T::register::<S>() {
        let re = register * T::register::<S>();
        let im = re + T::LANES;
        for (index, point) in points.iter_mut().enumerate() {
            let block = blocks[index * gap].as_ref();
            *point =
                Complex(T::load_register(simd, &block[re..]), T::load_register(simd, &block[im..]));
        }
        butterfly::<T, S>(
            points,
            units,
            #[inline(always)]
            |index, value| {
                let (value, block) = (turn(index, value), blocks[index * gap].as_mut());
                T::store_register::<S>(value.0, &mut block[re..]);
                T::store_register::<S>(value.1, &mut block[im..]);
            },
        );
    }
}

#[inline(always)]
fn four<V: Arithmetic>([a, b, c, d]: [Complex<V>; 4]) -> [Complex<V>; 4] {
    let (even, odd, (first, third)) = (a + c, b + d, (a - c).crossed(b - d));
    [even + odd, first, even - odd, third]
}

/// Hands each frequency of a few `points` to `put`. `units` are the roots of unity of their number.
#[inline(always)]
fn butterfly<T: Sample, S: Simd>(
    points: &mut [Complex<T::Vector<S>>],
    units: &[[T; 2]],
    mut put: impl FnMut(usize, Complex<T::Vector<S>>),
) {
    match *points {
        [a, b] => {
            put(0, a + b);
            put(1, a - b);
        }
        [a, b, c, d] => {
            let [a, b, c, d] = four([a, b, c, d]);
            put(0, a);
            put(1, b);
            put(2, c);
            put(3, d);
        }
        [a, b, c, d, e, f, g, h] => {
            let (even, odd) = (four([a, c, e, g]), four([b, d, f, h]));
            put(0, even[0] + odd[0]);
            put(4, even[0] - odd[0]);
            let (second, sixth) = even[2].crossed(odd[2]);
            put(2, second);
            put(6, sixth);
            // An eighth of a turn has equal parts, and three eighths are that and a quarter.
            let first = Complex(odd[1].0 + odd[1].1, odd[1].1 - odd[1].0).scaled(units[1][0]);
            put(1, even[1] + first);
            put(5, even[1] - first);
            let third = Complex(odd[3].0 + odd[3].1, odd[3].1 - odd[3].0).scaled(units[1][0]);
            let (third, seventh) = even[3].crossed(third);
            put(3, third);
            put(7, seventh);
        }
        // Opposite points share a cosine and a sine, and so do opposite frequencies.
        _ => {
            let (radix, mut total) = (points.len(), points[0]);
            for index in 1..radix / 2 + 1 {
                let (a, b) = (points[index], points[radix - index]);
                (points[index], points[radix - index]) = (a + b, b - a);
                total = total + points[index];
            }
            put(0, total);
            for frequency in 1..radix / 2 + 1 {
                let mut power = frequency;
                let mut cosines = points[0] + points[1].scaled(units[power][0]);
                let mut sines = points[radix - 1].scaled(units[power][1]);
                for index in 2..radix / 2 + 1 {
                    power += frequency;
                    power -= if power >= radix { radix } else { 0 };
                    cosines = cosines + points[index].scaled(units[power][0]);
                    sines = sines + points[radix - index].scaled(units[power][1]);
                }
                let (near, far) = cosines.crossed(sines);
                put(frequency, near);
                put(radix - frequency, far);
            }
        }
    }
}
