"""Edits a graph whose tensors have their specs, which ExecuTorch plans memory from."""

from collections.abc import Collection
from typing import Any

import torch
from executorch.exir import memory
from executorch.exir.dialects._ops import ops
from executorch.exir.passes.replace_view_copy_with_view_pass import _ViewSpec, is_copy_to_view_safe
from executorch.exir.tensor import TensorSpec, stride_from_dim_order
from torch.fx import Graph, Node

from .nodes import needs_own_memory, operator_of, value

aten = torch.ops.aten

_REORDER = ops.edge.dim_order_ops._to_dim_order_copy.default
SQUEEZES = (aten.squeeze_copy.dim, aten.squeeze_copy.dims, aten.unsqueeze_copy.default)
_COPIES = (
    *SQUEEZES,
    aten.permute_copy.default,
    torch.ops.dim_order_ops._clone_dim_order.default,
    torch.ops.dim_order_ops._to_dim_order_copy.default,
)


def is_copy(node: Node) -> bool:
    """Whether the call has each element of its one input once, in the same dtype."""
    return (
        operator_of(node) in _COPIES and value(node).dtype == value(node.all_input_nodes[0]).dtype
    )


def root_of(node: Node) -> Node:
    """The tensor that owns the node's memory."""
    while node.target is memory.view:
        node = node.all_input_nodes[0]
    return node


def share_memory(graph: Graph, copies: Collection[Node]) -> None:
    """Makes views of `copies`, which have the bytes of their inputs, where nothing can tell."""
    written = {root_of(x) for node in graph.nodes if _writes(node) for x in node.all_input_nodes}
    written |= set(filter(_writes, graph.nodes))
    moved = set()
    for node in list(graph.nodes):
        if node in copies and _may_share(node, written):
            node.target, node.kwargs = memory.view, {}
            node.args = node.args[0], _sizes(node)
            moved.add(node)
        if node.target is memory.view and not moved.isdisjoint([node, node.args[0]]):
            root, order = root_of(node), node.meta["spec"].dim_order
            node.update_arg(0, root)
            node.meta["spec"] = _ViewSpec(root.meta["spec"], value(node).shape)
            set_order(node, order)


def set_order(node: Node, order: Collection[int]) -> None:
    spec = node.meta["spec"]
    spec.dim_order = tuple(order)
    spec.stride = tuple(stride_from_dim_order(list(spec.shape), list(order)))
    if "dim_order" in node.kwargs:
        node.update_kwarg("dim_order", list(order))


def copy_of(x: Node, before: Node, order: list[int]) -> Node:
    with x.graph.inserting_before(before):
        node = x.graph.call_function(_REORDER, (x,), {"dim_order": order})
    node.meta = {"val": value(x), "tensor_meta": x.meta.get("tensor_meta")}
    node.meta["spec"] = TensorSpec.from_tensor(value(x))
    set_order(node, order)
    return node


def permute_by_order(permutation: Node, order: list[int]) -> None:
    """Makes a permutation a view in this `order`, which has the bytes of its input, and a copy of
    that view into the order that the result has."""
    root, sizes = root_of(permutation.all_input_nodes[0]), _sizes(permutation)
    with root.graph.inserting_before(permutation):
        view = root.graph.call_function(memory.view, (root, sizes))
    spec = _ViewSpec(root.meta["spec"], value(permutation).shape)
    view.meta = {"val": value(permutation), "spec": spec}
    set_order(view, order)
    permutation.target, permutation.args = _REORDER, (view,)
    permutation.kwargs = {"dim_order": list(permutation.meta["spec"].dim_order)}


def is_viewable(node: Node) -> bool:
    """Whether a view in another dim order may share the tensor's memory."""
    spec, sizes = root_of(node).meta.get("spec"), value(node).shape
    is_empty = any(isinstance(size, int) and not size for size in sizes)
    return isinstance(spec, TensorSpec) and not (
        is_empty or spec.const or spec.is_dynamic_unbound_tensor
    )


def _writes(node: Node) -> bool:
    """Whether the call may write to memory that is not its own."""
    target = operator_of(node)
    is_mutable = hasattr(target, "_schema") and target._schema.is_mutable
    return is_mutable or "_share_alloc_with_arg_idx" in node.meta


def _may_share(copy: Node, written: Collection[Node]) -> bool:
    source = copy.all_input_nodes[0]
    views = (user for user in copy.users if user.target is memory.view)
    if copy in written or any(map(needs_own_memory, (copy, *views))) or not is_viewable(source):
        return False
    # The next branch overwrites the results of a `torch.cond`.
    if any(each.target is torch.ops.higher_order.cond for each in root_of(source).all_input_nodes):
        return False
    return root_of(source) not in written or bool(is_copy_to_view_safe(copy))


def _sizes(copy: Node) -> list[Any]:
    """Those of a copy, as a view takes them. A dynamic one is read from its input."""
    source = copy.all_input_nodes[0]
    dynamic = {str(size): dim for dim, size in enumerate(value(source).shape)}
    sizes: list[Any] = []
    for size in value(copy).shape:
        if not isinstance(size, int):
            with copy.graph.inserting_before(copy):
                read = copy.graph.call_function(aten.sym_size.int, (source, dynamic[str(size)]))
            read.meta["val"], read.meta["spec"], size = size, None, read
        sizes.append(size)
    return sizes
