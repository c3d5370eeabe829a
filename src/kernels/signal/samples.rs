//! Fetching and weighing the pixels of the points of a grid.
//!
//! Each loop adds a point's pixels row by row, so all give the same bits. A pixel outside the image
//! counts as zero, whatever is fetched for it.

use core::iter::zip;

use bytemuck::{Pod, cast};

use super::grid::Tap;
use super::lanes::{Float, Lanes};
use crate::simd::{Backend, I32, LANES, Shuffle, Simd, dispatch};
use crate::tensor::Memory;
use crate::tensor::axes::steps;

/// The highest offset of all `taps`. None is negative.
#[inline(always)]
fn highest<T>(simd: impl Simd, taps: &[Tap<T>]) -> usize {
    let (mut signs, mut highest) = (I32::splat(simd, 0), I32::splat(simd, 0));
    for tap in taps {
        let offsets = I32::from_array(simd, tap.offsets);
        (signs, highest) = (signs | offsets, highest.max(offsets));
    }
    assert!(!signs.lt(I32::splat(simd, 0)).any());
    highest
        .across(
            #[inline(always)]
            |a, b| a.max(b),
        )
        .to_array()[0] as usize
}

/// A plane, and taps whose pixels have all been found inside it. To check each as it is fetched
/// would take longer than to fetch it.
struct Pixels<'a, T> {
    taps: &'a [Tap<T>],
    plane: Memory<'a>,
}

impl<'a, T: Pod> Pixels<'a, T> {
    #[inline(always)]
    fn new(simd: impl Simd, taps: &'a [Tap<T>], plane: Memory<'a>) -> Self {
        plane.run::<T>(highest(simd, taps) as isize, 1);
        Self { taps, plane }
    }

    #[inline(always)]
    fn of_tap(&self, index: usize) -> [T; LANES] {
        let (offsets, mut pixels) = (&self.taps[index].offsets, [T::zeroed(); LANES]);
        for lane in 0..LANES {
            // SAFETY: `new` found the plane aligned, and this offset inside it. A tap's offsets are
            // those of pixels, so none is in a gap of the view.
            pixels[lane] = unsafe { *self.plane.as_ptr().cast::<T>().add(offsets[lane] as usize) };
        }
        pixels
    }

    /// Those of the four taps from `index` on, with half the loads, if each two are adjacent.
    #[inline(always)]
    fn of_pairs<S: Simd>(&self, simd: S, index: usize) -> Option<[[T; LANES]; 4]> {
        let taps = self.taps[index..].first_chunk::<4>().filter(|_| size_of::<T>() == 4)?;
        let mut gaps = I32::splat(simd, 0);
        for [left, right] in taps.as_chunks().0 {
            let left = I32::from_array(simd, left.offsets);
            gaps = gaps | ((left + 1) ^ I32::from_array(simd, right.offsets));
        }
        if I32::splat(simd, 0).lt(gaps).any() {
            return None;
        }
        let start = self.plane.as_ptr().cast::<T>();
        let vectors = simd.transpose_quads(
            #[inline(always)]
            |lane| {
                let [a, b] = [taps[0].offsets[lane] as usize, taps[2].offsets[lane] as usize];
                // SAFETY: `new` found these offsets inside the plane, and those of the other two
                // taps, which are one more. All are pixels.
                cast(unsafe {
                    [
                        start.add(a).cast::<u64>().read_unaligned(),
                        start.add(b).cast::<u64>().read_unaligned(),
                    ]
                })
            },
        );
        Some(cast(vectors))
    }
}

/// Copies the pixels of each of the `taps`, for a dtype that has to be converted.
#[inline(never)]
pub(crate) fn fetch<T, E: Pod>(taps: &[Tap<T>], plane: Memory<'_>, pixels: &mut [E]) {
    for (tap, pixels) in zip(taps, pixels.as_chunks_mut::<LANES>().0) {
        for (pixel, &offset) in zip(pixels, &tap.offsets) {
            *pixel = plane.run(offset as isize, 1)[0];
        }
    }
}

/// Sets `sums` from the pixels of a `plane`. Each vector of them has `count` of the `taps`: one, or
/// a multiple of four.
#[inline(never)]
pub(crate) fn weigh_plane<T: Float>(
    taps: &[Tap<T>],
    count: usize,
    plane: Memory<'_>,
    sums: &mut [T],
) {
    dispatch!(|simd| {
        let pixels = Pixels::new(simd, taps, plane);
        if count == 1 {
            for (index, (sums, tap)) in zip(sums.chunks_mut(LANES), taps).enumerate() {
                store((tap.term(simd, pixels.of_tap(index)) + T::ZERO).lanes(), sums);
            }
            return;
        }
        let mut fours = taps.as_chunks::<4>().0.iter().enumerate();
        for sums in sums.chunks_mut(LANES) {
            let mut total = T::ZERO.splat(simd);
            for _ in 0..count / 4 {
                let (index, taps) = fours.next().expect("each vector has its taps");
                match pixels.of_pairs(simd, 4 * index) {
                    Some(four) => {
                        for tap in 0..4 {
                            total = total + taps[tap].term(simd, four[tap]);
                        }
                    }
                    None => {
                        for (at, tap) in taps.iter().enumerate() {
                            total = total + tap.term(simd, pixels.of_tap(4 * index + at));
                        }
                    }
                }
            }
            store(total.lanes(), sums);
        }
    });
}

/// The same for up to four interleaved channels, each of which has a row of `sums` for so many
/// `points`. A pixel is one load, so it declines if that of the last would pass the end of `image`.
#[inline(never)]
pub(crate) fn try_weigh_quads<T: Float>(
    taps: &[Tap<T>],
    [count, points]: [usize; 2],
    image: &[T],
    sums: &mut [T],
) -> bool {
    dispatch!(|simd| {
        if size_of::<T>() != 4 || highest(simd, taps) + 4 > image.len() {
            return false;
        }
        let (start, channels) = (image.as_ptr(), sums.len() / points);
        for (vector, taps) in zip(steps(0..points, LANES), taps.chunks(count)) {
            let mut totals = [T::ZERO.splat(simd); 4];
            for tap in taps {
                let pixels: [[T; LANES]; 4] = cast(simd.transpose_quads(
                    #[inline(always)]
                    // SAFETY: `image` has four elements of four bytes from each offset on, as just checked.
                    |lane| unsafe { *start.add(tap.offsets[lane] as usize).cast() },
                ));
                for channel in 0..4 {
                    totals[channel] = totals[channel] + tap.term(simd, pixels[channel]);
                }
            }
            for channel in (0..4).filter(|&channel| channel < channels) {
                store(totals[channel].lanes(), &mut sums[channel * points..][vector.clone()]);
            }
        }
        true
    })
}

/// [`weigh_plane`] from `pixels` that have been [`fetch`]ed.
#[inline(never)]
pub(crate) fn weigh_fetched<T: Float>(taps: &[Tap<T>], count: usize, pixels: &[T], sums: &mut [T]) {
    let terms = zip(taps.chunks(count), pixels.as_chunks().0.chunks(count));
    dispatch!(|simd| for (sums, (taps, pixels)) in zip(sums.chunks_mut(LANES), terms) {
        let mut total = T::ZERO.splat(simd);
        for (tap, &pixels) in zip(taps, pixels) {
            total = total + tap.term(simd, pixels);
        }
        store(total.lanes(), sums);
    });
}

impl<T: Float> Tap<T> {
    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, pixels: [T; LANES]) -> T::Lanes<S> {
        let pixels = T::Lanes::new(simd, pixels).masked(I32::from_array(simd, self.masks));
        pixels * T::Lanes::new(simd, self.weights)
    }
}

#[inline(always)]
fn store<T: Copy>(lanes: [T; LANES], sums: &mut [T]) {
    // Inlined, the two copies would become one call for any length.
    #[inline(never)]
    fn store_part<T: Copy>(lanes: &[T; LANES], sums: &mut [T]) {
        sums.copy_from_slice(&lanes[..sums.len()]);
    }
    match sums.first_chunk_mut() {
        Some(all) => *all = lanes,
        None => store_part(&{ lanes }, sums),
    }
}

/// Sets `sums`, a point after another, to so many adjacent `channels`, which fill a vector.
#[inline(never)]
pub(crate) fn weigh_pixels<T: Float>(
    taps: &[Tap<T>],
    count: usize,
    (image, channels): (Memory<'_>, usize),
    sums: &mut [T],
) {
    dispatch!(|simd| for (point, sums) in sums.chunks_exact_mut(channels).enumerate() {
        let (taps, lane) = (&taps[point / LANES * count..][..count], point % LANES);
        for vector in 0..channels.div_ceil(LANES) {
            let (first, mut total) = ((vector * LANES).min(channels - LANES), T::ZERO.splat(simd));
            for tap in taps {
                let pixel = image.run(tap.offsets[lane] as isize + first as isize, LANES);
                let pixel = T::Lanes::new(simd, pixel.as_chunks().0[0]);
                total = total + pixel.masked(I32::splat(simd, tap.masks[lane])) * tap.weights[lane];
            }
            sums[first..][..LANES].copy_from_slice(&total.lanes());
        }
    });
}
