"""Makes each pool one operator, which copies nothing and computes no more than is read."""

import operator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.images import is_image
from ..graph.nodes import arguments, operator_of, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..ops.pools import adaptive_avg_pool, adaptive_max_pool, avg_pool, max_pool

aten = torch.ops.aten

_WHOLE_MEANS = {
    aten.adaptive_avg_pool2d.default: aten._adaptive_avg_pool2d.default,
    aten.adaptive_avg_pool3d.default: aten._adaptive_avg_pool3d.default,
}
# Ours for each, and how many dimensions it pools.
_MEANS = {
    aten.avg_pool2d.default: (avg_pool, 2),
    aten._adaptive_avg_pool2d.default: (adaptive_avg_pool, 2),
}
_MAXIMA = {
    aten.max_pool2d_with_indices.default: (max_pool, 2),
    aten.max_pool3d_with_indices.default: (max_pool, 3),
    aten.adaptive_max_pool2d.default: (adaptive_max_pool, 2),
    aten.adaptive_max_pool3d.default: (adaptive_max_pool, 3),
}


def keep_pools(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each adaptive mean of channels-last images as one operator. PyTorch
    would make a global one a `mean` between two copies.

    It must come before any decomposition. `program` is not changed.
    """
    return apply_rules(program, [Rule(Call(tuple(_WHOLE_MEANS), _IMAGES, named("size")), _keep)])


def use_own_pools(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with our operators for two kinds of pool: a maximum whose indices
    nothing reads, and a mean of channels-last images, which ExecuTorch would first copy to planes.

    It must come after partitioning, since no delegate knows them. `program` is not changed.
    """
    return apply_rules(program, _OWN_POOLS)


def _is_channels_last(images: Node) -> bool:
    tensor = value(images)
    return tensor.dim() > 3 and tensor.dim_order() == (0, *range(2, tensor.dim()), 1)


def _own_call(node: Node) -> Node:
    ours, dims = (_MEANS | _MAXIMA)[operator_of(node)]
    x, size, *window = arguments(node).values()
    return insert(node, ours, x, list(size) * (dims // len(size)), *window)


def _keep(edit: Editor, node: Node, x: Node, size: list[Any]) -> Node:
    return insert(node, _WHOLE_MEANS[operator_of(node)], x, size)


def _drop_indices(edit: Editor, node: Node) -> Node | None:
    readers = [user for user in node.users if user.users or user.target is not operator.getitem]
    if any(user.target is not operator.getitem or user.args[1] != 0 for user in readers):
        return None
    values = _own_call(node)
    for reader in readers:
        edit.replace(reader, values)
    return node


def _average(edit: Editor, node: Node, x: Node) -> Node:
    return _own_call(node)


def _average_images(edit: Editor, node: Node, x: Node, dims: list[int] | None) -> Node | None:
    images = value(x)
    is_global = sorted(dim % images.dim() for dim in dims or ()) == list(range(2, images.dim()))
    if not is_global or images.dim() > 5 or not images.is_floating_point():
        return None
    if any(map(_may_be_empty, images.shape)):
        return None
    means = insert(node, adaptive_avg_pool, x, [1] * (images.dim() - 2))
    if arguments(node)["keepdim"]:
        return means
    channels = images.shape[1]
    is_static = isinstance(channels, int)
    return insert(node, aten.view_copy.default, means, [-1, channels]) if is_static else None


def _may_be_empty(size: Any) -> bool:
    return not (size if isinstance(size, int) else size.node.has_hint())


_IMAGES = named("x").where(_is_channels_last)
_ALL_IMAGES = _IMAGES | named("x").where(is_image)
_OWN_POOLS = (
    Rule(Call(tuple(_MAXIMA)), _drop_indices),
    Rule(Call(tuple(_MEANS), _ALL_IMAGES), _average),
    Rule(Call(aten.mean.dim, _ALL_IMAGES, named("dims"), dtype=None), _average_images),
)
