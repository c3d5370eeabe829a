//! LSTM and GRU: all layers, directions and steps in one call.

mod engine;
mod matrices;
mod network;
mod sizes;

pub(crate) use self::network::{Network, Tensors};
use crate::kernels::recurrent::Cell;
use crate::{Error, Output, TensorView};

/// What the tensors of an [`lstm`] or a [`gru`] do not say themselves. The fields mean what the
/// arguments of PyTorch's modules do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recurrence {
    /// The units of a layer, in each direction.
    pub hidden_size: usize,
    /// How many numbers an LSTM projects its hidden state to, or 0 if it does not.
    pub proj_size: usize,
    /// Whether each layer also runs from the last step to the first.
    pub bidirectional: bool,
    /// Whether sequences are `[batch, steps, features]`, and not `[steps, batch, features]`.
    pub batch_first: bool,
}

/// Runs PyTorch's `nn.LSTM` over a batch of sequences, in `f32`.
///
/// `weights` has `weight_ih`, `weight_hh` and any `weight_hr` of each layer and direction in turn,
/// as [`pack_panels`](crate::pack_panels) lays them out. `biases` has their `bias_ih` and `bias_hh`,
/// or is empty. `first` is the hidden and the cell state to start from; one that is missing is zeros.
///
/// `outs` are the last layer's sequence, the last hidden state and the last cell state, all of the
/// input's dtype, and a workspace of `f32`.
///
/// ```
/// use etbridge::{ET_ScalarType, Recurrence, Tensor, TensorView};
///
/// // One unit. Its gates are wide open, so the cell adds up the tanh of each input.
/// let [mut of_input, mut of_hidden] = [ET_ScalarType::Float; 2].map(Tensor::new);
/// etbridge::pack_panels(&TensorView::from_slice(&[0.0_f32, 0.0, 1.0, 0.0], &[4, 1])?, &mut of_input)?;
/// etbridge::pack_panels(&TensorView::from_slice(&[0.0_f32; 4], &[4, 1])?, &mut of_hidden)?;
/// let open = TensorView::from_slice(&[50.0_f32, 50.0, 0.0, 50.0], &[4])?;
///
/// let input = TensorView::from_slice(&[20.0_f32, 20.0, -20.0, 20.0], &[4, 1, 1])?;
/// let recurrence = Recurrence { hidden_size: 1, ..Recurrence::default() };
/// let (mut out, mut hidden, mut cell) = ([0.0_f32; 4], [0.0_f32], [0.0_f32]);
/// let mut workspace = Tensor::new(ET_ScalarType::Float);
/// let outs = [(&mut out).into(), (&mut hidden).into(), (&mut cell).into(), (&mut workspace).into()];
/// let weights = [of_input.view(), of_hidden.view()];
/// etbridge::lstm(&input, [None; 2], &weights, &[open; 2], recurrence, outs)?;
/// assert_eq!(cell, [2.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn lstm(
    input: &TensorView<'_>,
    first: [Option<&TensorView<'_>>; 2],
    weights: &[TensorView<'_>],
    biases: &[TensorView<'_>],
    recurrence: Recurrence,
    outs: [Output<'_>; 4],
) -> Result<(), Error> {
    let network = Network { cell: Cell::Lstm, weights: &weights, biases: &biases, recurrence };
    network.run(input, first, outs)
}

/// Runs PyTorch's `nn.GRU`, as [`lstm`] does its own. It has no cell state and no projection.
pub fn gru(
    input: &TensorView<'_>,
    first: Option<&TensorView<'_>>,
    weights: &[TensorView<'_>],
    biases: &[TensorView<'_>],
    recurrence: Recurrence,
    outs: [Output<'_>; 3],
) -> Result<(), Error> {
    let network = Network { cell: Cell::Gru, weights: &weights, biases: &biases, recurrence };
    network.run(input, [first, None], outs)
}
