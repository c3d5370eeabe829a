"""What every pass needs in order to edit a program without changing its argument."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from executorch.exir.dialects._ops import ops
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from torch._dispatch.python import enable_python_dispatcher
from torch._export.utils import _is_cia_op, _is_preservable_cia_op
from torch._ops import HigherOrderOperator, OpOverload
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from ..ops.recurrent import ORIGINALS, STAND_INS
from .literals import has_literals, lift_literals
from .nodes import calls, fake_mode, graph_modules, recurrent_call, value

aten = torch.ops.aten


def functional(program: ExportedProgram) -> ExportedProgram:
    """`program` itself if it is free of mutation and of tensor subclasses, or else such a copy."""
    if program.dialect == "EDGE" or _is_functional(program):
        return program
    if has_literals(program):
        lift_literals(program := duplicate(program))
    if any(node.target in STAND_INS for node in calls(program)):
        # PyTorch would trace each step of a recurrent layer, only to learn its sizes.
        traced: ExportedProgram = _swap_recurrent(duplicate(program), STAND_INS).run_decompositions(
            {}
        )
        return _swap_recurrent(traced, ORIGINALS)
    traced = program.run_decompositions({})
    return traced


def editable(program: ExportedProgram) -> ExportedProgram:
    """A functional copy. It shares the weights' data."""
    program = duplicate(functional(program))
    for module in graph_modules(program):
        # These would keep dead nodes alive, and ExecuTorch drops them anyway.
        target = aten._assert_tensor_metadata.default
        for node in module.graph.find_nodes(op="call_function", target=target):
            module.graph.erase_node(node)
    return program


def duplicate(program: ExportedProgram) -> ExportedProgram:
    """A copy of the graphs and the signature. It shares the weights' data."""
    modules = program.graph_module.modules()
    delegates = {id(each): each for each in modules if not isinstance(each, GraphModule)}
    module = copy.deepcopy(program.graph_module, delegates)
    for new, old in zip(module.graph.nodes, program.graph.nodes, strict=True):
        new.name = old.name  # The copy avoids those of Python's built-ins, such as `input`.
    copied: ExportedProgram = program._update(
        module,
        copy.deepcopy(program.graph_signature),
        state_dict=dict(program.state_dict),
        constants=dict(program.constants),
    )
    return copied


def tidy(program: ExportedProgram) -> ExportedProgram:
    """Ends the editing of `program`: drops dead nodes, and renames the signature's outputs."""
    for module in reversed(graph_modules(program)):
        module.graph.eliminate_dead_code()
        module.recompile()
    results: Any = program.graph.output_node().args[0]
    for spec, result in zip(program.graph_signature.output_specs, results, strict=True):
        if isinstance(result, Node):
            spec.arg.name = result.name
    return program


def insert(before: Node, operator: Any, *args: Any, **kwargs: Any) -> Node:
    """A new call, which takes its place in the model's source from `before`. Before a call of the
    Edge dialect, it is in that too."""
    if isinstance(before.target, EdgeOpOverload) and isinstance(operator, OpOverload):
        packet = getattr(getattr(ops.edge, operator.namespace), operator._opname)
        operator = getattr(packet, operator._overloadname)
    with before.graph.inserting_before(before):
        node = before.graph.call_function(operator, args, kwargs)
    node.meta = {k: before.meta[k] for k in ("stack_trace", "nn_module_stack") if k in before.meta}
    trace(node)
    return node


def cast(before: Node, x: Node, dtype: torch.dtype) -> Node:
    return x if value(x).dtype == dtype else insert(before, aten._to_copy.default, x, dtype=dtype)


def trace(node: Node) -> None:
    """Works out the dataless result of a call from those of its inputs."""
    target: Any = node.target
    with fake_mode(node.graph), enable_python_dispatcher():
        node.meta["val"] = target(*map_arg(node.args, value), **map_arg(node.kwargs, value))


def allow_any_strides(graph: Graph) -> None:
    """Makes each `view` a `reshape`, since a view is valid only for the strides that it was traced
    with, and gives `view_as_complex` a copy. A pass that changes some strides must call this.
    `remove_copies` drops what it may add."""
    for node in graph.nodes:
        if node.target in (aten.view.default, aten._unsafe_view.default):
            node.target = aten.reshape.default
        elif node.target == aten.view_as_complex.default:
            (x,), order = node.all_input_nodes, {"memory_format": torch.contiguous_format}
            if (x.target, x.kwargs) != (aten.clone.default, order):
                node.replace_input_with(x, insert(node, aten.clone.default, x, **order))


def _swap_recurrent(program: ExportedProgram, operators: Mapping[Any, Any]) -> ExportedProgram:
    """Changes the operator of each recurrent layer that both PyTorch and our kernels can take."""
    for node in calls(program):
        if node.target in operators:
            call = recurrent_call(node)
            if call.is_served() and isinstance(call.length(), int):
                node.target = operators[node.target]
    for module in graph_modules(program):
        module.recompile()
    return program


def _is_functional(program: ExportedProgram) -> bool:
    """Whether tracing the program again, which is slow, would leave it as it is."""
    tensors = (*program.state_dict.values(), *program.constants.values())
    return not any(map(is_traceable_wrapper_subclass, tensors)) and all(
        _is_functional_operator(node.target) for node in calls(program)
    )


def _is_functional_operator(target: Any) -> bool:
    if isinstance(target, HigherOrderOperator):
        return not target.name().startswith("wrap")  # As in `wrap_with_set_grad_enabled`.
    if not isinstance(target, OpOverload) or target in (aten.sym_size.int, aten.reshape.default):
        return True
    return not target._schema.is_mutable and (
        not _is_cia_op(target) or _is_preservable_cia_op(target)
    )
