"""Gives a buffer its first value on its first use, in whichever method that is.

A stored first value is written whenever a method is loaded, and hosts load each on its first call.
That would undo what the other methods have done by then.
"""

from collections.abc import Collection
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import (
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    TensorArgument,
)
from torch.fx import Node

from ..graph.constants import FILE_TAG, Constants, stored_inputs, updated_tensors
from ..graph.nodes import annotate, fake_mode
from ..graph.rewrite import editable, insert, tidy
from ..ops.schemas import FLOAT8
from .first_values import needs_first_value

aten = torch.ops.aten

# What a buffer's mark holds once it has been written. An arena that was not cleared may hold 1.
_WRITTEN = 0x6574_6272_6964_6765
# Zeros are looked after up to this many bytes, since each call then copies the buffer.
_SMALL = 4096


def mark_of(name: str) -> str:
    """The buffer that says whether the one of this name has been written."""
    return f"{name}_is_written"


def start_shared_state(program: ExportedProgram, shared: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` reading the first value of each buffer that `shared` names, until a method
    has written it. It leaves large buffers of zeros."""
    if not shared:
        return program
    program = editable(program)
    tensors: dict[Any, Any] = program.state_dict | program.constants
    for node, name in stored_inputs(program).items():
        if name in shared and _is_looked_after(tensors[name]):
            _start(program, node, name, tensors[name])
    return tidy(program)


def _is_looked_after(first: torch.Tensor) -> bool:
    can_be_chosen = first.dtype not in FLOAT8 and not first.is_complex()
    return needs_first_value(first, _SMALL if can_be_chosen else 0)


def _start(program: ExportedProgram, buffer: Node, name: str, first: torch.Tensor) -> None:
    mark = _add_buffer(program, buffer, mark_of(name), torch.zeros((), dtype=torch.int64))
    body = next(node for node in program.graph.nodes if node.op != "placeholder")
    if readers := list(buffer.users):
        stored = Constants(program).derive("first", [], lambda: first, name)
        is_written = insert(body, aten.eq.Scalar, mark, _WRITTEN)
        current = insert(body, aten.where.self, is_written, buffer, stored)
        for reader in readers:
            reader.replace_input_with(buffer, current)
    if name in updated_tensors(program):
        output = program.graph.output_node()
        written = insert(output, aten.full_like.default, mark, _WRITTEN)
        results: Any = output.args[0]
        output.args = ((written, *results),)
        spec = OutputSpec(OutputKind.BUFFER_MUTATION, TensorArgument(written.name), mark_of(name))
        program.graph_signature.output_specs.insert(0, spec)


def _add_buffer(program: ExportedProgram, after: Node, name: str, tensor: torch.Tensor) -> Node:
    graph, specs = program.graph, program.graph_signature.input_specs
    with graph.inserting_after(after):
        node: Node = graph.placeholder(mark_of(after.name))
    node.target = node.name
    node.meta["val"] = fake_mode(graph).from_tensor(tensor, static_shapes=True)
    annotate(node, FILE_TAG, "")
    spec = InputSpec(InputKind.BUFFER, TensorArgument(node.name), name, persistent=True)
    specs.insert([each.arg.name for each in specs].index(after.name) + 1, spec)
    program.state_dict[name] = tensor
    return node
