"""Makes each linear layer on float8 weights one operator, even where they cannot be packed."""

from collections.abc import Collection
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import calls, is_tensor, permutation, same_sizes, touches_float8, value
from ..graph.patterns import Call, Editor, Rule, named
from ..graph.rewrite import functional, insert
from ..ops.packed import FLOATS
from ..ops.schemas import FLOAT8, linear_float8
from ..weights.layers import PRODUCT, is_bias, layer_of
from .quantized import pack

aten = torch.ops.aten

_STORED = named("stored").where(lambda node: value(node).dtype in FLOAT8)
_CAST = Call(aten._to_copy.default, _STORED).named("wide")
_DEQUANTIZE = torch.ops.torchao.dequantize_affine_float8_non_decomposed.default
_WEIGHT = (
    _CAST
    | Call((aten.mul.Tensor, aten.mul.Scalar), _CAST, named("scale"), commutes=True)
    | Call(_DEQUANTIZE, _STORED, named("scale")).named("wide")
)


def fuse_float8_linear(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with each linear layer on float8 weights as one operator.

    Constant weights are packed, as by `pack_quantized_weights`. Any other, and one in a branch or
    a loop, is read as it lies by `etbridge::linear_float8`, if it has at most one scale for each
    output. `state` is as for `fold_constants`.
    """
    program = functional(program)
    if not any(_WEIGHT.first(node) for node in filter(touches_float8, calls(program))):
        return program
    edit = Editor(program, state)
    pack(edit, FLOAT8)
    edit.apply([Rule(PRODUCT, _read_as_it_lies)])
    return edit.finish()


def _read_as_it_lies(edit: Editor, node: Node) -> Node | None:
    layer, dtype = layer_of(node), value(node).dtype
    if layer is None or layer.product.args[0] is layer.matrix or dtype not in FLOATS:
        return None
    # Fusing may skip the rounding that the product's own dtype implies, but no coarser one.
    exact = dtype, torch.float32, torch.float64
    matrix: Any = layer.matrix
    by_output = layer.by_output
    while not (found := _WEIGHT.first(matrix)):
        if permutation(matrix) == [1, 0]:
            by_output = not by_output
        elif matrix.target != aten._to_copy.default or value(matrix.args[0]).dtype not in exact:
            return None
        matrix = matrix.args[0]
    stored = found["stored"]
    if value(found["wide"]).dtype not in exact or not (
        layer.bias is None or is_bias(layer.bias, node)
    ):
        return None
    if not same_sizes(value(stored).shape, value(matrix).shape):
        return None
    stored = stored if by_output else insert(node, aten.t.default, stored)
    scale = _by_output(node, found.get("scale", 1.0), by_output)
    return scale and insert(node, linear_float8, layer.x, stored, scale, layer.bias)


def _by_output(product: Node, scale: Any, by_output: bool) -> Node | None:
    """The scale as a vector, if it has one element or one for each output."""
    if isinstance(scale, int | float):
        return insert(product, aten.full.default, [1], scale, dtype=torch.float32)
    if not is_tensor(scale) or value(scale).dtype not in (*FLOATS, torch.float64):
        return None
    sizes = (1, 1, *value(scale).shape)[-2:][:: 1 if by_output else -1]
    fits = same_sizes(sizes, [1, 1]) or same_sizes(sizes, [value(product).shape[-1], 1])
    return insert(product, aten.reshape.default, scale, [-1]) if fits else None
