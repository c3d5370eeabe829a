"""Spells norms in the way that leaves their images in any dim order."""

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, same_sizes, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..graph.views import sets_order

aten = torch.ops.aten


def group_instance_norms(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each instance norm of a batch as a group norm of single channels.
    PyTorch would merge the batch with the channels, which a channels-last image cannot do.

    It must come before any decomposition. `program` is not changed.
    """
    norm = Call(
        aten.instance_norm.default, named("x"), named("gain"), named("bias"), None, None, True
    )
    return apply_rules(program, [Rule(norm, _as_groups)])


def _as_groups(
    edit: Editor, node: Node, x: Node, gain: Node | None, bias: Node | None
) -> Node | None:
    batch, channels = value(x).shape[:2]
    if same_sizes([batch], [1]) or not isinstance(channels, int) or not channels:
        return None
    # The result of a group norm would be channels-last if its input is.
    if not value(x).is_contiguous() and any(map(sets_order, node.graph.nodes)):
        return None
    if any(value(each).dtype != value(x).dtype for each in node.all_input_nodes):
        return None
    return insert(node, aten.group_norm.default, x, channels, gain, bias, arguments(node)["eps"])
