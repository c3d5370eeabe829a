//! The bias, the addend, the activation and the gate of a result.

use bytemuck::{cast_slice_mut, must_cast_slice};

use super::driver::{BLOCK_ROWS, STRIP};
use super::operand::Operand;
use super::target::Part;
use crate::ET_ScalarType as Dtype;
use crate::driver::Tile;
use crate::kernels::product::{
    Activation, Epilogue, Lanes, Matrix, PerColumn, Prior, Results, apply_gates,
};
use crate::kernels::with_zeros;
use crate::simd::LANES;

/// The results that stay in the second cache until their activation.
const CACHED_FLOATS: usize = 32 << 10;
/// The most columns at once, and the most rows of a strip that is not written in place.
pub(super) const WIDEST: usize = 16 * STRIP;
const TALLEST: usize = BLOCK_ROWS / 2;
const STACK_BYTES: usize = (WIDEST + TALLEST * STRIP) * size_of::<f32>();

type Compute<'a> = &'a dyn Fn(&Tile, &Epilogue<'_>, &mut Results<'_>);

/// What a result is besides its product: `activation(addend * factor + bias + product) * gate`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Finish<'a> {
    /// One row.
    pub bias: Option<Operand<'a>>,
    /// A matrix of the results' sizes, and its factor.
    pub addend: Option<(Operand<'a>, f32)>,
    pub activation: Activation,
    /// A matrix of the results' sizes.
    pub gate: Option<Operand<'a>>,
}

impl<'a> Finish<'a> {
    /// The epilogue that starts a `tile` of `results`, into which it may copy the addend.
    pub(super) fn start<'b>(
        &self,
        tile: &Tile,
        biases: &'b mut [Lanes],
        results: &mut Results<'_>,
    ) -> Epilogue<'b>
    where
        'a: 'b,
    {
        let mut epilogue = Epilogue::SET;
        if let Some(bias) = &self.bias {
            let floats = &mut biases.as_flattened_mut()[..tile.columns.len()];
            bias.read_floats(0, tile.columns.start, floats);
            epilogue.bias = PerColumn::Each(biases);
        }
        if let Some((addend, factor)) = &self.addend {
            epilogue.factor = PerColumn::All(*factor);
            epilogue.prior = addend.in_place(tile).map_or(Prior::Results, Prior::Other);
            if let Prior::Results = epilogue.prior {
                addend.copy_floats(tile, results);
            }
        }
        epilogue
    }

    /// Applies what the last epilogue, which had the activation's bounds, has left of it.
    pub(super) fn end(&self, tile: &Tile, results: &mut Results<'_>) {
        if self.activation.bounds().is_none() {
            self.activation.apply(results);
        }
        self.apply_gate(tile, results);
    }

    pub(super) fn apply_gate(&self, tile: &Tile, results: &mut Results<'_>) {
        let Some(gate) = &self.gate else { return };
        if let Some(gates) = gate.in_place(tile) {
            return apply_gates(results, &gates);
        }
        for Tile { rows, columns } in tile.split([1, STRIP]) {
            let (row, first) = (rows.start - tile.rows.start, columns.start - tile.columns.start);
            let (gates, len) = (&mut [0.0; STRIP], columns.len());
            gate.read_floats(rows.start, columns.start, &mut gates[..len]);
            let results = &mut results.part(row..row + 1, first..first + len);
            apply_gates(results, &Matrix::new(gates, [1, len], [len, 1]));
        }
    }

    /// Writes all of `part`, for a kernel that will `compute` any tile of it in one go.
    pub fn fill(&self, part: &mut Part<'_>, compute: Compute<'_>) {
        self.fill_by(part, [usize::MAX, WIDEST], compute);
    }

    /// The same, in tiles of at most these sizes, of which the width is whole vectors.
    pub(super) fn fill_by(
        &self,
        part: &mut Part<'_>,
        [tallest, widest]: [usize; 2],
        compute: Compute<'_>,
    ) {
        let (whole, is_in_place) = (part.tile(), part.float_pitch().is_some());
        let width = whole.columns.len().next_multiple_of(LANES).min(if is_in_place {
            widest
        } else {
            STRIP
        });
        let height = whole.rows.len().min(tallest).min(if is_in_place {
            CACHED_FLOATS / width
        } else {
            TALLEST
        });
        let floats = width * if is_in_place { 1 } else { 1 + height };
        with_zeros::<STACK_BYTES, _>(floats * size_of::<f32>(), |buffer| {
            let (biases, sums) = cast_slice_mut(buffer).split_at_mut(width / LANES);
            for tile in whole.split([height, width]) {
                let mut results =
                    if is_in_place { part.results(&tile) } else { results_in(sums, &tile) };
                let start = self.start(&tile, biases, &mut results);
                compute(
                    &tile,
                    &Epilogue { bounds: self.activation.bounds(), ..start },
                    &mut results,
                );
                self.end(&tile, &mut results);
                if !is_in_place {
                    let pitch = tile.columns.len().next_multiple_of(LANES);
                    part.write(&tile, must_cast_slice(sums), Dtype::Float, pitch);
                }
            }
        });
    }
}

/// The results of a `tile`, in `sums` whose rows are whole vectors.
pub(super) fn results_in<'a>(sums: &'a mut [Lanes], tile: &Tile) -> Results<'a> {
    let sizes = [tile.rows.len(), tile.columns.len()];
    Results::new(sums.as_flattened_mut(), sizes, sizes[1].next_multiple_of(LANES))
}
