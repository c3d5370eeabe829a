"""Maxima and means of windows."""

import itertools
import math
from typing import Any

import torch
from casefile import CHANNELS_LAST, CaseFile, Stored, Tolerance, tiled

aten = torch.ops.aten
CHANNELS_LAST_3D = (0, 2, 3, 4, 1)
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
Order = tuple[int, ...] | None


def held(tensor: torch.Tensor, order: Order) -> Stored:
    return Stored(tensor.contiguous(), order or range(tensor.dim()))


def maximum(
    x: torch.Tensor, size: list[int], *rest: Any, orders: tuple[Order, Order] = (None, None)
) -> None:
    """With and without indices. The `rest` are a stride, a padding, a dilation and `ceil_mode`."""
    if rest:
        name, ours = f"max_pool{len(size)}d_with_indices", "max_pool"
    else:
        name, ours = f"adaptive_max_pool{len(size)}d", "adaptive_max_pool"
    outs = [held(out, orders[1]) for out in getattr(aten, name)(x, size, *rest)]
    cases.add(f"aten::{name}.out", [held(x, orders[0]), size, *rest], outs)
    cases.add(f"etbridge::{ours}.out", [held(x, orders[0]), size, *rest], outs[0])


def mean(
    x: torch.Tensor, size: list[int], *rest: Any, orders: tuple[Order, Order] = (None, None)
) -> None:
    """The `rest` are a stride, a padding, `ceil_mode`, `count_include_pad` and a divisor."""
    ours = "avg_pool" if rest else "adaptive_avg_pool"
    name = f"{'' if rest else '_'}{ours}{len(size)}d"
    exact = getattr(aten, name)(x.double() if x.is_floating_point() else x, size, *rest)
    error = 2 * torch.finfo(x.dtype).eps if x.is_floating_point() else 0
    out, tolerance = held(exact.to(x.dtype), orders[1]), Tolerance(error, 4 * error)
    for op in (f"aten::{name}.out", f"etbridge::{ours}.out"):
        cases.add(op, [held(x, orders[0]), size, *rest], out, tolerance)


def windows() -> None:
    cases.section("Windows")
    image, clip = torch.randn(1, 2, 5, 7), torch.randn(2, 4, 3, 5)
    for ceil_mode in (False, True):
        for size, stride, padding in (
            ([3, 3], [2, 2], [1, 1]),
            ([2, 3], [], [0]),
            ([2, 4], [3], [1, 2]),
            ([5, 7], [1], [0, 0]),
        ):
            maximum(image, size, stride, padding, [1], ceil_mode)
            for counts_padding, divisor in ((True, None), (False, None), (True, -3)):
                mean(image, size, stride, padding, ceil_mode, counts_padding, divisor)
        maximum(image[0], [2, 3], [1, 2], [1, 1], [3, 2], ceil_mode)
        maximum(clip, [2, 2, 3], [1, 2, 2], [1, 0, 1], [2, 1, 1], ceil_mode)
        mean(clip[None], [3, 2, 2], [2], [1], ceil_mode, ceil_mode, None)
    maximum(image, [6, 8], [2], [0], [1], True)
    mean(image, [6, 8], [2], [0], True, True, None)
    mean(image, [7, 9], [], [1], False, True, None)
    cases.add(
        "aten::avg_pool2d.out",
        [image, [2], [], [0], False, True, None],
        aten.avg_pool2d(image, [2]),
    )
    row = image[0, :, 0]
    cases.add("etbridge::max_pool.out", [row, [3], [2], [], [], False], aten.max_pool1d(row, 3, 2))

    cases.section("Adaptive windows")
    for size in ([1, 1], [2, 3], [5, 1], [6, 9], [0, 2]):
        maximum(image, size)
        mean(image, size)
    for size in ([1, 1, 1], [3, 2, 2]):
        maximum(clip, size)
        mean(clip[None], size)
    maximum(image[:0], [2, 2], [], [0], [1], False)
    mean(image[:0], [1, 1])


def values() -> None:
    cases.section("Dtypes, ties, NaNs, and windows that miss every element")
    for dtype in FLOATS + INTEGERS:
        x = torch.randint(-4, 4, (1, 2, 4, 5)).mul(31).to(dtype)
        maximum(x, [3, 2], [1, 2], [1], [1], False)
        maximum(x[..., :2, :2], [2, 2], [1], [1], [3], False)
        if dtype.is_floating_point or dtype == torch.int64:
            mean(x, [2, 3], [1], [1], False, False, None)
        if dtype.is_floating_point:
            mean(x, [1, 1])
    maximum(torch.tensor([[[2**62 + 1, 2**62 + 2, -(2**63)]]]), [1, 2], [], [0], [1], True)
    edges = [1.0, math.nan, math.nan, 2.0, -math.inf, -math.inf, -0.0, 0.0, math.inf, -math.inf]
    for dtype in FLOATS:
        x = torch.tensor([[edges]], dtype=dtype)
        maximum(x, [1, 2], [1], [0], [1], False)
        maximum(x, [1, 3])
        mean(x, [1, 2], [1], [0], False, True, None)


def layouts() -> None:
    cases.section("Layouts, many channels, and windows that are taken in pieces")
    image, clip = tiled(torch.randn(23), 2, 19, 4, 11), tiled(torch.randn(29), 1, 17, 3, 4, 6)
    for orders in itertools.product((None, CHANNELS_LAST), (None, CHANNELS_LAST)):
        maximum(image, [3, 3], [2], [1], [1], False, orders=orders)
        mean(image[:1], [3, 3], [4, 2], [1], False, False, None, orders=orders)
        mean(image, [1, 1], orders=orders)
    for order in (None, CHANNELS_LAST_3D):
        maximum(clip, [2, 2, 2], [], [0], [1], True, orders=(order, order))
        mean(clip, [2, 1, 2], orders=(order, order))
    maximum(tiled(torch.randn(13), 18, 1, 3, 4), [2, 2])
    maximum(tiled(torch.randn(31), 1, 3, 4, 150), [2, 2], [], [0], [1], False)
    large = tiled(torch.randint(-9, 9, (1021,)).float(), 1, 16, 30, 41)
    maximum(large, [1, 2])
    for dtype, order in itertools.product(INTEGERS[:2], (None, CHANNELS_LAST)):
        for channels in (19, 64, 70):
            codes = tiled(torch.randint(256, (37,)).to(dtype), 1, channels, 5, 11)
            maximum(codes, [3, 3], [2], [1], [1], False, orders=(order, order))
        maximum(
            tiled(torch.randint(256, (37,)).to(dtype), 1, 16, 60, 61), [60, 30], [], [0], [1], False
        )
    mean(large, [1, 2])


def refusals() -> None:
    cases.section("Refusals")
    x, out = torch.ones(1, 2, 4, 4), torch.ones(1, 2, 2, 2)
    outs = [out, out.long()]
    for argument, size, stride, padding in (
        ("kernel_size", [], [], [0]),
        ("kernel_size", [2, 2, 2], [], [0]),
        ("kernel_size", [2, 0], [], [0]),
        ("stride", [2, 2], [0], [0]),
        ("stride", [2, 2], [1, 1, 1], [0]),
        ("padding", [3, 3], [], [2]),
        ("padding", [2, 2], [], [-1]),
        ("self", [5, 2], [2], [0]),
    ):
        window = [x, size, stride, padding]
        cases.refused("aten::avg_pool2d.out", [*window, False, True, None], out, argument)
        cases.refused("aten::max_pool2d_with_indices.out", [*window, [1], False], outs, argument)
    window = [[2, 2], [], [0]]
    for bad in (x[0, 0], x[None], x[:, :, :0], x.bool()):
        cases.refused("etbridge::max_pool.out", [bad, *window, [1], False], out, "self")
    cases.refused("etbridge::max_pool.out", [x, *window, [0], False], out, "dilation")
    cases.refused("etbridge::max_pool.out", [x, *window, [1], False], out.half(), "out")
    cases.refused("aten::avg_pool2d.out", [x, *window, False, True, 0], out, "divisor_override")
    cases.refused("aten::avg_pool2d.out", [x.int(), *window, False, True, None], out.int(), "self")
    cases.refused("aten::avg_pool3d.out", [x, [3], [], [1], False, True, None], out, "self")
    cases.refused("aten::adaptive_max_pool2d.out", [x, [2, 2]], [out, out.int()], "indices")
    for size in ([2], [2, -1]):
        cases.refused("aten::_adaptive_avg_pool2d.out", [x, size], out, "output_size")


with CaseFile(__file__) as cases:
    windows()
    values()
    layouts()
    refusals()
