"""Fuses a float8 weight's cast, its scale and the product into `etbridge::linear_float8`."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.nodes import calls, is_tensor, touches_float8, value
from ..graph.rewrite import insert, rewrite
from ..ops.schemas import FLOAT8, linear_float8
from ..weights.layers import is_bias

aten = torch.ops.aten

_ACTIVATIONS = (torch.float32, torch.float16, torch.bfloat16)
_FLOATS = (*_ACTIVATIONS, torch.float64)
_DEQUANTIZE = torch.ops.torchao.dequantize_affine_float8_non_decomposed.default


@dataclass(frozen=True)
class _Weight:
    """A matrix that is computed as `stored * scale`, and then perhaps transposed."""

    stored: Node
    scale: Node | float | None = None
    # The dimension of `stored` along which the scale varies, if it does.
    scale_dim: int | None = None
    transposed: bool = False

    def transpose(self) -> "_Weight":
        return replace(self, transposed=not self.transposed)


def fuse_float8_linear(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each linear layer on float8 weights as one `etbridge::linear_float8`.

    The scale may be absent, per tensor or per output row; a layer with any other keeps its cast.
    `program` is not changed.
    """
    if not any(map(touches_float8, calls(program))):
        return program
    return rewrite(program, _fuse)


def _fuse(product: Node) -> None:
    bias: Any
    x: Any
    matrix: Any
    if product.target == aten.linear.default:
        x, matrix, bias = (*product.args, product.kwargs.get("bias"))[:3]
    elif product.target in (aten.matmul.default, aten.mm.default):
        x, matrix, bias = (*product.args, None)
    elif product.target == aten.addmm.default and all(k == 1 for k in product.kwargs.values()):
        bias, x, matrix = product.args
    else:
        return
    dtype = value(product).dtype
    weight = _match_weight(matrix, dtype)
    if weight is None or dtype not in _ACTIVATIONS:
        return
    if product.target != aten.linear.default:
        weight = weight.transpose()
    output_dim = int(weight.transposed)
    if weight.scale_dim not in (None, output_dim) or not (bias is None or is_bias(bias, product)):
        return

    last = product
    if bias is None:
        last, bias = _added_bias(product)
    stored = insert(last, aten.t.default, weight.stored) if output_dim else weight.stored
    scale = _kernel_scale(last, weight.scale)
    # In place, since the program's signature knows an output by its node's name.
    last.target, last.args, last.kwargs = linear_float8, (x, stored, scale, bias), {}


def _match_weight(node: Any, dtype: torch.dtype) -> _Weight | None:
    """Reads `node`, an operand of a product in `dtype`, back to a float8 matrix."""
    if not is_tensor(node) or value(node).dim() != 2:
        return None
    if _is_transpose(node):
        weight = _match_weight(node.args[0], dtype)
        return weight and weight.transpose()
    if value(node).dtype in FLOAT8:
        return _Weight(node)
    # Fusing may skip the rounding that the product's own dtype implies, but no coarser one.
    if value(node).dtype not in (dtype, torch.float32, torch.float64):
        return None
    if node.target == aten._to_copy.default:
        return _match_weight(node.args[0], dtype)
    if node.target == _DEQUANTIZE:
        return _scaled(_match_weight(node.args[0], dtype), node.args[1])
    if node.target in (aten.mul.Tensor, aten.mul.Scalar):
        left, right = node.args
        return _scaled(_match_weight(left, dtype), right) or _scaled(
            _match_weight(right, dtype), left
        )
    return None


def _scaled(weight: _Weight | None, scale: Any) -> _Weight | None:
    if weight is None or weight.scale is not None:
        return None
    if isinstance(scale, int | float):
        return replace(weight, scale=float(scale))
    if not is_tensor(scale) or value(scale).dtype not in _FLOATS or value(scale).dim() > 2:
        return None
    sizes = (1, 1, *value(scale).shape)[-2:]
    varying = [dim for dim in (0, 1) if not statically_known_true(sizes[dim] == 1)]
    if not varying:
        return replace(weight, scale=scale)
    stored_dim = varying[0] ^ weight.transposed
    if statically_known_true(value(scale).numel() == value(weight.stored).shape[stored_dim]) and (
        len(varying) == 1
    ):
        return replace(weight, scale=scale, scale_dim=stored_dim)
    return None


def _kernel_scale(before: Node, scale: Any) -> Any:
    """The scale as a tensor, in a shape that the kernel takes."""
    if not isinstance(scale, Node):
        number = 1.0 if scale is None else scale
        return insert(before, aten.full.default, [1], number, dtype=torch.float32)
    while _is_transpose(scale):
        scale = scale.args[0]
    if value(scale).dim() == 2 and not statically_known_true(value(scale).shape[1] == 1):
        return insert(before, aten.reshape.default, scale, [-1])
    return scale


def _added_bias(product: Node) -> tuple[Node, Any]:
    """The addition that is the product's only use, and its bias; else the product and None."""
    if len(product.users) == 1:
        (add,) = product.users
        if add.target == aten.add.Tensor and add.kwargs.get("alpha", 1) == 1:
            bias = add.args[add.args[0] is product]
            same_dtype = value(add).dtype == value(product).dtype
            if bias is not product and same_dtype and is_bias(bias, product):
                return add, bias
    return product, None


def _is_transpose(node: Any) -> bool:
    if value(node).dim() != 2:
        return False
    if node.target == aten.permute.default:
        return bool(node.args[1][0] % 2 == 1)
    if node.target == aten.transpose.int:
        return bool(node.args[1] % 2 != node.args[2] % 2)
    return node.target in (aten.t.default, aten.numpy_T.default, aten.mT.default)
