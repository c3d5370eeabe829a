"""Tensors that are written out inside a branch or a loop, where PyTorch cannot trace them again."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch._ops import HigherOrderOperator
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from .constants import Constants, as_bytes
from .nodes import graph_modules


def has_literals(program: ExportedProgram) -> bool:
    return any(True for module in graph_modules(program) for _ in _literals(module))


def lift_literals(program: ExportedProgram) -> None:
    """Makes each a constant of `program`, which is passed in."""
    constants = Constants(program)

    def stored(tensor: torch.Tensor) -> Node:
        details = tensor.dtype, tensor.shape, as_bytes(tensor).tolist()
        return constants.derive("written", [], tensor.detach, details)

    _lift(program.graph_module, stored)
    for module in graph_modules(program):
        module.recompile()


def _literals(module: GraphModule) -> Iterator[tuple[Node, torch.Tensor]]:
    for node in module.graph.find_nodes(op="get_attr"):
        if isinstance(tensor := getattr(module, str(node.target)), torch.Tensor):
            yield node, tensor


def _lift(module: GraphModule, source: Callable[[torch.Tensor], Node]) -> None:
    """`source` gives a node of `module` that has a tensor's value."""
    for node, tensor in list(_literals(module)):
        node.replace_all_uses_with(source(tensor))
        module.graph.erase_node(node)
        if hasattr(module, name := str(node.target)):
            delattr(module, name)
    for call in module.graph.nodes:
        if isinstance(call.target, HigherOrderOperator) and isinstance(call.args[-1], tuple | list):
            names = (each.target for each in call.all_input_nodes if each.op == "get_attr")
            bodies = [getattr(module, name) for name in names]
            for body in bodies:
                _lift(body, partial(_passed_in, source, call, bodies, body))


def _passed_in(
    source: Callable[[torch.Tensor], Node],
    call: Node,
    bodies: list[GraphModule],
    reader: GraphModule,
    tensor: torch.Tensor,
) -> Node:
    """What the bodies only read comes last, in the call and in each of them, and comes once."""
    outer = source(tensor)
    operands: Any = call.args[-1]
    if outer not in operands:
        call.update_arg(len(call.args) - 1, operands := (*operands, outer))
        for graph in (body.graph for body in bodies):
            with graph.inserting_before(next(n for n in graph.nodes if n.op != "placeholder")):
                new = graph.placeholder("literal")
            new.target, new.meta["val"] = new.name, outer.meta["val"]
    inputs: list[Node] = reader.graph.find_nodes(op="placeholder")
    place: int = operands.index(outer)
    return inputs[place - len(operands)]
