"""Questions about the nodes of an exported program."""

from collections.abc import Iterator
from typing import Any

import torch
from executorch.exir.dialects.edge._ops import EdgeOpOverload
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


def operator_of(node: Any) -> Any:
    """What the node calls, the same in the ATen and Edge dialects. None if it is no call."""
    if not isinstance(node, Node) or node.op != "call_function":
        return None
    return node.target._op if isinstance(node.target, EdgeOpOverload) else node.target


def arguments(node: Node) -> dict[str, Any]:
    """A call's arguments by their names in its schema, with the defaults."""
    declared = operator_of(node)._schema.arguments
    given = dict(zip((each.name for each in declared), node.args, strict=False))
    return {each.name: each.default_value for each in declared} | given | dict(node.kwargs)


def annotate(node: Node, key: str, note: object) -> None:
    """Leaves a note that outlives tracing and decomposition."""
    node.meta["custom"] = node.meta.get("custom", {}) | {key: note}


def annotation(node: Node, key: str) -> Any:
    return node.meta.get("custom", {}).get(key)


def touches_float8(node: Node) -> bool:
    values = tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)])
    return any(isinstance(each, torch.Tensor) and each.dtype in FLOAT8 for each in values)
