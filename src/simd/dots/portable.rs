//! Products of bytes in plain Rust.

use core::iter::zip;

use bytemuck::must_cast;

use super::{Dots, Form, Inputs, Sums};
use crate::simd::portable::Portable;
use crate::simd::{I32, LANES};

impl Dots for Portable {
    type Simd = Self;

    const FORM: Form = Form::Unsigned;
    const TILE: [usize; 2] = [1, 1];

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn add_signed<'a, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        inputs: impl Fn(usize) -> &'a Inputs,
        weights: impl Fn(usize, usize) -> I32<Self>,
    ) {
        super::by_words::<_, 2, _, _>(sums, inputs, weights, |sums, input, weights| {
            add(sums, weights, |weight| dot(input, weight))
        });
    }

    #[inline(always)]
    fn add_unsigned<'a, const ROWS: usize, const VECTORS: usize>(
        self,
        sums: &mut Sums<Self, ROWS, VECTORS>,
        inputs: impl Fn(usize) -> &'a Inputs,
        weights: impl Fn(usize, usize) -> I32<Self>,
    ) {
        super::by_words::<_, 2, _, _>(sums, inputs, weights, |sums, input, weights| {
            add(sums, weights, |weight| dot(weight, input))
        });
    }

    #[inline(always)]
    fn add_each(self, sums: I32<Self>, inputs: [u8; LANES], weights: [i8; LANES]) -> I32<Self> {
        let product = |lane: usize| i32::from(inputs[lane]) * i32::from(weights[lane]);
        sums + I32::from_array(self, core::array::from_fn(product))
    }
}

#[inline(always)]
fn add(sums: I32<Portable>, weights: I32<Portable>, term: impl Fn(i32) -> i32) -> I32<Portable> {
    let mut sums = sums.to_array();
    zip(&mut sums, weights.to_array()).for_each(|(sum, word)| *sum = sum.wrapping_add(term(word)));
    I32::from_array(Portable, sums)
}

#[inline(always)]
fn dot(unsigned: i32, signed: i32) -> i32 {
    let pairs = zip(unsigned.to_le_bytes(), must_cast::<_, [i8; 4]>(signed));
    pairs.map(|(a, b)| i32::from(a) * i32::from(b)).sum()
}
