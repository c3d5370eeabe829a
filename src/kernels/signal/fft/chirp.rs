//! Bluestein's transform: since `2jk = j² + k² - (k - j)²`, it is a convolution between two chirps.

use core::iter::zip;

use super::complex::{Arena, Complex, Roots, Sample, Split};
use super::long::Long;
use crate::kernels::real::vectorized;

/// The first `len` frequencies of a line that has zeros after its first `len` elements.
pub(crate) struct Chirp<'a, T> {
    long: Long<'a, T>,
    chirp: Split<'a, T>,
    /// That of what the line is convolved with.
    spectrum: Split<'a, T>,
}

impl<'a, T: Sample> Chirp<'a, T> {
    /// The elements that a line needs room for.
    pub fn room(len: usize) -> usize {
        Long::<T>::room(Self::padded(len))
    }

    /// The length of the convolution.
    fn padded(len: usize) -> usize {
        let power = (2 * len).next_power_of_two();
        if power / 4 * 3 >= 2 * len { power / 4 * 3 } else { power }
    }

    pub fn bytes(len: usize) -> usize {
        let padded = Self::padded(len);
        Long::<T>::bytes(padded) + Split::<T>::bytes(len) + Split::<T>::bytes(Self::room(len))
    }

    /// `whole` is the length of the line with its zeros.
    pub fn new(len: usize, whole: usize, arena: &mut Arena<'a>) -> Self {
        let padded = Self::padded(len);
        let mut long = Roots::with(padded, |roots| Long::new(padded, roots, arena));
        let (mut chirp, mut spectrum) =
            (Split::new(len, arena), Split::new(Self::room(len), arena));
        let scale = T::ONE / T::from_index(padded);
        spectrum.clear_from(0);
        Roots::with(2 * whole, |roots| {
            for index in 0..len {
                let [re, im] = roots.at_product::<T>(index, index);
                chirp.set(index, Complex(re, im));
                for place in [index, if index == 0 { 0 } else { padded - index }] {
                    spectrum.set(place, Complex(re, -im).scaled(scale));
                }
            }
        });
        long.run(&mut spectrum);
        Self { long, chirp, spectrum }
    }

    /// Transforms the start of `line`, in place. The rest of it is scratch.
    pub fn run(&mut self, line: &mut Split<'_, T>) {
        line.clear_from(self.chirp.re.len());
        multiply(line, &self.chirp, [T::ONE, T::ONE]);
        self.long.run(line);
        multiply(line, &self.spectrum, [T::ONE, -T::ONE]);
        self.long.run(line);
        multiply(line, &self.chirp, [-T::ONE, T::ONE]);
    }
}

/// Multiplies the start of `line` by `factors`. Its imaginary parts get a sign before, and after.
#[inline(never)]
fn multiply<T: Sample>(line: &mut Split<'_, T>, factors: &Split<'_, T>, [before, after]: [T; 2]) {
    let pairs = zip(zip(&mut *line.re, &mut *line.im), zip(&*factors.re, &*factors.im));
    vectorized!(
        T,
        for ((re, im), (&cos, &sin)) in pairs {
            let product = Complex(*re, *im * before) * [cos, sin];
            (*re, *im) = (product.0, product.1 * after);
        }
    );
}
