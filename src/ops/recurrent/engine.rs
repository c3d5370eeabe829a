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

use bytemuck::{cast_slice, cast_slice_mut, must_cast_slice_mut};

use super::matrices::{Linear, Slab};
use super::network::{Network, Role};
use super::sizes::{Buffers, FITS, Sizes};
use crate::kernels::product::Lanes;
use crate::kernels::recurrent::triangles::{Relay, Step};
use crate::ops::product::cost;
use crate::simd::LANES;
use crate::threads::{self, Units};
use crate::{ET_ScalarType as Dtype, TensorView, TensorViewMut};

/// The work of updating one unit, as threads count it.
const UNIT_COST: usize = 128;
const CHECKED: &str = "every product was checked";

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
        let (ref mut buffers, [mut written, mut read]) = sizes.divide(workspace);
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
                // Moving it out of the result would take its size of stack again.
                let of_input = self.network.linear(sizes, index, Role::Input);
                of_input.as_ref().expect(CHECKED).apply(input, buffers.of_inputs, false);
                self.take_steps(index, out, buffers);
            }
            for (which, last) in last.iter_mut().enumerate() {
                Slab::state(&last.layout, index).write(buffers.state(which), last);
            }
        }
    }

    /// Does the rest of the sweep with this `index`, once its inputs are multiplied.
    #[inline(never)]
    fn take_steps(&self, index: usize, out: &mut TensorViewMut<'_>, buffers: &mut Buffers<'_>) {
        let (Sizes { steps, batch, recurrence, .. }, emitted) = (self.sizes, self.sizes.emitted());
        let [step_dim, batch_dim] = if recurrence.batch_first { [1, 0] } else { [0, 1] };
        let linear = |role| self.network.linear(&self.sizes, index, role).expect(CHECKED);
        let of_hidden = &linear(Role::Hidden);
        let projection = &(recurrence.proj_size > 0).then(|| linear(Role::Projection));
        let direction = index % self.sizes.directions;
        let single = Single::new(&self.sizes, of_hidden, buffers);
        for turn in 0..steps {
            let step = if direction == 0 { turn } else { steps - 1 - turn };
            match &single {
                Some(single) => single.step(turn, step, buffers),
                None => self.step(of_hidden, projection.as_ref(), turn, step, buffers),
            }
            let strides = out.strides();
            let start =
                step as isize * strides[step_dim] + (direction * emitted) as isize * strides[2];
            Slab { start, sizes: [batch, emitted], strides: [strides[batch_dim], strides[2]] }
                .write(buffers.hidden(), out);
        }
    }

    /// Takes the input's `step`, after so many others as `turn` says.
    #[inline(never)]
    fn step(
        &self,
        of_hidden: &Linear<'_>,
        projection: Option<&Linear<'_>>,
        turn: usize,
        step: usize,
        buffers: &mut Buffers<'_>,
    ) {
        // Weights that just overflow a cache would each be evicted before their next use. Going back
        // and forth, a step starts with those that the last one left there.
        let (backwards, batch) = (turn % 2 == 1, self.sizes.batch);
        let apply = |linear: &Linear<'_>, rows: &[f32], results: &mut [f32]| {
            let rows = TensorView::from_slice(rows, &[batch, linear.weight.format.columns]);
            linear.apply(&rows.expect(FITS), results, backwards);
        };
        let hidden = if projection.is_some() { &buffers.projected } else { &buffers.unprojected };
        apply(of_hidden, hidden, buffers.of_hidden);
        self.update(step, buffers);
        if let Some(projection) = projection {
            apply(projection, buffers.unprojected, buffers.projected);
        }
    }

    /// Makes the states of a `step` from the two products.
    #[inline(never)]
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
                cell.update(products, state, hidden);
            }
        });
    }
}

/// The steps of a batch of one, where [`Step`] serves it.
struct Single<'a> {
    sizes: &'a Sizes,
    weights: &'a [Lanes],
    cost: usize,
    /// Whether threads may share each step. They cannot pass sums on, but each has its own cache.
    is_shared: bool,
}

impl<'a> Single<'a> {
    /// It needs no products with the hidden state in memory, and keeps their biases there.
    fn new(sizes: &'a Sizes, of_hidden: &Linear<'a>, buffers: &mut Buffers<'_>) -> Option<Self> {
        let (Linear { weight, bias }, size) = (of_hidden, sizes.recurrence.hidden_size);
        let is_square = sizes.recurrence.proj_size == 0 && size.is_multiple_of(LANES);
        if sizes.batch > 1 || !is_square || weight.dtype != Dtype::Float {
            return None;
        }
        match bias {
            Some(bias) => {
                Slab { start: 0, sizes: [1, bias.len()], strides: [0, bias.strides()[0]] }
                    .read(bias, buffers.of_hidden)
            }
            None => buffers.of_hidden.fill(-0.0),
        }
        let cost = cost([1, 1, sizes.gates()], size);
        let is_shared = sizes.steps == 1 || threads::would_share(size / LANES, cost);
        Some(Self { sizes, weights: cast_slice(weight.codes), cost, is_shared })
    }

    /// Takes the input's `step`, after so many others as `turn` says.
    #[inline(never)]
    fn step(&self, turn: usize, step: usize, buffers: &mut Buffers<'_>) {
        let gates = self.sizes.gates();
        let step = Step {
            cell: self.sizes.cell,
            weights: self.weights,
            biases: buffers.of_hidden.as_chunks().0,
            of_input: buffers.of_inputs[step * gates..][..gates].as_chunks().0,
            hidden: buffers.unprojected.as_chunks().0,
        };
        let (sums, next) = buffers.spare.as_chunks_mut().0.split_at_mut(gates / LANES);
        let (blocks, cell) = (next.len(), buffers.cell.as_chunks_mut().0);
        if self.is_shared {
            let states = [cell, &mut *next]
                .map(|state| Units { data: must_cast_slice_mut(state), unit: size_of::<Lanes>() });
            threads::split(blocks, self.cost, states, |blocks, [cell, next]| {
                step.run(blocks, cast_slice_mut(cell), cast_slice_mut(next), None);
            });
        } else {
            let (takes, gives) = (turn > 0, turn + 1 < self.sizes.steps);
            let relay = Relay { sums, takes, gives, goes_down: turn % 2 == 1 };
            step.run(0..blocks, cell, next, Some(relay));
        }
        buffers.unprojected.copy_from_slice(next.as_flattened());
    }
}
