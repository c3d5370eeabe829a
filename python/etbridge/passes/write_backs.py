"""Makes the updates of a method's buffers happen all at once, as they seem to in PyTorch."""

from typing import Any

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import is_tensor, memory_of
from ..graph.rewrite import duplicate, functional, insert, tidy
from ..graph.updates import updates


def order_write_backs(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with a copy of each result that lies in memory which is then updated.

    PyTorch, when it traces a program again, and ExecuTorch both write the new values back one by
    one, so a view of an old value could be read too late. It must come before any decomposition,
    and again after partitioning.
    """
    program = functional(program)
    if not (positions := _endangered(program)):
        return program
    program = duplicate(program)
    is_edge = program.dialect == "EDGE"
    clone = ops.edge.dim_order_ops._clone_dim_order if is_edge else torch.ops.aten.clone
    output = program.graph.output_node()
    results: Any = output.args[0]
    copies = (
        insert(output, clone.default, x) if i in positions else x for i, x in enumerate(results)
    )
    output.args = (tuple(copies),)
    return tidy(program)


def _endangered(program: ExportedProgram) -> set[int]:
    if not (updated := updates(program)):
        return set()
    buffers, changing = program.graph_signature.inputs_to_buffers, set(updated.values())
    results: Any = program.graph.output_node().args[0]
    found = set()
    for position, result in enumerate(results):
        state = updated.get(position)
        if not is_tensor(result) or result is state or _is_written_in_place(result):
            continue
        # ExecuTorch takes a new value that is any other buffer, or input, to be in place already.
        is_skipped = state and result.op == "placeholder"
        is_skipped = is_skipped and (result.name in buffers) == (str(state) in buffers)
        if is_skipped or memory_of(result) in changing:
            found.add(position)
    return found


def _is_written_in_place(node: Node) -> bool:
    return bool(getattr(getattr(node.target, "_schema", None), "is_mutable", False))
