"""Reads the batch norms, and the constant scales and shifts, that follow a layer."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import arguments, same_sizes, value
from ..graph.patterns import Editor
from ..graph.views import dimension_after, viewed

aten = torch.ops.aten

BATCH_NORM = aten._native_batch_norm_legit_no_training.default
# The scale and the shift that each is, given its other operand.
_ARITHMETIC: dict[Any, Callable[[Any], tuple[Any, Any]]] = {
    aten.mul: lambda other: (other, 0),
    aten.div: lambda other: (1 / other, 0),
    aten.add: lambda other: (1, other),
    aten.sub: lambda other: (1, -other),
}


@dataclass
class Steps:
    """Calls after a layer that come to `layer * scale + shift`, in float64."""

    scale: torch.Tensor
    shift: torch.Tensor
    scales: bool = False
    # Each call's result, and its operand that comes from the layer.
    calls: list[tuple[Node, Node]] = field(default_factory=list)
    # The constants that the calls read, and all else that they depend on.
    sources: list[Node] = field(default_factory=list)
    details: list[Any] = field(default_factory=list)

    @classmethod
    def none(cls, layer: Node, dim: int) -> "Steps":
        """For a layer whose outputs lie along `dim`."""
        ones = torch.ones(value(layer).shape[dim], dtype=torch.float64)
        return cls(ones, 0 * ones)

    def bias(self, own: Node | None, constants: Constants) -> Node:
        """That of the layer once it has taken these in."""
        shift = self.shift if own is None else constants.get(own) * self.scale + self.shift
        sources = [*filter(None, [own]), *self.sources]
        return constants.derive("shifted", sources, shift.float, (self.details, len(shift)))

    def remove(self, edit: Editor) -> None:
        for result, operand in reversed(self.calls):
            edit.replace(result, operand)


def steps_after(
    layer: Node, dim: int, bias: Node | None, may_scale: bool, constants: Constants
) -> Steps | None:
    """The steps that can be folded into a layer whose outputs lie along `dim`, if there are any."""
    if value(layer).dtype != torch.float32 or not (bias is None or bias in constants.sources):
        return None
    steps, last = Steps.none(layer, dim), layer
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
        read = _batch_norm if user.target == BATCH_NORM else _arithmetic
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


def mergeable_steps_after(
    layer: Node,
    dim: int,
    bias: Node | None,
    may_scale: bool,
    constants: Constants,
    sources: list[Node],
) -> Steps | None:
    """The same, if they are to be stored in one file with a weight that is made from `sources`."""
    steps = steps_after(layer, dim, bias, may_scale, constants)
    is_one_file = steps and constants.may_merge(*sources, *steps.sources, *filter(None, [bias]))
    return steps if is_one_file else None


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
