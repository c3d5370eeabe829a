"""Resizing through a filter, and sampling at the points of a grid."""

import itertools
import math

import torch
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored, Tolerance, tiled

aten = torch.ops.aten
RESIZES = ("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa")
Order = tuple[int, ...] | None


def images(*sizes: int, dtype: torch.dtype = torch.float32, last: bool = False) -> torch.Tensor:
    values = torch.randint(0, 256, (61,)) if dtype == torch.uint8 else torch.randn(61)
    layout = torch.channels_last if last else torch.contiguous_format
    return tiled(values, *sizes).to(dtype).contiguous(memory_format=layout)


def widened(x: torch.Tensor) -> torch.Tensor:
    return x.float() if x.element_size() == 2 else x


def tolerance(dtype: torch.dtype) -> Tolerance | None:
    if not dtype.is_floating_point:
        return None
    return Tolerance(torch.finfo(dtype).eps, 1e-13 if dtype == torch.float64 else 2e-5)


def resize(
    x: torch.Tensor,
    size: list[int],
    align: bool = False,
    scales: tuple[float | None, float | None] = (None, None),
    order: Order = None,
) -> None:
    for name in RESIZES:
        result = getattr(aten, name)(widened(x), size, align, *scales).to(x.dtype).contiguous()
        arguments: list[Arg] = [x, size, align, *scales]
        cases.add(f"aten::{name}.out", arguments, Stored(result, order), tolerance(x.dtype))
    arguments = (
        [x, None, align, [scale or 1 for scale in scales]]
        if any(scales)
        else [x, size, align, None]
    )
    result = aten.upsample_bicubic2d.vec(widened(x), *arguments[1:]).to(x.dtype).contiguous()
    out = Stored(result, order)
    cases.add("etbridge::upsample_bicubic2d.out", arguments, out, tolerance(x.dtype))


def sample(
    x: torch.Tensor, grid: torch.Tensor, *modes: int, align: bool = False, order: Order = None
) -> None:
    result = aten.grid_sampler_2d(widened(x), widened(grid), *modes, align).to(x.dtype)
    out = Stored(result.contiguous(), order)
    cases.add("aten::grid_sampler_2d.out", [x, grid, *modes, align], out, tolerance(x.dtype))


with CaseFile(__file__) as cases:
    cases.section("Resizing")
    for dtype, align in itertools.product((torch.float32, torch.uint8), (False, True)):
        x = images(1, 2, 7, 9, dtype=dtype)
        for size in ([3, 4], [9, 11], [7, 5], [2, 9], [1, 1]):
            resize(x, size, align)
        resize(x, [4, 11], align, (0.6, 1.3))
        resize(x, [7, 5], align, (1.1, 0.6))
        resize(x[:, :1].contiguous(), [7, 9], align, (1.1, 1.05))
        resize(images(1, 1, 1, 2, dtype=dtype), [3, 5], align)
    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        resize(images(2, 1, 6, 5, dtype=dtype), [4, 7])

    cases.section("Layouts, several tiles, and more weights than a table holds")
    resize(images(2, 3, 5, 6, last=True), [3, 4], order=CHANNELS_LAST)
    resize(images(1, 19, 3, 4, last=True), [2, 3])
    resize(images(1, 3, 4, 4), [3, 5], order=CHANNELS_LAST)
    resize(images(1, 2, 90, 400, dtype=torch.uint8), [41, 150])
    resize(images(1, 3, 20, 31, dtype=torch.uint8, last=True), [70, 50], order=CHANNELS_LAST)
    resize(images(1, 4, 40, 300, dtype=torch.uint8, last=True), [19, 70], order=CHANNELS_LAST)
    resize(images(1, 2, 900, 5, dtype=torch.uint8, last=True), [700, 3])
    resize(images(1, 1, 3, 4000, dtype=torch.uint8), [2, 3])
    resize(images(1, 1, 4000, 3), [2, 2])

    cases.section("Grids")
    x, grid = images(2, 2, 4, 5), torch.randn(2, 2, 5, 2) * 1.2
    for mode, padding, align in itertools.product(range(3), range(3), (False, True)):
        sample(x, grid, mode, padding, align=align)
        sample(images(1, 1, 1, 1), grid[:1], mode, padding, align=align)
    for mode in range(3):
        for dtype in (torch.float16, torch.bfloat16, torch.float64):
            sample(x.to(dtype), grid.to(dtype), mode, 2 - mode)
        sample(images(1, 19, 3, 4, last=True), grid[:1], mode, 0, order=CHANNELS_LAST)
        sample(images(1, 70, 3, 2), grid[:1, :1, :2].contiguous(), mode, 1)
        sample(x[:1, :1].contiguous(), torch.rand(1, 2, 7, 10).permute(0, 2, 3, 1), mode, 0)
    sample(images(1, 1, 3, 3000), torch.rand(1, 2, 20, 2) * 2 - 1, 0, 0)

    cases.section("Ties, points that are far or no numbers, and pixels that must not count")
    places = torch.tensor([-0.75, -0.25, 0.25, 1e9, -1e30, math.nan, math.inf, -1.4, 1.4])
    line = torch.stack([places, torch.zeros(9)], -1)[None, None]
    for mode, padding in itertools.product(range(2), range(2)):
        sample(images(1, 1, 3, 5), line, mode, padding, align=True)
    spotted = torch.tensor([[[[1, math.nan, 2, math.inf, 3]]]])
    sample(spotted, line, 0, 0, align=True)

    cases.section("Refused")
    name = "aten::_upsample_bilinear2d_aa.out"
    for size in ([0, 2], [2], [-1, 2]):
        cases.refused(name, [x, size, False, None, None], x, "output_size")
    cases.refused(name, [x > 0, [4, 5], False, None, None], x > 0, "self")
    cases.refused(name, [x, [4, 5], False, None, None], x.double(), "out")
    name, out = "aten::grid_sampler_2d.out", images(2, 2, 2, 5)
    cases.refused(name, [x, grid, 3, 0, False], out, "interpolation_mode")
    cases.refused(name, [x, grid, 0, -1, False], out, "padding_mode")
    cases.refused(name, [x, grid[:1], 0, 0, False], out, "grid")
    cases.refused(name, [x[:, :, :0], grid, 0, 0, False], out, "input")
    cases.refused(name, [x.int(), grid, 0, 0, False], out.int(), "input")
