//! Lines that are long, or whose length has a large prime factor, one at a time.

use core::iter::zip;

use bytemuck::{cast_slice, cast_slice_mut};

use super::pass::{Form, PAGE_BYTES, Pass, Share, page};
use crate::driver::Tile;
use crate::kernels::real::vectorized;
use crate::kernels::signal::fft::{
    Arena, Chirp, Complex, Halves, Long, Roots, Sample, Split, is_smooth,
};
use crate::tensor::axes::steps;

/// A transform of the start of one line.
pub(super) enum Method<'a, T> {
    Long(Long<'a, T>),
    Chirp(Chirp<'a, T>),
}

impl<T: Sample> Method<'_, T> {
    pub fn run(&mut self, line: &mut Split<'_, T>) {
        match self {
            Self::Long(long) => long.run(line),
            Self::Chirp(chirp) => chirp.run(line),
        }
    }
}

/// The elements that a line needs room for.
fn room<T: Sample>(points: usize) -> usize {
    if is_smooth(points) { Long::<T>::room(points) } else { Chirp::<T>::room(points) }
}

pub(super) fn bytes<T: Sample>(pass: &Pass) -> usize {
    let points = pass.points();
    (if is_smooth(points) { Long::<T>::bytes(points) } else { Chirp::<T>::bytes(points) })
        + if pass.is_halved() { Halves::<T>::bytes(points) } else { 0 }
        + Split::<T>::bytes(room::<T>(points))
        + PAGE_BYTES
}

#[inline(never)]
fn tables<'a, T: Sample>(
    pass: &Pass,
    arena: &mut Arena<'a>,
) -> (Method<'a, T>, Option<Halves<'a, T>>) {
    let points = pass.points();
    let method = match is_smooth(points) {
        true => Method::Long(Roots::with(points, |roots| Long::new(points, roots, arena))),
        false => Method::Chirp(Chirp::new(points, points, arena)),
    };
    let halves = || Roots::with(pass.len, |roots| Halves::new(points, roots, arena));
    (method, pass.is_halved().then(halves))
}

pub(super) fn transform<T: Sample>(share: &mut Share<'_>, mut arena: Arena<'_>) {
    let (pass, points) = (share.pass, share.pass.points());
    let (mut method, halves) = tables::<T>(pass, &mut arena);
    let line = &mut Split::new(room::<T>(points), &mut arena);
    let page: &mut [T] = page(arena);
    let make_real = |line: &mut Split<'_, T>| {
        pass.real_frequencies().into_iter().for_each(|frequency| line.im[frequency] = T::ZERO);
    };
    for index in share.lines.clone() {
        for part in steps(0..share.from.count, page.len()) {
            let first = part.start >> usize::from(share.from.is_paired);
            let values = share.reader.lend(&Tile::line(index, part), cast_slice_mut(page));
            let (re, im) = (&mut line.re[first..], &mut line.im[first..]);
            separate(cast_slice(values), share.from.is_paired, pass.sign(), re, im);
        }
        if pass.form == Form::ToReal {
            make_real(line);
            match &halves {
                Some(halves) => halves.run_on_line(line),
                None => (1..=points / 2)
                    .for_each(|low| line.set(points - low, Complex(line.re[low], -line.im[low]))),
            }
        }
        method.run(line);
        if pass.form == Form::FromReal {
            if let Some(halves) = &halves {
                line.set(points, line.get(0));
                halves.run_on_line(line);
            }
            make_real(line);
        }
        for part in steps(0..share.to.count, page.len()) {
            let first = part.start >> usize::from(share.to.is_paired);
            let (re, im) = (&line.re[first..], &line.im[first..]);
            share.writer.fill(&Tile::line(index, part), cast_slice_mut(page), |values| {
                join(re, im, share.to.is_paired, pass.scales(), cast_slice_mut(values));
            });
        }
    }
}

/// Sets the starts of `re` and `im` to pairs of `values`, or to single ones and zeros.
#[inline(never)]
pub(super) fn separate<T: Sample>(
    values: &[T],
    is_paired: bool,
    sign: T,
    re: &mut [T],
    im: &mut [T],
) {
    if !is_paired {
        re[..values.len()].copy_from_slice(values);
        return im[..values.len()].fill(T::ZERO);
    }
    vectorized!(
        T,
        for (pair, (re, im)) in zip(values.as_chunks::<2>().0, zip(re, im)) {
            (*re, *im) = (pair[0], pair[1] * sign);
        }
    );
}

/// The reverse, with a scale for each part.
#[inline(never)]
pub(super) fn join<T: Sample>(
    re: &[T],
    im: &[T],
    is_paired: bool,
    scales: [T; 2],
    values: &mut [T],
) {
    if !is_paired {
        return zip(values, re).for_each(|(value, &re)| *value = re * scales[0]);
    }
    vectorized!(
        T,
        for (pair, (&re, &im)) in zip(values.as_chunks_mut::<2>().0, zip(re, im)) {
            *pair = [re * scales[0], im * scales[1]];
        }
    );
}
