"""The convolution on packed weights, their layouts, and the size of its workspace.

Stored programs depend on all three, and a test holds them against the kernel.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch._prims_common import suggest_memory_format

from .declare import declare_operator
from .epilogue import finish
from .packed import PANEL, PackedWeight, from_panels, to_panels

# The outputs along a tile of each of Winograd's algorithms.
SIDES = {"winograd2": 2, "winograd4": 4}
# The points at which each evaluates, besides infinity.
_POINTS: dict[int, list[float]] = {
    2: [0, 1, -1],
    4: [0, math.sqrt(0.5), -math.sqrt(0.5), math.sqrt(2), -math.sqrt(2)],
}
# The most tiles that the kernel has in its workspace at a time.
_MOST_TILES = 64


def last_first(padding: Sequence[int]) -> list[int]:
    """All the starts and then all the ends, in the order that `F.pad` takes."""
    rank = len(padding) // 2
    return [padding[end + dim] for dim in reversed(range(rank)) for end in (0, rank)]


class Filters(NamedTuple):
    """The arguments that follow the weight in a call, in their order."""

    channels: int
    kernel_size: list[int]
    stride: list[int]
    padding: list[int]  # All the starts, and then all the ends.
    padding_mode: str
    dilation: list[int]
    groups: int
    algorithm: str

    @property
    def is_transposed(self) -> bool:
        return self.algorithm == "transposed"

    def is_depthwise(self, inputs: int) -> bool:
        return 1 < self.groups == inputs == self.channels and not self.is_transposed

    def matrices(self, inputs: int) -> tuple[int, int, int]:
        """How many matrices the packed weights are for so many channels, their rows and depth."""
        if side := SIDES.get(self.algorithm):
            return (side + 2) ** 2, self.channels, inputs
        sets = 1 if self.is_depthwise(inputs) else self.groups
        return sets, self.channels // sets, math.prod(self.kernel_size) * inputs // self.groups

    def packed_dtype(self, inputs: int, dtype: torch.dtype) -> torch.dtype:
        return torch.float32 if self.algorithm in SIDES or self.is_depthwise(inputs) else dtype

    def packed_bytes(self, inputs: int, dtype: torch.dtype) -> int:
        sets, rows, depth = self.matrices(inputs)
        return sets * (rows + -rows % PANEL) * depth * self.packed_dtype(inputs, dtype).itemsize

    def as_matrices(self, weight: torch.Tensor) -> torch.Tensor:
        """Those of a weight that has PyTorch's sizes."""
        grouped = weight.unflatten(0, (self.groups, -1))
        grouped = grouped.transpose(1, 2) if self.is_transposed else grouped
        inputs = self.groups * grouped.shape[2]
        if side := SIDES.get(self.algorithm):
            factors = _factors(side)
            matrices = torch.einsum("ay,bx,oiyx->aboi", factors, factors, weight.double())
        else:
            matrices = grouped.movedim(2, -1)
        return matrices.reshape(self.matrices(inputs))

    def pack(self, weight: torch.Tensor) -> torch.Tensor:
        """The panels of a weight of floats that has PyTorch's sizes."""
        inputs = len(weight) if self.is_transposed else self.groups * weight.shape[1]
        matrices = self.as_matrices(weight).to(self.packed_dtype(inputs, weight.dtype))
        return torch.cat([*map(to_panels, matrices)])

    def unpack(self, panels: torch.Tensor, inputs: int) -> torch.Tensor:
        """The inverse of `pack`, but for the rounding of Winograd's weights."""
        sets, rows, _ = self.matrices(inputs)
        matrices = torch.stack([from_panels(each, rows) for each in panels.chunk(sets)])
        if side := SIDES.get(self.algorithm):
            inverse = _factors(side).pinverse()
            points = matrices.double().unflatten(0, (side + 2, -1))
            return torch.einsum("ya,xb,aboi->oiyx", inverse, inverse, points).float()
        sizes = self.groups, -1, *self.kernel_size, inputs // self.groups
        grouped = matrices.reshape(sizes).movedim(-1, 2)
        return (grouped.transpose(1, 2) if self.is_transposed else grouped).flatten(0, 1)

    def result_sizes(self, sizes: Sequence[Any]) -> list[Any]:
        pixels = [
            (size - 1) * stride + reach + 1 - start - end
            if self.is_transposed
            else (size + start + end - reach - 1) // stride + 1
            for size, (reach, stride, start, end) in zip(sizes[2:], self._slides(), strict=True)
        ]
        return [sizes[0], self.channels, *pixels]

    def workspace(self, sizes: Sequence[Any], dtype: torch.dtype) -> Any:
        """The floats that a call needs for an input of these sizes, which may be symbols."""
        if side := SIDES.get(self.algorithm):
            inputs, outputs = (-(-count // PANEL) for count in (sizes[1], self.channels))
            tiles = math.prod((size + side - 1) // side for size in self.result_sizes(sizes)[2:])
            vectors = (side + 2) ** 2 * (inputs + max(inputs, outputs)) + 2
            return (vectors * torch.sym_min(tiles, _MOST_TILES) + 1) * PANEL
        margins = [
            sum(max(reach - each, 0) // stride if self.is_transposed else each for each in ends)
            for reach, stride, *ends in self._slides()
        ]
        margins = [0] * len(margins) if self.padding_mode == "skipped" else margins
        skips_padding = self.is_depthwise(sizes[1]) and self.padding_mode == "zeros"
        if dtype == torch.float32 and (skips_padding or not any(margins)):
            return 0
        padded = (size + margin for size, margin in zip(sizes[2:], margins, strict=True))
        floats = sizes[0] * sizes[1] * math.prod(padded)
        # Unless it is empty, it has room to start at a cache line.
        return floats + PANEL * torch.sym_min(floats, 1)

    def _slides(self) -> list[tuple[int, int, int, int]]:
        """For each dimension: the distance of the outer taps, the stride, and both paddings."""
        rank = len(self.kernel_size)
        pairs = zip(self.kernel_size, self.dilation, strict=True)
        reaches = [(taps - 1) * gap for taps, gap in pairs]
        return list(
            zip(reaches, self.stride, self.padding[:rank], self.padding[rank:], strict=True)
        )


def _factors(side: int) -> torch.Tensor:
    """What three neighbouring weights count for at each of Winograd's points."""
    points = _POINTS[side]
    finite = [
        [point**power / math.prod(point - x for x in points if x != point) for power in range(3)]
        for point in points
    ]
    return torch.tensor([*finite, [0, 0, 1]], dtype=torch.float64)


def _float_panels(weight: Sequence[torch.Tensor], depth: int) -> torch.Tensor:
    """The panels that a list of one tensor is, or that codes and their tables stand for."""
    if len(weight) == 1:
        return weight[0]
    (codes, scale), zero_point = weight[:2], next(iter(weight[2:]), None)
    bits = 4 if codes.dtype == torch.int32 else 8
    group_size = depth // scale.shape[1] if scale.dim() > 1 else depth
    packed = PackedWeight(codes, scale, zero_point, bits, group_size, PANEL * len(codes), depth)
    return to_panels(packed.dequantize())


def _empty_results(
    x: torch.Tensor, weight: list[torch.Tensor], *arguments: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    filters = Filters(*arguments[:-4])
    sizes, order = filters.result_sizes(x.shape), suggest_memory_format(x)
    out = torch.empty(sizes, dtype=x.dtype, device=x.device, memory_format=order)
    return out, x.new_empty([filters.workspace(x.shape, x.dtype)], dtype=torch.float32)


@declare_operator(
    "etbridge::convolution_packed.out(Tensor input, Tensor[] weight, int channels,"
    " int[] kernel_size, int[] stride, int[] padding, str padding_mode, int[] dilation, int groups,"
    " str algorithm, Tensor? bias, Tensor? residual, str activation, float[] parameters, *,"
    " Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))",
    fake=_empty_results,
)
def convolution_packed(
    x: torch.Tensor, parts: list[torch.Tensor], *arguments: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    filters, (bias, *epilogue) = Filters(*arguments[:-4]), arguments[-4:]
    out, workspace = _empty_results(x, parts, *arguments)
    panels = _float_panels(parts, filters.matrices(x.shape[1])[2])
    rank, weight = x.dim() - 2, filters.unpack(panels, x.shape[1]).float()
    pad = last_first(filters.padding)
    window = filters.stride, [0], filters.dilation, filters.is_transposed, [0], filters.groups
    if filters.is_transposed:
        sums = F.pad(torch.convolution(x.float(), weight, None, *window), [-each for each in pad])
    else:
        mode = "constant" if filters.padding_mode in ("zeros", "skipped") else filters.padding_mode
        sums = torch.convolution(F.pad(x.float(), pad, mode), weight, None, *window)
    sums = sums if bias is None else sums + bias.float().view(-1, *[1] * rank)
    return out.copy_(finish(sums, *epilogue)), workspace.zero_()
