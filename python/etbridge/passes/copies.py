"""Removes the copies that change nothing, and makes views of those that change only the sizes."""

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.nodes import arguments, needs_own_memory, same_sizes, value
from ..graph.rewrite import insert, rewrite

edge = ops.edge.aten

# Each of these gives its input back if the result has the input's dtype, sizes and strides.
_COPIES = (
    edge.alias_copy.default,
    edge.clone.default,
    edge.expand_copy.default,
    edge.repeat.default,
    edge.slice_copy.Tensor,
    ops.edge.dim_order_ops._clone_dim_order.default,
    ops.edge.dim_order_ops._to_dim_order_copy.default,
)
# These keep the order of the elements if they keep their number.
_RESHAPES = (
    edge.expand_copy.default,
    edge.squeeze_copy.dim,
    edge.squeeze_copy.dims,
    edge.unsqueeze_copy.default,
    edge.view_copy.default,
)


def remove_copies(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` without the copies that do nothing.

    A copy that only changes sizes becomes a view, which costs ExecuTorch no time and no memory.
    """
    return rewrite(program, _simplify)


def order_views(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with each view's input in the default dim order.

    ExecuTorch's view ignores its input's order, and would scramble a channels-last tensor.
    """
    return rewrite(program, _order_input)


def _order_input(node: Node) -> None:
    if node.target == edge.view_copy.default:
        source = arguments(node)["self"]
        if not value(source).is_contiguous():
            copy = ops.edge.dim_order_ops._to_dim_order_copy.default
            order = list(range(value(source).dim()))
            node.update_arg(0, insert(node, copy, source, dim_order=order))


def _simplify(node: Node) -> None:
    if node.target == edge.copy.default:
        _bypass(node, arguments(node)["src"])
    elif node.target in (*_COPIES, *_RESHAPES, edge.permute_copy.default):
        source = arguments(node)["self"]
        if _is_dequantized(source):
            return  # A delegate looks for the pattern as the quantizer left it.
        if node.target == edge.permute_copy.default:
            source = _merge_permutations(node, source)
        if _is_reshape(node, source):
            _make_view(node, source)
        elif node.target in _COPIES:
            _bypass(node, source)


def _bypass(node: Node, source: Node) -> bool:
    before, after = value(source), value(node)
    same = (
        before.dtype == after.dtype
        and same_sizes(before.shape, after.shape)
        and same_sizes(before.stride(), after.stride())
    )
    if not same or needs_own_memory(node):
        return False
    node.replace_all_uses_with(source)
    return True


def _merge_permutations(node: Node, source: Node) -> Node:
    """Makes one permutation of two in a row, and returns its input."""
    if source.target != edge.permute_copy.default:
        return source
    first = arguments(source)
    if _is_dequantized(first["self"]):
        return source
    node.args = (first["self"], [first["dims"][dim] for dim in arguments(node)["dims"]])
    merged: Node = first["self"]
    return merged


def _is_reshape(node: Node, source: Node) -> bool:
    before = value(source)
    if node.target == edge.permute_copy.default:
        order = [dim % before.dim() for dim in arguments(node)["dims"]]
        moved = [dim for dim in order if not statically_known_true(before.shape[dim] == 1)]
        in_order = moved == sorted(moved)
    else:
        in_order = node.target in _RESHAPES and same_sizes([before.numel()], [value(node).numel()])
    # A view reads its memory in the default dim order.
    return in_order and _is_row_major(before) and _is_row_major(value(node))


def _make_view(node: Node, source: Node) -> None:
    if source.target == edge.view_copy.default:
        base = arguments(source)["self"]
        if _is_row_major(value(base)) and not _is_dequantized(base):
            source = base
    if _bypass(node, source):
        return
    sizes = [size if isinstance(size, int) else -1 for size in value(node).shape]
    if node.target == edge.view_copy.default:
        node.update_arg(0, source)
    elif sizes.count(-1) <= 1 and 0 not in sizes:
        node.target, node.args, node.kwargs = edge.view_copy.default, (source, sizes), {}


def _is_row_major(tensor: torch.Tensor) -> bool:
    return list(tensor.dim_order()) == list(range(tensor.dim()))


def _is_dequantized(node: Node) -> bool:
    return node.op == "call_function" and "dequantize" in getattr(node.target, "__name__", "")
