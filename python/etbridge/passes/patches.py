"""Makes linear layers of the convolutions that XNNPACK runs faster as those."""

from collections.abc import Collection

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import value
from ..graph.patterns import Call, Editor, Rule, apply_rules
from ..graph.rewrite import insert
from ..weights.convolutions import Convolution, convolution_of

aten = torch.ops.aten

# A product with fewer inputs or outputs than this is too cheap to repay copying its windows.
_WIDE = 64


def convolutions_to_linear(
    program: ExportedProgram, state: Collection[str] = ()
) -> ExportedProgram:
    """Returns `program` with wide 1-D convolutions and patch embeddings as linear layers.

    XNNPACK transposes the input and the result of each 1-D convolution. Here a chain of them keeps
    its channels last, and each gathers its windows. `state` is as for `fold_constants`.
    """
    rule = Rule(Call((aten.conv1d.default, aten.conv2d.default)), _as_linear)
    return apply_rules(program, [rule], state)


def _as_linear(edit: Editor, node: Node) -> Node | None:
    conv = convolution_of(node, edit.constants)
    if conv is None or conv.filters.groups != 1 or not conv.channel_dim:
        return None
    data = edit.constants.get(conv.stored)
    if len(conv.stored.users) > 1 or data.dtype != torch.float32 or not data.is_contiguous():
        return None
    outputs = len(data)
    is_static = all(isinstance(size, int) for size in value(conv.x).shape[1:])
    # A delegate folds a batch norm into a convolution, for nothing.
    is_normalised = any("batch_norm" in str(user.target) for user in node.users)
    if not is_static or is_normalised or min(outputs, data[0].numel()) < _WIDE:
        return None
    is_1d = data.dim() == 3
    windows = _gather_windows(conv, edit.constants) if is_1d else _cut_patches(conv)
    if windows is None:
        return None
    matrix = data.mT if is_1d else data
    weight = edit.constants.derive("matrix", [conv.stored], lambda: matrix.reshape(outputs, -1))
    result = insert(node, aten.linear.default, windows, weight, conv.bias)
    # The activation comes before the transposition, which can then cancel against the next one.
    last = node
    while len(last.users) == 1 and _is_activation(user := next(iter(last.users))):
        result = insert(user, user.target, result, *user.args[1:], **user.kwargs)
        last = user
    order = [0, 2, 1] if is_1d else [0, 3, 1, 2]
    edit.replace(last, insert(last, aten.permute.default, result, order))
    return node


def _gather_windows(conv: Convolution, constants: Constants) -> Node | None:
    """The input as [batch, windows, taps * channels], unless that takes much more memory."""
    node, (outputs, channels, taps) = conv.node, value(conv.stored).shape
    window = conv.filters
    length, count = value(conv.x).shape[2], value(node).shape[2]
    if count * taps * channels > 2 * (length * channels + count * outputs):
        return None
    rows = insert(node, aten.permute.default, conv.x, [0, 2, 1])
    if window.padding[0]:
        rows = insert(node, aten.constant_pad_nd.default, rows, [0, 0, *window.padding], 0.0)
    index = (
        torch.arange(count)[:, None] * window.stride[0] + torch.arange(taps) * window.dilation[0]
    )
    if not index.flatten().equal(torch.arange(value(rows).shape[1])):
        stored = constants.derive(
            "windows", [], index.flatten, (count, taps, window.stride, window.dilation)
        )
        rows = insert(node, aten.index_select.default, rows, 1, stored)
    return insert(node, aten.reshape.default, rows, [-1, count, taps * channels])


def _cut_patches(conv: Convolution) -> Node | None:
    """The input as [batch, rows, columns, patch], if large windows tile it."""
    node, (_, channels, height, width) = conv.node, value(conv.stored).shape
    window = conv.filters
    rows, columns = value(node).shape[2:]
    tiles = (window.stride, window.padding, window.dilation) == ([height, width], [0] * 4, [1, 1])
    covers = value(conv.x).shape[2:] == (rows * height, columns * width)
    if not (tiles and covers and height * width >= _WIDE and value(conv.x).is_contiguous()):
        return None
    grid = insert(node, aten.reshape.default, conv.x, [-1, channels, rows, height, columns, width])
    patches = insert(node, aten.permute.default, grid, [0, 2, 4, 1, 3, 5])
    return insert(
        node, aten.reshape.default, patches, [-1, rows, columns, channels * height * width]
    )


def _is_activation(node: Node) -> bool:
    """Whether the call maps each element of its first argument, and reads no other tensor."""
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
    others = (*node.args[1:], *node.kwargs.values())
    return is_pointwise and not any(isinstance(x, Node | torch.memory_format) for x in others)
