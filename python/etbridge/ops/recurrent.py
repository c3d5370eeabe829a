"""LSTM and GRU: our operators on packed weights, and stand-ins that keep PyTorch's whole."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload

from .declare import declare_operator
from .packed import FLOATS, from_panels

aten = torch.ops.aten

# The floats by which a kernel may move the start of its workspace, to align it.
_SLACK = 16
_GATES = {aten.lstm.input: 4, aten.gru.input: 3}


class AtenCall(NamedTuple):
    """The arguments of `aten.lstm.input` and of `aten.gru.input`: tensors, or nodes."""

    input: Any
    hx: Any
    params: Sequence[Any]
    has_biases: bool
    num_layers: int
    dropout: float
    train: bool
    bidirectional: bool
    batch_first: bool

    @property
    def states(self) -> list[Any]:
        return list(self.hx) if isinstance(self.hx, Sequence) else [self.hx]

    def length(self) -> int | torch.SymInt:
        steps: int = self.input.shape[self.batch_first]
        return steps

    def is_served(self) -> bool:
        """Whether our kernels compute this call on tensors."""
        dtypes = {each.dtype for each in (self.input, *self.states, *self.params)}
        drops = self.train and self.dropout > 0 and self.num_layers > 1
        is_static = all(isinstance(size, int) for each in self.params for size in each.shape)
        return len(dtypes) == 1 and self.input.dtype in FLOATS and is_static and not drops


def _empty_aten_results(*arguments: Any) -> tuple[Tensor, ...]:
    call = AtenCall(*arguments)
    x = call.input.transpose(0, 1) if call.batch_first else call.input
    out = x.new_empty([*x.shape[:2], (1 + call.bidirectional) * call.states[0].shape[2]])
    states = (each.new_empty(each.shape) for each in call.states)
    return out.transpose(0, 1) if call.batch_first else out, *states


def _stand_in(original: OpOverload) -> OpOverload:
    """The same operator, but for how a tracer finds its sizes: PyTorch's takes every step."""
    name, schema = f"whole_{original._opname}", str(original._schema)
    torch.library.define(f"etbridge::{name}", schema[schema.index("(") :])
    torch.library.impl(f"etbridge::{name}", "default", lambda *arguments: original(*arguments))
    torch.library.register_fake(f"etbridge::{name}", _empty_aten_results)
    whole: OpOverload = getattr(torch.ops.etbridge, name).default
    return whole


STAND_INS = {original: _stand_in(original) for original in _GATES}
ORIGINALS = {stand_in: original for original, stand_in in STAND_INS.items()}


class _Call(NamedTuple):
    """The arguments of our `lstm` or `gru`, after PyTorch's operator for the same cell."""

    original: OpOverload
    input: Tensor
    states: list[Tensor | None]
    weights: list[Tensor]
    biases: list[Tensor]
    hidden_size: int
    proj_size: int
    bidirectional: bool
    batch_first: bool

    def empty_results(self) -> tuple[Tensor, ...]:
        x, size, gates = self.input, self.hidden_size, _GATES[self.original]
        steps, batch = x.shape[self.batch_first], x.shape[not self.batch_first]
        directions, emitted = 1 + self.bidirectional, self.proj_size or size
        sweeps = len(self.weights) // len(self._rows())
        between = min(sweeps // directions - 1, 2) * directions * emitted
        floats = steps * (gates * size + between) + (gates + 2) * size + self.proj_size
        return (
            x.new_empty([*x.shape[:2], directions * emitted]),
            *(x.new_empty([sweeps, batch, row]) for row in (emitted, size)[: len(self.states)]),
            x.new_empty([_SLACK + (gates + 1) * size + batch * floats], dtype=torch.float32),
        )

    def results(self) -> tuple[Tensor, ...]:
        *outs, workspace = self.empty_results()
        first = [
            torch.zeros(last.shape) if given is None else given.float()
            for given, last in zip(self.states, outs[1:], strict=True)
        ]
        rows, params = self._rows(), []
        for sweep in range(len(first[0])):
            panels = self.weights[sweep * len(rows) :]
            matrices = list(map(from_panels, panels, rows))
            params += [*matrices[:2], *self.biases[2 * sweep : 2 * sweep + 2], *matrices[2:]]
        found = self.original(
            self.input.float(),
            first if len(first) > 1 else first[0],
            [each.float().contiguous() for each in params],
            bool(self.biases),
            len(first[0]) // (1 + self.bidirectional),
            0.0,
            False,
            self.bidirectional,
            self.batch_first,
        )
        return *map(Tensor.copy_, outs, found), workspace.zero_()

    def _rows(self) -> list[int]:
        """Those of each matrix of one layer and direction."""
        gates = _GATES[self.original] * self.hidden_size
        return [gates, gates, self.proj_size] if self.proj_size else [gates, gates]


def _lstm_call(x: Tensor, hidden: Tensor | None, cell: Tensor | None, *rest: Any) -> _Call:
    return _Call(aten.lstm.input, x, [hidden, cell], *rest)


def _gru_call(x: Tensor, hidden: Tensor | None, *rest: Any) -> _Call:
    weights, biases, size, bidirectional, batch_first = rest
    return _Call(aten.gru.input, x, [hidden], weights, biases, size, 0, bidirectional, batch_first)


def _declare(schema: str, call: Callable[..., _Call]) -> OpOverload:
    declare = declare_operator(schema, fake=lambda *arguments: call(*arguments).empty_results())
    return declare(lambda *arguments: call(*arguments).results())


lstm = _declare(
    "etbridge::lstm.out(Tensor input, Tensor? hidden, Tensor? cell, Tensor[] weights,"
    " Tensor[] biases, int hidden_size, int proj_size, bool bidirectional, bool batch_first, *,"
    " Tensor(a!) out, Tensor(b!) last_hidden, Tensor(c!) last_cell, Tensor(d!) workspace)"
    " -> (Tensor(a!), Tensor(b!), Tensor(c!), Tensor(d!))",
    _lstm_call,
)
gru = _declare(
    "etbridge::gru.out(Tensor input, Tensor? hidden, Tensor[] weights, Tensor[] biases,"
    " int hidden_size, bool bidirectional, bool batch_first, *, Tensor(a!) out,"
    " Tensor(b!) last_hidden, Tensor(c!) workspace) -> (Tensor(a!), Tensor(b!), Tensor(c!))",
    _gru_call,
)
