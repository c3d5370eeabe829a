"""The operators that the delegate may have, and in which forms. All else runs on kernels.

An operator is listed once tests/xnnpack_operators.py draws calls of it, and they come out right.
A form must hold or fail alike before and after decomposition, so it says nothing of strides or of
partitions. Those are in partitions.py.
"""

import math
import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import torch
from executorch.backends.xnnpack.utils.quant_utils import is_dequant
from executorch.backends.xnnpack.utils.utils import normalize_pool2d_args
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from ..graph.nodes import arguments, is_tensor, operator_of, same_sizes, value

aten = torch.ops.aten
dim_order_ops = torch.ops.dim_order_ops

CLONES = (aten.clone.default, dim_order_ops._clone_dim_order.default)
BATCH_NORM = aten._native_batch_norm_legit_no_training.default
PRODUCTS = (aten.addmm.default, aten.convolution.default, aten.linear.default, aten.mm.default)
_NORMS = (BATCH_NORM, aten.native_group_norm.default, aten.native_layer_norm.default)
_FUSED_ACTIVATIONS = (aten.hardtanh.default, aten.relu.default)
_ROOTS = {aten.rsqrt.default, aten.sqrt.default}
_RESHAPES = (*CLONES, aten.view_copy.default)
_SELECTIONS = (*_RESHAPES, aten.permute_copy.default, aten.slice_copy.Tensor, operator.getitem)


@dataclass(frozen=True)
class Form:
    """What a call must be, beyond what ExecuTorch's partitioner asks of it."""

    holds: Callable[[Node], bool] = lambda node: True
    ranks: Collection[int] = range(7)  # Of the result.
    dtypes: Collection[torch.dtype] = (torch.float32, torch.float16)


def is_listed(node: Node) -> bool:
    """Whether the delegate computes this call rightly, and is not known to be slow at it."""
    target = operator_of(node)
    if target not in FORMS:
        return False
    form, result = FORMS[target], tree_leaves(node.meta["val"])[0]
    operands = (each.meta.get("val") for each in node.all_input_nodes)
    return (
        result.dtype in form.dtypes
        and result.dim() in form.ranks
        and all(getattr(each, "dtype", None) == result.dtype for each in operands)
        and form.holds(node)
        and not any(target == slow and holds(node) for slow, holds in SLOW)
    )


def _source(node: Node, through: Collection[Any]) -> Node:
    """The call's first operand, or that of the last of a run of `through` that leads to it."""
    source: Any = node.args[0]
    return _source(source, through) if operator_of(source) in through else source


def _are_floats(*numbers: Any) -> bool:
    """The delegate's file has no room for a bool or a NaN."""
    return all(type(each) in (int, float) and not math.isnan(each) for each in numbers)


def _has_a_range(node: Any) -> bool:
    least, most = (*node.args[1:], None, None)[:2]
    least, most = -math.inf if least is None else least, math.inf if most is None else most
    return _are_floats(least, most) and least < most


def _is_first_activation(node: Node) -> bool:
    """A layer has room for one fused activation, and a second would take its place."""
    return operator_of(_source(node, _RESHAPES)) not in _FUSED_ACTIVATIONS


def _is_plain_hardtanh(node: Node) -> bool:
    return len(node.args) != 2 and _has_a_range(node) and _is_first_activation(node)


def _follows_a_layer(node: Node) -> bool:
    """The delegate's sigmoid is NaN for huge finite numbers, such as those of a mask."""
    source: Any = _source(node, _SELECTIONS)
    if operator_of(source) == aten.mul.Tensor and is_tensor(source.args[1]):
        return value(source.args[1]).dim() == 0 and _follows_a_layer(source)
    return operator_of(source) in (*PRODUCTS, *_NORMS) or is_dequant(source)


def _has_a_bias_for_each_output(node: Node) -> bool:
    given = arguments(node)
    weight, bias = value(given["weight"]), given["bias"]
    return weight.dim() == 2 and (bias is None or same_sizes(value(bias).shape, weight.shape[:1]))


def _is_plain_addmm(node: Node) -> bool:
    """The delegate ignores the factors, and reads the addend as one row."""
    given = arguments(node)
    is_a_row = same_sizes(value(given["self"]).shape, value(node).shape[1:])
    return is_a_row and given["alpha"] == given["beta"] == 1


def _is_plain_convolution(node: Node) -> bool:
    given = arguments(node)
    axes = value(node).dim() - 2
    stride, extra = given["stride"], given["output_padding"]
    return all(len(given[name]) in (1, axes) for name in ("stride", "padding", "dilation")) and (
        all(a < b for a, b in zip(extra * 2, stride * 2, strict=False))
    )


def _is_plain_batch_norm(node: Node) -> bool:
    """The delegate fails on one with no factors, after another, and after a transposed convolution
    with groups."""
    layer = _source(node, (*CLONES, operator.getitem))
    if operator_of(layer) == aten.convolution.default:
        before = arguments(layer)
        if before["transposed"] and before["groups"] > 1:
            return False
    return operator_of(layer) != BATCH_NORM and len(node.all_input_nodes) == 5


def _is_plain_pool(node: Node) -> bool:
    is_max = operator_of(node) == aten.max_pool2d.default
    window, _, _, _ = normalize_pool2d_args(node, has_dilation=is_max)
    return bool(math.prod(window) > 1)


def _scales_by_its_sizes(node: Node) -> bool:
    """The delegate takes the scale from the two sizes, where PyTorch takes the given one."""
    given = arguments(node)
    if given["scale_factors"] is None or given["align_corners"]:
        return True
    before = value(given["input"]).shape[2:]
    scaled = [size * factor for size, factor in zip(before, given["scale_factors"], strict=True)]
    return scaled == list(value(node).shape[2:])


def _is_not_dropped(view: Any) -> bool:
    """The delegate drops a view after a linear layer if the bounds of their sizes are equal."""
    before, after = value(view.args[0]).shape, value(view).shape
    is_alike = len(before) == len(after) and same_sizes(before[-1:], after[-1:])
    is_static = all(isinstance(size, int) for size in after)
    return is_static or not is_alike or operator_of(_source(view, CLONES)) not in PRODUCTS


def _starts_inside(node: Node) -> bool:
    given = arguments(node)
    size = value(given["self"]).shape[given["dim"]]
    return len(node.args) > 1 and (given["start"] or 0) >= -size


# ExecuTorch also offers the operators below, which are not listed for these reasons:
# - cos, sin: NaN for large numbers.
# - exp, log, rsqrt, sqrt: wrong for NaN, zero, infinity or the largest numbers.
# - maximum, minimum: they drop a NaN.
# - max.dim: no call of it can be lowered.
# - clone: `edge_config` makes `_clone_dim_order` of it.
# - _to_dim_order_copy: the delegate loses track of the layout.
FORMS: dict[Any, Form] = {
    aten._softmax.default: Form(ranks=range(1, 7)),
    aten.abs.default: Form(),
    aten.add.Tensor: Form(),
    aten.addmm.default: Form(_is_plain_addmm),
    aten.avg_pool2d.default: Form(_is_plain_pool, ranks=[4]),
    aten.bmm.default: Form(),
    aten.cat.default: Form(),
    aten.ceil.default: Form(),
    aten.clamp.default: Form(_has_a_range),
    aten.constant_pad_nd.default: Form(lambda node: _are_floats(*node.args[2:])),
    aten.convolution.default: Form(_is_plain_convolution, ranks=[3, 4]),
    aten.div.Tensor: Form(),
    aten.elu.default: Form(),
    aten.floor.default: Form(),
    aten.gelu.default: Form(),
    aten.hardswish.default: Form(),
    aten.hardtanh.default: Form(_is_plain_hardtanh),
    aten.leaky_relu.default: Form(lambda node: _are_floats(*node.args[1:])),
    aten.linear.default: Form(_has_a_bias_for_each_output),
    aten.max_pool2d.default: Form(_is_plain_pool, ranks=[4]),
    aten.mean.dim: Form(),
    aten.mm.default: Form(),
    aten.mul.Tensor: Form(),
    aten.neg.default: Form(),
    aten.permute_copy.default: Form(ranks=range(1, 7)),
    aten.pow.Tensor_Scalar: Form(),
    aten.prelu.default: Form(ranks=[4]),
    aten.relu.default: Form(_is_first_activation),
    aten.sigmoid.default: Form(_follows_a_layer),
    aten.silu.default: Form(),
    aten.slice_copy.Tensor: Form(_starts_inside),
    aten.sub.Tensor: Form(),
    aten.tanh.default: Form(),
    aten.unsqueeze_copy.default: Form(),
    aten.upsample_bilinear2d.vec: Form(_scales_by_its_sizes),
    aten.view_copy.default: Form(_is_not_dropped, ranks=range(1, 7)),
    BATCH_NORM: Form(_is_plain_batch_norm),
    dim_order_ops._clone_dim_order.default: Form(),
}

# The calls that are right in the delegate and faster on kernels, each as an operator and a test.
SLOW: list[tuple[Any, Callable[[Node], bool]]] = [
    # The epsilon of a norm lies between two kernels, and would be a partition of its own.
    (aten.add.Tensor, lambda node: {operator_of(user) for user in node.users} <= _ROOTS),
]
