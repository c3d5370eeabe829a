"""The values in a program that are known at export."""

import hashlib
import operator
from collections.abc import Collection
from typing import Any

import torch
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, OutputKind, TensorArgument
from torch.fx import Node, map_arg
from torch.utils._pytree import tree_leaves

from .nodes import operator_of, value
from .rewrite import fake_mode

_STORED = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)


def updated_tensors(program: ExportedProgram) -> set[str]:
    """The names of the buffers and parameters that a functional program writes or trains."""
    outputs = program.graph_signature.output_specs
    return {spec.target for spec in outputs if spec.target and spec.kind != OutputKind.USER_OUTPUT}


class Constants:
    """The nodes of a functional program's main graph that no input or state has a part in.

    `state` names buffers that change although this program does not write them.
    """

    def __init__(self, program: ExportedProgram, state: Collection[str] = ()) -> None:
        self._program = program
        self._values: dict[Node, Any] = {}
        # For each constant node, the stored tensors that it is computed from.
        self.sources: dict[Node, frozenset[Node]] = {}
        changing = updated_tensors(program) | set(state)
        tensors: dict[Any, Any] = program.state_dict | program.constants
        for node, spec in self._inputs():
            if spec.kind in _STORED and spec.target not in changing:
                self._values[node] = tensors[spec.target].detach()
                self.sources[node] = frozenset([node])
        for node in program.graph.nodes:
            inputs = node.all_input_nodes
            if all(each in self.sources for each in inputs) and _is_computable(node):
                self.sources[node] = frozenset().union(*map(self.sources.__getitem__, inputs))

    def get(self, node: Node) -> Any:
        """The node's value, which is computed now, or None if it is not a constant."""
        if node not in self.sources:
            return None
        needed, pending = set(), [node]
        while pending:
            if (each := pending.pop()) not in needed and each not in self._values:
                needed.add(each)
                pending += each.all_input_nodes
        values = dict(self._values)
        for each in sorted(needed):
            args, kwargs = map_arg((each.args, each.kwargs), values.__getitem__)
            values[each] = operator_of(each)(*args, **kwargs)
        return values[node]

    def add(self, name: str, tensor: torch.Tensor) -> Node:
        """Stores `tensor` in the program, under a name like `name`."""
        program, graph = self._program, self._program.graph
        specs = program.graph_signature.input_specs
        index = sum(spec.kind != InputKind.USER_INPUT for spec in specs)
        # Constants in a file of their own are shared among methods by name.
        name = f"{name}_{_digest(tensor)}"
        while name in program.constants or name in program.state_dict:
            name += "_"
        mode = fake_mode(graph)
        with graph.inserting_before(list(graph.nodes)[index]):
            node: Node = graph.placeholder(f"c_{name}")
        node.target = node.name
        node.meta["val"] = mode.from_tensor(tensor, static_shapes=True)
        specs.insert(index, InputSpec(InputKind.CONSTANT_TENSOR, TensorArgument(node.name), name))
        program.constants[name] = self._values[node] = tensor
        self.sources[node] = frozenset([node])
        return node

    def drop_unused(self) -> None:
        """Removes the stored tensors that nothing reads, and the calls that nothing needs."""
        program = self._program
        program.graph.eliminate_dead_code()
        for node, spec in self._inputs():
            if node in self.sources and not node.users:
                program.graph.erase_node(node)
                program.graph_signature.input_specs.remove(spec)
                program.state_dict.pop(str(spec.target), None)
                program.constants.pop(str(spec.target), None)

    def _inputs(self) -> list[tuple[Node, InputSpec]]:
        nodes = [node for node in self._program.graph.nodes if node.op == "placeholder"]
        return list(zip(nodes, self._program.graph_signature.input_specs, strict=True))


def size_in_bytes(node: Node) -> int:
    return value(node).numel() * value(node).element_size()


def _digest(tensor: torch.Tensor) -> str:
    flat = tensor.detach().flatten().clone(memory_format=torch.contiguous_format)
    digest = hashlib.sha256(repr((tensor.dtype, tensor.shape, tensor.stride())).encode())
    digest.update(flat.view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]


def _is_computable(node: Node) -> bool:
    """Whether the call gives the same tensors each time. Quantization is left out, as delegates
    look for it, and so are users' operators, which need not run in PyTorch."""
    target = operator_of(node)
    if isinstance(target, OpOverload):
        if target.namespace not in ("aten", "dim_order_ops") or "empty" in target.name():
            return False
        if torch.Tag.nondeterministic_seeded in target.tags:
            return False
    elif target is not operator.getitem:
        return False
    return all(
        isinstance(each, torch.Tensor) and all(isinstance(size, int) for size in each.shape)
        for each in tree_leaves(node.meta.get("val"))
    )
