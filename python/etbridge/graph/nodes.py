"""Questions about the nodes of an exported program."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeGuard

import torch
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from torch._ops import HigherOrderOperator
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from ..ops.recurrent import AtenCall
from ..ops.schemas import FLOAT8

aten = torch.ops.aten

_MODULE = "etbridge_module"
VIEWS = (aten.view.default, aten._unsafe_view.default, aten.reshape.default)
_COPIES = (*VIEWS, aten.alias.default, aten.clone.default, aten.expand.default, aten.slice.Tensor)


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


def fake_mode(graph: Graph) -> FakeTensorMode:
    """The mode that the graph's dataless tensors belong to."""
    values = (node.meta.get("val") for node in graph.nodes)
    return next(each.fake_mode for each in values if isinstance(each, FakeTensor))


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


def recurrent_call(node: Node) -> AtenCall:
    """The arguments of an LSTM or a GRU, with dataless tensors for the nodes."""
    return AtenCall(*map_arg(tuple(arguments(node).values()), value))


def is_tensor(argument: Any) -> TypeGuard[Node]:
    return isinstance(argument, Node) and isinstance(argument.meta.get("val"), torch.Tensor)


def same_sizes(left: Sequence[Any], right: Sequence[Any]) -> bool:
    """Whether the two are equal whatever the dynamic sizes turn out to be."""
    return len(left) == len(right) and all(
        statically_known_true(a == b) for a, b in zip(left, right, strict=True)
    )


def example_sizes(node: Node) -> list[int]:
    """The sizes that the node had for the example inputs. One that depends on data counts as 1."""
    return [size if isinstance(size, int) else size.node.hint or 1 for size in value(node).shape]


def skip_copies(node: Node) -> Node:
    """The first node that has the same elements in the same shape."""
    while node.target in (*_COPIES, aten.type_as.default):
        source = arguments(node)["self"]
        before, after = value(source), value(node)
        if before.dtype != after.dtype or not same_sizes(before.shape, after.shape):
            break
        node = source
    return node


def permutation(node: Node) -> list[int] | None:
    """The order in which the ATen call takes its input's dimensions, if it does nothing else."""
    rank = value(node).dim()
    if node.target == aten.permute.default:
        return [dim % rank for dim in arguments(node)["dims"]]
    if node.target == aten.transpose.int:
        _, a, b = arguments(node).values()
    elif node.target == aten.t.default:
        a, b = 0, 1
    else:
        return None
    dims = list(range(rank))
    dims[a], dims[b] = dims[b], dims[a]
    return dims


def memory_of(node: Node) -> Node:
    """The node that `node` is a view of, in PyTorch or in ExecuTorch, or else itself."""
    while sources := node.all_input_nodes:
        ours, theirs = (tree_leaves(each.meta.get("val"))[:1] for each in (node, sources[0]))
        tensors = [each for each in (*ours, *theirs) if isinstance(each, torch.Tensor)]
        is_alias = (
            len(tensors) == 2 and tensors[0].untyped_storage() is tensors[1].untyped_storage()
        )
        if not is_alias and operator_of(node) != aten.view_copy.default:
            break
        node = sources[0]
    return node


def needs_own_memory(node: Node) -> bool:
    """Whether the result leaves the graph, or enters a branch or loop, which may write to it."""
    return any(
        user.op == "output" or isinstance(user.target, HigherOrderOperator) for user in node.users
    )


def annotate(node: Node, key: str, note: object) -> None:
    """Leaves a note that outlives tracing and decomposition."""
    node.meta["custom"] = node.meta.get("custom", {}) | {key: note}


def annotation(node: Node, key: str) -> Any:
    return node.meta.get("custom", {}).get(key)


def module_of(node: Node) -> tuple[str, str]:
    """The path and the class of the innermost module that made the call."""
    stack = node.meta.get("nn_module_stack") or {"": annotation(node, _MODULE) or ("", "")}
    path, kind = list(stack.values())[-1]
    return path, str(kind)


def forget_source(node: Node) -> None:
    """Keeps a delegate from taking the call for the kind of layer that it came from."""
    annotate(node, _MODULE, list(module_of(node)))
    for key in ("source_fn_stack", "torch_fn", "nn_module_stack"):
        node.meta.pop(key, None)


def touches_float8(node: Node) -> bool:
    values = tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)])
    return any(isinstance(each, torch.Tensor) and each.dtype in FLOAT8 for each in values)
