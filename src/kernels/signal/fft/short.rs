//! Transforms of a line in each lane, in place, by decimation in frequency.

use super::complex::{Arena, Complex, Roots, Sample, block, set_block};
use crate::simd::{Simd, dispatch};

/// A step for a prime takes time in proportion to it, so larger ones are left to chirps.
const LARGEST_PRIME: usize = 31;
const RADIXES: [usize; 12] = [4, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, LARGEST_PRIME];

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
            len /= RADIXES[next];
            RADIXES[next]
        })
    })
}

/// The tables for one [smooth](is_smooth) length.
pub(crate) struct Short<'a, T> {
    /// The radix of each step, how far apart its points are, and how far its roots.
    steps: &'a [[u32; 3]],
    roots: &'a [[T; 2]],
    /// The block that each frequency ends in.
    pub places: &'a [u32],
}

impl<'a, T: Sample> Short<'a, T> {
    pub fn bytes(len: usize) -> usize {
        let steps = Arena::bytes::<[u32; 3]>(radixes(len).count());
        steps + Arena::bytes::<[T; 2]>(len) + Arena::bytes::<u32>(len)
    }

    /// The order of `all` is a multiple of `len`.
    pub fn new(len: usize, all: &Roots, arena: &mut Arena<'a>) -> Self {
        let steps = arena.take(radixes(len).count());
        let (roots, places) = (arena.take(len), arena.take::<u32>(len));
        let spacing = all.order / len;
        roots.iter_mut().enumerate().for_each(|(index, root)| *root = all.at(index * spacing));
        places[0] = 0;
        let (mut gap, mut count) = (len, 1);
        for (step, radix) in steps.iter_mut().zip(radixes(len)) {
            gap /= radix;
            *step = [radix, gap, count].map(|number| number as u32);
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
        dispatch!(|simd| for &step in self.steps {
            let [radix, gap, count] = step.map(|number| number as usize);
            match radix {
                2 => self.step::<_, 2>(simd, 2, [gap, count], blocks),
                3 => self.step::<_, 3>(simd, 3, [gap, count], blocks),
                4 => self.step::<_, 4>(simd, 4, [gap, count], blocks),
                5 => self.step::<_, 5>(simd, 5, [gap, count], blocks),
                _ => self.step_by_prime(radix, [gap, count], blocks),
            }
        });
    }

    /// Apart, since its points are on the stack.
    #[inline(never)]
    fn step_by_prime(&self, radix: usize, spacing: [usize; 2], blocks: &mut [T]) {
        dispatch!(|simd| self.step::<_, LARGEST_PRIME>(simd, radix, spacing, blocks));
    }

    /// Cuts each of `count` transforms into `radix` of length `gap`.
    #[inline(always)]
    fn step<S: Simd, const MOST: usize>(
        &self,
        simd: S,
        radix: usize,
        [gap, count]: [usize; 2],
        blocks: &mut [T],
    ) {
        let mut points = [block(simd, blocks, 0); MOST];
        let mut units = [[T::ZERO; 2]; MOST];
        let (points, units) = (&mut points[..radix], &mut units[..radix]);
        for (power, unit) in units.iter_mut().enumerate() {
            *unit = self.roots[power * gap * count];
        }
        let (roots, apart) = (self.roots, gap * 2 * T::LANES);
        for part in 0..count {
            let part = &mut blocks[part * radix * apart..][..radix * apart];
            for (index, point) in points.iter_mut().enumerate() {
                *point = block(simd, part, index * gap);
            }
            butterfly::<T, S>(
                points,
                units,
                #[inline(always)]
                |index, value| set_block::<T, S>(part, index * gap, value),
            );
            for offset in 1..gap {
                for (index, point) in points.iter_mut().enumerate() {
                    *point = block(simd, part, offset + index * gap);
                }
                butterfly::<T, S>(
                    points,
                    units,
                    #[inline(always)]
                    |index, value| {
                        let value =
                            if index == 0 { value } else { value * roots[index * offset * count] };
                        set_block::<T, S>(part, offset + index * gap, value);
                    },
                );
            }
        }
    }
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
            let (even, odd, (first, third)) = (a + c, b + d, (a - c).crossed(b - d));
            put(0, even + odd);
            put(1, first);
            put(2, even - odd);
            put(3, third);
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
