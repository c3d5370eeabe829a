"""Updates a cache where it lies, so that a step copies only its new rows."""

from typing import Any

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import Node

from ..graph.nodes import arguments, operator_of, value
from ..graph.rewrite import duplicate, tidy
from ..graph.updates import updates

aten = torch.ops.aten


def update_caches_in_place(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with `index_put_` for each `index_put` that updates a buffer or
    an input whose old value is no longer needed. It must come after partitioning."""
    if not updates(program):
        return program
    program = duplicate(program)
    results: Any = program.graph.output_node().args[0]
    specs = program.graph_signature.output_specs
    for position, state in reversed(updates(program).items()):
        writes = _chain(results[position], state)
        for write in writes:
            write.target = ops.edge.aten.index_put_.default
        # Rows from a trainable layer made it require a gradient, which forbids such a write.
        state.meta["val"] = value(state).detach()
        if writes and writes[0] is not results[position]:
            results[position].replace_all_uses_with(writes[0])
        # ExecuTorch moves the updates that it copies ahead of the others, and would then return
        # the wrong tensor for this input.
        if not writes and specs[position].kind == OutputKind.USER_INPUT_MUTATION:
            break
    return tidy(program)


def _chain(result: Node, state: Node) -> list[Node]:
    """The writes that lead from `result` back to `state`, if all may happen in place; else none."""
    node, write_back = result, None
    if operator_of(result) == aten.copy.default and arguments(result)["self"] is state:
        node, write_back = arguments(result)["src"], result  # An input's update ends like this.
    results: Any = result.graph.output_node().args[0]
    if sum(each in (node, result) for each in results) > 1:
        return []
    writes = []
    while node is not state:
        if operator_of(node) != aten.index_put.default:
            return []
        old, indices, rows, _ = arguments(node).values()
        read_later = any(user > node and user is not write_back for user in old.users)
        if read_later or old in (rows, *indices):
            return []
        writes.append(node)
        node = old
    return writes
