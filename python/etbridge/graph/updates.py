"""Which of a functional program's results are new values of its buffers and inputs."""

from typing import Any

from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import Node


def updates(program: ExportedProgram) -> dict[int, Node]:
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
