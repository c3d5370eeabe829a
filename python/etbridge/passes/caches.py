"""Updates a cache where it lies, so that a step copies only its new rows."""

from typing import Any

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.nodes import arguments, operator_of, same_sizes, value
from ..graph.rewrite import allow_any_strides, duplicate, editable, insert, tidy
from .heads import skip_copies

aten = torch.ops.aten

_WRITES = (
    aten.index_put.default,
    aten.index_copy.default,
    aten.slice_scatter.default,
    aten.select_scatter.default,
)


def index_cache_writes(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each write to a part of a buffer or an input as an `index_put`, the
    one form that ExecuTorch can run in place. It must come before any decomposition."""
    program = editable(program)
    results: Any = program.graph.output_node().args[0]
    for position, state in _updates(program).items():
        node = results[position]
        if _origin(node) is not state or _written(node) is state:
            continue
        while (write := _written(node)) is not state:
            if write is not node:
                node.replace_all_uses_with(write)
            first, node = write, _as_index_put(write)
        # What else reads a copy of the old value keeps that copy.
        first.replace_input_with(node, state)
        allow_any_strides(program.graph)
    return tidy(program)


def update_caches_in_place(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with `index_put_` for each `index_put` that updates a buffer or
    an input whose old value is no longer needed. It must come after partitioning."""
    program = duplicate(program)
    results: Any = program.graph.output_node().args[0]
    specs = program.graph_signature.output_specs
    for position, state in reversed(_updates(program).items()):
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


def _updates(program: ExportedProgram) -> dict[int, Node]:
    """The buffers and inputs that are updated, by the place of their new value in the outputs."""
    signature = program.graph_signature
    inputs = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    names: dict[Any, Any] = {
        OutputKind.BUFFER_MUTATION: {
            name: node for node, name in signature.inputs_to_buffers.items()
        },
        OutputKind.USER_INPUT_MUTATION: {name: name for name in inputs},
    }
    return {
        position: inputs[names[spec.kind][spec.target]]
        for position, spec in enumerate(signature.output_specs)
        if spec.target in names.get(spec.kind, ())
    }


def _written(node: Node) -> Node:
    """`node`, less the steps that replace the whole of a tensor, such as `cache[:] = new`."""
    while True:
        node = skip_copies(node)
        if node.target not in (aten.slice_scatter.default, aten.copy.default):
            return node
        new: Node = arguments(node)["src"]
        if value(new).dtype != value(node).dtype or not same_sizes(
            value(new).shape, value(node).shape
        ):
            return node
        node = new


def _origin(node: Node) -> Node:
    while (node := _written(node)).target in _WRITES:
        node = arguments(node)["self"]
    return node


def _as_index_put(write: Node) -> Node:
    """Rewrites `write` if it can be, and returns the tensor that it writes to."""
    given = arguments(write)
    cache: Node = given["self"]
    if write.target != aten.index_put.default and (found := _index_and_rows(write, given)):
        index, rows = found
        indices = [*[None] * (given["dim"] % value(cache).dim()), index]
        write.target, write.args, write.kwargs = aten.index_put.default, (cache, indices, rows), {}
    return cache


def _index_and_rows(write: Node, given: dict[str, Any]) -> tuple[Node, Node] | None:
    if write.target == aten.index_copy.default:
        plain = value(given["index"]).dim() == 1 and value(given["source"]).dim() > 0
        return (given["index"], given["source"]) if plain and value(write).dim() > 0 else None
    rows, dim = given["src"], given["dim"] % value(write).dim()
    if value(rows).dtype != value(write).dtype:
        return None
    if write.target == aten.select_scatter.default:
        start, step = given["index"], 1
        rows = insert(write, aten.unsqueeze.default, rows, dim)
    else:
        start, step = given["start"] or 0, given["step"]
        # A slice that starts from the end is cut to fit, and an index is not.
        first: Any = value(start) if isinstance(start, Node) else start
        if not statically_known_true(first >= 0):
            return None
    count: Any = value(rows).shape[dim]
    if not isinstance(count, int):
        count = insert(write, aten.sym_size.int, rows, dim)
    index = insert(write, aten.arange.default, count, dtype=torch.int64)
    if step != 1:
        index = insert(write, aten.mul.Tensor, index, step)
    return insert(write, aten.add.Tensor, index, start), rows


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
