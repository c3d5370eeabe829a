//! What a recurrent cell makes of its gates.
//!
//! A gate has two terms: the products with the input and with the last hidden state. A row of
//! products has PyTorch's gates one after another, each as long as the state.

pub(crate) mod triangles;

use crate::simd::{F32, LANES, Simd, dispatch};
use crate::tensor::axes::steps;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cell {
    Lstm,
    Gru,
}

impl Cell {
    pub const fn gates(self) -> usize {
        match self {
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }

    /// Updates the states of one sequence from its two rows of `products`.
    pub fn update(self, products: [&[f32]; 2], cell: &mut [f32], hidden: &mut [f32]) {
        match self {
            Self::Lstm => update_row::<4>(products, cell, hidden),
            Self::Gru => update_row::<3>(products, cell, hidden),
        }
    }
}

#[inline(never)]
fn update_row<const GATES: usize>(products: [&[f32]; 2], cell: &mut [f32], hidden: &mut [f32]) {
    let size = hidden.len();
    dispatch!(|simd| for units in steps(0..size, LANES) {
        let mut terms = [[F32::splat(simd, 0.0); GATES]; 2];
        unrolled!(for term in 0..2 {
            unrolled!(for gate in 0..GATES {
                terms[term][gate] =
                    F32::load_first(simd, &products[term][gate * size..][units.clone()]);
            });
        });
        let (cell, hidden) = (&mut cell[units.clone()], &mut hidden[units]);
        let next = next_states(terms, [F32::load_first(simd, cell), F32::load_first(simd, hidden)]);
        next[0].store_first(cell);
        next[1].store_first(hidden);
    });
}

/// The cell state and the hidden one of some units: an LSTM's for four gates, and else a GRU's, which
/// leaves the first alone.
#[inline(always)]
fn next_states<S: Simd, const GATES: usize>(
    [of_input, of_hidden]: [[F32<S>; GATES]; 2],
    [cell, hidden]: [F32<S>; 2],
) -> [F32<S>; 2] {
    let first = (of_input[0] + of_hidden[0]).sigmoid();
    let kept = (of_input[1] + of_hidden[1]).sigmoid();
    if const { GATES == Cell::Gru.gates() } {
        let new = first.mul_add(of_hidden[2], of_input[2]).tanh();
        return [cell, kept.mul_add(hidden - new, new)];
    }
    let cell = kept.mul_add(cell, first * (of_input[2] + of_hidden[2]).tanh());
    [cell, (of_input[GATES - 1] + of_hidden[GATES - 1]).sigmoid() * cell.tanh()]
}
