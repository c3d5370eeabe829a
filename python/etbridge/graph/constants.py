"""The values in a program that are known at export, and new ones that are made from them."""

import hashlib
import operator
import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, OutputKind, TensorArgument
from torch.fx import Node, map_arg
from torch.utils._pytree import tree_leaves

from .nodes import annotate, annotation, fake_mode, operator_of, value

_STORED = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)

# The note that has the file which `external_constants` chooses for a weight.
FILE_TAG = "etbridge_constant_tag"
_TAGS = (FILE_TAG, "delegate_constant_tag")
# A tensor with this in its name is written in the model's code. ExecuTorch keeps it in the program.
_LITERAL = "lifted_tensor"


class MixedTagsError(Exception):
    """One constant would be made from weights that are to be stored in different files."""


def updated_tensors(program: ExportedProgram) -> set[str]:
    """The names of the buffers and parameters that a functional program writes or trains."""
    outputs = program.graph_signature.output_specs
    return {spec.target for spec in outputs if spec.target and spec.kind != OutputKind.USER_OUTPUT}


def stored_inputs(program: ExportedProgram) -> dict[Node, str]:
    """The placeholders of the parameters, buffers and constants, with the names of those."""
    inputs = (node for node in program.graph.nodes if node.op == "placeholder")
    pairs = zip(inputs, program.graph_signature.input_specs, strict=True)
    return {node: str(spec.target) for node, spec in pairs if spec.kind in _STORED}


def is_literal(name: str) -> bool:
    return _LITERAL in name


class Constants:
    """The nodes of a functional program's main graph that no input or state has a part in.

    `state` names buffers that change although this program does not write them.
    """

    def __init__(self, program: ExportedProgram, state: Collection[str] = ()) -> None:
        self._program = program
        changing = updated_tensors(program) | set(state)
        tensors: dict[Any, Any] = program.state_dict | program.constants
        self._names = {
            n: name for n, name in stored_inputs(program).items() if name not in changing
        }
        self._nodes = {name: node for node, name in self._names.items()}
        self._values = {node: tensors[name].detach() for node, name in self._names.items()}
        # For each constant node, the stored tensors that it is computed from.
        self.sources = {node: frozenset([node]) for node in self._names}
        for node in program.graph.nodes:
            inputs = node.all_input_nodes
            if all(each in self.sources for each in inputs) and _is_computable(node):
                self.sources[node] = frozenset().union(*map(self.sources.__getitem__, inputs))
        self._recipes: dict[Node, str] = {}
        # New constants go before the user's inputs.
        self._count = sum(
            spec.kind != InputKind.USER_INPUT for spec in program.graph_signature.input_specs
        )
        self._last: Node | None = [None, *program.graph.nodes][self._count]

    def get(self, node: Node) -> Any:
        """The node's value, which is computed now, or None if it is not a constant."""
        return next(self.each([node]))[1] if node in self.sources else None

    def each(self, nodes: Collection[Node]) -> Iterator[tuple[Node, Any]]:
        """The constant `nodes` with their values. A step that several of them share is computed
        once, and kept only until its last use."""
        steps = _ancestors(nodes, ())
        uses = Counter(each for step in steps for each in step.all_input_nodes)
        values: dict[Node, Any] = {}
        for step in steps:
            if step in self._values:
                values[step] = self._values[step]
            else:
                args, kwargs = map_arg((step.args, step.kwargs), values.__getitem__)
                values[step] = operator_of(step)(*args, **kwargs)
            if step in nodes:
                yield step, values[step]
            uses.subtract(step.all_input_nodes)
            for each in (step, *step.all_input_nodes):
                if not uses[each]:
                    del values[each]

    def derive(
        self,
        role: str,
        sources: Sequence[Node],
        compute: Callable[[], torch.Tensor],
        details: object = None,
    ) -> Node:
        """The stored, contiguous result of `compute`, which is called only if it is not there yet.

        `sources` are the weights, or the nodes computed from weights, that it reads. `role` is a
        word for what it makes of them, and `details` prints as all else that the result depends on.
        The name follows from those three and from no weight's value, so a program finds it in the
        file of another checkpoint. It has its sources' tags, or raises `MixedTagsError`.
        """
        weights = self._weights(sources)
        if len(tags := set(map(_tags, weights))) > 1:
            raise MixedTagsError
        names = sorted((-value(each).numel(), self._names[each]) for each in weights)
        stem = re.sub(r"\W", "_", names[0][1]) if names else _LITERAL
        name = f"{stem}_{role}_{_digest(repr(([*map(self._recipe, sources)], details)).encode())}"
        if name not in self._nodes:
            # Unlike `contiguous`, this also sets the strides of dimensions of size 1.
            node = self._add(name, compute().detach().clone(memory_format=torch.contiguous_format))
            for key, tag in zip(_TAGS, next(iter(tags), ()), strict=False):
                if tag is not None:
                    annotate(node, key, tag)
        return self._nodes[name]

    def derive_all(
        self,
        role: str,
        sources: Sequence[Node],
        tensors: Sequence[torch.Tensor | None],
        details: object = None,
    ) -> list[Any]:
        """`derive` for the parts of one weight. ExecuTorch stores those with equal bytes once.

        Their format is in their names, so that a checkpoint in another format fails to load.
        """
        formats = [None if each is None else (each.dtype, each.shape) for each in tensors]
        return [
            None
            if each is None
            else self.derive(f"{role}{i}", sources, each.detach, (details, formats))
            for i, each in enumerate(tensors)
        ]

    def may_merge(self, *nodes: Node) -> bool:
        """Whether one constant can be derived from all of `nodes`."""
        return len(set(map(_tags, self._weights(nodes)))) <= 1

    def is_external(self, node: Node) -> bool:
        """Whether a file of other weights can change the node, so its value proves nothing."""
        return any(any(_tags(each)) for each in self._weights([node]))

    def drop_unused(self) -> None:
        """Removes the stored tensors that nothing reads, and the calls that nothing needs."""
        program = self._program
        program.graph.eliminate_dead_code()
        unused = {name: node for node, name in self._names.items() if not node.users}
        for name, node in unused.items():
            program.graph.erase_node(node)
            program.state_dict.pop(name, None)
            program.constants.pop(name, None)
        specs = program.graph_signature.input_specs
        specs[:] = [spec for spec in specs if spec.target not in unused]
        program.graph_module.recompile()

    def _add(self, name: str, tensor: torch.Tensor) -> Node:
        program, graph = self._program, self._program.graph
        mode = fake_mode(graph)
        with graph.inserting_after(self._last) if self._last else graph.inserting_before():
            node: Node = graph.placeholder(f"c_{name}")
        node.target = node.name
        node.meta["val"] = mode.from_tensor(tensor, static_shapes=True)
        spec = InputSpec(InputKind.CONSTANT_TENSOR, TensorArgument(node.name), name)
        program.graph_signature.input_specs.insert(self._count, spec)
        self._last, self._count = node, self._count + 1
        program.constants[name] = self._values[node] = tensor
        self._names[node], self._nodes[name], self.sources[node] = name, node, frozenset([node])
        return node

    def _weights(self, nodes: Iterable[Node]) -> set[Node]:
        """The stored tensors behind `nodes` that come from a checkpoint."""
        steps = [*nodes]
        steps += [each for n in _ancestors(steps, self.sources) for each in n.all_input_nodes]
        stored = {each for step in steps for each in self.sources.get(step, ())}
        return {each for each in stored if not is_literal(self._names[each])}

    def _recipe(self, node: Node) -> str:
        """A digest of how the node is computed, and from the weights of which names."""
        for step in _ancestors([node], self._recipes):
            if step not in self._names:
                given = map_arg((step.args, step.kwargs), self._recipes.__getitem__)
                text = repr((str(operator_of(step) or step.name), given)).encode()
            elif is_literal(self._names[step]):  # Each method numbers its own from zero.
                data = self._values[step]
                text = repr((data.dtype, data.shape)).encode() + as_bytes(data).numpy().tobytes()
            else:
                text = self._names[step].encode()
            self._recipes[step] = _digest(text)
        return self._recipes[node]


def as_bytes(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.detach().contiguous()
    return flat.as_strided([flat.numel()], [1]).view(torch.uint8)


def size_in_bytes(node: Node) -> int:
    return value(node).numel() * value(node).element_size()


def stored_bytes(program: ExportedProgram) -> int:
    """The size of the stored tensors that the program reads."""
    return sum(size_in_bytes(node) for node in stored_inputs(program) if node.users)


def _ancestors(nodes: Iterable[Node], known: Container[Node]) -> list[Node]:
    """`nodes` and all that they are computed from, short of the `known`, in the graph's order."""
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found and node not in known:
            found.add(node)
            pending += node.all_input_nodes
    return sorted(found)


def _tags(weight: Node) -> tuple[str | None, ...]:
    return tuple(annotation(weight, key) for key in _TAGS)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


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
