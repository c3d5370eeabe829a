//! The sizes of a call, and its workspace.

use super::Recurrence;
use crate::kernels::recurrent::Cell;
use crate::simd::{LANES, from_cache_line};

pub(super) const FITS: &str = "the workspace has room for it";

/// The sizes of a call.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub cell: Cell,
    pub recurrence: Recurrence,
    pub steps: usize,
    pub batch: usize,
    pub features: usize,
    pub layers: usize,
    pub directions: usize,
}

impl Sizes {
    /// The length of a row of products.
    pub fn gates(&self) -> usize {
        self.cell.gates() * self.recurrence.hidden_size
    }

    /// The length of a row of the hidden state.
    pub fn emitted(&self) -> usize {
        let Recurrence { hidden_size, proj_size, .. } = self.recurrence;
        if proj_size > 0 { proj_size } else { hidden_size }
    }

    /// Those of what a layer gives.
    pub fn sequence(&self) -> [usize; 3] {
        let (Self { steps, batch, .. }, row) = (*self, self.directions * self.emitted());
        if self.recurrence.batch_first { [batch, steps, row] } else { [steps, batch, row] }
    }

    /// Those of the hidden state and of the cell's.
    pub fn states(&self) -> [[usize; 3]; 2] {
        let rows = [self.emitted(), self.recurrence.hidden_size];
        rows.map(|row| [self.layers * self.directions, self.batch, row])
    }

    /// The floats of each part of the workspace, for one sequence of the batch: [`Buffers`], and then
    /// the two sequences that the layers before the last write in turn.
    fn parts(&self) -> Option<[usize; 7]> {
        let Recurrence { hidden_size, proj_size, .. } = self.recurrence;
        let between = |layer: usize| match self.layers > layer {
            true => self.steps.checked_mul(self.sequence()[2]),
            false => Some(0),
        };
        let of_inputs = self.steps.checked_mul(self.gates())?;
        Some([
            of_inputs,
            self.gates(),
            hidden_size,
            hidden_size,
            proj_size,
            between(1)?,
            between(2)?,
        ])
    }

    /// The floats of the workspace, with room to align it. Stored programs depend on this number.
    pub fn workspace(&self) -> Option<usize> {
        let add = |sum: usize, part: usize| part.checked_mul(self.batch)?.checked_add(sum);
        self.parts()?.into_iter().try_fold(LANES + self.spare(), add)
    }

    fn spare(&self) -> usize {
        self.gates() + self.recurrence.hidden_size
    }

    /// The buffers and the two sequences in a `workspace` of that size.
    pub fn divide<'a>(&self, workspace: &'a mut [f32]) -> (Buffers<'a>, [&'a mut [f32]; 2]) {
        let mut rest = from_cache_line(workspace);
        let mut take = |len: usize| rest.split_off_mut(..len).expect(FITS);
        let [of_inputs, of_hidden, cell, unprojected, projected, even, odd] =
            self.parts().expect(FITS).map(|part| take(part * self.batch));
        let spare = take(self.spare());
        (Buffers { of_inputs, of_hidden, cell, unprojected, projected, spare }, [even, odd])
    }
}

/// The memory of a sweep. All but the last have a row for each sequence of the batch.
pub(super) struct Buffers<'a> {
    /// The products with the inputs. It has those rows for each step, in the input's order.
    pub of_inputs: &'a mut [f32],
    pub of_hidden: &'a mut [f32],
    pub cell: &'a mut [f32],
    pub unprojected: &'a mut [f32],
    pub projected: &'a mut [f32],
    /// For a single sequence: the sums that a step passes on, and its new hidden state.
    pub spare: &'a mut [f32],
}

impl Buffers<'_> {
    pub fn hidden(&mut self) -> &mut [f32] {
        if self.projected.is_empty() { self.unprojected } else { self.projected }
    }

    /// The hidden state, or for `which` 1 the cell's.
    pub fn state(&mut self, which: usize) -> &mut [f32] {
        if which == 0 { self.hidden() } else { self.cell }
    }
}
