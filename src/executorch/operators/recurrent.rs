//! LSTM and GRU.
#![allow(clippy::too_many_arguments, reason = "the schema decides")]

use crate::executorch::list::List;
use crate::executorch::operator::Operator;
use crate::kernels::recurrent::Cell;
use crate::ops::numbers::size;
use crate::ops::recurrent::{Network, Tensors};
use crate::{Error, Output, Recurrence, TensorView};

pub(super) const OPERATORS: &[Operator] = crate::operators! {
    "etbridge::gru.out(Tensor input, Tensor? hidden, Tensor[] weights, Tensor[] biases, int hidden_size, bool bidirectional, bool batch_first, *, Tensor(a!) out, Tensor(b!) last_hidden, Tensor(c!) workspace) -> (Tensor(a!), Tensor(b!), Tensor(c!))" => gru,
    "etbridge::lstm.out(Tensor input, Tensor? hidden, Tensor? cell, Tensor[] weights, Tensor[] biases, int hidden_size, int proj_size, bool bidirectional, bool batch_first, *, Tensor(a!) out, Tensor(b!) last_hidden, Tensor(c!) last_cell, Tensor(d!) workspace) -> (Tensor(a!), Tensor(b!), Tensor(c!), Tensor(d!))" => lstm,
};

impl<'a> Tensors for List<'a, TensorView<'a>> {
    fn count(&self) -> usize {
        self.len()
    }

    fn at(&self, index: usize) -> TensorView<'_> {
        self.get(index).expect("it is below the count")
    }
}

fn gru<'a>(
    input: &TensorView,
    hidden: Option<&TensorView>,
    weights: List<'a, TensorView<'a>>,
    biases: List<'a, TensorView<'a>>,
    hidden_size: i64,
    bidirectional: bool,
    batch_first: bool,
    out: Output<'a>,
    last_hidden: Output<'a>,
    workspace: Output<'a>,
) -> Result<(), Error> {
    let hidden_size = size(hidden_size, "hidden_size")?;
    let recurrence = Recurrence { hidden_size, proj_size: 0, bidirectional, batch_first };
    let network = Network { cell: Cell::Gru, weights: &weights, biases: &biases, recurrence };
    network.run(input, [hidden, None], [out, last_hidden, workspace])
}

fn lstm<'a>(
    input: &TensorView,
    hidden: Option<&TensorView>,
    cell: Option<&TensorView>,
    weights: List<'a, TensorView<'a>>,
    biases: List<'a, TensorView<'a>>,
    hidden_size: i64,
    proj_size: i64,
    bidirectional: bool,
    batch_first: bool,
    out: Output<'a>,
    last_hidden: Output<'a>,
    last_cell: Output<'a>,
    workspace: Output<'a>,
) -> Result<(), Error> {
    let (hidden_size, proj_size) =
        (size(hidden_size, "hidden_size")?, size(proj_size, "proj_size")?);
    let recurrence = Recurrence { hidden_size, proj_size, bidirectional, batch_first };
    let network = Network { cell: Cell::Lstm, weights: &weights, biases: &biases, recurrence };
    network.run(input, [hidden, cell], [out, last_hidden, last_cell, workspace])
}
