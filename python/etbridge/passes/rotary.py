"""Makes one `etbridge::rotary` of each rotary embedding."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node, map_arg

from ..graph.columns import Columns, columns_of, joined, unpaired
from ..graph.nodes import VIEWS, arguments, calls, is_tensor, same_sizes, skip_copies, value
from ..graph.numbers import is_float32
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import functional, insert
from ..graph.views import sets_order, viewed
from ..ops.schemas import rotary

aten = torch.ops.aten

_SUMS = {aten.add.Tensor: 1, aten.sub.Tensor: -1}
# Each spelling has one of these.
_JOINS = (aten.cat.default, aten.stack.default, aten.view_as_real.default)
_PICKS = (
    aten.select.int,
    aten.slice.Tensor,
    aten.unbind.int,
    aten.view_as_real.default,
    operator.getitem,
)


class _Term(NamedTuple):
    """`sign * x * table`."""

    sign: int
    x: Node
    table: Node


class _Rotation(NamedTuple):
    """Each pair `(a, b)` of the columns becomes `(a cos - sign b sin, b cos + sign a sin)`."""

    columns: Columns
    cos: Node
    sin: Node
    interleaved: bool
    sign: int = 1


def fuse_rotary(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each rotary embedding in f32 as one `etbridge::rotary`. It may pair
    halves or neighbours, and turn all columns or the first. It must come before any decomposition.
    """
    program = functional(program)
    if not any(node.target in _JOINS for node in calls(program)):
        return program
    fuser = _Fuser(has_dim_orders=any(map(sets_order, program.graph.nodes)))
    product = Call(
        aten.mul.Tensor,
        Call(aten.view_as_complex.default, named("pairs")),
        named("turn"),
        commutes=True,
    )
    rules = (
        Rule(Call(tuple(_SUMS)), fuser.from_sum),
        Rule(Call(VIEWS, Call(aten.view_as_real.default, product)), fuser.from_complex),
        Rule(Call((aten.cat.default, *VIEWS)), fuser.from_parts),
    )
    return apply_rules(program, rules)


class _Fuser:
    def __init__(self, has_dim_orders: bool) -> None:
        self._has_dim_orders = has_dim_orders
        self._tables: dict[Any, Node] = {}

    def from_sum(self, edit: Editor, node: Node) -> Node | None:
        """Takes `x * cos + join(-b, a) * sin`, where `a` and `b` are the halves of `x`."""
        for plain, crossed in _terms(node):
            columns, parts = columns_of(plain.x), joined(skip_copies(crossed.x))
            if plain.sign < 0 or not columns or not parts or len(parts.parts) != 2:
                continue
            (b_sign, b), (a_sign, a) = map(_signed, parts.parts)
            is_swapped = _halves(columns, parts.interleaved) == (columns_of(a), columns_of(b))
            if is_swapped and a_sign != b_sign:
                tables, sign = (plain.table, crossed.table), a_sign * crossed.sign
                if _have_width(tables, len(columns.indices)):
                    return self._build(node, _Rotation(columns, *tables, parts.interleaved, sign))
        return None

    def from_parts(self, edit: Editor, node: Node) -> Node | None:
        """Takes a join of two turned halves or of a rotation, and then of the other columns."""
        if not (found := joined(node)) or len(found.parts) < 2:
            return None
        first, second, *rest = map(skip_copies, found.parts)
        if first.target == rotary and not found.interleaved and not rest:
            x, cos, sin, width, interleaved = arguments(first).values()
            columns = columns_of(x)
            is_whole = columns and len(columns.indices) == width
            turn = _Rotation(columns, cos, sin, interleaved) if columns and is_whole else None
            rest = [second]
        else:
            turn = self._of_halves(first, second, found.interleaved)
        if turn is None or len(rest) > 1:
            return None
        source, indices = turn.columns
        others = Columns(source, range(len(indices), value(source).shape[-1]))
        if rest and (indices != range(len(indices)) or columns_of(rest[0]) != others):
            return None
        return self._build(node, turn, source if rest else None)

    def from_complex(self, edit: Editor, node: Node, pairs: Node, turn: Any) -> Node | None:
        columns = columns_of(unpaired(pairs))
        if not columns or not is_tensor(turn) or value(turn).dtype != torch.complex64:
            return None
        if not _have_width([turn], len(columns.indices) // 2):
            return None
        if not same_sizes(value(node.all_input_nodes[0]).shape, value(pairs).shape):
            return None
        both = insert(node, aten.view_as_real.default, turn)
        cos, sin = (insert(node, aten.select.int, both, -1, index) for index in range(2))
        return self._build(node, _Rotation(columns, cos, sin, True))

    def _of_halves(self, first: Node, second: Node, interleaved: bool) -> _Rotation | None:
        """Takes `a * cos - b * sin` and `b * cos + a * sin`."""
        for (a_cos, b_sin), (b_cos, a_sin) in itertools.product(_terms(first), _terms(second)):
            a, b = columns_of(a_cos.x), columns_of(b_cos.x)
            if not a or not b or (a, b) != (columns_of(a_sin.x), columns_of(b_sin.x)):
                continue
            start = a.indices.start
            columns = Columns(a.source, range(start, start + 2 * len(a.indices)))
            cos, sin = a_cos.table, a_sin.table
            if (
                _halves(columns, interleaved) == (a, b)
                and (a_cos.sign, b_cos.sign, b_sin.sign) == (1, 1, -a_sin.sign)
                and _recipe(cos) == _recipe(b_cos.table)
                and _recipe(sin) == _recipe(b_sin.table)
                and _have_width([cos, sin], len(a.indices))
            ):
                return _Rotation(columns, cos, sin, interleaved, a_sin.sign)
        return None

    def _table(self, node: Node) -> Node:
        """The first known node that is the same part of a tensor. Each layer would take its own."""
        key = _recipe(node)
        self._tables[key] = min(node, self._tables.get(key, node))
        return self._tables[key]

    def _build(self, node: Node, turn: _Rotation, x: Node | None = None) -> Node | None:
        source, indices = turn.columns
        if not indices or not all(map(is_float32, (source, turn.cos, turn.sin))):
            return None
        # The operator's result has the default dim order.
        if self._has_dim_orders and not value(node).is_contiguous():
            return None
        if x is None and len(indices) < value(source).shape[-1]:
            x = insert(
                node, aten.slice.Tensor, source, -1, indices.start, indices.stop, indices.step
            )
        x = x or source
        if not same_sizes(value(x).shape, value(node).shape):
            return None
        cos, sin = self._table(turn.cos), self._table(turn.sin)
        sin = insert(node, aten.neg.default, sin) if turn.sign < 0 else sin
        return insert(node, rotary, x, cos, sin, len(indices), turn.interleaved)


def _recipe(node: Node) -> Any:
    """Equal for nodes that are the same view of one tensor."""
    if not (viewed(node) or node.target in _PICKS):
        return node
    numbers = map_arg((node.args[1:], node.kwargs), lambda size: str(size.meta["val"]))
    return node.target, _recipe(node.all_input_nodes[0]), repr(numbers)


def _halves(columns: Columns, interleaved: bool) -> tuple[Columns, Columns] | None:
    source, indices = columns
    half, odd = divmod(len(indices), 2)
    a, b = (indices[::2], indices[1::2]) if interleaved else (indices[:half], indices[half:])
    return None if odd else (Columns(source, a), Columns(source, b))


def _have_width(tables: Any, width: int) -> bool:
    return all(same_sizes(value(each).shape[-1:], [width]) for each in tables)


def _signed(node: Node) -> tuple[int, Node]:
    node = skip_copies(node)
    is_times_minus_one = node.target == aten.mul.Tensor and node.args[1] == -1
    if node.target == aten.neg.default or is_times_minus_one:
        sign, inner = _signed(node.all_input_nodes[0])
        return -sign, inner
    return 1, node


def _terms(node: Node) -> Iterator[tuple[_Term, _Term]]:
    """Each way to read `node` as a sum of two products of tensors."""
    if node.target not in _SUMS or arguments(node)["alpha"] != 1:
        return
    signs = 1, _SUMS[node.target]
    for left, right in itertools.product(*map(_factors, node.args[:2], signs)):
        yield left, right
        yield right, left


def _factors(node: Any, sign: int) -> list[_Term]:
    if not is_tensor(node):
        return []
    own, node = _signed(node)
    if node.target != aten.mul.Tensor or not all(map(is_tensor, node.args)):
        return []
    (u_sign, u), (v_sign, v) = map(_signed, node.args)
    sign *= own * u_sign * v_sign
    return [_Term(sign, u, v), _Term(sign, v, u)]
