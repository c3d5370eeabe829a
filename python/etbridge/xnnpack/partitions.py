"""The calls that are right alone, and would go wrong where a partition puts them."""

from collections.abc import Collection, Iterator
from typing import Any

import torch
from executorch.backends.xnnpack._passes.fuse_batch_norm import FuseBatchNormPass
from executorch.backends.xnnpack.utils.quant_utils import is_dequant, is_quant
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, is_tensor, operator_of, same_sizes, value
from ..graph.orders import is_default
from ..ops.convolution import convolution_packed
from .forms import BATCH_NORM, CLONES
from .layouts import can_cross, looks_channels_last

aten = torch.ops.aten

# Inside the delegate, the results of these are channels-last, and those of the next are not.
_TO_CHANNELS_LAST = (
    BATCH_NORM,
    aten.avg_pool2d.default,
    aten.convolution.default,
    aten.max_pool2d.default,
    aten.mean.dim,
    aten.prelu.default,
    aten.upsample_bilinear2d.vec,
)
_TO_DEFAULT_ORDER = (aten.linear.default, aten.unsqueeze_copy.default, aten.view_copy.default)


def misplaced(partition: Collection[Node], program: ExportedProgram) -> Iterator[Node]:
    """The calls that must leave this partition."""
    turned: set[Node] = set()
    for node in sorted(partition):
        target = operator_of(node)
        if target is None:
            continue
        crossing = [each for each in node.all_input_nodes if each not in partition]
        turned.update(each for each in crossing if looks_channels_last(value(each)))
        inherits = target not in _TO_DEFAULT_ORDER and not turned.isdisjoint(node.all_input_nodes)
        if inherits or target in _TO_CHANNELS_LAST:
            turned.add(node)
        if any(user not in partition for user in node.users):
            crossing.append(node)
        if (
            not all(_can_cross(each, node) for each in crossing if is_tensor(each))
            # It would be taken over the channels.
            or (target == aten._softmax.default and node in turned and value(node).dim() == 4)
            # The delegate drops it, and cannot return a tensor twice or return its own input.
            or (target in CLONES and (crossing or _changes_strides(node)))
            or (is_dequant(node) and not _has_like_readers(node, partition))
            # Outside, it becomes a view.
            or (target == aten.permute_copy.default and _follows_our_convolution(node))
            or (target == BATCH_NORM and not _is_placed_batch_norm(node, partition, program))
            or (target == aten.convolution.default and not _owns_its_weights(node, partition))
            or (target == aten.convolution.default and _loses_its_weight(node, program))
        ):
            yield node


def _can_cross(tensor: Node, node: Node) -> bool:
    """The delegate does not look for channels-last behind a quantizer."""
    if is_quant(node) or is_dequant(node):
        return is_default(value(tensor))
    return can_cross(value(tensor))


def _has_like_readers(dequantize: Node, partition: Collection[Node]) -> bool:
    """When one reader needs another layout, the delegate gives that to them all."""
    if value(dequantize).dim() != 4 or len(dequantize.users) == 1:
        return True
    readers = {operator_of(user) if user in partition else None for user in dequantize.users}
    return readers in ({aten.convolution.default}, {aten.linear.default})


def _changes_strides(node: Any) -> bool:
    return not same_sizes(value(node.args[0]).stride(), value(node).stride())


def _follows_our_convolution(permutation: Node) -> bool:
    source = permutation.all_input_nodes[0]
    return convolution_packed in map(operator_of, source.all_input_nodes)


def _is_placed_batch_norm(node: Any, partition: Collection[Node], program: ExportedProgram) -> bool:
    """With no layer to fold it into, the delegate makes a convolution of it, in other ranks."""
    layer = node.args[0]
    is_folded = layer in partition and FuseBatchNormPass.can_fuse(layer, node, program)
    return is_folded or value(layer).dim() == 4


def _owns_its_weights(convolution: Node, partition: Collection[Node]) -> bool:
    """The delegate rearranges a stored tensor once, for the first call that reads it."""
    given = arguments(convolution)

    def reads_alike(reader: Node, name: str) -> bool:
        if operator_of(reader) != aten.convolution.default or value(reader).dim() != 4:
            return False
        other = arguments(reader)
        return all(other[each] == given[each] for each in (name, "transposed", "groups"))

    for name in ("weight", "bias"):
        if (operand := given[name]) is None:
            continue
        stored = operand.args[0] if is_dequant(operand) else operand
        readers = {*operand.users, *stored.users} - {operand, convolution}
        if not all(reads_alike(each, name) for each in readers if each in partition):
            return False
    return is_default(value(given["weight"])) and given["input"] != given["weight"]


def _loses_its_weight(convolution: Any, program: ExportedProgram) -> bool:
    """The delegate gives a 1-D window a second axis, and saves that where no such buffer may be."""
    weight = convolution.args[1]
    stored = weight.args[0] if is_dequant(weight) else weight
    name = program.graph_signature.inputs_to_buffers.get(stored.name)
    return value(weight).dim() == 3 and name in program.graph_signature.non_persistent_buffers
