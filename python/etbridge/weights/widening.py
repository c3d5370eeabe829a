"""Finds what a program computes from quantized weights, and warns of those that it widens."""

import operator
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import torch
from executorch.exir import EdgeProgramManager, memory
from torch._ops import HigherOrderOperator, OpOverload
from torch.export import ExportedProgram
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from ..graph.constants import updated_tensors
from ..graph.nodes import annotate, annotation, is_tensor, operator_of, value
from ..ops.schemas import FLOAT8

CODE_DTYPES = (torch.int8, torch.uint8, torch.int16, torch.uint16, *FLOAT8)
# What these operators give is no weight, even if their other operand is constant too.
_USES_WEIGHTS = re.compile(r"::(conv|einsum|embedding|index_select|linear|matmul|\w*mm\b)")
_NOTE = "etbridge_widened"


class WideningWarning(UserWarning):
    """A quantized weight is turned into floats, whole, on each call. The program is right, but
    slow, and its arena has room for those floats."""


class Origin(NamedTuple):
    """A stored tensor of quantized values."""

    elements: int
    name: str


def origins(
    program: ExportedProgram, dtypes: Collection[torch.dtype] = CODE_DTYPES
) -> dict[Node, Origin]:
    """The nodes that depend on a quantized weight and on no input, each with its largest weight."""
    changing = updated_tensors(program)
    inputs = program.graph.find_nodes(op="placeholder")
    known: dict[Node, Origin | None] = {}
    for node, spec in zip(inputs, program.graph_signature.input_specs, strict=True):
        if spec.target and spec.target not in changing and is_tensor(node):
            stored = value(node)
            # Export splits a tensor subclass into parameters with such names.
            name = re.sub(r"parametrizations\.|\.original\d+", "", spec.target)
            is_weight = stored.dtype in dtypes and _is_matrix(stored)
            known[node] = Origin(stored.numel(), name) if is_weight else None
    _spread(program.graph, known)
    return {node: origin for node, origin in known.items() if origin}


def explain_widening(program: ExportedProgram, reasons: Mapping[str, str]) -> None:
    """Notes in the graph why each weight is still widened. `reasons` has some, by name."""
    found = origins(program)
    uses = {
        found[node].name: (
            f"only layers and embeddings read packed weights, and {user.target} uses it"
            if node.graph is program.graph
            else "it is used in a branch or a loop"
        )
        for node, user in _widened(found)
    }
    for node, (_, name) in found.items():
        if name in uses:
            annotate(node, _NOTE, [name, reasons.get(name, uses[name])])


def widened_weights(program: ExportedProgram) -> dict[str, str]:
    """The quantized weights that `program` widens outside a delegate, each with the reason."""
    found = origins(program)
    # A note has the weight's name too, since folding may have stored it under another.
    notes = {name: note for node, (_, name) in found.items() if (note := annotation(node, _NOTE))}
    names = (found[node].name for node, _ in _widened(found))
    return dict(notes.get(name, (name, "pack_quantized_weights did not run")) for name in names)


def warn_of_widening(edge: EdgeProgramManager) -> None:
    """Gives a `WideningWarning` for each reason, with the weights that it holds for."""
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for method in sorted(edge.methods):
        for name, reason in widened_weights(edge.exported_program(method)).items():
            names[reason][repr(name)] = None
    for reason, weights in names.items():
        message = f"each call widens {', '.join(weights)} to floats, whole: {reason}"
        warnings.warn(message, WideningWarning, stacklevel=3)


def _spread(graph: Graph, known: dict[Node, Origin | None]) -> None:
    """Adds the calls whose inputs are all known, in branches and loops too."""
    for node in graph.nodes:
        if isinstance(node.target, HigherOrderOperator):
            operands: Any = tree_leaves([each for each in node.args if not isinstance(each, Node)])
            for body in (each for each in node.all_input_nodes if each.op == "get_attr"):
                inner = getattr(getattr(graph.owning_module, str(body.target)), "graph", None)
                if isinstance(inner, Graph):
                    # What a body only reads comes last, in the call and in the body.
                    pairs = zip(
                        inner.find_nodes(op="placeholder")[::-1], operands[::-1], strict=False
                    )
                    known |= {each: known[operand] for each, operand in pairs if operand in known}
                    _spread(inner, known)
        elif _makes_weights(node) and all(each in known for each in node.all_input_nodes):
            known[node] = max(filter(None, map(known.get, node.all_input_nodes)), default=None)


def _makes_weights(node: Node) -> bool:
    target = operator_of(node)
    if isinstance(target, OpOverload):
        return not _USES_WEIGHTS.search(target.name())
    # The last two are in a program whose memory is planned.
    return target in (operator.getitem, memory.alloc, memory.view)


def _widened(found: Mapping[Node, Origin]) -> list[tuple[Node, Node]]:
    """The widened weights as they are used, each with a node that uses it."""
    return [
        (node, user)
        for node in found
        if is_tensor(node) and value(node).dtype not in (*CODE_DTYPES, torch.bool)
        for user in node.users
        if user not in found and _is_matrix(value(node))
    ]


def _is_matrix(tensor: torch.Tensor) -> bool:
    return tensor.dim() > 1 and isinstance(tensor.numel(), int) and tensor.numel() > 1
