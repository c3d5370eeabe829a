"""Gives scattered sums of 16-bit floats the precision that they have in PyTorch."""

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import cast, insert

aten = torch.ops.aten


def widen_scatter_sums(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each `scatter_add` of f16 or bf16 in f32, and rounded once.

    A kernel has no room for such sums, and in bf16 would count no further than 256.
    """
    scatter = Call(aten.scatter_add.default, named("x"))
    return apply_rules(program, [Rule(scatter, _widen)])


def _widen(edit: Editor, node: Node, x: Node) -> Node | None:
    if (dtype := value(x).dtype) not in (torch.float16, torch.bfloat16):
        return None
    _, dim, index, src = arguments(node).values()
    x, src = (cast(node, each, torch.float32) for each in (x, src))
    sums = insert(node, aten.scatter_add.default, x, dim, index, src)
    return cast(node, sums, dtype)
