"""Finds linear layers among a graph's products, with the scale and the bias that follow them."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import arguments, is_tensor, operator_of, same_sizes, value
from .affine import RESHAPES, AffineReader

aten = torch.ops.aten

_MATMULS = (aten.matmul.default, aten.mm.default, aten.bmm.default, aten._int_mm.default)


@dataclass(frozen=True)
class Layer:
    """A node that is `x @ matrix + bias`, or `x @ matrix.T + bias`, for a constant matrix."""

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


def layer_of(node: Node, weights: Container[Node]) -> Layer | None:
    """`node` as a layer whose matrix is among `weights`, if it is one."""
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


def undo_unsigned_shift(product: Node, constants: Constants) -> None:
    """Makes `(x + 128) @ matrix - 128 * matrix.sum(0)` plain `x @ matrix`, for an `x` of int8.

    torchao traces the first on CPUs with VNNI, and the second on others.
    """
    unsigned: Any
    matrix: Any
    unsigned, matrix = product.args
    if operator_of(unsigned) != aten._to_copy.default or len(product.users) != 1:
        return
    shifted, (difference,) = unsigned.args[0], product.users
    if (operator_of(shifted), difference.target) != (aten.add.Tensor, aten.sub.Tensor):
        return
    wide, *shift = arguments(shifted).values()
    _, correction, alpha = arguments(difference).values()
    if operator_of(wide) != aten._to_copy.default or shift != [128, 1] or alpha != 1:
        return
    x = wide.args[0]
    if [value(each).dtype for each in (x, wide, unsigned)] != [
        torch.int8,
        torch.int32,
        torch.uint8,
    ]:
        return
    codes, found = constants.get(matrix), constants.get(correction)
    if codes is None or found is None or not _is_like(difference, product):
        return
    if (found == 128 * codes.sum(0)).all():
        product.args = (x, matrix)
        difference.replace_all_uses_with(product)
        difference.graph.erase_node(difference)


def epilogue_of(layer: Layer, reader: AffineReader) -> Epilogue:
    """Follows the product through constant scales and up to a bias, while nothing else uses it."""
    found = Epilogue(torch.ones(1, 1), layer.bias)
    last = layer.product
    if layer.mirrored or not value(last).is_floating_point():
        return found
    while found.bias is None and len(last.users) == 1:
        (user,) = last.users
        if not _regroups_rows(user):
            if user.target not in (aten.mul.Tensor, aten.add.Tensor) or not _is_like(user, last):
                break
            other: Any = user.args[user.args[0] is last]
            if user.target == aten.mul.Tensor:
                factors = reader.constant(other)
                if factors is None or factors.shape[:-1].numel() != 1:
                    break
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
    while _regroups_rows(inputs[-1]):
        inputs += inputs[-1].all_input_nodes[:1]
    while len(results[-1].users) == 1 and _regroups_rows(user := next(iter(results[-1].users))):
        results.append(user)
    pairs = ((first, last) for last in reversed(results) for first in reversed(inputs))
    return next(pair for pair in pairs if _keeps_rows(pair[1], pair[0]))


def is_bias(node: Any, product: Node) -> bool:
    return (
        is_tensor(node)
        and value(node).is_floating_point()
        and same_sizes(value(node).shape, value(product).shape[-1:])
    )


def _einsum_layer(node: Node, weights: Container[Node]) -> Layer | None:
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


def _is_matrix(node: Node, weights: Container[Node]) -> bool:
    return node in weights and value(node).dim() == 2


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


def _regroups_rows(node: Any) -> bool:
    """Whether `node` is a reshape that keeps the last dimension."""
    return (
        node.target in RESHAPES
        and value(node).dim() > 0
        and same_sizes(value(node).shape[-1:], value(node.args[0]).shape[-1:])
    )


def _is_like(left: Node, right: Node) -> bool:
    a, b = value(left), value(right)
    return a.dtype == b.dtype and same_sizes(a.shape, b.shape)
