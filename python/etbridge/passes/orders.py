"""Chooses the dim order of the tensors that only our kernels write and read.

Convolutions want channels-last, and a permutation wants the order in which it moves nothing. Each
wish spreads through the calls that do not care. PyTorch's shape functions would decide otherwise
whenever a graph is traced, so this edits ExecuTorch's specs, after the last time that it is.
"""

import operator
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import torch
from executorch.exir import memory
from executorch.exir.tensor import TensorSpec
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from ..graph.aliases import (
    SQUEEZES,
    copy_of,
    is_copy,
    is_viewable,
    permute_by_order,
    root_of,
    set_order,
    share_memory,
)
from ..graph.converters import DEQUANTIZE, QUANTIZE
from ..graph.images import CONVOLUTIONS
from ..graph.nodes import arguments, example_sizes, is_tensor, operator_of, same_sizes, value
from ..graph.strides import Layout, channels_last, is_row_major, layout_of, order_of, reshaped
from ..ops.bicubic import upsample_bicubic2d
from ..ops.chains import elementwise, normalize
from ..ops.codes import adaptive_avg_pool_int8, add_int8, avg_pool_int8, lookup_int8, mul_int8
from ..ops.kernels import kernel_of, our_kernels
from ..ops.packed import PANEL
from ..ops.pools import adaptive_avg_pool, adaptive_max_pool, avg_pool, max_pool
from ..ops.schemas import attention, circular_pad, rotary

aten = torch.ops.aten

_PERMUTE = aten.permute_copy.default
_CONVERT = torch.ops.dim_order_ops._to_dim_order_copy.default
_CLONE = torch.ops.dim_order_ops._clone_dim_order.default
_MANY_QUERIES = 256
# Besides arithmetic, these run well with channels-last on both sides. Stock's kernels of them are
# right in that order or refuse it, which those of slices and replication are not.
_CARRIERS = {
    *(adaptive_avg_pool, adaptive_max_pool, avg_pool, max_pool, circular_pad, _CONVERT, _CLONE),
    *(adaptive_avg_pool_int8, add_int8, avg_pool_int8, lookup_int8, mul_int8),
    aten._native_batch_norm_legit.no_stats,
    aten._native_batch_norm_legit_no_training.default,
    aten._upsample_bicubic2d_aa.default,
    aten._upsample_bilinear2d_aa.default,
    aten.cat.default,
    aten.constant_pad_nd.default,
    aten.native_group_norm.default,
    aten.reflection_pad1d.default,
    aten.reflection_pad2d.default,
    aten.reflection_pad3d.default,
    aten.split_with_sizes_copy.default,
    aten.upsample_bilinear2d.vec,
    aten.upsample_nearest2d.vec,
    elementwise,
    upsample_bicubic2d,
}


def choose_layouts(module: GraphModule) -> GraphModule:
    """Makes images channels-last from convolution to convolution, and views of the copies that then
    move nothing. It changes `module`, which has its specs and is yet to have its memory planned."""
    # With several dynamic sizes, `remove_copies` has left these.
    squeezes = (node for node in module.graph.nodes if operator_of(node) in SQUEEZES)
    share_memory(module.graph, {node for node in squeezes if _is_row_major(node, node.args[0])})
    nodes = list(module.graph.nodes)
    convolutions = [node for node in nodes if operator_of(node) in CONVOLUTIONS]
    plan = _Plan(nodes, has_images=bool(convolutions))
    for node in convolutions:
        for image in _images(node):
            if image is not node.args[0] or _needs_channels_last(node):
                plan.spread(image, channels_last(value(image).shape))
    for node in filter(is_copy, nodes):
        plan.cancel(node)
    share_memory(module.graph, set(filter(plan.moves_nothing, filter(is_copy, nodes))))
    changed = {node for node, layout in plan.chosen.items() if layout != _planned(node)}
    for node in changed:
        set_order(node, order_of(value(node).shape, plan.chosen[node]))
    for node in nodes:
        if operator_of(node) in CONVOLUTIONS:
            _transpose_input(node)
        elif not changed.isdisjoint([node, *node.all_input_nodes]):
            _unmix(node)
    module.recompile()
    return module


class _Plan:
    """The layouts that are chosen so far. A tensor and its views get theirs together.

    Unless the graph `has_images`, no kernel that stock has too is given a new layout.
    """

    def __init__(self, nodes: list[Node], has_images: bool) -> None:
        self._has_images = has_images
        self.chosen: dict[Node, Layout] = {}
        self._sharing: dict[Node, list[Node]] = defaultdict(list)
        for node in filter(is_tensor, nodes):
            self._sharing[root_of(node)].append(node)

    def layout(self, node: Node) -> Layout:
        return self.chosen.get(node, _planned(node))

    def spread(self, start: Node, layout: Layout | None) -> None:
        """Gives `start` the layout if it can have it, and so on with its neighbours."""
        pending = deque([(start, layout)])
        while pending:
            for node in self._choose(*pending.popleft()):
                pending += _wishes(node, self.chosen[node])

    def cancel(self, copy: Node) -> None:
        """Tries for a layout on either side of `copy` in which it moves nothing."""
        source = copy.all_input_nodes[0]
        if not self.moves_nothing(copy):
            self.spread(copy, _after(copy, self.layout(source)))
        if not self.moves_nothing(copy):
            self.spread(source, _before(copy, self.layout(copy)))
        if self.moves_nothing(copy):
            for node in (source, copy):
                self._choose(node, self.layout(node))

    def moves_nothing(self, copy: Node) -> bool:
        return _after(copy, self.layout(copy.all_input_nodes[0])) == self.layout(copy)

    def _choose(self, node: Node, layout: Layout | None) -> list[Node]:
        """Returns the tensors that have now got their layouts."""
        if layout is None or node in self.chosen:
            return []
        sharing, sizes = self._sharing[root_of(node)], value(node).shape
        layouts = {}
        for each in sharing:
            own = layout if each is node else reshaped(sizes, layout, value(each).shape)
            if own is None or not (own == _planned(each) or _may_have(each, own, self._has_images)):
                return []
            layouts[each] = own
        self.chosen |= layouts
        return sharing


def _planned(node: Node) -> Layout:
    spec, sizes = node.meta.get("spec"), value(node).shape
    return layout_of(sizes, spec.dim_order if isinstance(spec, TensorSpec) else range(len(sizes)))


def _is_row_major(*nodes: Any) -> bool:
    return all(is_row_major(_planned(node)) for node in nodes)


def _may_have(node: Node, layout: Layout, has_images: bool) -> bool:
    """Whether all that writes or reads the tensor is right, and no slower, in this layout."""
    sizes = value(node).shape
    is_usual = len(sizes) <= 5 and (layout == channels_last(sizes) or is_row_major(layout))
    sources = node.all_input_nodes if is_copy(node) else []
    if "_share_alloc_with_arg_idx" in node.meta or not all(map(is_viewable, [node, *sources])):
        return False
    for call in (_writer(node), *node.users):
        if call.target in (memory.view, aten.sym_size.int):
            continue
        if operator_of(call) == attention:
            is_served = layout[-1:] == (len(sizes) - 1,) and call.args[3] is not node
            is_served &= node not in call.args[1:3] or not _rereads_keys(call)
        elif operator_of(call) == rotary:
            is_served = layout[-1:] == (len(sizes) - 1,)
        elif _carries(call) or operator_of(call) in CONVOLUTIONS:
            is_served = has_images and is_usual and node in _images(call)
        else:
            is_served = False
        if not is_served and not (is_copy(call) and _is_ours(call)):
            return False
    return True


def _rereads_keys(attention_call: Node) -> bool:
    """Whether a copy of the keys and values pays. With other heads between its rows, a head's fall
    in few sets of the caches."""
    return example_sizes(attention_call)[-2] >= _MANY_QUERIES


def _writer(node: Node) -> Node:
    return node.all_input_nodes[0] if node.target is operator.getitem else node


def _is_ours(call: Node) -> bool:
    return kernel_of(call.target) in our_kernels() and not operator_of(call)._schema.is_mutable


def _is_pointwise(call: Node) -> bool:
    target = operator_of(call)
    return target in (QUANTIZE, DEQUANTIZE) or torch.Tag.pointwise in getattr(target, "tags", ())


def _carries(call: Node) -> bool:
    if operator_of(call) == normalize:
        return bool(arguments(call)["kind"] == "group")
    return (_is_pointwise(call) or operator_of(call) in _CARRIERS) and _is_ours(call)


def _images(call: Node) -> list[Node]:
    """The inputs and results of a call that have the rank of its first result."""
    results, first = [call], call.meta["val"]
    if not is_tensor(call):
        results, first = list(call.users), first[0]
    tensors = filter(is_tensor, (*call.all_input_nodes, *results))
    weight = tree_leaves(call.args[1]) if operator_of(call) in CONVOLUTIONS else []
    return [each for each in tensors if value(each).dim() == first.dim() and each not in weight]


def _wishes(node: Node, layout: Layout) -> Iterator[tuple[Node, Any]]:
    """The layouts that would suit a tensor's neighbours, now that it has this one."""
    sizes = value(node).shape
    for call in (_writer(node), *node.users):
        if is_copy(call):
            source = call.all_input_nodes[0]
            yield (source, _before(call, layout)) if call is node else (call, _after(call, layout))
        elif _carries(call) and layout == channels_last(sizes) and not is_row_major(layout):
            yield from ((each, channels_last(value(each).shape)) for each in _images(call))


def _after(copy: Node, layout: Layout) -> Layout | None:
    """The layout of a copy that has the bytes of its source."""
    if operator_of(copy) == _PERMUTE:
        return tuple(map(_dims(copy).index, layout))
    return reshaped(value(copy.all_input_nodes[0]).shape, layout, value(copy).shape)


def _before(copy: Node, layout: Layout) -> Layout | None:
    """The inverse of `_after`."""
    if operator_of(copy) == _PERMUTE:
        return tuple(map(_dims(copy).__getitem__, layout))
    return reshaped(value(copy).shape, layout, value(copy.all_input_nodes[0]).shape)


def _dims(permutation: Node) -> list[int]:
    return [dim % value(permutation).dim() for dim in arguments(permutation)["dims"]]


def _unmix(call: Node) -> None:
    """Leaves any change of layout in a permutation, a squeeze or arithmetic to a copy, and
    broadcasts only from the default one. A host may keep stock's kernels, which would be wrong
    without a word."""
    if operator_of(call) in (_PERMUTE, *SQUEEZES) and (
        layout := _after(call, _planned(call.all_input_nodes[0]))
    ):
        permute_by_order(call, order_of(value(call).shape, layout))
    elif _is_pointwise(call) and is_tensor(call):
        for x in filter(is_tensor, call.all_input_nodes):
            sizes = value(x).shape
            is_whole = same_sizes(sizes[1:], value(call).shape[1:])
            order = list(call.meta["spec"].dim_order if is_whole else range(len(sizes)))
            if _planned(x) != layout_of(sizes, order):
                call.replace_input_with(x, copy_of(x, call, order))


def _needs_channels_last(convolution: Node) -> bool:
    """With few channels, as a model's first layer has, planes are read as fast."""
    given = arguments(convolution)
    return bool(value(given["input"]).shape[1] >= PANEL or given["groups"] > 1)


def _transpose_input(convolution: Node) -> None:
    """Gives a convolution a channels-last copy of its input, unless it makes one by itself."""
    x, workspace = convolution.all_input_nodes[0], convolution.meta["val"][1]
    wanted = channels_last(value(x).shape)
    has_workspace = not isinstance(workspace.numel(), int) or workspace.numel() > 0
    if _planned(x) != wanted and _needs_channels_last(convolution) and not has_workspace:
        convolution.update_arg(0, copy_of(x, convolution, order_of(value(x).shape, wanted)))
