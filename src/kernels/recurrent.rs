//! What a recurrent cell makes of its gates, for one row of a batch.
//!
//! Both functions take two rows of products, with the input and with the last hidden state. A row
//! has PyTorch's gates one after another, each as long as the state.

use crate::simd::{F32, LANES, Simd, dispatch};
use crate::tensor::axes::steps;

/// Updates `cell`, and sets `hidden` to what it emits.
#[inline(never)]
pub(crate) fn lstm(products: [&[f32]; 2], cell: &mut [f32], hidden: &mut [f32]) {
    let size = cell.len();
    dispatch!(|simd| {
        for units in steps(0..size, LANES) {
            let gates = Gates { simd, products, size, first: units.start, len: units.len() };
            let (input, forget) = (gates.sum(0).sigmoid(), gates.sum(1).sigmoid());
            let cell = &mut cell[units];
            forget
                .mul_add(F32::load_first(simd, cell), input * gates.sum(2).tanh())
                .store_first(cell);
        }
        // In one loop, each second tanh would wait for the first, with too little else to do.
        for units in steps(0..size, LANES) {
            let gates = Gates { simd, products, size, first: units.start, len: units.len() };
            let squashed = F32::load_first(simd, &cell[units.clone()]).tanh();
            (gates.sum(3).sigmoid() * squashed).store_first(&mut hidden[units]);
        }
    });
}

/// Updates `hidden`.
#[inline(never)]
pub(crate) fn gru(products: [&[f32]; 2], hidden: &mut [f32]) {
    let size = hidden.len();
    dispatch!(|simd| for units in steps(0..size, LANES) {
        let gates = Gates { simd, products, size, first: units.start, len: units.len() };
        let (reset, update) = (gates.sum(0).sigmoid(), gates.sum(1).sigmoid());
        let [of_input, of_hidden] = gates.terms(2);
        let new = reset.mul_add(of_hidden, of_input).tanh();
        let hidden = &mut hidden[units];
        update.mul_add(F32::load_first(simd, hidden) - new, new).store_first(hidden);
    });
}

/// The gates of `len` units from `first` on, which are at most a vector.
struct Gates<'a, S> {
    simd: S,
    products: [&'a [f32]; 2],
    size: usize,
    first: usize,
    len: usize,
}

impl<S: Simd> Gates<'_, S> {
    #[inline(always)]
    fn terms(&self, gate: usize) -> [F32<S>; 2] {
        let (start, [of_input, of_hidden]) = (gate * self.size + self.first, self.products);
        [
            F32::load_first(self.simd, &of_input[start..][..self.len]),
            F32::load_first(self.simd, &of_hidden[start..][..self.len]),
        ]
    }

    #[inline(always)]
    fn sum(&self, gate: usize) -> F32<S> {
        let [of_input, of_hidden] = self.terms(gate);
        of_input + of_hidden
    }
}
