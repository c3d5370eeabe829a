"""Finds the convolutions whose weight a pass may store in another form."""

from dataclasses import dataclass

import torch
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import arguments, value


@dataclass(frozen=True)
class Convolution:
    """One in f32, of a batch, in one group, whose weight is stored for it alone."""

    node: Node
    x: Node
    stored: Node
    weight: torch.Tensor
    bias: Node | None
    stride: list[int]
    padding: list[int]
    dilation: list[int]


def convolution_of(node: Node, constants: Constants) -> Convolution | None:
    """`node`, which is a `conv1d` or a `conv2d`, as such a convolution, if it is one."""
    given = arguments(node)
    x, weight = given["input"], given["weight"]
    stored = weight.op == "placeholder" and weight in constants.sources and len(weight.users) == 1
    if not stored or given["groups"] != 1 or value(node).dtype != torch.float32:
        return None
    if value(x).dim() != value(weight).dim() or not value(weight).is_contiguous():
        return None
    rank = value(x).dim() - 2
    lists = [list(given[name] * rank)[:rank] for name in ("stride", "padding", "dilation")]
    return Convolution(node, x, weight, constants.get(weight), given["bias"], *lists)
