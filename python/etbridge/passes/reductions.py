"""Spells the reductions of images so that they do not stand in the way of channels-last."""

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.images import is_image
from ..graph.nodes import arguments, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert

aten = torch.ops.aten

_PERMUTE = ops.edge.aten.permute_copy.default
_REDUCTIONS = (
    aten.amax.default,
    aten.amin.default,
    aten.mean.dim,
    aten.sum.dim_IntList,
    aten.var.correction,
)


def reduce_channels_last(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with each reduction of a packed convolution's images between two
    permutations, which `choose_layouts` makes views.

    Stock's reductions would misread any dim order but the default, so none gets another.
    """
    return apply_rules(program, [Rule(Call(_REDUCTIONS, named("x").where(is_image)), _permute)])


def _permute(edit: Editor, node: Node, x: Node) -> Node:
    rank, given = value(x).dim(), arguments(node)
    order = [0, *range(2, rank), 1]
    dims = [dim % rank for dim in given["dim"] or range(rank)]
    result = insert(
        node,
        node.target,
        insert(node, _PERMUTE, x, order),
        sorted(map(order.index, dims)),
        *node.args[2:],
        **{name: each for name, each in node.kwargs.items() if name != "dim"},
    )
    kept = [dim for dim in order if given["keepdim"] or dim not in dims]
    if kept == sorted(kept):
        return result
    return insert(node, _PERMUTE, result, [*map(kept.index, sorted(kept))])
