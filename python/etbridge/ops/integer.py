"""The products of 8-bit integers, their layouts, and the sizes of their workspaces.

Stored programs depend on all three, which docs/integer.md has.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch._prims_common import suggest_memory_format

from .convolution import Filters, last_first
from .declare import declare_operator
from .epilogue import finish
from .packed import PackedWeight, from_panels, from_words, to_panels, to_words

# The most terms of a sum, which then fits in 32 bits.
MOST_TERMS = 65_536
# The most taps of a depthwise or dilated window, and the most lines of any other.
MOST_LINES = 1024
# The terms of a step of the kernel, and the most of a run of 4-bit weights.
_STEP, _RUN = 8, 32
# The bytes by which a workspace can start at a cache line, and be read past its end.
_SLACK = 128


class DynamicWeight(NamedTuple):
    """The arguments that `linear_dynamic` takes after its first, in their order."""

    weight: torch.Tensor
    scale: torch.Tensor
    zero_point: torch.Tensor | None
    bits: int
    group_size: int
    row_sums: torch.Tensor

    def as_packed(self, columns: int) -> PackedWeight:
        """The same tensors as `embedding_packed` takes them, if no group is short."""
        return PackedWeight(*self[:5], len(self.row_sums), columns)


class Scheme(NamedTuple):
    """How `linear_dynamic` quantizes its input: the arguments after the weight, in their order.

    Attributes:
        name: `symmetric` or `asymmetric`, and then `_tensor` or `_row`; or `symmetric_32`. With
            `_narrow` after that, the input is scaled in its own dtype.
        range: the least and the greatest code, within int8.
        eps: the least scale.
    """

    name: str
    range: list[int]
    eps: float

    def round(self, x: torch.Tensor) -> torch.Tensor:
        """What `x` stands for once it is quantized, in float32."""
        (mapping, block, *narrow), (least, most) = self.name.split("_"), self.range
        depth, precision = x.shape[-1], x.dtype if narrow else torch.float32
        if x.numel() == 0:
            return x.float()
        blocks = F.pad(x, (0, -depth % _RUN)) if block == "32" else x
        sizes = blocks.shape
        blocks = blocks.reshape(-1, {"tensor": x.numel(), "row": depth, "32": _RUN}[block])
        low, high = blocks.amin(1, True).clamp(max=0), blocks.amax(1, True).clamp(min=0)
        if mapping == "symmetric":
            scale = (torch.maximum(-low, high) / ((most - least) / 2)).clamp(min=self.eps)
            zero = torch.full_like(scale, int((most + least + 1) / 2))
        else:
            scale = ((high - low) / (most - least)).clamp(min=self.eps)
            zero = (least - (low / scale).round()).clamp(least, most)
        scale, zero = scale.float(), zero.float()
        codes = ((blocks * (1 / scale).to(precision)).round() + zero).clamp(least, most)
        return ((codes - zero) * scale).reshape(sizes)[..., :depth]


def serves_groups(bits: int, group_size: int, columns: int) -> bool:
    """Whether `linear_dynamic` takes weights in such groups."""
    is_whole = group_size >= columns or group_size % _STEP == 0
    return is_whole and (bits == 4 or min(group_size, columns) <= MOST_TERMS)


def for_dynamic(packed: PackedWeight, columns: int | None = None) -> DynamicWeight:
    """Integers from `pack_weight`, laid out for `linear_dynamic`.

    With fewer `columns` than they have, the last group is cut short.
    """
    columns = packed.columns if columns is None else columns
    # A vocabulary in floats would be four times the table.
    parts = (packed.panels(first, 256) for first in range(0, max(len(packed.weight), 1), 256))
    row_sums = torch.cat([part.dequantize()[:, :columns].double().sum(1) for part in parts])
    if packed.bits == 4:
        words = packed.weight[:, : -(-columns // _STEP)].clone()
    else:
        words = to_panels(to_words(from_panels(packed.weight, packed.rows)[:, :columns], 8))
    return DynamicWeight(words, *packed[1:5], row_sums.float())


def _empty_dynamic(x: torch.Tensor, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
    weight, scheme, depth = DynamicWeight(*arguments[:6]), Scheme(*arguments[6:9]), x.shape[-1]
    run = weight.group_size
    if weight.bits == 4 or "_32" in scheme.name:
        run = _RUN if run >= depth else math.gcd(run, _RUN)
    row = 16 * (-(-depth // _STEP) + -(-depth // run) + 1)
    workspace = x.new_empty([math.prod(x.shape[:-1]) * row + _SLACK], dtype=torch.uint8)
    return x.new_empty([*x.shape[:-1], weight.row_sums.shape[0]]), workspace


@declare_operator(
    "etbridge::linear_dynamic.out(Tensor input, Tensor weight, Tensor scale, Tensor? zero_point,"
    " int bits, int group_size, Tensor row_sums, str scheme, int[] range, float eps, Tensor? bias,"
    " Tensor? residual, str activation, float[] parameters, Tensor? gate, *,"
    " Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))",
    fake=_empty_dynamic,
)
def linear_dynamic(x: torch.Tensor, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
    weight, scheme = DynamicWeight(*arguments[:6]), Scheme(*arguments[6:9])
    (bias, *epilogue), (out, workspace) = arguments[9:], _empty_dynamic(x, *arguments)
    sums = F.linear(scheme.round(x), weight.as_packed(x.shape[-1]).dequantize())
    sums = sums if bias is None else sums + bias.float()
    return out.copy_(finish(sums, *epilogue)), workspace.zero_()


class Requantization(NamedTuple):
    """The last arguments of a static layer, which computes in whole numbers, in their order.

        out = clamp(round(sum((input - input_zero_point) * weight) * scale + bias) + zero_point)

    `scale` and `bias` are float32, one for each channel, and already divided by the out's scale.
    """

    scale: torch.Tensor
    bias: torch.Tensor
    input_zero_point: int
    zero_point: int
    min: int
    max: int

    def apply(self, sums: torch.Tensor) -> torch.Tensor:
        """For `sums` whose last dimension is the channels."""
        # The product is exact in float64, as in a fused multiply-add.
        scaled = (sums.float().double() * self.scale + self.bias).float()
        return (scaled.round() + self.zero_point).clamp(self.min, self.max)


class Window(NamedTuple):
    """The arguments that follow the weight and its sums in `convolution_int8`, in their order."""

    kernel_size: list[int]
    stride: list[int]
    padding: list[int]  # All the starts, and then all the ends.
    dilation: list[int]
    groups: int

    def filters(self, channels: int) -> Filters:
        kernel_size, stride, padding, dilation, groups = self
        return Filters(channels, kernel_size, stride, padding, "zeros", dilation, groups, "direct")

    def lines(self, inputs: int, channels: int) -> int:
        """In how many pieces the kernel reads a patch."""
        is_apart = self.dilation[-1] > 1 or self.filters(channels).is_depthwise(inputs)
        return math.prod(self.kernel_size if is_apart else self.kernel_size[:-1])

    def serves(self, sizes: Sequence[int]) -> bool:
        """Whether a weight of PyTorch's `sizes` is within the kernel's limits."""
        lines = self.lines(sizes[1] * self.groups, sizes[0])
        return lines <= MOST_LINES and math.prod(sizes[1:]) <= MOST_TERMS

    def pack(self, codes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The `weight` and `weight_sums` for int8 `codes` of PyTorch's sizes."""
        channels, inputs = len(codes), codes.shape[1] * self.groups
        sums = codes.flatten(1).sum(1, dtype=torch.int32)
        if self.filters(channels).is_depthwise(inputs):
            return to_panels(codes.flatten(1)), sums
        lines = codes.movedim(1, -1).flatten(1).unflatten(1, (self.lines(inputs, channels), -1))
        words = to_words(F.pad(lines, (0, -lines.shape[2] % _STEP)).flatten(1), 8)
        return torch.cat([*map(to_panels, words.chunk(self.groups))]), sums

    def unpack(self, panels: torch.Tensor, inputs: int, channels: int) -> torch.Tensor:
        """The inverse of `pack`."""
        sizes = channels, *self.kernel_size, inputs // self.groups
        if self.filters(channels).is_depthwise(inputs):
            return from_panels(panels, channels).reshape(sizes).movedim(-1, 1)
        words = [from_panels(each, channels // self.groups) for each in panels.chunk(self.groups)]
        count = self.lines(inputs, channels)
        lines: torch.Tensor = from_words(torch.cat(words), 8).unflatten(1, (count, -1))
        return lines[..., : math.prod(sizes[1:]) // count].reshape(sizes).movedim(-1, 1)


def pack_int8(codes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The `weight` and `weight_sums` of `linear_int8`, for a matrix of int8."""
    return to_panels(to_words(codes, 8)), codes.sum(1, dtype=torch.int32)


def _empty_rows(
    x: torch.Tensor, weight: torch.Tensor, weight_sums: torch.Tensor, *_: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    workspace = x.new_empty([2 * x.numel() + _SLACK], dtype=torch.uint8)
    return x.new_empty([*x.shape[:-1], weight_sums.shape[0]]), workspace


_REQUANTIZATION = (
    "Tensor scale, Tensor bias, int input_zero_point, int zero_point, int min, int max, *,"
    " Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))"
)


@declare_operator(
    f"etbridge::linear_int8.out(Tensor input, Tensor weight, Tensor weight_sums, {_REQUANTIZATION}",
    fake=_empty_rows,
)
def linear_int8(
    x: torch.Tensor, weight: torch.Tensor, weight_sums: torch.Tensor, *arguments: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    requantization, (out, workspace) = (
        Requantization(*arguments),
        _empty_rows(x, weight, weight_sums),
    )
    codes = from_words(from_panels(weight, len(weight_sums)), 8)[:, : x.shape[-1]]
    sums = F.linear(x.double() - requantization.input_zero_point, codes.double())
    return out.copy_(requantization.apply(sums)), workspace.zero_()


def _empty_images(
    x: torch.Tensor, weight: torch.Tensor, weight_sums: torch.Tensor, *arguments: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    filters, rank = Window(*arguments[:5]).filters(weight_sums.shape[0]), x.dim() - 2
    sizes, order = filters.result_sizes(x.shape), suggest_memory_format(x)
    out = torch.empty(sizes, dtype=x.dtype, device=x.device, memory_format=order)
    padded = (x.shape[2 + dim] + sum(filters.padding[dim::rank]) for dim in range(rank))
    size = 1 if filters.is_depthwise(x.shape[1]) else 2
    workspace = size * x.shape[0] * x.shape[1] * math.prod(padded) + _SLACK
    return out, x.new_empty([workspace], dtype=torch.uint8)


@declare_operator(
    "etbridge::convolution_int8.out(Tensor input, Tensor weight, Tensor weight_sums,"
    " int[] kernel_size, int[] stride, int[] padding, int[] dilation, int groups,"
    f" {_REQUANTIZATION}",
    fake=_empty_images,
)
def convolution_int8(
    x: torch.Tensor, weight: torch.Tensor, weight_sums: torch.Tensor, *arguments: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    window, requantization = Window(*arguments[:5]), Requantization(*arguments[5:])
    out, workspace = _empty_images(x, weight, weight_sums, *arguments)
    image = F.pad(x.double() - requantization.input_zero_point, last_first(window.padding))
    codes = window.unpack(weight, x.shape[1], len(weight_sums)).double()
    slide = window.stride, [0], window.dilation, False, [0], window.groups
    sums = torch.convolution(image, codes, None, *slide)
    return out.copy_(requantization.apply(sums.movedim(1, -1)).movedim(-1, 1)), workspace.zero_()
