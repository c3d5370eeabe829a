"""PyTorch's answers for the pad operators."""

import itertools
import math

import torch
import torch.nn.functional as F
from casefile import CHANNELS_LAST, FLOAT8, CaseFile, Stored, tiled

CONSTANT = "aten::constant_pad_nd.out"
MODES = ("constant", "reflect", "replicate", "circular")
NUMBERS = (
    torch.bool, torch.uint8, torch.int8, torch.int16, torch.uint16, torch.int32, torch.uint32,
    torch.int64, torch.uint64, torch.float16, torch.bfloat16, torch.float32, torch.float64,
    torch.complex32, torch.complex64, torch.complex128, *FLOAT8,
)  # fmt: skip
FILLS = (
    True, -1, 255, -255, 300, 449, 65505, 2**31, 2**40 + 1, -0.0, -0.5, 1.9, 127.5, -128.5,
    2.0**63, 1e39, -math.inf, math.nan,
)  # fmt: skip


def operator(mode: str, pad: list[int]) -> str:
    return {
        "constant": CONSTANT,
        "reflect": f"aten::reflection_pad{len(pad) // 2}d.out",
        "replicate": f"aten::replication_pad{len(pad) // 2}d.out",
        "circular": "etbridge::circular_pad.out",
    }[mode]


def add(
    cases: CaseFile,
    mode: str,
    x: torch.Tensor,
    pad: list[int],
    orders: tuple[tuple[int, ...] | None, tuple[int, ...] | None] = (None, None),
) -> None:
    # PyTorch moves only some dtypes in each mode, so it pads the places and those are looked up.
    places = torch.arange(x.numel(), dtype=torch.float64).reshape(x.shape)
    value = [1] if mode == "constant" else []
    padded = F.pad(places, pad, mode, -1 if value else None).long()
    elements = torch.cat([x.flatten(), torch.ones(1).to(x.dtype)])
    out = elements.view(torch.uint8).reshape(len(elements), -1)[padded].view(x.dtype).squeeze(-1)
    cases.add(operator(mode, pad), [Stored(x, orders[0]), pad, *value], Stored(out, orders[1]))


def add_ranks(cases: CaseFile) -> None:
    cases.section("One to three dimensions, with and without a batch")
    for mode, dims, leading in itertools.product(MODES, (1, 2, 3), ((2,), (2, 2))):
        x = tiled(torch.randn(31), *leading, *(4, 3, 5)[-dims:])
        add(cases, mode, x, [1, 3, 2, 0, 1, 2][: 2 * dims])
    cases.section("No dimensions, and no elements")
    cases.add(CONSTANT, [torch.tensor(2.5), [], 0], torch.tensor(2.5))
    add(cases, "constant", torch.zeros(2, 0), [1, 2])
    add(cases, "constant", torch.ones(2, 4), [-1, -3])
    for mode in MODES:
        add(cases, mode, torch.zeros(0, 2, 3), [1, 2])


def add_layouts(cases: CaseFile) -> None:
    cases.section("Channels-last on either side")
    orders = (None, CHANNELS_LAST)
    for mode, source, target in itertools.product(MODES, orders, orders):
        for dtype, channels in ((torch.uint8, 3), (torch.float32, 20)):
            x = tiled(torch.arange(101).to(dtype), 2, channels, 9, 37)
            add(cases, mode, x, [3, 18, 2, 1], (source, target))


def add_dtypes(cases: CaseFile) -> None:
    cases.section("Every dtype")
    for mode, dtype in itertools.product(MODES, NUMBERS):
        add(cases, mode, torch.arange(6.0).reshape(1, 2, 3).to(dtype), [2, 1, 1, 0])


def add_crops(cases: CaseFile) -> None:
    cases.section("Negative amounts")
    x = torch.tensor([[[1, 2, 3, 4]]], dtype=torch.uint8)
    for pad in ([-1, 2], [2, -1], [-1, -1]):
        add(cases, "circular", x, pad)
    for mode, before, after in itertools.product(MODES[:3], (-5, -4, -3, 0, 3), (-5, -2, 2, 4)):
        pad = [before, after]
        try:
            add(cases, mode, x, pad)
        except RuntimeError:
            # PyTorch refuses an empty result in these modes. Stock ExecuTorch allows it.
            if 4 + before + after != 0 or mode == "constant":
                value = [0] if mode == "constant" else []
                cases.refused(operator(mode, pad), [x, pad, *value], x)


def add_fills(cases: CaseFile) -> None:
    cases.section("Fills that fit, and fills that do not")
    for dtype, value in itertools.product(NUMBERS, FILLS):
        x = torch.zeros(1, dtype=dtype)
        try:
            cases.add(CONSTANT, [x, [1, 0], value], torch.constant_pad_nd(x, [1, 0], value))
        except RuntimeError:
            cases.refused(CONSTANT, [x, [1, 0], value], torch.zeros(2, dtype=dtype), "value")
    x = torch.ones(3, dtype=torch.int8)
    cases.add(CONSTANT, [x, [0, -1], 300], torch.constant_pad_nd(x, [0, -1], 300))


with CaseFile(__file__) as file:
    for add_section in (add_ranks, add_layouts, add_dtypes, add_crops, add_fills):
        add_section(file)
