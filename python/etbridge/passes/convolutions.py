"""Gives a convolution a cheaper form where it has one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import arguments, same_sizes, value
from ..graph.rewrite import allow_any_strides, editable, insert, tidy

aten = torch.ops.aten

# A product with fewer inputs or outputs than this is too cheap to repay copying its windows.
_WIDE = 64


@dataclass(frozen=True)
class _Convolution:
    """One in f32, of a batch, in one group, whose weight is stored for it alone."""

    node: Node
    x: Node
    weight: torch.Tensor
    bias: Node | None
    stride: list[int]
    padding: list[int]
    dilation: list[int]


def convolutions_to_linear(
    program: ExportedProgram, state: Collection[str] = ()
) -> ExportedProgram:
    """Returns `program` with wide 1-D convolutions and patch embeddings as linear layers.

    XNNPACK transposes the input and the result of each 1-D convolution. Here a chain of them keeps
    its channels last, and each gathers its windows. `state` is as for `fold_constants`.
    """
    return _rewrite_convolutions(program, state, _as_linear)


def fuse_upsampling(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with a transposed convolution for each 2-D one of an image that was doubled
    by repeating its pixels. Taps that read one pixel are summed, so 3x3 takes 4 products for 9.

    The weight grows by a row and a column. `state` is as for `fold_constants`.
    """
    return _rewrite_convolutions(program, state, _as_transposed)


def _rewrite_convolutions(
    program: ExportedProgram,
    state: Collection[str],
    edit: Callable[[_Convolution, Constants], bool],
) -> ExportedProgram:
    program = editable(program)
    constants = Constants(program, state)
    changed = False
    for node in list(program.graph.nodes):
        if found := _match(node, constants):
            changed |= edit(found, constants)
    if changed:
        allow_any_strides(program.graph)
        constants.drop_unused()
    return tidy(program)


def _match(node: Node, constants: Constants) -> _Convolution | None:
    if node.target not in (aten.conv1d.default, aten.conv2d.default):
        return None
    given = arguments(node)
    x, weight = given["input"], given["weight"]
    stored = weight.op == "placeholder" and weight in constants.sources and len(weight.users) == 1
    if not stored or given["groups"] != 1 or value(node).dtype != torch.float32:
        return None
    if value(x).dim() != value(weight).dim() or not value(weight).is_contiguous():
        return None
    rank = value(x).dim() - 2
    lists = [list(given[name] * rank)[:rank] for name in ("stride", "padding", "dilation")]
    return _Convolution(node, x, constants.get(weight), given["bias"], *lists)


def _as_linear(conv: _Convolution, constants: Constants) -> bool:
    node, outputs = conv.node, conv.weight.shape[0]
    is_static = all(isinstance(size, int) for size in value(conv.x).shape[1:])
    # A delegate folds a batch norm into a convolution, for nothing.
    is_normalised = any("batch_norm" in str(user.target) for user in node.users)
    if not is_static or is_normalised or min(outputs, conv.weight[0].numel()) < _WIDE:
        return False
    is_1d = len(conv.stride) == 1
    windows = _gather_windows(conv, constants) if is_1d else _cut_patches(conv)
    if windows is None:
        return False
    matrix = (conv.weight.mT if is_1d else conv.weight).reshape(outputs, -1)
    weight = constants.add(f"{node.name}_matrix", matrix.contiguous())
    result = insert(node, aten.linear.default, windows, weight, conv.bias)
    # The activation comes before the transposition, which can then cancel against the next one.
    while len(node.users) == 1 and _is_activation(user := next(iter(node.users))):
        result = insert(user, user.target, result, *user.args[1:], **user.kwargs)
        node = user
    order = [0, 2, 1] if is_1d else [0, 3, 1, 2]
    node.replace_all_uses_with(insert(node, aten.permute.default, result, order))
    return True


def _gather_windows(conv: _Convolution, constants: Constants) -> Node | None:
    """The input as [batch, windows, taps * channels], unless that takes much more memory."""
    node, (outputs, channels, taps) = conv.node, conv.weight.shape
    length, count = value(conv.x).shape[2], value(node).shape[2]
    if count * taps * channels > 2 * (length * channels + count * outputs):
        return None
    rows = insert(node, aten.permute.default, conv.x, [0, 2, 1])
    if conv.padding[0]:
        rows = insert(node, aten.constant_pad_nd.default, rows, [0, 0, *conv.padding * 2], 0.0)
    index = torch.arange(count)[:, None] * conv.stride[0] + torch.arange(taps) * conv.dilation[0]
    if not index.flatten().equal(torch.arange(value(rows).shape[1])):
        stored = constants.add(f"{node.name}_windows", index.flatten())
        rows = insert(node, aten.index_select.default, rows, 1, stored)
    return insert(node, aten.reshape.default, rows, [-1, count, taps * channels])


def _cut_patches(conv: _Convolution) -> Node | None:
    """The input as [batch, rows, columns, patch], if large windows tile it."""
    node, (_, channels, height, width) = conv.node, conv.weight.shape
    rows, columns = value(node).shape[2:]
    tiles = (conv.stride, conv.padding, conv.dilation) == ([height, width], [0, 0], [1, 1])
    covers = value(conv.x).shape[2:] == (rows * height, columns * width)
    if not (tiles and covers and height * width >= _WIDE and value(conv.x).is_contiguous()):
        return None
    grid = insert(node, aten.reshape.default, conv.x, [-1, channels, rows, height, columns, width])
    patches = insert(node, aten.permute.default, grid, [0, 2, 4, 1, 3, 5])
    return insert(node, aten.reshape.default, patches, [-1, rows, columns, conv.weight[0].numel()])


def _is_activation(node: Node) -> bool:
    """Whether the call maps each element of its first argument, and reads no other tensor."""
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
    others = (*node.args[1:], *node.kwargs.values())
    return is_pointwise and not any(isinstance(x, Node | torch.memory_format) for x in others)


def _as_transposed(conv: _Convolution, constants: Constants) -> bool:
    node, x, padding = conv.node, conv.x, conv.padding
    if conv.stride != [1, 1] or conv.dilation != [1, 1] or min(conv.weight.shape[2:]) < 3:
        return False
    # Next to a doubled pixel, reflecting by one is replicating.
    replicates = padding == [0, 0] and _is_border_of_one(x)
    if replicates:
        x, padding = (
            arguments(x)["self"],
            [-1, -1],
        )  # A small pixel is two large ones: one too many.
    if (small := _undoubled(x)) is None:
        return False
    crop = [taps - 1 - pad for taps, pad in zip(conv.weight.shape[2:], padding, strict=True)]
    if min(crop) < 0:
        return False
    if replicates:
        small = insert(node, aten.pad.default, small, [1, 1, 1, 1], "replicate")
    taps = conv.weight.double().flip(2, 3).transpose(0, 1)
    shifted = [F.pad(taps, (i, 1 - i, j, 1 - j)) for i in (0, 1) for j in (0, 1)]
    weight = constants.add(f"{node.name}_doubled", torch.stack(shifted).sum(0).float().contiguous())
    transposed = insert(node, aten.conv_transpose2d.input, small, weight, conv.bias, [2, 2], crop)
    node.replace_all_uses_with(transposed)
    return True


def _is_border_of_one(node: Node) -> bool:
    if node.target != aten.pad.default:
        return False
    given = arguments(node)
    return given["mode"] in ("reflect", "replicate") and list(given["pad"]) == [1, 1, 1, 1]


def _undoubled(node: Node) -> Node | None:
    if node.target != aten.upsample_nearest2d.vec:
        return None
    given: dict[str, Any] = arguments(node)
    doubled = [2 * size for size in value(given["input"]).shape[2:]]
    exact = list(given["scale_factors"] or [2, 2]) == [2, 2]
    return given["input"] if exact and same_sizes(value(node).shape[2:], doubled) else None
