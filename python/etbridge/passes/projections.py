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
from ..ops.packed import PANEL, float_format, from_panels, linear_fused, to_panels

aten = torch.ops.aten

# With so few rows the split copies next to nothing, and a call's fixed costs count.
_FEW_ROWS = 4
# With so few outputs a layer does not fill the register tile, and mostly reads its input.
_NARROW = 2 * PANEL
_CUTS = (
    aten.select.int,
    aten.slice.Tensor,
    aten.split.Tensor,
    aten.split_with_sizes.default,
    aten.unbind.int,
)


def merge_projections(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with one product and a split for float layers that have one input, no
    residual and no activation: two or more narrow ones, or three or more on a few rows.

    It must come after `fuse_epilogues`. `state` is as for `fold_constants`.
    """
    return apply_rules(program, [Rule(_PROJECTION, _merge)], state)


def split_projections(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with a product for each part that it cuts the outputs of a packed float
    layer into, such as queries, keys and values. No copy then takes them apart.

    It must come before `fuse_epilogues`. `state` is as for `fold_constants`.
    """
    return apply_rules(program, [Rule(_PROJECTION, _split)], state)


class _Part(NamedTuple):
    """A `reader` of some indices of one dimension."""

    reader: Node
    indices: range


def _split(edit: Editor, node: Node, x: Node, weight: Node) -> Node | None:
    given, constants = arguments(node), edit.constants
    # Each view, with the dimension in which the outputs are the furthest apart.
    path: list[tuple[Node, int]] = [(node, value(node).dim() - 1)]
    while len(path[-1][0].users) == 1 and viewed(view := next(iter(path[-1][0].users))):
        if (dim := leading_part_after(view, path[-1][1])) is None:
            return None
        path.append((view, dim))
    last, dim = path[-1]
    parts = [part for user in last.users for part in _parts(user, last, dim)]
    unit = given["rows"] // value(last).shape[dim]
    covered = sorted(index for part in parts for index in part.indices)
    if len(parts) < 2 or covered != list(range(value(last).shape[dim])):
        return None
    if any(unit * len(p.indices) % PANEL or unit * len(p.indices) <= _NARROW for p in parts):
        return None
    stored = [*filter(None, [weight, given["bias"]])]
    if len(weight.users) > 1 or not all(each in constants.sources for each in stored):
        return None

    for reader, indices in parts:
        start, stop = unit * indices.start, unit * indices.stop
        changes: dict[str, Any] = {"rows": stop - start}
        for name, rows in {"weight": PANEL, "bias": 1}.items():
            if whole := given[name]:
                data = constants.get(whole)[start // rows : stop // rows]
                changes[name] = constants.derive("part", [whole], data.detach, (start, stop))
        result = insert(reader, linear_fused, *(given | changes).values())
        for view, place in path[1:]:
            size = value(view).shape[place] * (stop - start) // given["rows"]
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
    layers = sorted(user for user in x.users if _may_join(user, x, weight, constants))
    has_few_rows = statically_known_true(math.prod(value(x).shape[:-1]) <= _FEW_ROWS)
    # The split is a call too.
    if not has_few_rows or len(layers) < 3:
        layers = [each for each in layers if arguments(each)["rows"] <= _NARROW]
    if len(layers) < 2 or layers[0] is not node:
        return None
    weights, rows, biases = (
        [arguments(each)[name] for each in layers] for name in ("weight", "rows", "bias")
    )
    matrix = torch.cat([*map(from_panels, map(constants.get, weights), rows)])
    panels = constants.derive("merged", weights, lambda: to_panels(matrix), rows)
    bias = None
    if any(biases):
        parts = [
            torch.zeros(count) if each is None else constants.get(each).float()
            for each, count in zip(biases, rows, strict=True)
        ]
        details = rows, [each is None for each in biases]
        bias = constants.derive(
            "merged", [*filter(None, biases)], lambda: torch.cat(parts), details
        )
    sizes = float_format(matrix)
    product = insert(node, linear_fused, x, panels, None, None, *sizes, bias, None, "none", [])
    split = insert(node, aten.split_with_sizes.default, product, rows, -1)
    for index, layer in enumerate(layers):
        edit.replace(layer, insert(layer, operator.getitem, split, index))
    return node


def _may_join(layer: Node, x: Node, first_weight: Node, constants: Constants) -> bool:
    found = _PROJECTION.first(layer)
    if not found or found["x"] is not x:
        return False
    weight, bias = found["weight"], arguments(layer)["bias"]
    is_stored = weight in constants.sources and (bias is None or bias in constants.sources)
    return is_stored and len(weight.users) == 1 and value(weight).dtype == value(first_weight).dtype


_PROJECTION = Call(
    linear_fused, named("x"), named("weight"), scale=None, residual=None, activation="none"
)
