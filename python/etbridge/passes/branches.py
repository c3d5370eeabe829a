"""Keeps what one `torch.cond` gives from being overwritten by the next branch or loop."""

import torch
from executorch.exir.dialects._ops import ops
from torch._ops import HigherOrderOperator
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import graph_modules, is_tensor
from ..graph.rewrite import duplicate, insert, tidy


def copy_branch_results(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with a copy of each result of a `torch.cond` that another branch
    or loop follows. ExecuTorch plans all of those in one place, and leaves such a result there.

    It must come after partitioning. `program` is not changed.
    """
    if not _endangered(program):
        return program
    program = duplicate(program)
    for cond in _endangered(program):
        for result in list(filter(is_tensor, cond.users)):
            cond.append(result)
            readers = list(result.users)
            copy = insert(result.next, ops.edge.dim_order_ops._clone_dim_order.default, result)
            for reader in readers:
                reader.replace_input_with(result, copy)
    return tidy(program)


def _endangered(program: ExportedProgram) -> list[Node]:
    found = []
    for module in graph_modules(program):
        flows = [node for node in module.graph.nodes if _has_a_body(node)]
        found += [node for node in flows[:-1] if node.target is torch.ops.higher_order.cond]
    return found


def _has_a_body(node: Node) -> bool:
    is_delegate = node.target is torch.ops.higher_order.executorch_call_delegate
    return isinstance(node.target, HigherOrderOperator) and not is_delegate
