"""Respells the calls on images that would stand in the way of channels-last."""

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.images import is_image
from ..graph.nodes import arguments, operator_of, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert

aten = torch.ops.aten

_PERMUTE = ops.edge.aten.permute_copy.default
_SLICE = aten.slice_copy.Tensor
_REDUCTIONS = (
    aten.amax.default,
    aten.amin.default,
    aten.mean.dim,
    aten.sum.dim_IntList,
    aten.var.correction,
)


def permute_images(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with each reduction or slice of a packed convolution's images
    between two permutations, which `choose_layouts` makes views.

    Stock's kernels of those misread any dim order but the default, so they must get no other.
    """
    calls = Call((*_REDUCTIONS, _SLICE), named("x").where(is_image))
    return apply_rules(program, [Rule(calls, _permute)])


def _permute(edit: Editor, node: Node, x: Node) -> Node:
    rank, given = value(x).dim(), arguments(node)
    kept = order = [0, *range(2, rank), 1]
    moved: int | list[int]
    if operator_of(node) == _SLICE:
        moved = order.index(given["dim"] % rank)
    else:
        dims = [dim % rank for dim in given["dim"] or range(rank)]
        moved = sorted(map(order.index, dims))
        kept = [dim for dim in order if given["keepdim"] or dim not in dims]
    options = {name: each for name, each in node.kwargs.items() if name != "dim"}
    permuted = insert(node, _PERMUTE, x, order)
    result = insert(node, node.target, permuted, moved, *node.args[2:], **options)
    if kept == sorted(kept):
        return result
    return insert(node, _PERMUTE, result, [*map(kept.index, sorted(kept))])
