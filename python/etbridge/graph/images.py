"""Foresees which tensors of an Edge program `choose_layouts` will make channels-last."""

import torch
from torch.fx import Node

from ..ops.convolution import convolution_packed
from ..ops.integer import convolution_int8
from .nodes import arguments, operator_of, value
from .orders import is_default

aten = torch.ops.aten

# The operators that want their images channels-last.
CONVOLUTIONS = (convolution_packed, convolution_int8)
# A search gives up after so many calls, which keeps the time for a program linear.
_REACH = 64


def is_image(node: Node) -> bool:
    """Whether the tensor, though traced in the default dim order, is computed from the result of a
    packed convolution with its channels where they were."""
    rank = value(node).dim()
    if not 3 <= rank <= 5 or not is_default(value(node)):
        return False
    # Each tensor, and which of its dimensions becomes the node's second.
    pending = [(node, 1)]
    for _ in range(_REACH):
        if not pending:
            break
        step, dim = pending.pop(0)
        if operator_of(step) in CONVOLUTIONS and dim == 1:
            return True
        if operator_of(step) == aten.permute_copy.default:
            dim = arguments(step)["dims"][dim] % rank
        pending += [(each, dim) for each in step.all_input_nodes if _has_rank(each, rank)]
    return False


def _has_rank(node: Node, rank: int) -> bool:
    result = node.meta.get("val")
    first = result[0] if isinstance(result, tuple | list) and result else result
    return isinstance(first, torch.Tensor) and first.dim() == rank and node.op != "placeholder"
