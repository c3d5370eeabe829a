"""Removes the copies that change nothing, and makes views of those that change only the sizes."""

import operator

import torch
from executorch.exir.dialects._ops import ops
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.nodes import arguments, needs_own_memory, same_sizes, value
from ..graph.patterns import ANY, Call, Editor, Rule, apply_rules, named

aten = torch.ops.aten
_VIEW = ops.edge.aten.view_copy.default

# Each of these gives its input back if the result has the input's dtype, sizes and strides.
_COPIES = (
    aten.alias_copy.default,
    aten.clone.default,
    aten.expand_copy.default,
    aten.repeat.default,
    aten.slice_copy.Tensor,
    torch.ops.dim_order_ops._clone_dim_order.default,
    torch.ops.dim_order_ops._to_dim_order_copy.default,
)
# These keep the order of the elements if they keep their number.
_RESHAPES = (
    aten.expand_copy.default,
    aten.squeeze_copy.dim,
    aten.squeeze_copy.dims,
    aten.unsqueeze_copy.default,
    aten.view_copy.default,
)


def remove_copies(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` without the copies that do nothing.

    A copy that only changes sizes becomes a view, which costs ExecuTorch no time and no memory.
    """
    return apply_rules(program, _RULES)


def _bypass(edit: Editor, node: Node, x: Node) -> Node | None:
    before, after = value(x), value(node)
    same = (
        before.dtype == after.dtype
        and same_sizes(before.shape, after.shape)
        and same_sizes(before.stride(), after.stride())
    )
    return x if same and (not needs_own_memory(node) or _is_made_for(node, x)) else None


def _is_made_for(copy: Node, x: Node) -> bool:
    """Whether `x` is new memory that only `copy` reads, and so may be returned in its place."""
    call = x.all_input_nodes[0] if x.target is operator.getitem else x
    is_new = isinstance(call.target, EdgeOpOverload) and call.target != _VIEW
    return is_new and len(x.users) == 1 and all(user.op == "output" for user in copy.users)


def _merge_permutations(edit: Editor, node: Node, x: Node, first: list[int]) -> Node:
    node.args = (x, [first[dim] for dim in arguments(node)["dims"]])
    return _permutation_as_view(edit, node, x) or node


def _permutation_as_view(edit: Editor, node: Node, x: Node) -> Node | None:
    order = [dim % value(x).dim() for dim in arguments(node)["dims"]]
    moved = [dim for dim in order if not statically_known_true(value(x).shape[dim] == 1)]
    return _as_view(edit, node, x) if moved == sorted(moved) else None


def _as_view(edit: Editor, node: Node, x: Node) -> Node | None:
    # A view reads its memory in the default dim order.
    if not (_is_row_major(x) and _is_row_major(node)):
        return None
    if not same_sizes([value(x).numel()], [value(node).numel()]):
        return None
    if view := _VIEW_OF_ROWS.first(x):
        x = view["x"]
    if _bypass(edit, node, x):
        return x
    sizes = [size if isinstance(size, int) else -1 for size in value(node).shape]
    if node.target == _VIEW:
        node.update_arg(0, x)
    elif sizes.count(-1) <= 1 and 0 not in sizes:
        node.target, node.args, node.kwargs = _VIEW, (x, sizes), {}
    return node


def _is_row_major(node: Node) -> bool:
    return list(value(node).dim_order()) == list(range(value(node).dim()))


def _is_dequantized(node: Node) -> bool:
    return node.op == "call_function" and "dequantize" in getattr(node.target, "__name__", "")


# A delegate looks for what follows a dequantizer as the quantizer left it.
_X = named("x").where(lambda node: not _is_dequantized(node))
_VIEW_OF_ROWS = Call(aten.view_copy.default, _X.where(_is_row_major))
_PERMUTE = aten.permute_copy.default

_RULES = (
    Rule(Call(aten.copy.default, ANY, named("x")), _bypass),
    Rule(Call(_PERMUTE, Call(_PERMUTE, _X, named("first"))), _merge_permutations),
    Rule(Call(_PERMUTE, _X), _permutation_as_view),
    Rule(Call(_RESHAPES, _X), _as_view),
    Rule(Call(_COPIES, _X), _bypass),
)
