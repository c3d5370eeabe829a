"""Finds linear layers among a graph's products, with the scale and the bias that follow them."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node

from ..graph.nodes import arguments, is_tensor, same_sizes, value
from ..graph.patterns import Call, Editor, Pattern, Rule, named
from ..graph.views import RESHAPES, sets_order
from .affine import AffineReader

aten = torch.ops.aten

_MATMULS = (aten.matmul.default, aten.mm.default, aten.bmm.default, aten._int_mm.default)
# The calls that `layer_of` can take for a layer.
PRODUCT = Call((*_MATMULS, aten.addmm.default, aten.einsum.default, aten.linear.default))


@dataclass(frozen=True)
class Layer:
    """A node that is `x @ matrix + bias`, or `x @ matrix.T + bias`."""

    product: Node
    x: Node
    matrix: Node
    # Whether the matrix has a row for each output, as that of a `Linear` has.
    by_output: bool
    bias: Node | None = None
    # Whether the node is `matrix @ x`, so that `x` and the result are transposed.
    mirrored: bool = False


@dataclass
class Epilogue:
    """What a layer can take in of the operations that follow its product."""

    factors: torch.Tensor  # For each output, or for all.
    bias: Node | None
    # Each node that is taken in, and its operand that comes from the product.
    absorbed: list[tuple[Node, Node]] = field(default_factory=list)
    # The nodes and the numbers that `factors` is the product of.
    sources: list[Any] = field(default_factory=list)


def layer_of(node: Node, weights: Container[Node] | None = None) -> Layer | None:
    """`node` as a layer, if it is one. Its matrix must be among `weights`, if those are given."""
    left: Any
    right: Any
    bias: Any
    if node.target == aten.linear.default:
        left, right, bias = arguments(node).values()
        return Layer(node, left, right, True, bias) if _is_matrix(right, weights) else None
    if node.target == aten.addmm.default:
        bias, left, right, *factors = arguments(node).values()
        if not _is_matrix(right, weights) or factors != [1, 1]:
            return None
        return Layer(node, left, right, False, bias)
    if node.target == aten.einsum.default:
        return _einsum_layer(node, weights)
    if node.target in _MATMULS:
        left, right = node.args
        if _is_matrix(matrix := _before_batching(right), weights) and _keeps_rows(node, left):
            return Layer(node, left, matrix, False)
        if _is_matrix(left, weights):
            return Layer(node, right, left, True, mirrored=value(right).dim() > 1)
    return None


def _undo_unsigned_shift(
    edit: Editor, node: Node, product: Node, x: Node, matrix: Node, correction: Node
) -> Node | None:
    codes, found = edit.constants.get(matrix), edit.constants.get(correction)
    if codes is None or found is None or len(product.users) != 1 or not _is_like(node, product):
        return None
    if not (found == 128 * codes.sum(0)).all():
        return None
    product.args = (x, matrix)
    return product


def _of(dtype: torch.dtype, pattern: Pattern) -> Pattern:
    return pattern.where(lambda node: value(node).dtype == dtype)


_WIDE = _of(torch.int32, Call(aten._to_copy.default, _of(torch.int8, named("x"))))
_UNSIGNED = _of(torch.uint8, Call(aten._to_copy.default, Call(aten.add.Tensor, _WIDE, 128, 1)))
_SHIFTED = Call(aten._int_mm.default, _UNSIGNED, named("matrix")).named("product")
# Makes `(x + 128) @ matrix - 128 * matrix.sum(0)` plain `x @ matrix`, for an `x` of int8. torchao
# traces the first on CPUs with VNNI, and the second on others.
UNDO_UNSIGNED_SHIFT = Rule(
    Call(aten.sub.Tensor, _SHIFTED, named("correction"), 1), _undo_unsigned_shift
)


def epilogue_of(layer: Layer, reader: AffineReader) -> Epilogue:
    """Follows the product through constant scales and up to a bias, while nothing else uses it."""
    found = Epilogue(torch.ones(1, 1), layer.bias)
    last = layer.product
    if layer.mirrored or not value(last).is_floating_point():
        return found
    while found.bias is None and len(last.users) == 1:
        (user,) = last.users
        if not regroups_rows(user):
            if user.target not in (aten.mul.Tensor, aten.add.Tensor) or not _is_like(user, last):
                break
            other: Any = user.args[user.args[0] is last]
            if user.target == aten.mul.Tensor:
                factors = reader.constant(other)
                if factors is None or factors.shape[:-1].numel() != 1:
                    break
                if isinstance(other, Node) and not reader.constants.may_merge(layer.matrix, other):
                    break
                found.sources.append(other)
                found.factors = found.factors * factors.reshape(-1, 1)
            elif is_bias(other, last) and other < layer.product and arguments(user)["alpha"] == 1:
                found.bias = other
            else:
                break
            found.absorbed.append((user, last))
        last = user
    return found


def without_regrouping(x: Node, product: Node) -> tuple[Node, Node]:
    """A product's input and result, without the reshapes around it that undo each other."""
    inputs, results = [x], [product]
    while regroups_rows(inputs[-1]):
        inputs += inputs[-1].all_input_nodes[:1]
    while len(results[-1].users) == 1 and regroups_rows(user := next(iter(results[-1].users))):
        results.append(user)
    pairs = ((first, last) for last in reversed(results) for first in reversed(inputs))
    return next(pair for pair in pairs if _keeps_rows(pair[1], pair[0]))


def is_bias(node: Any, product: Node) -> bool:
    return (
        is_tensor(node)
        and value(node).is_floating_point()
        and same_sizes(value(node).shape, value(product).shape[-1:])
    )


def _einsum_layer(node: Node, weights: Container[Node] | None) -> Layer | None:
    equation, operands = arguments(node)["equation"], arguments(node)["tensors"]
    parts = re.fullmatch(r"([\w.]*)(\w),(\w\w)->\1(\w)", equation.replace(" ", ""))
    if parts is None or not _is_matrix(operands[1], weights):
        return None
    rows, depth, matrix, output = parts.groups()
    letters = rows.replace(".", "") + depth + output
    if len(set(letters)) < len(letters) or matrix not in (output + depth, depth + output):
        return None
    by_output = matrix[0] == output
    # Unlike the other products, this one broadcasts the dimension that it sums over.
    if not same_sizes(value(operands[0]).shape[-1:], [value(operands[1]).shape[by_output]]):
        return None
    return Layer(node, operands[0], operands[1], by_output)


def _is_matrix(node: Node, weights: Container[Node] | None) -> bool:
    return (weights is None or node in weights) and value(node).dim() == 2


def _before_batching(node: Any) -> Any:
    """The matrix of which `node` is a copy for each batch, as in a decomposed `matmul`."""
    while (
        value(node).dim() > 2
        and node.target in (*RESHAPES, aten.expand.default)
        and same_sizes(value(node).shape[-2:], value(node.args[0]).shape[-2:])
    ):
        node = node.args[0]
    return node


def _keeps_rows(result: Node, x: Node) -> bool:
    return same_sizes(value(result).shape[:-1], value(x).shape[:-1])


def regroups_rows(node: Any) -> bool:
    """Whether `node` is a reshape that keeps the last dimension."""
    return (
        node.target in RESHAPES
        and not sets_order(node)
        and value(node).dim() > 0
        and same_sizes(value(node).shape[-1:], value(node.args[0]).shape[-1:])
    )


def _is_like(left: Node, right: Node) -> bool:
    a, b = value(left), value(right)
    return a.dtype == b.dtype and same_sizes(a.shape, b.shape)
