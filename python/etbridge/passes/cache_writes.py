"""Spells each write to a part of a cache in the one form that can run in place."""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.nodes import arguments, same_sizes, skip_copies, value
from ..graph.rewrite import allow_any_strides, editable, functional, insert, tidy
from ..graph.updates import updates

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
    if not updates(program := functional(program)):
        return program
    program = editable(program)
    results: Any = program.graph.output_node().args[0]
    for position, state in updates(program).items():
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
