"""Makes a packed convolution of one whose weight is quantized."""

import math
from dataclasses import replace

import torch
from torch.fx import Node

from ..graph.nodes import value
from ..graph.patterns import Editor
from ..graph.rewrite import cast, insert
from ..ops.packed import PANEL, to_panels
from .affine import Affine, UnpackableError
from .convolutions import Convolution
from .steps import mergeable_steps_after

aten = torch.ops.aten

# A weight whose scales the kernel cannot take is stored as floats, if those are so few bytes.
_FEW_BYTES = 1 << 16


def packed_convolution(edit: Editor, conv: Convolution, weight: Affine) -> Node:
    """The result of `conv`, whose weight is `weight`, from a call that widens none of that whole.
    Raises `UnpackableError`."""
    conv = _with_small_workspace(conv)
    node, filters, constants, sources = conv.node, conv.filters, edit.constants, [conv.stored]
    sets, rows, _ = filters.matrices(conv.inputs)
    form = filters.algorithm, filters.groups

    def stacked(matrices: torch.Tensor) -> torch.Tensor:
        """Each matrix has whole panels. A copy of its last row changes no table's groups."""
        return matrices[:, torch.arange(rows + -rows % PANEL).clamp(max=rows - 1)].flatten(0, 1)

    weight = weight.rearranged(lambda each: stacked(filters.as_matrices(each)))
    is_small = filters.packed_bytes(conv.inputs, torch.float32) <= _FEW_BYTES
    # A depthwise window has few weights, and its kernel takes only floats.
    in_floats = filters.is_depthwise(conv.inputs) or (is_small and weight.has_no_groups())
    if weight.has_no_groups() and not in_floats:
        weight, factors = _without_input_scales(weight, sets, math.prod(filters.kernel_size))
        factors = factors.reshape(-1, *[1] * len(filters.kernel_size))
        stored = constants.derive("factors", sources, factors.detach, form)
        # In 16 bits, the scaled input would lose its small values.
        x = cast(node, conv.x, torch.float32)
        conv = replace(conv, x=insert(node, aten.mul.Tensor, x, stored))
    # Less zero points that change at every column, the codes take 9 bits, which bf16 has room for.
    in_halves = weight.has_no_groups() and not in_floats

    may_scale = len(conv.stored.users) == 1 and not in_halves
    steps = mergeable_steps_after(node, conv.channel_dim, conv.bias, may_scale, constants, sources)
    if steps:
        weight = weight.times(stacked(steps.scale.float().view(sets, rows, 1)))
        conv = replace(conv, bias=steps.bias(conv.bias, constants))
        sources += steps.sources
    parts: tuple[torch.Tensor | None, ...]
    if in_floats or in_halves:
        parts = (to_panels(weight.dequantize().to(torch.bfloat16 if in_halves else torch.float32)),)
    else:
        parts = weight.packed()[:3]
    tables = constants.derive_all("filters", sources, parts, (*form, steps and steps.details))
    if steps:
        steps.remove(edit)
    return cast(node, conv.packed_call([*filter(None, tables)]), value(node).dtype)


def _with_small_workspace(conv: Convolution) -> Convolution:
    """The same with the padding before it, which is skipped if it dwarfs the input."""
    conv = conv.with_its_padding()
    filters = conv.filters
    may_skip = filters.algorithm == "direct" and not filters.is_depthwise(conv.inputs)
    if may_skip and filters.padding_mode == "zeros" and conv.pads_too_much():
        return replace(conv, filters=filters._replace(padding_mode="skipped"))
    return conv


def _without_input_scales(weight: Affine, sets: int, taps: int) -> tuple[Affine, torch.Tensor]:
    """The whole numbers of `sets` stacked matrices, and the scale of each input channel."""
    scales = weight.spread(weight.scales).unflatten(0, (sets, -1)).unflatten(2, (taps, -1))
    if not (scales == scales[:, :1, :1]).all():
        raise UnpackableError("its scale changes at every column, and is not one for each input")
    whole = replace(weight, scales=torch.ones(1, 1))
    if not torch.equal(numbers := whole.dequantize(), numbers.bfloat16().float()):
        raise UnpackableError("its values take more than 9 bits once its zero points are taken off")
    if whole.has_no_groups():
        whole = whole.symmetric_by_row() or whole
    return whole, scales[:, 0, 0]
