"""Follows a tensor through the ATen calls that only rename or reorder its elements."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from .nodes import VIEWS, arguments, is_tensor, permutation, same_sizes, value
from .rewrite import insert

aten = torch.ops.aten

_SQUEEZES = (aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims)
# These keep the elements and their order.
RESHAPES = (
    *VIEWS,
    aten.alias.default,
    aten.clone.default,
    aten.detach.default,
    *_SQUEEZES,
    aten.unsqueeze.default,
)
PERMUTATIONS = (aten.permute.default, aten.t.default, aten.transpose.int)


def viewed(node: Any) -> Node | None:
    """The tensor that `node` is a reshape, a permutation or a plain copy of."""
    if not is_tensor(node) or node.target not in (*RESHAPES, *PERMUTATIONS):
        return None
    source: Any = node.args[0]
    return source if value(node).dim() and value(source).dim() and not sets_order(node) else None


def sets_order(node: Node) -> bool:
    """Whether ExecuTorch gives the node another dim order than the default, whatever it reads."""
    if node.op == "placeholder":
        return is_tensor(node) and value(node).dim() > 3 and not value(node).is_contiguous()
    formats = (torch.channels_last, torch.channels_last_3d)
    order = node.kwargs.get("dim_order")
    return node.kwargs.get("memory_format") in formats or (
        isinstance(order, list) and order != sorted(order)
    )


def dimension_after(view: Node, dim: int) -> int | None:
    """Where `view` has dimension `dim` of its input, unless it splits that or merges it."""
    if order := permutation(view):
        return order.index(dim)
    before, after = value(view.all_input_nodes[0]).shape, value(view).shape
    wanted = before[dim], math.prod(before[dim + 1 :])
    found = ((size, math.prod(after[index + 1 :])) for index, size in enumerate(after))
    return next((index for index, each in enumerate(found) if same_sizes(each, wanted)), None)


def leading_part_after(view: Node, dim: int) -> int | None:
    """As `dimension_after`, but of a static dimension that is split, it finds the first part."""
    if order := permutation(view):
        return order.index(dim)
    before, after = value(view.all_input_nodes[0]).shape, value(view).shape
    for index, size in enumerate(after):
        divides = isinstance(size, int) and size > 1 and before[dim] % size == 0
        if divides and same_sizes([math.prod(after[:index])], [math.prod(before[:dim])]):
            return index
    return None


def repeat_view(view: Node, x: Node, before: Node, dim: int, size: int) -> Node:
    """`view` of another tensor, such that dimension `dim` of the result has another `size`."""
    if view.target in VIEWS:
        sizes = list(list(arguments(view).values())[1])
        sizes[dim] = size
        return insert(before, aten.reshape.default, x, sizes)
    if view.target in _SQUEEZES:
        # The new size may be 1 too, and must stay.
        old, given = value(view.all_input_nodes[0]).shape, arguments(view)
        named = given.get("dim", range(len(old)))
        dims = [named] if isinstance(named, int) else named
        return insert(before, aten.squeeze.dims, x, [d for d in dims if same_sizes([old[d]], [1])])
    return insert(before, view.target, x, *view.args[1:], **view.kwargs)


def undo(views: Sequence[Node], node: Node, before: Node, known: Sequence[Node]) -> Node | None:
    """The tensor of which `views`, applied in order, would make `node`. Dynamic sizes are taken
    from `node` and the `known` tensors, and without them there is none."""
    known = [node, *known]
    for view in reversed(views):
        sizes = value(view.all_input_nodes[0]).shape
        if order := permutation(view):
            node = insert(before, aten.permute.default, node, [*map(order.index, sorted(order))])
        elif not same_sizes(sizes, value(node).shape):
            given = [_size(size, before, known) for size in sizes]
            if given.count(-1) > (0 not in given):
                return None
            node = insert(before, aten.reshape.default, node, given)
    return node


def _size(size: Any, before: Node, known: Sequence[Node]) -> Any:
    if isinstance(size, int):
        return size
    for node in known:
        for dim, other in enumerate(value(node).shape):
            if same_sizes([size], [other]):
                return insert(before, aten.sym_size.int, node, dim)
    return -1
