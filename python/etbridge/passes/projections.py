"""Chooses between one product and several for the projections of one input."""

import itertools
import math
import operator
from collections.abc import Collection
from typing import Any, NamedTuple, cast

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.constants import Constants
from ..graph.nodes import arguments, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..graph.views import leading_part_after, repeat_view, viewed
from ..ops.epilogue import PLAIN
from ..ops.integer import linear_dynamic
from ..ops.packed import PANEL, from_panels, linear_fused, to_panels

aten = torch.ops.aten

# With so few rows the split copies next to nothing, and a call's fixed costs count.
_FEW_ROWS = 4
# With so few outputs a layer does not fill the register tile, and mostly reads its input.
_NARROW = 2 * PANEL
# The arguments that have something for each output, in panels or one after another.
_BY_OUTPUT = ("weight", "scale", "zero_point", "row_sums", "bias")
_CUTS = (
    aten.select.int,
    aten.slice.Tensor,
    aten.split.Tensor,
    aten.split_with_sizes.default,
    aten.unbind.int,
)


def merge_projections(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with one product and a split for float or dynamic layers that have one
    input, and nothing fused but a bias: two or more narrow ones, or three or more on a few rows.

    It must come after `fuse_epilogues`. `state` is as for `fold_constants`.
    """
    return apply_rules(program, [Rule(each, _merge) for each in _PROJECTIONS], state)


def split_projections(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with a product for each part that it cuts the outputs of a packed float
    or dynamic layer into, such as queries, keys and values. No copy then takes them apart.

    It must come before `fuse_epilogues`. `state` is as for `fold_constants`.
    """
    return apply_rules(program, [Rule(each, _split) for each in _PROJECTIONS], state)


class _Part(NamedTuple):
    """A `reader` of some indices of one dimension."""

    reader: Node
    indices: range


def _result(layer: Node) -> Node:
    """The product, without any workspace."""
    if layer.target == linear_fused:
        return layer
    return next(user for user in layer.users if user.args[1] == 0)


def _rows(layer: Node) -> int:
    return value(_result(layer)).shape[-1]


def _tables(layer: Node) -> dict[str, Node]:
    given = arguments(layer)
    return {name: given[name] for name in _BY_OUTPUT if given.get(name) is not None}


def _by_output(layer: Node, name: str, constants: Constants) -> torch.Tensor:
    """One of the layer's `_tables`, with an item for each output. One that it lacks is zeros."""
    rows, tables = _rows(layer), _tables(layer)
    if name == "zero_point" and name not in tables:
        return torch.zeros_like(_by_output(layer, "scale", constants), dtype=torch.int8)
    data = constants.get(tables[name]) if name in tables else torch.zeros(rows)
    if name in ("row_sums", "bias"):
        return data.float()
    return from_panels(data, rows) if data.dim() > 1 else data.expand(rows, 1)


def _call_like(layer: Node, before: Node, tables: dict[str, Node], rows: int) -> Node:
    given = arguments(layer) | tables
    if layer.target == linear_fused:
        return insert(before, linear_fused, *(given | {"rows": rows}).values())
    return insert(before, operator.getitem, insert(before, linear_dynamic, *given.values()), 0)


def _stored(data: torch.Tensor) -> torch.Tensor:
    """The inverse of `_by_output`."""
    return to_panels(data) if data.dim() > 1 else data


def _split(edit: Editor, node: Node, x: Node, weight: Node) -> Node | None:
    constants, result, tables = edit.constants, _result(node), _tables(node)
    # Each view, with the dimension in which the outputs are the furthest apart.
    path: list[tuple[Node, int]] = [(result, value(result).dim() - 1)]
    while len(path[-1][0].users) == 1 and viewed(view := next(iter(path[-1][0].users))):
        if (dim := leading_part_after(view, path[-1][1])) is None:
            return None
        path.append((view, dim))
    last, dim = path[-1]
    parts = [part for user in last.users for part in _parts(user, last, dim)]
    unit = _rows(node) // value(last).shape[dim]
    covered = sorted(index for part in parts for index in part.indices)
    if len(parts) < 2 or covered != list(range(value(last).shape[dim])):
        return None
    if any(unit * len(p.indices) % PANEL or unit * len(p.indices) <= _NARROW for p in parts):
        return None
    if len(weight.users) > 1 or not all(each in constants.sources for each in tables.values()):
        return None
    wholes = {name: _by_output(node, name, constants) for name in tables}

    for reader, indices in parts:
        start, stop = unit * indices.start, unit * indices.stop
        own = {
            name: constants.derive(
                "part", [tables[name]], _stored(data[start:stop]).detach, (start, stop)
            )
            for name, data in wholes.items()
        }
        result = _call_like(node, reader, own, stop - start)
        for view, place in path[1:]:
            size = value(view).shape[place] * (stop - start) // _rows(node)
            result = repeat_view(view, result, reader, place, size)
        if value(reader).dim() < value(last).dim():
            result = insert(reader, aten.squeeze.dim, result, dim)
        edit.replace(reader, result)
    return node


def _parts(user: Node, whole: Node, dim: int) -> list[_Part]:
    """What `user` cuts out of `whole`. Any other use counts as one of no indices."""
    size, cuts = value(whole).shape[dim], user.target in _CUTS and user.all_input_nodes == [whole]
    if not cuts or arguments(user)["dim"] % value(whole).dim() != dim:
        return [_Part(user, range(0))]
    given = arguments(user)
    if user.target == aten.select.int:
        return [_Part(user, range(size)[given["index"] :][:1])]
    if user.target == aten.slice.Tensor:
        return [
            _Part(user, range(size)[given["start"] : given["end"]][: size * (given["step"] == 1)])
        ]
    counts = [1 if user.target == aten.unbind.int else each.shape[dim] for each in user.meta["val"]]
    pieces = list(itertools.starmap(range, itertools.pairwise(itertools.accumulate([0, *counts]))))
    return [_Part(reader, pieces[cast(int, reader.args[1])]) for reader in user.users]


def _merge(edit: Editor, node: Node, x: Node, weight: Node) -> Node | None:
    constants = edit.constants
    layers = sorted(user for user in x.users if _may_join(user, node, constants))
    has_few_rows = statically_known_true(math.prod(value(x).shape[:-1]) <= _FEW_ROWS)
    # The split is a call too.
    if not has_few_rows or len(layers) < 3:
        layers = [each for each in layers if _rows(each) <= _NARROW]
    if len(layers) < 2 or layers[0] is not node:
        return None
    rows, merged = [*map(_rows, layers)], {}
    for name in _BY_OUTPUT:
        if any(given := [_tables(each).get(name) for each in layers]):
            data = _stored(torch.cat([_by_output(each, name, constants) for each in layers]))
            details = rows, [each is None for each in given]
            merged[name] = constants.derive("merged", [*filter(None, given)], data.detach, details)
    product = _call_like(node, node, merged, sum(rows))
    split = insert(node, aten.split_with_sizes.default, product, rows, -1)
    for index, layer in enumerate(layers):
        edit.replace(_result(layer), insert(layer, operator.getitem, split, index))
        if not layer._erased:
            layer.graph.erase_node(layer)
    return node


def _may_join(layer: Node, first: Node, constants: Constants) -> bool:
    if layer.target != first.target or not any(each.first(layer) for each in _PROJECTIONS):
        return False
    given, others, tables = arguments(layer), arguments(first), _tables(layer)
    if any(given[name] != others[name] for name in given.keys() - {*_BY_OUTPUT, "rows"}):
        return False
    is_stored = all(each in constants.sources for each in tables.values())
    is_alike = value(given["weight"]).dtype == value(others["weight"]).dtype
    return is_stored and is_alike and len(given["weight"].users) == 1


_PLAIN: dict[str, Any] = {name: PLAIN[name] for name in ("residual", "activation", "gate")}
_PROJECTIONS = (
    Call(linear_fused, named("x"), named("weight"), scale=None, **_PLAIN),
    Call(linear_dynamic, named("x"), named("weight"), **_PLAIN),
)
