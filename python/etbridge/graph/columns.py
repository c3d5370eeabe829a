"""Follows the ATen calls that take a tensor apart along its last dimension, or put it together."""

import operator
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from .nodes import VIEWS, arguments, is_tensor, same_sizes, skip_copies, value

aten = torch.ops.aten

_SPLITS = (aten.split.Tensor, aten.split_with_sizes.default)


class Columns(NamedTuple):
    """`source[..., indices]`."""

    source: Node
    indices: range


class Joined(NamedTuple):
    """Tensors side by side, or two whose columns alternate."""

    parts: list[Node]
    interleaved: bool


def columns_of(node: Any) -> Columns | None:
    """The earliest tensor of which `node` is some columns, if their number is static."""
    if not is_tensor(node) or not value(node).dim() or not isinstance(_width(node), int):
        return None
    node = skip_copies(node)
    if (cut := _cut(node)) and (whole := columns_of(cut[0])):
        return whole._replace(indices=whole.indices[cut[1]])
    return Columns(node, range(_width(node)))


def joined(node: Node) -> Joined | None:
    """The parts of a `cat` along the last dimension, or of two that are stacked and flattened."""
    if node.target == aten.cat.default:
        parts, dim = arguments(node).values()
        is_plain = all(value(each).dim() == value(node).dim() for each in parts)
        return Joined(parts, False) if is_plain and _from_end(node, dim) == -1 else None
    if node.target not in VIEWS:
        return None
    stack = skip_copies(arguments(node)["self"])
    if stack.target not in (aten.cat.default, aten.stack.default) or not _pairs_up(stack, node):
        return None
    parts, dim = arguments(stack).values()
    if stack.target == aten.cat.default:
        parts = [each.args[0] if each.target == aten.unsqueeze.default else None for each in parts]
    sizes = list(value(stack).shape)
    del sizes[dim]
    fit = len(parts) == 2 and all(each and same_sizes(value(each).shape, sizes) for each in parts)
    return (
        Joined(parts, _from_end(stack, dim) == -1) if fit and _from_end(stack, dim) > -3 else None
    )


def unpaired(pairs: Node) -> Node | None:
    """The tensor of which `pairs` is a view, with the last dimension split in two."""
    pairs = skip_copies(pairs)
    whole: Any = pairs.args[0] if pairs.target in VIEWS else None
    return whole if whole and _pairs_up(pairs, whole) else None


def _pairs_up(pairs: Node, whole: Node) -> bool:
    sizes = value(pairs).shape
    is_static = all(isinstance(size, int) for size in sizes[-2:])
    return len(sizes) > 1 and is_static and same_sizes(sizes[:-2], value(whole).shape[:-1])


def _cut(node: Node) -> tuple[Node, slice] | None:
    """The tensor that one call takes columns from."""
    call: Any = node.args[0] if node.target is operator.getitem else node
    if call.target not in (aten.slice.Tensor, aten.select.int, aten.unbind.int, *_SPLITS):
        return None
    source, given = call.args[0], arguments(call)
    dim = _from_end(source, given["dim"])
    index: Any = given.get("index", node.args[-1])
    if call.all_input_nodes != [source] or not isinstance(_width(source), int):
        return None
    if call.target == aten.slice.Tensor:
        return (source, slice(given["start"], given["end"], given["step"])) if dim == -1 else None
    if call.target in _SPLITS:
        start = sum(each.shape[-1] for each in call.meta["val"][:index])
        return (source, slice(start, start + _width(node))) if dim == -1 else None
    if dim < -2 or (whole := unpaired(source)) is None or not value(source).shape[dim]:
        return None
    index, width = index % value(source).shape[dim], _width(source)
    return whole, slice(index, None, width) if dim == -1 else slice(
        index * width, (index + 1) * width
    )


def _width(node: Node) -> Any:
    return value(node).shape[-1]


def _from_end(node: Node, dim: int) -> int:
    return dim - value(node).dim() if dim >= 0 else dim
