//! Real lines of an even length, as complex ones of half that.
//!
//! The even elements are the real parts, and the odd ones the imaginary. One step on opposite
//! frequencies turns the spectrum of that line into twice the real one's. On conjugates, the same
//! step leads back.

use core::ops::Mul;

use super::complex::{Arena, Arithmetic, Complex, Roots, Sample, Split, block, set_block};
use crate::simd::{Simd, dispatch};

/// The roots for a complex line of `len`. The step is on frequencies from zero to `len` itself.
pub(crate) struct Halves<'a, T> {
    len: usize,
    roots: Split<'a, T>,
}

impl<'a, T: Sample> Halves<'a, T> {
    pub fn bytes(len: usize) -> usize {
        Split::<T>::bytes(len / 2 + 1)
    }

    /// The order of `all` is twice `len`.
    pub fn new(len: usize, all: &Roots, arena: &mut Arena<'a>) -> Self {
        let mut roots = Split::new(len / 2 + 1, arena);
        for frequency in 0..=len / 2 {
            let [re, im] = all.at::<T>(frequency);
            roots.set(frequency, Complex(im, -re));
        }
        Self { len, roots }
    }

    /// The step on blocks, which are at `places`, or else at their own index.
    pub fn run_on_blocks(&self, blocks: &mut [T], places: &[u32]) {
        let place = |index: usize| places.get(index).map_or(index, |&place| place as usize);
        dispatch!(|simd| for frequency in 0..self.len / 2 + 1 {
            let (low, high) = (place(frequency), place(self.len - frequency));
            let root = self.roots.get(frequency).parts();
            let (a, b) = step(block(simd, blocks, low), block(simd, blocks, high), root);
            set_block(blocks, high, b);
            set_block(blocks, low, a);
        });
    }

    pub fn run_on_line(&self, line: &mut Split<'_, T>) {
        // The middle frequency is its own opposite, and may be in two vectors that are read first.
        let (len, vectors) = (self.len, self.len / 2 / T::LANES);
        dispatch!(|simd| {
            let mut line = line.reborrow();
            for low in (0..vectors).map(|vector| 1 + vector * T::LANES) {
                let high = len + 1 - low - T::LANES;
                let (a, b) = (line.load(simd, low), reversed::<T, _>(line.load(simd, high)));
                let (a, b) = step(a, b, self.roots.load(simd, low).parts());
                line.store(high, reversed::<T, _>(b));
                line.store(low, a);
            }
        });
        for low in (1 + vectors * T::LANES..=len / 2).chain([0]) {
            let (a, b) = step(line.get(low), line.get(len - low), self.roots.get(low).parts());
            line.set(len - low, b);
            line.set(low, a);
        }
    }
}

#[inline(always)]
fn reversed<T: Sample, S: Simd>(vector: Complex<T::Vector<S>>) -> Complex<T::Vector<S>> {
    Complex(T::reverse::<S>(vector.0), T::reverse::<S>(vector.1))
}

#[inline(always)]
fn step<V: Arithmetic + Mul<T, Output = V>, T: Copy>(
    a: Complex<V>,
    b: Complex<V>,
    root: [T; 2],
) -> (Complex<V>, Complex<V>) {
    let (even, odd) = (Complex(a.0 + b.0, a.1 - b.1), Complex(a.0 - b.0, a.1 + b.1) * root);
    (even + odd, Complex(even.0 - odd.0, odd.1 - even.1))
}
