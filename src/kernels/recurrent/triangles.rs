//! A step of a single sequence that reads only half of the recurrent weights.
//!
//! With one row, a product takes as long as its weights take to arrive. Units are updated a vector,
//! or block, at a time, and the weights of a block have three parts:
//!
//! ```text
//! product = (lower + upper) + diagonal + bias
//! ```
//!
//! `lower` is over the units before the block, and `upper` over those after it. A step that goes up
//! through the blocks already knows the new state of all in `lower`. So while it reads those weights
//! it also sums the next step's `lower`. That step goes down, and does the same with `upper`.
//!
//! Each part is one chain in a fixed order, so neither the direction nor who summed it shows in the bits.

use core::ops::Range;

use super::{Cell, next_states};
use crate::kernels::product::Lanes;
use crate::simd::{F32, LANES, Simd, dispatch};

/// What a step reads. The rows of products have a vector for each gate and block.
pub(crate) struct Step<'a> {
    pub cell: Cell,
    /// A panel for each gate and block.
    pub weights: &'a [Lanes],
    pub biases: &'a [Lanes],
    pub of_input: &'a [Lanes],
    /// The hidden state before it.
    pub hidden: &'a [Lanes],
}

/// What a step over all blocks has to do with its neighbours.
pub(crate) struct Relay<'a> {
    /// For each block, the sums of its gates that one step hands to the next.
    pub sums: &'a mut [Lanes],
    pub takes: bool,
    pub gives: bool,
    /// It is the opposite of the last step's.
    pub goes_down: bool,
}

impl Step<'_> {
    /// Updates the `cell` state of some `blocks`, and sets their `next` hidden one.
    pub fn run(
        &self,
        blocks: Range<usize>,
        cell: &mut [Lanes],
        next: &mut [Lanes],
        relay: Option<Relay<'_>>,
    ) {
        assert!(relay.is_none() || blocks.len() == self.hidden.len());
        let relay =
            relay.unwrap_or(Relay { sums: &mut [], takes: false, gives: false, goes_down: false });
        match self.cell {
            Cell::Lstm => self.run_gates::<4>(blocks, cell, next, relay),
            Cell::Gru => self.run_gates::<3>(blocks, cell, next, relay),
        }
    }

    #[inline(never)]
    fn run_gates<const GATES: usize>(
        &self,
        blocks: Range<usize>,
        cell: &mut [Lanes],
        next: &mut [Lanes],
        Relay { sums, takes, gives, goes_down }: Relay<'_>,
    ) {
        let (count, hidden) = (self.hidden.len(), self.hidden.as_flattened());
        let (size, relayed) = (hidden.len(), sums.as_chunks_mut::<GATES>().0);
        dispatch!(|simd| for turn in 0..blocks.len() {
            let own = if goes_down { blocks.len() - 1 - turn } else { turn };
            let block = blocks.start + own;
            let panels =
                core::array::from_fn(|gate| &self.weights[(gate * count + block) * size..][..size]);
            let weights = Block::<_, GATES> { simd, panels };
            let diagonal = block * LANES..(block + 1) * LANES;
            let [lower, upper] = [0..diagonal.start, diagonal.end..size];
            let (passed, coming) = if goes_down { (upper, lower) } else { (lower, upper) };

            let mut of_coming = [F32::splat(simd, 0.0); GATES];
            if takes {
                unrolled!(for gate in 0..GATES {
                    of_coming[gate] = F32::from_array(simd, relayed[block][gate]);
                });
            } else {
                [of_coming] = weights.sum([hidden], coming, !goes_down);
            }
            let [of_diagonal] = weights.sum([hidden], diagonal, false);
            let of_passed = if gives {
                let [now, then] = weights.sum([hidden, next.as_flattened()], passed, goes_down);
                unrolled!(for gate in 0..GATES {
                    relayed[block][gate] = then[gate].to_array();
                });
                now
            } else {
                weights.sum([hidden], passed, goes_down)[0]
            };

            let mut terms = [of_passed; 2];
            unrolled!(for gate in 0..GATES {
                let bias = F32::from_array(simd, self.biases[gate * count + block]);
                terms[0][gate] = F32::from_array(simd, self.of_input[gate * count + block]);
                terms[1][gate] = of_passed[gate] + of_coming[gate] + of_diagonal[gate] + bias;
            });
            let states =
                [F32::from_array(simd, cell[own]), F32::from_array(simd, self.hidden[block])];
            let states = next_states(terms, states);
            (cell[own], next[own]) = (states[0].to_array(), states[1].to_array());
        });
    }
}

/// The weights of one block.
struct Block<'a, S, const GATES: usize> {
    simd: S,
    panels: [&'a [Lanes]; GATES],
}

impl<S: Simd, const GATES: usize> Block<'_, S, GATES> {
    /// The products with some `units` of `rows`. An upper part is summed `downwards`, so that like a
    /// lower one it comes last to the block that was just updated, and need not wait for it.
    #[inline(always)]
    fn sum<const ROWS: usize>(
        &self,
        rows: [&[f32]; ROWS],
        units: Range<usize>,
        downwards: bool,
    ) -> [[F32<S>; GATES]; ROWS] {
        let mut sums = [[F32::splat(self.simd, 0.0); GATES]; ROWS];
        if const { ROWS * GATES < S::REGISTERS } {
            self.add::<ROWS, 0, GATES>(&mut sums, rows, units, downwards);
        } else {
            self.add::<ROWS, 0, 2>(&mut sums, rows, units.clone(), downwards);
            self.add::<ROWS, 2, GATES>(&mut sums, rows, units, downwards);
        }
        sums
    }

    /// Does that for the gates from `FIRST` up to `END`.
    #[inline(always)]
    fn add<const ROWS: usize, const FIRST: usize, const END: usize>(
        &self,
        sums: &mut [[F32<S>; GATES]; ROWS],
        mut rows: [&[f32]; ROWS],
        units: Range<usize>,
        downwards: bool,
    ) {
        let (mut panels, len) = (self.panels, units.len());
        unrolled!(for row in 0..ROWS {
            rows[row] = &rows[row][units.start..][..len];
        });
        unrolled!(for gate in 0..GATES {
            panels[gate] = &panels[gate][units.start..][..len];
        });
        // Going down ends by wrapping around, so one check serves the loop and all its indices.
        let (mut unit, stride) = if downwards { (len.wrapping_sub(1), -1) } else { (0, 1) };
        while unit < len {
            unrolled!(for gate in 0..GATES {
                if (FIRST..END).contains(&gate) {
                    let weights = F32::from_array(self.simd, panels[gate][unit]);
                    unrolled!(for row in 0..ROWS {
                        sums[row][gate] = sums[row][gate].add_product(rows[row][unit], weights);
                    });
                }
            });
            unit = unit.wrapping_add_signed(stride);
        }
    }
}
