"""Gives each kernel its tensors in a dim order that it reads rightly."""

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert


def order_views(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with each view's input in the default dim order.

    ExecuTorch's view ignores its input's order, and would scramble a channels-last tensor.
    """
    return apply_rules(program, [Rule(Call(torch.ops.aten.view_copy.default, named("x")), _order)])


def _order(edit: Editor, node: Node, x: Node) -> Node | None:
    if value(x).is_contiguous():
        return None
    copy = ops.edge.dim_order_ops._to_dim_order_copy.default
    node.update_arg(0, insert(node, copy, x, dim_order=list(range(value(x).dim()))))
    return node
