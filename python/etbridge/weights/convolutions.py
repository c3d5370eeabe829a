"""Reads a convolution on a stored weight, however the graph spells it."""

import math
import operator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import arguments, example_sizes, is_tensor, operator_of, value
from ..graph.patterns import Call
from ..graph.rewrite import insert
from ..ops.convolution import Filters, convolution_packed
from ..ops.packed import FLOATS
from .uses import before_widening

aten = torch.ops.aten

_TRANSPOSED = (
    aten.conv_transpose1d.default,
    aten.conv_transpose2d.input,
    aten.conv_transpose3d.input,
)
_DIRECT = [getattr(aten, f"conv{rank}d") for rank in (1, 2, 3)]
# The calls that `convolution_of` reads.
CONVOLUTION = Call(
    (
        aten.convolution.default,
        *_TRANSPOSED,
        *(each.default for each in _DIRECT),
        *(each.padding for each in _DIRECT),
    )
)
_PADS = {
    aten.constant_pad_nd.default: "constant",
    **{getattr(aten, f"reflection_pad{rank}d").default: "reflect" for rank in (1, 2, 3)},
    **{getattr(aten, f"replication_pad{rank}d").default: "replicate" for rank in (1, 2, 3)},
}
# XNNPACK has no fast kernel for a depthwise window of more taps.
_MOST_DELEGATED_TAPS = 25
# The kernel pads a copy of its input. Past so many floats, that may be so many times as large.
_SMALL_COPY, _MOST_PADDING = 1 << 16, 3


@dataclass(frozen=True)
class Convolution:
    """One of floats, with a fixed window. `x` may lack the batch."""

    node: Node
    x: Node
    stored: Node
    bias: Node | None
    filters: Filters

    @property
    def channel_dim(self) -> int:
        return value(self.x).dim() - len(self.filters.kernel_size) - 1

    @property
    def inputs(self) -> int:
        return value(self.x).shape[self.channel_dim]

    def is_slow_in_xnnpack(self) -> bool:
        is_large = math.prod(self.filters.kernel_size) > _MOST_DELEGATED_TAPS
        return is_large and self.filters.is_depthwise(self.inputs)

    def pads_too_much(self) -> bool:
        sizes = [1] * (1 - self.channel_dim) + example_sizes(self.x)
        floats = self.filters.workspace(sizes, value(self.node).dtype)
        return bool(floats > max(_SMALL_COPY, _MOST_PADDING * math.prod(sizes)))

    def packed_call(self, weight: list[Node]) -> Node:
        """The same result from `convolution_packed`, which also does the padding before it."""
        node, conv = self.node, self.with_its_padding()
        x = conv.ordered_input()
        if not conv.channel_dim:
            x = insert(node, aten.unsqueeze.default, x, 0)
        both = insert(
            node, convolution_packed, x, weight, *conv.filters, conv.bias, None, "none", []
        )
        result = insert(node, operator.getitem, both, 0)
        return result if conv.channel_dim else insert(node, aten.squeeze.dim, result, 0)

    def ordered_input(self) -> Node:
        """`x` in the dim order of the result. That of images is channels-last if the weight is, and
        a weight that is derived from that one is not. That of volumes need not be, even if `x` is.
        """
        orders = [suggest_memory_format(value(each)) for each in (self.x, self.node)]
        if orders == [torch.channels_last_3d, torch.contiguous_format]:
            return insert(self.node, aten.clone.default, self.x, memory_format=orders[1])
        is_last = suggest_memory_format(value(self.stored)) == torch.channels_last
        if not is_last or not self.channel_dim:
            return self.x
        return insert(self.node, aten.clone.default, self.x, memory_format=torch.channels_last)

    def with_its_padding(self, zero: int = 0) -> "Convolution":
        """The same, but reading the input of the call that pads `x`, if it can do that too. In `x`,
        `zero` stands for zero."""
        filters, rank = self.filters, len(self.filters.kernel_size)
        is_plain = filters.padding_mode == "zeros" and not filters.is_transposed
        if not is_plain or self.x.target not in (*_PADS, aten.pad.default):
            return self
        given = arguments(self.x)
        x, pad, *_ = given.values()
        mode = _PADS.get(self.x.target) or given["mode"]
        if not all(isinstance(each, int) and each >= 0 for each in pad) or any(pad[2 * rank :]):
            return self
        if mode == "constant" and (given["value"] or 0) == zero:
            mode = "zeros"
        elif mode not in ("reflect", "replicate") or any(filters.padding):
            return self
        pad = [*pad, *[0] * 2 * rank][: 2 * rank]
        added = zip(filters.padding, [*pad[-2::-2], *pad[::-2]], strict=True)
        padding = [own + more for own, more in added]
        return replace(self, x=x, filters=filters._replace(padding=padding, padding_mode=mode))


def convolution_of(node: Node, constants: Constants) -> Convolution | None:
    """`node` as a convolution on a stored weight of floats, if it is one."""
    found = any_convolution(node)
    is_stored = found and found.stored.op == "placeholder" and found.stored in constants.sources
    return found if is_stored else None


def any_convolution(node: Node) -> Convolution | None:
    """`node` as a convolution, wherever its weight comes from."""
    if operator_of(node) not in CONVOLUTION.operators:
        return None
    given = arguments(node)
    x, stored, bias = given["input"], before_widening(given["weight"]), given["bias"]
    weight = value(stored)
    if not isinstance(weight.numel(), int) or not weight.numel():
        return None
    if not set(FLOATS).issuperset(value(each).dtype for each in (x, stored, node)):
        return None
    taps, groups = list(weight.shape[2:]), given["groups"]
    if not all(map(is_tensor, node.all_input_nodes)):  # The window is dynamic.
        return None

    def each_dim(name: str, default: int) -> list[int]:
        numbers: Any = given.get(name) or [default]
        return list(numbers) * (len(taps) // len(numbers))

    stride, dilation = each_dim("stride", 1), each_dim("dilation", 1)
    if isinstance(given["padding"], str):
        is_same = given["padding"] == "same"
        totals = [is_same * gap * (count - 1) for gap, count in zip(dilation, taps, strict=True)]
        padding = [each // 2 for each in totals] + [each - each // 2 for each in totals]
    else:
        padding = each_dim("padding", 0) * 2
    channels, algorithm = len(weight), "direct"
    if node.target in _TRANSPOSED or given.get("transposed"):
        channels, algorithm = weight.shape[1] * groups, "transposed"
        for dim, extra in enumerate(each_dim("output_padding", 0)):
            padding[len(taps) + dim] -= extra
    filters = Filters(channels, taps, stride, padding, "zeros", dilation, groups, algorithm)
    found = Convolution(node, x, stored, bias, filters)
    return found if isinstance(found.inputs, int) else None
