"""PyTorch's answers for the rotary embedding, as models spell it."""

import itertools
import math
from typing import Any

import torch
from casefile import CHANNELS_LAST, CaseFile, Stored, tiled

ROTARY = "etbridge::rotary.out"


def numbers(*sizes: int) -> torch.Tensor:
    return tiled(torch.randn(61), *sizes)


def rotated(
    x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, width: int, interleaved: bool
) -> torch.Tensor:
    x, rest = x[..., :width], x[..., width:]
    if cos.shape[-1] < width:
        cos, sin = (
            each.repeat_interleave(2, -1) if interleaved else torch.cat([each, each], -1)
            for each in (cos, sin)
        )
    if interleaved:
        partners = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    else:
        partners = torch.cat([-x[..., width // 2 :], x[..., : width // 2]], -1)
    return torch.cat([x * cos + partners * sin, rest], -1)


with CaseFile(__file__) as cases:
    cases.section("Whole and partial rows, with tables for each element and for each pair")
    widths = [(64, 64), (2, 2), (24, 10), (7, 6), (70, 70)]
    for (size, width), interleaved, share in itertools.product(widths, (False, True), (1, 2)):
        tables = numbers(3, width // share), numbers(1, 1, 3, width // share)
        args: list[Any] = [numbers(1, 2, 3, size), *tables, width, interleaved]
        cases.add(ROTARY, args, rotated(*args))

    cases.section("Dim orders")
    orders = (None, (0, 2, 1, 3), CHANNELS_LAST)
    for given, wanted, interleaved in itertools.product(orders, orders, (False, True)):
        x, cos, sin = numbers(2, 3, 4, 10), numbers(2, 1, 4, 4), numbers(4, 4)
        args = [Stored(x, given), Stored(cos, wanted), sin, 8, interleaved]
        cases.add(ROTARY, args, Stored(rotated(x, cos, sin, 8, interleaved), wanted))

    cases.section("One row, no rows, NaN and infinity")
    for x in (numbers(4), numbers(0, 4), torch.tensor([math.inf, 1.0, -0.0, math.nan])):
        args = [x, numbers(4), numbers(4), 4, False]
        cases.add(ROTARY, args, rotated(*args))

    cases.section("Refusals")
    x, table = numbers(3, 8), numbers(3, 8)
    for width in (0, -2, 7, 10):
        cases.refused(ROTARY, [x, table, table, width, False], x, "width")
    cases.refused(ROTARY, [x, numbers(3, 1), table, 8, False], x, "cos")
    cases.refused(ROTARY, [x, numbers(2, 8), table, 8, False], x, "cos")
    cases.refused(ROTARY, [x, numbers(1, 3, 8), table, 8, False], x, "cos")
    cases.refused(ROTARY, [x, table, numbers(3, 4), 8, False], x, "sin")
    cases.refused(ROTARY, [x, table, table.half(), 8, False], x, "sin")
    cases.refused(ROTARY, [x.double(), table, table, 8, False], x, "input")
