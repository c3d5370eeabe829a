"""Makes one product of the layers that read one input, where each alone is too small."""

import math
import operator
from collections.abc import Collection

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.constants import Constants
from ..graph.nodes import arguments, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..ops.packed import PANEL, float_format, from_panels, linear_fused, to_panels

aten = torch.ops.aten

# With so few rows the split copies next to nothing, and a call's fixed costs count.
_FEW_ROWS = 4
# With so few outputs a layer does not fill the register tile, and mostly reads its input.
_NARROW = 2 * PANEL


def merge_projections(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with one product and a split for float layers that have one input, no
    residual and no activation: two or more narrow ones, or three or more on a few rows.

    It must come after `fuse_epilogues`. `state` is as for `fold_constants`.
    """
    return apply_rules(program, [Rule(_PROJECTION, _merge)], state)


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
