//! The weights of a recurrent network, and the checks of a call.

use bytemuck::cast_slice_mut;

use super::Recurrence;
use super::engine::Call;
use super::matrices::Linear;
use super::sizes::Sizes;
use crate::kernels::recurrent::Cell;
use crate::ops::numbers::within;
use crate::ops::product::{check_bias, check_real};
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, Output, PackedWeight, TensorView, TensorViewMut,
};

/// A list of tensors, which need not be a slice.
pub(crate) trait Tensors {
    fn count(&self) -> usize;
    fn at(&self, index: usize) -> TensorView<'_>;
}

impl Tensors for &[TensorView<'_>] {
    fn count(&self) -> usize {
        self.len()
    }

    fn at(&self, index: usize) -> TensorView<'_> {
        self[index]
    }
}

/// The arguments that are the same in every call, not yet checked.
pub(crate) struct Network<'a> {
    pub cell: Cell,
    pub weights: &'a dyn Tensors,
    pub biases: &'a dyn Tensors,
    pub recurrence: Recurrence,
}

/// The matrices of a sweep, which is one layer in one direction, in the order of `weights`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Input,
    Hidden,
    Projection,
}

impl Network<'_> {
    /// The `outs` are the sequence, the states that the cell has, and the workspace.
    pub fn run<const OUTS: usize>(
        &self,
        input: &TensorView<'_>,
        first: [Option<&TensorView<'_>>; 2],
        outs: [Output<'_>; OUTS],
    ) -> Result<(), Error> {
        let sizes = self.check(input, first)?;
        let floats = [sizes.workspace().ok_or(ErrorKind::TooLarge.at("workspace"))?];
        let results = [sizes.sequence(), sizes.states()[0], sizes.states()[1]];
        let (mut shapes, mut names) = ([&floats[..]; OUTS], ["workspace"; OUTS]);
        for index in 0..OUTS - 1 {
            (shapes[index], names[index]) =
                (&results[index], ["out", "last_hidden", "last_cell"][index]);
        }
        for (index, out) in outs.iter().enumerate() {
            let dtype = if index < OUTS - 1 { input.dtype } else { Dtype::Float };
            let named = |error: Error| out.blame(error.at(names[index]));
            out.expect_dtype(dtype).and(out.expect_no_gaps()).map_err(named)?;
        }
        let mut views = core::array::from_fn(|_| TensorViewMut::blank());
        Output::resize_all(outs, shapes, names, &mut views)?;
        let [out, last @ .., workspace] = &mut views[..] else { unreachable!("both have those") };
        if sizes.batch > 0 {
            Call { network: self, sizes, first }.run(
                input,
                out,
                last,
                cast_slice_mut(workspace.data),
            );
        }
        Ok(())
    }

    #[inline(never)]
    fn check(
        &self,
        input: &TensorView<'_>,
        first: [Option<&TensorView<'_>>; 2],
    ) -> Result<Sizes, Error> {
        let Recurrence { hidden_size, proj_size, bidirectional, batch_first } = self.recurrence;
        check_real(input.dtype, "input")?;
        let &[outer, inner, features] = input.sizes() else {
            return Err(ErrorKind::Rank { expected: 3, found: input.rank() }.at("input"));
        };
        // Below this limit, a few sizes can be added.
        for (size, least, name) in [(hidden_size, 1, "hidden_size"), (proj_size, 0, "proj_size")] {
            within(size.try_into().unwrap_or(i64::MAX), [least, 1 << 28], name)?;
        }
        if self.cell == Cell::Gru && proj_size > 0 {
            let (expected, found) = ("0 for a GRU", proj_size as i64);
            return Err(ErrorKind::Number { expected, found }.at("proj_size"));
        }
        let directions = 1 + usize::from(bidirectional);
        let (count, per_layer) = (self.weights.count(), directions * self.roles().len());
        if count == 0 || !count.is_multiple_of(per_layer) {
            let (expected, limit) = ("a length that is a positive multiple of", per_layer as i64);
            return Err(ErrorKind::Limit { expected, limit, found: count as i64 }.at("weights"));
        }
        let layers = count / per_layer;
        let (expected, found) = (2 * layers * directions, self.biases.count());
        if found != 0 && found != expected {
            return Err(ErrorKind::Length { expected, found }.at("biases"));
        }
        let [steps, batch] = if batch_first { [inner, outer] } else { [outer, inner] };
        let (cell, recurrence) = (self.cell, self.recurrence);
        let sizes = Sizes { cell, recurrence, steps, batch, features, layers, directions };
        for index in 0..layers * directions {
            for &role in self.roles() {
                self.linear(&sizes, index, role)?;
            }
        }
        for ((state, shape), name) in first.into_iter().zip(sizes.states()).zip(["hidden", "cell"])
        {
            match state {
                Some(state) if state.dtype != input.dtype => {
                    Err(ErrorKind::Dtype { expected: input.dtype, found: state.dtype })
                }
                Some(state) => state.layout.expect_sizes(&shape),
                None => Ok(()),
            }
            .map_err(|kind| kind.at(name))?;
        }
        Ok(sizes)
    }

    fn roles(&self) -> &'static [Role] {
        &[Role::Input, Role::Hidden, Role::Projection]
            [..2 + usize::from(self.recurrence.proj_size > 0)]
    }

    /// A product of the sweep with this `index`, counted as the states are, if its tensors fit `sizes`.
    #[inline(never)]
    pub(super) fn linear(
        &self,
        sizes: &Sizes,
        index: usize,
        role: Role,
    ) -> Result<Linear<'_>, Error> {
        let (rows, columns) = match role {
            Role::Input if index < sizes.directions => (sizes.gates(), sizes.features),
            Role::Input => (sizes.gates(), sizes.sequence()[2]),
            Role::Hidden => (sizes.gates(), sizes.emitted()),
            Role::Projection => (sizes.emitted(), self.recurrence.hidden_size),
        };
        let weight = self.weights.at(index * self.roles().len() + role as usize);
        let weight = PackedWeight::of_floats(&weight, rows, columns);
        let weight = weight.map_err(|error| error.kind().at("weights"))?;
        let has_bias = role != Role::Projection && self.biases.count() > 0;
        let bias = has_bias.then(|| self.biases.at(2 * index + role as usize));
        check_bias(bias.as_ref(), rows).map_err(|error| error.kind().at("biases"))?;
        Ok(Linear { weight, bias })
    }
}
