"""Folds what scales and shifts each output of a layer into the layer's weight and bias."""

import math
import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import arguments, same_sizes, value
from ..graph.patterns import Editor, Rule, apply_rules
from ..graph.rewrite import insert
from ..graph.views import dimension_after, viewed
from ..weights.convolutions import CONVOLUTION, convolution_of
from ..weights.layers import PRODUCT, is_bias, layer_of
from ..weights.uses import Role, Roles, identity

aten = torch.ops.aten

_BATCH_NORM = aten._native_batch_norm_legit_no_training.default
# The scale and the shift that each is, given its other operand.
_ARITHMETIC: dict[Any, Callable[[Any], tuple[Any, Any]]] = {
    aten.mul: lambda other: (other, 0),
    aten.div: lambda other: (1 / other, 0),
    aten.add: lambda other: (1, other),
    aten.sub: lambda other: (1, -other),
}


@dataclass
class _Steps:
    """Calls after a layer that come to `layer * scale + shift`, in float64."""

    scale: torch.Tensor
    shift: torch.Tensor
    scales: bool = False
    # Each call's result, and its operand that comes from the layer.
    calls: list[tuple[Node, Node]] = field(default_factory=list)
    # The constants that the calls read, and all else that they depend on.
    sources: list[Node] = field(default_factory=list)
    details: list[Any] = field(default_factory=list)


def fold_scales(
    program: ExportedProgram,
    xnnpack: bool = False,
    state: Collection[str] = (),
    roles: Roles | None = None,
) -> ExportedProgram:
    """Returns `program` with the batch norms, and the constant scales and shifts of each channel,
    that follow a linear layer or a convolution in f32 folded into it. In 16 bits the new weights
    would be too coarse.

    The arguments are as for `pack_convolutions` and `pack_linear_layers`.
    """

    def is_private(weight: Node, constants: Constants) -> bool:
        """Whether a scaled weight would take the place of this one."""
        if weight.op != "placeholder" or weight not in constants.sources or len(weight.users) > 1:
            return False
        if not roles or value(weight).dim() != 2:
            return True
        # `fold_constants` may have transposed it.
        data, is_external = constants.get(weight), constants.is_external(weight)
        others = (roles.get(identity(each, is_external), ()) for each in (data, data.T))
        return all(map({Role.TABLE, Role.PLAIN}.isdisjoint, others))

    def fold_linear(edit: Editor, node: Node) -> Node | None:
        layer = layer_of(node, edit.constants.sources)
        if not layer or layer.mirrored or not (layer.bias is None or is_bias(layer.bias, node)):
            return None
        may_scale = is_private(layer.matrix, edit.constants)
        steps = _follow(node, value(node).dim() - 1, layer.bias, may_scale, edit.constants)
        if steps is None:
            return None
        scale = steps.scale[:, None] if layer.by_output else steps.scale
        matrix, bias = _fold(edit, steps, layer.matrix, layer.bias, scale)
        if layer.by_output:
            return insert(node, aten.linear.default, layer.x, matrix, bias)
        return insert(
            node, aten.add.Tensor, insert(node, aten.matmul.default, layer.x, matrix), bias
        )

    def fold_convolution(edit: Editor, node: Node) -> Node | None:
        conv = convolution_of(node, edit.constants)
        if not conv or (xnnpack and not conv.is_slow_in_xnnpack()):
            return None
        weight = arguments(node)["weight"]
        may_scale = is_private(weight, edit.constants)
        steps = _follow(node, conv.channel_dim, conv.bias, may_scale, edit.constants)
        if steps is None:
            return None
        scale, groups = steps.scale[:, None], conv.filters.groups
        if conv.filters.is_transposed:
            scale = scale.view(groups, -1).repeat_interleave(conv.inputs // groups, 0)
        scale = scale.view(*scale.shape, *[1] * len(conv.filters.kernel_size))
        x = conv.ordered_input()
        weight, bias = _fold(edit, steps, weight, conv.bias, scale)
        given = arguments(node) | {"input": x, "weight": weight, "bias": bias}
        return insert(node, node.target, *given.values())

    rules = [Rule(CONVOLUTION, fold_convolution)]
    return apply_rules(program, rules if xnnpack else [*rules, Rule(PRODUCT, fold_linear)], state)


def _fold(
    edit: Editor, steps: _Steps, weight: Node, bias: Node | None, scale: torch.Tensor
) -> tuple[Node, Node]:
    """Removes `steps`, and returns the new weight and bias. `scale` is spread to fit the weight."""
    get, derive = edit.constants.get, edit.constants.derive
    shift = steps.shift if bias is None else get(bias) * steps.scale + steps.shift
    sources = [*filter(None, [bias]), *steps.sources]
    bias = derive("shifted", sources, shift.float, (steps.details, len(shift)))
    if steps.scales:
        data, details = get(weight), (steps.details, scale.shape)
        weight = derive("scaled", [weight, *steps.sources], lambda: (data * scale).float(), details)
    for result, operand in reversed(steps.calls):
        edit.replace(result, operand)
    return weight, bias


def _follow(
    layer: Node, dim: int, bias: Node | None, may_scale: bool, constants: Constants
) -> _Steps | None:
    """The steps that can be folded into a layer whose outputs lie along `dim`, if there are any."""
    if value(layer).dtype != torch.float32 or not (bias is None or bias in constants.sources):
        return None
    ones = torch.ones(value(layer).shape[dim], dtype=torch.float64)
    steps, last = _Steps(ones, 0 * ones), layer
    while len(last.users) == 1:
        (user,) = last.users
        if viewed(user) is last:
            if (moved := dimension_after(user, dim)) is None:
                break
            last, dim = user, moved
            continue
        others = [each for each in user.all_input_nodes if each is not last]
        if not all(each in constants.sources for each in others):
            break
        read = _batch_norm if user.target == _BATCH_NORM else _arithmetic
        if (step := read(user, last, dim, constants)) is None:
            break
        result, scale, shift = step
        scales = isinstance(scale, torch.Tensor)
        # An infinity would meet weights of both signs.
        if scales and not (may_scale and scale.isfinite().all()):
            break
        steps.scale, steps.shift = steps.scale * scale, steps.shift * scale + shift
        steps.scales |= scales
        steps.calls.append((result, last))
        steps.sources += others
        given = arguments(user).values()
        steps.details.append((str(user.target), [isinstance(x, Node) or repr(x) for x in given]))
        last = result
    return steps if steps.calls else None


def _batch_norm(node: Node, x: Node, dim: int, constants: Constants) -> Any:
    first, *statistics, _, eps = arguments(node).values()
    readers = [user for user in node.users if user.users]
    if first is not x or dim != 1 or len(readers) != 1:
        return None
    if (readers[0].target, readers[0].args[1:]) != (operator.getitem, (0,)):
        return None
    gain, bias, mean, variance = (
        default if each is None else constants.get(each).double()
        for each, default in zip(statistics, (1, 0, 0, 1), strict=True)
    )
    scale = gain / (variance + eps) ** 0.5
    return readers[0], scale, bias - mean * scale


def _arithmetic(node: Node, x: Node, dim: int, constants: Constants) -> Any:
    kind = getattr(node.target, "overloadpacket", None)
    if kind not in _ARITHMETIC:
        return None
    first, other, *options = arguments(node).values()
    if first is not x and kind in (aten.mul, aten.add):
        first, other = other, first
    if first is not x or other is x or options not in ([], [1]):
        return None
    if value(node).dtype != torch.float32 or not same_sizes(value(node).shape, value(x).shape):
        return None
    data = constants.get(other) if isinstance(other, Node) else other
    data = torch.as_tensor(data, dtype=torch.float64)
    sizes = [1] * (value(x).dim() - data.dim()) + list(data.shape)
    if math.prod(sizes) != sizes[dim]:
        return None
    return node, *_ARITHMETIC[kind](data.flatten())
