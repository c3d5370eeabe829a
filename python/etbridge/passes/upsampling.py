"""Makes one transposed convolution of an upsampling and the convolution after it."""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, same_sizes, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..weights.convolutions import convolution_of

aten = torch.ops.aten


def fuse_upsampling(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with a transposed convolution for each 2-D one of an image that was doubled
    by repeating its pixels. Taps that read one pixel are summed, so 3x3 takes 4 products for 9.

    The weight grows by a row and a column. `state` is as for `fold_constants`.
    """
    return apply_rules(program, _RULES, state)


def _as_transposed(
    edit: Editor, node: Node, small: Node, border: Node | None = None
) -> Node | None:
    conv = convolution_of(node, edit.constants)
    if conv is None or conv.stride != [1, 1] or conv.dilation != [1, 1]:
        return None
    if min(conv.weight.shape[2:]) < 3 or (border and conv.padding != [0, 0]):
        return None
    # A small pixel of border is two large ones, which is one too many.
    padding = [-1, -1] if border else conv.padding
    crop = [taps - 1 - pad for taps, pad in zip(conv.weight.shape[2:], padding, strict=True)]
    if min(crop) < 0:
        return None
    if border:
        small = insert(node, aten.pad.default, small, [1, 1, 1, 1], "replicate")
    weight = edit.constants.derive("doubled", [conv.stored], lambda: _summed_taps(conv.weight))
    return insert(node, aten.conv_transpose2d.input, small, weight, conv.bias, [2, 2], crop)


def _summed_taps(weight: torch.Tensor) -> torch.Tensor:
    taps = weight.double().flip(2, 3).transpose(0, 1)
    shifted = [F.pad(taps, (i, 1 - i, j, 1 - j)) for i in (0, 1) for j in (0, 1)]
    return torch.stack(shifted).sum(0).float()


def _doubles(upsampling: Node) -> bool:
    given = arguments(upsampling)
    doubled = [2 * size for size in value(given["input"]).shape[2:]]
    exact = list(given["scale_factors"] or [2, 2]) == [2, 2]
    return exact and same_sizes(value(upsampling).shape[2:], doubled)


_DOUBLED = Call(aten.upsample_nearest2d.vec, named("small")).where(_doubles)
# Next to a doubled pixel, reflecting by one is replicating.
_BORDERED = Call(aten.pad.default, _DOUBLED, [1, 1, 1, 1], "reflect") | Call(
    aten.pad.default, _DOUBLED, [1, 1, 1, 1], "replicate"
)
_RULES = (Rule(Call(aten.conv2d.default, _DOUBLED | _BORDERED.named("border")), _as_transposed),)
