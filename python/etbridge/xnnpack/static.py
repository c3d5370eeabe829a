"""Which calls the delegate computes rightly on int8 activations whose scales are fixed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from executorch.backends.xnnpack.utils.quant_utils import is_dequant, is_quant
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, operator_of, value
from .forms import PRODUCTS
from .quantized import are_served_scales, largest_scale

aten = torch.ops.aten
decomposed = torch.ops.quantized_decomposed

CONVERTERS = (decomposed.quantize_per_tensor.default, decomposed.dequantize_per_tensor.default)
_WEIGHT_DECODERS = (CONVERTERS[1], decomposed.dequantize_per_channel.default)

# The scale and the zero point of each operand, and those of the result.
Grid = tuple[float, int]
Rule = Callable[[Sequence[Grid], Grid], bool]


def is_served_converter(node: Node) -> bool:
    """The delegate converts between f32 and all of int8, whatever range the call names. It has one
    scale for a tensor, so codes must be read as they were made."""
    if operator_of(node) not in CONVERTERS:
        return False
    given = arguments(node)
    readers = (user for user in node.users if operator_of(user) in CONVERTERS)
    return (
        {value(node).dtype, value(given["input"]).dtype} == {torch.float32, torch.int8}
        and value(node).dim() > 0
        and (is_dequant(node) or all(_grid(each) == _grid(node) for each in readers))
        and (is_dequant(node) or (given["quant_min"], given["quant_max"]) == (-128, 127))
        and are_served_scales(torch.tensor(float(given["scale"])))
        and -128 <= given["zero_point"] <= 127
    )


def runs_in_int8(node: Node, taken: Sequence[Node], program: ExportedProgram) -> bool:
    """Whether the call is right with the converters among `taken` folded into it."""
    target = operator_of(node)
    given = arguments(node)
    weights = [given[name] for name in ("weight", "mat2") if target in PRODUCTS and name in given]
    while weights and not is_dequant(weights[0]):
        weights = weights[0].all_input_nodes[:1]  # A decomposed layer transposes it.
    operands = [each for each in taken if is_dequant(each) and each not in weights]
    results = [each for each in taken if is_quant(each)]
    if len(results) != 1 or not all(map(is_served_converter, [*operands, *results])):
        return False
    grids, result = [_grid(each) for each in operands], _grid(results[0])
    if target not in PRODUCTS:
        return target in RULES and RULES[target](grids, result)
    # A bias is quantized once, with the scales of the first layer that reads it.
    bias = given.get("bias", given["self"] if target == aten.addmm.default else None)
    return (
        len(weights) == len(grids) == 1
        and operator_of(weights[0]) in _WEIGHT_DECODERS
        and grids[0][0] * largest_scale(weights[0], program) / result[0] < 2**8
        and (bias is None or len(bias.users) == 1)
    )


def _grid(converter: Node) -> Grid:
    given = arguments(converter)
    return given["scale"], given["zero_point"]


def _keeps_the_grid(operands: Sequence[Grid], result: Grid) -> bool:
    return all(each == result for each in operands)


def _can_sum(operands: Sequence[Grid], result: Grid) -> bool:
    return all(2**-10 < scale / result[0] < 2**8 for scale, _ in operands)


def _can_multiply(operands: Sequence[Grid], result: Grid) -> bool:
    return 2**-16 < math.prod((operands[0][0], operands[-1][0])) / result[0] < 2**8


# Any other listed call runs in the delegate in f32, between its converters.
RULES: dict[Any, Rule] = {
    aten.add.Tensor: _can_sum,
    aten.cat.default: _keeps_the_grid,
    aten.clamp.default: _keeps_the_grid,
    aten.hardtanh.default: _keeps_the_grid,
    aten.max_pool2d.default: _keeps_the_grid,
    aten.mean.dim: _can_sum,
    aten.mul.Tensor: _can_multiply,
    aten.permute_copy.default: _keeps_the_grid,
    aten.relu.default: _keeps_the_grid,
    aten.slice_copy.Tensor: _keeps_the_grid,
    aten.sub.Tensor: _can_sum,
    aten.unsqueeze_copy.default: _keeps_the_grid,
    aten.view_copy.default: _keeps_the_grid,
}
