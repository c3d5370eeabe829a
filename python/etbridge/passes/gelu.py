"""Makes GELU one operator where a model spells it out, in whatever order of steps."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, is_tensor, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert

aten = torch.ops.aten

# The coefficient of each term x^i * s^j, by (i, j). s is the tanh or erf.
_Polynomial = dict[tuple[int, int], float]

_ROOT = math.sqrt(2 / math.pi)
# For each curve s, its argument in `x * (1 + s) / 2`, and the `approximate` of `gelu`.
_FORMS: dict[Any, tuple[_Polynomial, str]] = {
    aten.tanh.default: ({(1, 0): _ROOT, (3, 0): 0.044715 * _ROOT}, "tanh"),
    aten.erf.default: ({(1, 0): math.sqrt(0.5)}, "none"),
}
_GELU: _Polynomial = {(1, 0): 0.5, (1, 1): 0.5}

_SUMS = (aten.add.Tensor, aten.add.Scalar)
_PRODUCTS = (aten.mul.Tensor, aten.mul.Scalar)
_QUOTIENTS = (aten.div.Tensor, aten.div.Scalar)
_ARITHMETIC = (*_SUMS, *_PRODUCTS, *_QUOTIENTS, aten.pow.Tensor_Scalar)
# No spelling has more steps than this in a row, before or after the curve.
_DEPTH = 6


def fuse_gelu(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with one `gelu` for each piece of arithmetic that comes to GELU."""
    return apply_rules(program, [Rule(Call(tuple(_FORMS), named("inner")), _fuse)])


def _fuse(edit: Editor, node: Node, inner: Node) -> Node | None:
    argument, approximate = _FORMS[node.target]
    for x in _inputs(inner, _DEPTH):
        known = {x: {(1, 0): 1.0}, node: {(0, 1): 1.0}}
        if is_tensor(x) and _is_close(_expand(inner, known, _DEPTH), argument):
            for result in list(_results(node, _DEPTH)):
                same_dtype = value(result).dtype == value(x).dtype
                if same_dtype and _is_close(_expand(result, known, _DEPTH), _GELU):
                    gelu = insert(result, aten.gelu.default, x, approximate=approximate)
                    edit.replace(result, gelu)
                    return node
    return None


def _inputs(node: Node, depth: int) -> Iterator[Node]:
    yield node
    if depth and node.target in _ARITHMETIC:
        for each in node.all_input_nodes:
            yield from _inputs(each, depth - 1)


def _results(node: Node, depth: int) -> Iterator[Node]:
    for user in node.users:
        if depth and user.target in _ARITHMETIC:
            yield user
            yield from _results(user, depth - 1)


def _expand(term: Any, known: dict[Node, _Polynomial], depth: int) -> _Polynomial | None:
    """`term` as a polynomial in the `known` nodes, if it is one."""
    if isinstance(term, int | float):
        return {(0, 0): term}
    if term in known:
        return known[term]
    if not isinstance(term, Node) or not depth or term.target not in _ARITHMETIC:
        return None
    first, second, *alpha = arguments(term).values()
    if term.target in _QUOTIENTS:
        second = 1 / second if isinstance(second, int | float) and second else None
    left, right = _expand(first, known, depth - 1), _expand(second, known, depth - 1)
    if left is None or right is None or alpha not in ([], [1]):
        return None
    if term.target in _SUMS:
        return {key: left.get(key, 0) + right.get(key, 0) for key in left | right}
    if term.target == aten.pow.Tensor_Scalar:
        square = _multiply(left, left)
        return {2: square, 3: _multiply(square, left)}.get(second)
    return _multiply(left, right)


def _multiply(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    product: _Polynomial = defaultdict(float)
    for (i, j), a in left.items():
        for (k, m), b in right.items():
            product[i + k, j + m] += a * b
    return product


def _is_close(found: _Polynomial | None, expected: _Polynomial) -> bool:
    """Whether the coefficients agree to about the precision of f32."""
    return (
        found is not None
        and found.keys() == expected.keys()
        and all(math.isclose(found[key], expected[key], rel_tol=2e-7) for key in expected)
    )
