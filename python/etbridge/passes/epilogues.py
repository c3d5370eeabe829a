"""Has packed layers and convolutions add their residual, and apply their activation and gate."""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, is_tensor, operator_of, same_sizes, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.views import dimension_after, sets_order, undo, viewed
from ..ops.convolution import convolution_packed
from ..ops.epilogue import PLAIN
from ..ops.integer import linear_dynamic
from ..ops.packed import linear_fused, linear_packed

aten = torch.ops.aten

# A program cannot hold an infinity in a list. As an f32, this is one.
_NO_BOUND = sys.float_info.max

# What the kernels call each activation, and its parameters, from the arguments after its first.
ACTIVATIONS: dict[Any, Callable[..., tuple[Any, ...]]] = {
    aten.relu.default: lambda: ("clamp", 0, math.inf),
    aten.relu6.default: lambda: ("clamp", 0, 6),
    aten.hardtanh.default: lambda least, most: ("clamp", least, most),
    aten.clamp_min.default: lambda least: ("clamp", least, math.inf),
    aten.clamp_max.default: lambda most: ("clamp", -math.inf, most),
    aten.clamp.default: lambda least, most: (
        "clamp",
        -math.inf if least is None else least,
        math.inf if most is None else most,
    ),
    aten.leaky_relu.default: lambda slope: ("leaky_relu", slope),
    aten.gelu.default: lambda approximate: ("gelu_tanh" if approximate == "tanh" else "gelu",),
    aten.silu.default: lambda: ("silu",),
    aten.sigmoid.default: lambda: ("sigmoid",),
    aten.tanh.default: lambda: ("tanh",),
    aten.hardsigmoid.default: lambda: ("hardsigmoid",),
    aten.hardswish.default: lambda: ("hardswish",),
}
# The dimension along which the outputs of each kind of layer lie.
_LAYERS: dict[Any, int] = {
    linear_dynamic: -1,
    linear_fused: -1,
    linear_packed: -1,
    convolution_packed: 1,
}


class _Layer(NamedTuple):
    """A packed layer with no gate yet, whose result goes through `views` to one reader."""

    call: Node
    result: Node
    views: list[Node]

    def lacks(self, name: str) -> bool:
        return arguments(self.call).get(name) is None

    def take(self, **changes: Any) -> None:
        given = arguments(self.call)
        if self.call.target == linear_packed:
            self.call.target = linear_fused
            given |= PLAIN
        self.call.args, self.call.kwargs = tuple((given | changes).values()), {}

    def move_before(self, reader: Node) -> None:
        for node in dict.fromkeys([self.call, self.result, *self.views]):
            reader.prepend(node)


def fuse_epilogues(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with the bias, the residual, the activation and the gate that follow a
    packed layer as its arguments. Reshapes and permutations may lie between, and the residual and
    the gate then get their inverse. It must come after the passes that pack, and before any
    decomposition."""
    return apply_rules(program, _RULES)


def _layer_before(node: Any, readers: int = 1, may_activate: bool = False) -> _Layer | None:
    views: list[Node] = []
    while is_tensor(node) and len(node.users) == (1 if views else readers):
        if source := viewed(node):
            node, views = source, [node, *views]
            continue
        call: Any = node.args[0] if node.target is operator.getitem else node
        if call.target not in _LAYERS or (given := arguments(call)).get("gate"):
            return None
        is_open = may_activate or given.get("activation", "none") == "none"
        is_whole = call is node or (len(call.users), node.args[1]) == (1, 0)
        return _Layer(call, node, views) if is_open and is_whole else None
    return None


def activation_of(node: Node) -> tuple[str, list[float]] | None:
    """The name and the parameters of a call of one of `ACTIVATIONS`, if the kernels take those."""
    x, *given = arguments(node).values()
    if node.all_input_nodes != [x]:
        return None
    name, *numbers = ACTIVATIONS[operator_of(node)](*given)
    if any(map(math.isnan, numbers)) or numbers != sorted(numbers):
        return None
    return name, [min(max(float(each), -_NO_BOUND), _NO_BOUND) for each in numbers]


def _activate(edit: Editor, node: Node, x: Node) -> Node | None:
    layer = _layer_before(x)
    if layer is None or (activation := activation_of(node)) is None:
        return None
    layer.take(activation=activation[0], parameters=activation[1])
    return x


def _activate_silu(edit: Editor, node: Node, x: Node, gate: Node) -> Node | None:
    if len(gate.users) > 1 or (layer := _layer_before(x, readers=2)) is None:
        return None
    layer.take(activation="silu")
    edit.replace(node, x)
    gate.graph.erase_node(gate)
    return node


def _add(edit: Editor, node: Node, x: Node, other: Node) -> Node | None:
    layer = _layer_before(x)
    if layer is None or not _may_stand_for(x, other, node):
        return None
    if layer.lacks("bias") and _is_bias(other, layer):
        layer.move_before(node)
        layer.take(bias=other)
        return x
    return _take_whole(layer, "residual", other, _layer_before(other), node)


def _multiply(edit: Editor, node: Node, x: Node, other: Node) -> Node | None:
    layer, rival = (_linear_layer_before(each) for each in (x, other))
    if layer is None or not _may_stand_for(x, other, node):
        return None
    return _take_whole(layer, "gate", other, rival, node)


def _linear_layer_before(node: Node) -> _Layer | None:
    layer = _layer_before(node, may_activate=True)
    return layer if layer and layer.call.target != convolution_packed else None


def _take_whole(
    layer: _Layer, name: str, other: Node, rival: _Layer | None, reader: Node
) -> Node | None:
    """Makes `other` the argument of that `name`, which has the sizes of the result. A `rival` is
    the layer that makes it."""
    last = [layer.result, *layer.views][-1]
    if not layer.lacks(name) or not same_sizes(value(other).shape, value(last).shape):
        return None
    # Of two layers, the later one need not move.
    if rival and rival.lacks(name) and rival.call > layer.call:
        return None
    if (unviewed := undo(layer.views, other, reader, layer.call.all_input_nodes[:1])) is None:
        return None
    layer.move_before(reader)
    layer.take(**{name: unviewed})
    return last


def _may_stand_for(x: Node, other: Node, total: Node) -> bool:
    """Whether `x` has the dtype, the shape and the dim order of its `total` with an `other` of that
    dtype. Strides from permutations are no dim order, as ExecuTorch makes those copies."""
    left, right = value(x), value(total)
    if other is x or value(other).dtype != left.dtype:
        return False
    if left.dtype != right.dtype or not same_sizes(left.shape, right.shape):
        return False
    return left.is_contiguous() == right.is_contiguous() or not any(map(sets_order, x.graph.nodes))


def _is_bias(other: Node, layer: _Layer) -> bool:
    result = value(layer.result)
    dim: int | None = _LAYERS[layer.call.target] % result.dim()
    for view in layer.views:
        dim = None if dim is None else dimension_after(view, dim)
    sizes = value([layer.result, *layer.views][-1]).shape
    return dim == len(sizes) - 1 and same_sizes(value(other).shape, sizes[-1:])


_X = named("x")
_GATE = Call(aten.sigmoid.default, _X).named("gate")
_OTHER = named("other").where(is_tensor)
_RULES = (
    Rule(Call(tuple(ACTIVATIONS), _X), _activate),
    Rule(Call(aten.mul.Tensor, _X, _GATE, commutes=True), _activate_silu),
    Rule(Call(aten.add.Tensor, _X, _OTHER, alpha=1, commutes=True), _add),
    Rule(Call(aten.mul.Tensor, _X, _OTHER, commutes=True), _multiply),
)
