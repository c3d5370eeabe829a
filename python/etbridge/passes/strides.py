"""Makes `as_strided` read the memory that it reads in PyTorch."""

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, memory_of, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert

aten = torch.ops.aten


def pin_strides(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each `as_strided` on a contiguous copy of the memory behind its input.

    In ExecuTorch a view is a copy, and has other strides. It must come before all other passes.
    """
    return apply_rules(program, [Rule(Call(aten.as_strided.default, named("x")), _pin)])


def _pin(edit: Editor, node: Node, x: Node) -> Node:
    _, sizes, strides, offset = arguments(node).values()
    base = memory_of(x)
    # An input or a weight may itself lie inside a larger tensor, which the program does not have.
    start = value(base).storage_offset()
    offset = value(x).storage_offset() if offset is None else offset
    if not isinstance(offset, int | Node):
        offset = insert(node, aten.sym_storage_offset.default, x)
    elif isinstance(offset, int) and isinstance(start, int):
        offset -= start
    order = list(value(base).dim_order())
    if order != sorted(order):
        base = insert(node, aten.permute.default, base, order)
    memory = insert(node, aten.clone.default, base, memory_format=torch.contiguous_format)
    return insert(node, aten.as_strided.default, memory, sizes, strides, offset)
