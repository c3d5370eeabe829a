//! Running a recurrent network whose arguments were checked.
//!
//! ```text
//! for each layer, and each direction:
//!     multiply the inputs of all steps with their weights, in one product
//!     for each step:
//!         multiply the hidden state with its weights
//!         update the states from both products, and project the hidden one
//!         write that to the layer's sequence
//! ```

use core::mem::swap;

use bytemuck::{cast_slice_mut, must_cast_slice, must_cast_slice_mut};

use super::Recurrence;
use super::network::{Cell, Network, Sweep};
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::kernels::recurrent;
use crate::ops::product::{Finish, Operand, Product, Target, axes_of, cost};
use crate::simd::{CACHE_LINE, LANES};
use crate::tensor::axes::{Axis, merge};
use crate::tensor::{Layout, PerAxis};
use crate::threads::{self, Units};
use crate::{Activation, ET_ScalarType as Dtype, PackedWeight, TensorView, TensorViewMut};

/// The work of updating one unit, as threads count it.
const UNIT_COST: usize = 128;
/// The weights that are read forwards, in a product that goes backwards.
const PIECE_WEIGHTS: usize = 32 << 10;
const FITS: &str = "the workspace has room for it";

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
        self.parts()?.into_iter().try_fold(LANES, add)
    }
}

/// The memory of a sweep. Each has a row for each sequence of the batch.
struct Buffers<'a> {
    /// The products with the inputs. It has those rows for each step, in the input's order.
    of_inputs: &'a mut [f32],
    of_hidden: &'a mut [f32],
    cell: &'a mut [f32],
    unprojected: &'a mut [f32],
    projected: &'a mut [f32],
}

impl Buffers<'_> {
    fn hidden(&mut self) -> &mut [f32] {
        if self.projected.is_empty() { self.unprojected } else { self.projected }
    }

    /// The hidden state, or for `which` 1 the cell's.
    fn state(&mut self, which: usize) -> &mut [f32] {
        if which == 0 { self.hidden() } else { self.cell }
    }
}

pub(super) struct Call<'a> {
    pub network: &'a Network<'a>,
    /// The batch is not empty.
    pub sizes: Sizes,
    pub first: [Option<&'a TensorView<'a>>; 2],
}

impl Call<'_> {
    /// Writes all of `out` and of the `last` states.
    pub fn run(
        &self,
        input: &TensorView<'_>,
        out: &mut TensorViewMut<'_>,
        last: &mut [TensorViewMut<'_>],
        workspace: &mut [f32],
    ) {
        let sizes = &self.sizes;
        let skipped = workspace.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<f32>();
        let mut rest = &mut workspace[skipped..];
        let parts = sizes.parts().expect(FITS);
        let [of_inputs, of_hidden, cell, unprojected, projected, mut written, mut read] =
            parts.map(|part| rest.split_off_mut(..part * sizes.batch).expect(FITS));
        let buffers = &mut Buffers { of_inputs, of_hidden, cell, unprojected, projected };
        for layer in 0..sizes.layers {
            let earlier = TensorView::from_slice(read, &sizes.sequence());
            let input = if layer == 0 { input } else { earlier.as_ref().expect(FITS) };
            if layer + 1 == sizes.layers {
                return self.run_layer(layer, input, out, last, buffers);
            }
            let between = &mut TensorViewMut::from_slice(written, &sizes.sequence()).expect(FITS);
            self.run_layer(layer, input, between, last, buffers);
            swap(&mut written, &mut read);
        }
    }

    fn run_layer(
        &self,
        layer: usize,
        input: &TensorView<'_>,
        out: &mut TensorViewMut<'_>,
        last: &mut [TensorViewMut<'_>],
        buffers: &mut Buffers<'_>,
    ) {
        let sizes = &self.sizes;
        for direction in 0..sizes.directions {
            let index = layer * sizes.directions + direction;
            for (which, first) in self.first.iter().enumerate() {
                match first {
                    Some(first) => {
                        Slab::state(&first.layout, index).read(first, buffers.state(which))
                    }
                    None => buffers.state(which).fill(0.0),
                }
            }
            if sizes.steps > 0 {
                let sweep = &self.network.sweep(sizes, index).expect("it was checked");
                self.sweep(sweep, direction, input, out, buffers);
            }
            for (which, last) in last.iter_mut().enumerate() {
                Slab::state(&last.layout, index).write(buffers.state(which), last);
            }
        }
    }

    fn sweep(
        &self,
        sweep: &Sweep<'_>,
        direction: usize,
        input: &TensorView<'_>,
        out: &mut TensorViewMut<'_>,
        buffers: &mut Buffers<'_>,
    ) {
        let (Sizes { steps, batch, recurrence, .. }, emitted) = (self.sizes, self.sizes.emitted());
        let [step_dim, batch_dim] = if recurrence.batch_first { [1, 0] } else { [0, 1] };
        sweep.of_input.apply(input, buffers.of_inputs, false);
        for turn in 0..steps {
            let step = if direction == 0 { turn } else { steps - 1 - turn };
            // Weights that just overflow a cache would each be evicted before their next use. Going
            // back and forth, a step starts with those that the last one left there.
            let backwards = turn % 2 == 1;
            let hidden =
                if sweep.projection.is_some() { &buffers.projected } else { &buffers.unprojected };
            let hidden = &TensorView::from_slice(hidden, &[batch, emitted]).expect(FITS);
            sweep.of_hidden.apply(hidden, buffers.of_hidden, backwards);
            self.update(step, buffers);
            if let Some(projection) = &sweep.projection {
                let hidden =
                    TensorView::from_slice(buffers.unprojected, &[batch, recurrence.hidden_size]);
                projection.apply(&hidden.expect(FITS), buffers.projected, backwards);
            }
            let strides = out.strides();
            let start =
                step as isize * strides[step_dim] + (direction * emitted) as isize * strides[2];
            Slab { start, sizes: [batch, emitted], strides: [strides[batch_dim], strides[2]] }
                .write(buffers.hidden(), out);
        }
    }

    /// Makes the states of a `step` from the two products.
    fn update(&self, step: usize, buffers: &mut Buffers<'_>) {
        let (Sizes { cell, steps, batch, recurrence, .. }, gates) =
            (self.sizes, self.sizes.gates());
        let (size, of_inputs, of_hidden) =
            (recurrence.hidden_size, &*buffers.of_inputs, &*buffers.of_hidden);
        let states = [&mut *buffers.cell, &mut *buffers.unprojected]
            .map(|state| Units { data: must_cast_slice_mut(state), unit: size * size_of::<f32>() });
        threads::split(batch, (batch * size).saturating_mul(UNIT_COST), states, |rows, states| {
            let [cells, hiddens] = states.map(|state| cast_slice_mut(state).chunks_exact_mut(size));
            for ((row, state), hidden) in rows.zip(cells).zip(hiddens) {
                let place =
                    if recurrence.batch_first { row * steps + step } else { step * batch + row };
                let products =
                    [&of_inputs[place * gates..][..gates], &of_hidden[row * gates..][..gates]];
                match cell {
                    Cell::Lstm => recurrent::lstm(products, state, hidden),
                    Cell::Gru => recurrent::gru(products, hidden),
                }
            }
        });
    }
}

/// A fully connected layer whose results stay in `f32`.
pub(super) struct Linear<'a> {
    pub weight: PackedWeight<'a>,
    pub bias: Option<TensorView<'a>>,
}

impl Linear<'_> {
    /// Sets a row of `results`, of which there are some, for each of `input`. Going `backwards`
    /// through the weights changes no result.
    #[inline(never)]
    fn apply(&self, input: &TensorView<'_>, results: &mut [f32], backwards: bool) {
        let (last, format) = (input.rank() - 1, self.weight.format);
        let (rows, columns) =
            (&axes_of(&input.layout, 0..last), &axes_of(&input.layout, last..last + 1));
        let left = &Operand { view: input, start: 0, rows, columns };
        let bias = self.bias.as_ref().map(|view| (view, axes_of(&view.layout, 0..1)));
        let bias =
            bias.as_ref().map(|(view, columns)| Operand { view, start: 0, rows: &[], columns });
        let finish = Finish { bias, addend: None, activation: Activation::None };
        let product = Product { left, weights: &self.weight, finish };

        let sizes = [results.len() / format.rows, format.rows];
        let out = &mut TensorViewMut::from_slice(results, &sizes).expect(FITS);
        let (rows, columns) = (axes_of(&out.layout, 0..1), axes_of(&out.layout, 1..2));
        let target = Target::new(out, 0, [&[], &rows, &columns]);
        let cost = cost(target.sizes(), format.columns);
        target.split(cost, &|part| match backwards {
            true => part.backwards(PIECE_WEIGHTS / format.columns, |piece| product.run(piece)),
            false => product.run(part),
        });
    }
}

/// A matrix in a tensor of any dtype and layout. It is not empty.
struct Slab {
    start: isize,
    sizes: [usize; 2],
    strides: [isize; 2],
}

impl Slab {
    /// The state of the sweep with this `index`.
    fn state(layout: &Layout, index: usize) -> Self {
        let (sizes, strides) = (layout.sizes(), layout.strides());
        let start = index as isize * strides[0];
        Self { start, sizes: [sizes[1], sizes[2]], strides: [strides[1], strides[2]] }
    }

    fn read(&self, view: &TensorView<'_>, floats: &mut [f32]) {
        let ([rows, columns], conversion) =
            (self.axes(), Conversion::new(view.dtype, Dtype::Float));
        Reader::matrix(view, self.start, &rows, &columns, conversion)
            .read(&self.tile(), must_cast_slice_mut(floats));
    }

    fn write(&self, floats: &[f32], view: &mut TensorViewMut<'_>) {
        let ([rows, columns], conversion) =
            (self.axes(), Conversion::new(Dtype::Float, view.dtype));
        Writer::matrix(view.data, self.start, &rows, &columns, conversion)
            .write_tile(&self.tile(), must_cast_slice(floats));
    }

    fn axes(&self) -> [PerAxis<Axis<1>>; 2] {
        [0, 1].map(|dim| merge([Axis { size: self.sizes[dim], strides: [self.strides[dim]] }]))
    }

    fn tile(&self) -> Tile {
        Tile { rows: 0..self.sizes[0], columns: 0..self.sizes[1] }
    }
}
