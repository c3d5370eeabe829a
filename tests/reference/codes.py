"""The operators from 8-bit codes to codes, as PyTorch's dequantize, operator and quantize."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored, Tolerance, tiled

decomposed = torch.ops.quantized_decomposed
BYTES = (torch.int8, torch.uint8)
LOOKUP = "etbridge::lookup_int8.out"
ARITHMETIC = {"etbridge::add_int8.out": torch.add, "etbridge::mul_int8.out": torch.mul}
MEAN, ADAPTIVE = "etbridge::avg_pool_int8.out", "etbridge::adaptive_avg_pool_int8.out"
Order = tuple[int, ...] | None


class Coding(NamedTuple):
    scale: float
    zero_point: int
    min: int
    max: int

    def decode(self, codes: torch.Tensor) -> Any:
        return decomposed.dequantize_per_tensor(codes, *self, codes.dtype)


def coding(dtype: torch.dtype, scale: float, zero: int, low: int = 0, high: int = 255) -> Coding:
    """The three codes count from the dtype's least."""
    least = torch.iinfo(dtype).min
    return Coding(torch.tensor(float(scale)).item(), least + zero, least + low, least + high)


def codes(dtype: torch.dtype, *sizes: int, period: int = 101) -> torch.Tensor:
    some = torch.randint(256, (period,), dtype=torch.uint8)
    some[:4] = torch.tensor([0, 127, 128, 255])
    return tiled(some.view(dtype), *sizes)


def held(tensor: torch.Tensor, order: Order) -> Stored:
    return Stored(tensor.contiguous(), order or range(tensor.dim()))


def lookups() -> None:
    cases.section("Tables")
    for source, target in itertools.product(BYTES, BYTES):
        table = torch.randperm(256).to(torch.uint8).view(target)
        every = torch.arange(256).to(torch.uint8).view(source)
        sizes = (3, 5), (), (0, 2), (63,), (64,), (2, 65), (1, 3, 20, 21)
        for x in every, *(codes(source, *each) for each in sizes):
            cases.add(LOOKUP, [x, table], table[x.view(torch.uint8).long()])
    out = table[x.view(torch.uint8).long()]
    for given, wanted in itertools.product((None, CHANNELS_LAST), repeat=2):
        cases.add(LOOKUP, [held(x, given), table], held(out, wanted))
    cases.refused(LOOKUP, [x.short(), table], out, "self")
    for wrong in (table[:255], table.view(16, 16), table.float()):
        cases.refused(LOOKUP, [x, wrong], out, "table")
    cases.refused(LOOKUP, [x, table], out.view(torch.int8), "out")


def combine(
    x: torch.Tensor,
    other: torch.Tensor,
    codings: tuple[Coding, Coding, Coding],
    orders: tuple[Order, Order, Order] = (None, None, None),
) -> None:
    left, right, result = codings
    for op, function in ARITHMETIC.items():
        values = function(left.decode(x), right.decode(other))
        out = decomposed.quantize_per_tensor(values, *result, x.dtype)
        operands = held(x, orders[0]), held(other, orders[1])
        cases.add(op, [*operands, *left[:2], *right[:2], *result], held(out, orders[2]))


def arithmetic() -> None:
    cases.section("Sums and products")
    for own, other in itertools.product(BYTES, BYTES):
        usual = coding(own, 0.031, 97), coding(other, 0.017, 140), coding(own, 0.043, 110)
        for sizes in (3, 5), (), (0, 2), (64,), (3, 67):
            combine(codes(own, *sizes), codes(other, *sizes, period=59), usual)
        # Every code: with ties, a clamp, a difference, and sums that saturate far off.
        rows, columns = torch.arange(0, 256, 17).to(own)[:, None], torch.arange(256).to(other)
        for codings in (
            usual,
            (coding(own, 0.25, 0), coding(other, 0.5, 255), coding(own, 1, 128)),
            (*usual[:2], coding(own, 0.05, 30, 30, 150)),
            (usual[0], coding(other, -0.02, 3), coding(own, 0.01, 0, 7, 7)),
            (usual[0], coding(other, -0.02, 3), usual[2]),
            (coding(own, 1e15, 100), coding(other, 1e-3, 9), coding(own, 1e-30, 255)),
        ):
            combine(rows, columns, codings)
    cases.section("Images, and a gate for each channel")
    for channels in (24, 300):
        image, gate = codes(own, 2, channels, 3, 5), codes(own, 2, channels, 1, 1, period=59)
        for given, wanted in itertools.product((None, CHANNELS_LAST), repeat=2):
            combine(image, image.roll(1), usual, (given, None, wanted))
            combine(gate, image, usual, (None, given, wanted))


def mean(x: torch.Tensor, window: list[Any], result: Coding, orders: tuple[Order, ...]) -> None:
    own, op = coding(x.dtype, 0.031, 97), ADAPTIVE if len(window) == 1 else MEAN
    name = f"{'adaptive_' if op == ADAPTIVE else ''}avg_pool{len(window[0])}d"
    pool: Callable[..., torch.Tensor] = getattr(F, name)
    steps = pool((x.double() - own.zero_point) * own.scale, *window) / result.scale
    out = (steps.round() + result.zero_point).clamp(result.min, result.max).to(x.dtype)
    tolerance = Tolerance(0, 1) if ((steps % 1 - 0.5).abs() < 1e-4).any() else None
    cases.add(op, [held(x, orders[0]), *window, *own[:2], *result], held(out, orders[1]), tolerance)


def means() -> None:
    cases.section("Means")
    for dtype in BYTES:
        plain, clamped = coding(dtype, 0.0123, 60), coding(dtype, 0.0213, 20, 20, 90)
        image, planes = codes(dtype, 1, 2, 5, 7), (None, None)
        for ceil_mode, counts_padding in itertools.product((False, True), repeat=2):
            mean(image, [[3, 2], [2], [1], ceil_mode, counts_padding, None], plain, planes)
        mean(image[0], [[2, 2], [], [0], False, True, -3], clamped, planes)
        for size in ([1, 1], [2, 3], [6, 9], [0, 2]):
            mean(image, [size], clamped, planes)
        mean(image[0], [[3]], plain, planes)
        mean(codes(dtype, 1, 3, 4, 3, 5), [[2, 1, 2]], plain, planes)
        for orders in itertools.product((None, CHANNELS_LAST), (None, CHANNELS_LAST)):
            wide = codes(dtype, 2, 19, 4, 11)
            mean(wide, [[3, 3], [2], [1], False, True, None], plain, orders)
            mean(wide, [[1, 1]], plain, orders)
        # These windows are taken in pieces.
        for sizes in (3, 100, 90), (17, 40, 41):
            mean(codes(dtype, 1, *sizes), [[1, 1]], plain, planes)


def refusals() -> None:
    cases.section("Refusals")
    x, numbers = codes(torch.int8, 1, 2, 4, 4), [0.5, 0, 0.5, 0, -128, 127]
    calls: dict[str, tuple[list[Arg], torch.Tensor]] = {
        **{op: ([x, 0.5, 0], x) for op in ARITHMETIC},
        MEAN: ([[2, 2], [], [0], False, True, None], x[..., :2, :2]),
        ADAPTIVE: ([[2, 2]], x[..., :2, :2]),
    }
    for op, (given, out) in calls.items():
        first = 2 if op in ARITHMETIC else 1 + len(given)
        arguments: list[Arg] = [x, *given, *numbers]
        for place, wrong, name in (
            (0, x.float(), "self"),
            (first, math.nan, "scale"),
            (first, 1e16, "scale"),
            (first + 1, 128, "zero_point"),
            (-4, 0.0, "out_scale"),
            (-3, -129, "out_zero_point"),
            (-2, -129, "quant_min"),
            (-1, 128, "quant_max"),
        ):
            changed = list(arguments)
            changed[place] = wrong
            cases.refused(op, changed, out, name)
        cases.refused(op, [*arguments[:-2], 5, 4], out, "quant_max")
        cases.refused(op, arguments, out.view(torch.uint8), "out")
    for op in ARITHMETIC:
        cases.refused(op, [x, x[..., :3], 0.5, 0, *numbers], x, "other")
        cases.refused(
            op, [x, x.view(torch.uint8), 0.5, 0, 0.5, -1, *numbers[2:]], x, "other_zero_point"
        )


with CaseFile(__file__) as cases:
    lookups()
    arithmetic()
    means()
    refusals()
