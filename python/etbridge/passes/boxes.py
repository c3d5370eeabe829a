"""Exports a detector's decoding: non-maximum suppression, and the first so many of what is left."""

import sys

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import value
from ..graph.patterns import ANY, Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..ops.boxes import MOST_BOXES, nms
from ..ops.sizes import largest

aten = torch.ops.aten


def use_own_nms(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with `etbridge::nms` for each `torchvision::nms`, which has no out variant,
    and no bound on the size of its result. `program` is not changed."""
    # A program that calls it has imported torchvision.
    if not hasattr(torch.ops.torchvision, "nms"):
        return program
    return apply_rules(program, [Rule(Call(torch.ops.torchvision.nms.default, named("x")), _swap)])


def index_prefixes(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with a lookup for each `x[:n]` of a size that depends on data. ExecuTorch
    cannot trace such a slice. `program` is not changed."""
    prefix = Call(aten.slice.Tensor, named("x"), named("dim"), _ZERO, _COUNT, 1)
    return apply_rules(program, [Rule(prefix, _look_up)])


def _look_up(edit: Editor, node: Node, x: Node, dim: int, count: int) -> Node | None:
    size = value(x).shape[dim]
    if isinstance(size, int) or size.node.has_hint():
        return None
    kept = insert(node, torch.sym_min, insert(node, aten.sym_size.int, x, dim), count)
    return insert(node, aten.index_select.default, x, dim, insert(node, aten.arange.default, kept))


def _swap(edit: Editor, node: Node, x: Node) -> Node | None:
    count = value(x).shape[0]
    if MOST_BOXES < largest(count) < float("inf"):
        return None
    # The node stays, since those after it know the size of its result by its symbol.
    node.target = nms
    return node


_ZERO = ANY.where(lambda start: start in (None, 0))
_COUNT = named("count").where(lambda end: isinstance(end, int) and 0 <= end < sys.maxsize)
