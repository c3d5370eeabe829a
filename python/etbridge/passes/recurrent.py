"""Makes each LSTM and GRU one operator, where ExecuTorch would write out every step."""

import operator
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.overrides import TorchFunctionMode

from ..graph.nodes import arguments, operator_of, recurrent_call, value
from ..graph.patterns import Call, Editor, Rule, apply_rules
from ..graph.rewrite import insert
from ..ops.packed import PANEL, to_panels
from ..ops.recurrent import STAND_INS, AtenCall, gru, lstm

aten = torch.ops.aten

_ZEROS = (aten.zeros.default, aten.new_zeros.default, aten.zeros_like.default)
_KEPT: dict[Any, Callable[..., Any]] = {
    torch.lstm: STAND_INS[aten.lstm.input],
    torch.gru: STAND_INS[aten.gru.input],
    **STAND_INS,
}


def keep_recurrent() -> AbstractContextManager[Any]:
    """A context in which `torch.export.export` allows an LSTM or a GRU a dynamic length.

        with etbridge.keep_recurrent():
            program = torch.export.export(model, (frames,), dynamic_shapes=[{1: length}])

    The program runs in PyTorch as the model does, and needs `lower` or `fuse_recurrent`. Layers
    that our kernels do not serve, such as those in float64, are exported as they are without it.
    """
    return _KeepRecurrent()


def fuse_recurrent(
    program: ExportedProgram, state: Collection[str] = (), other_backend: bool = False
) -> ExportedProgram:
    """Returns `program` with each LSTM and GRU as one of our operators, on packed weights.

    `state` names buffers that other methods update. With `other_backend`, only those that
    `keep_recurrent` kept are fused. It must come before decomposition. `program` is not changed.
    """
    operators = (*STAND_INS.values(), *(() if other_backend else STAND_INS))
    return apply_rules(program, [Rule(Call(operators), _fuse)], state)


class _KeepRecurrent(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _KEPT and torch.compiler.is_exporting() and _can_keep(args, kwargs):
            return _KEPT[function](*args)
        return function(*args, **(kwargs or {}))


def _can_keep(args: tuple[Any, ...], kwargs: Any) -> bool:
    # The overload for a packed sequence has a list where this has a flag.
    if kwargs or not isinstance(args[3], bool):
        return False
    return AtenCall(*args).is_served() and not torch.is_autocast_enabled("cpu")


def _fuse(edit: Editor, node: Node) -> Node | None:
    if not recurrent_call(node).is_served():
        return None
    call = AtenCall(*arguments(node).values())
    first = [None if operator_of(each) in _ZEROS else each for each in call.states]
    weights = [_packed(edit, node, each) for each in call.params if value(each).dim() == 2]
    biases = [each for each in call.params if value(each).dim() == 1]
    rows, emitted = value(call.params[1]).shape
    if len(first) == 2:
        ours, sizes = lstm, [rows // 4, 0 if emitted == rows // 4 else emitted]
    else:
        ours, sizes = gru, [emitted]
    flags = call.bidirectional, call.batch_first
    fused = insert(node, ours, call.input, *first, weights, biases, *sizes, *flags)
    for result in list(node.users):
        edit.replace(result, insert(node, operator.getitem, fused, result.args[1]))
    node.graph.erase_node(node)
    return node


def _packed(edit: Editor, node: Node, matrix: Node) -> Node:
    """The panels of a `matrix`. One that is no constant is packed anew in each call."""
    constants = edit.constants
    if matrix in constants.sources and constants.may_merge(matrix):
        return constants.derive("panels", [matrix], lambda: to_panels(constants.get(matrix)))
    rows, columns = value(matrix).shape
    if rows % PANEL:
        matrix = insert(node, aten.constant_pad_nd.default, matrix, [0, 0, 0, -rows % PANEL])
    panels = insert(node, aten.reshape.default, matrix, [-(-rows // PANEL), PANEL, columns])
    panels = insert(node, aten.permute.default, panels, [0, 2, 1])
    return insert(node, aten.clone.default, panels, memory_format=torch.contiguous_format)
