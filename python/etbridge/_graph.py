"""Questions about the nodes of an exported program."""

from collections.abc import Iterator

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from ._operators import FLOAT8


def graph_modules(program: ExportedProgram) -> list[GraphModule]:
    """The program's graph, and those of its branches and loops."""
    return [each for each in program.graph_module.modules() if isinstance(each, GraphModule)]


def calls(program: ExportedProgram) -> Iterator[Node]:
    for module in graph_modules(program):
        yield from (node for node in module.graph.nodes if node.op == "call_function")


def value(node: Node) -> torch.Tensor:
    """The dataless tensor that stands for the node's result."""
    tensor: torch.Tensor = node.meta["val"]
    return tensor


def touches_float8(node: Node) -> bool:
    values = tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)])
    return any(isinstance(each, torch.Tensor) and each.dtype in FLOAT8 for each in values)
