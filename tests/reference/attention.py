"""PyTorch's answers for attention."""

import itertools
import math

import torch
from casefile import CHANNELS_LAST, FLOAT8, CaseFile, Stored, Tolerance, tiled

ATTENTION = "etbridge::attention.out"
# One step of the result's dtype, as a sum that is a little off may round the other way.
TOLERANCES = {
    torch.float32: Tolerance(1e-5, 2e-6),
    torch.float16: Tolerance(2**-10, 2e-6),
    torch.bfloat16: Tolerance(2**-7, 2e-6),
}
# Heads that were split from [B, L, H * E] and not moved.
HEADS_INSIDE = (0, 2, 1, 3)

Order = tuple[int, ...] | None


def numbers(*sizes: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return tiled(torch.randn(61), *sizes).to(dtype)


def add(
    cases: CaseFile,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    order: Order = None,
) -> None:
    bias = mask if mask is None or mask.dtype == torch.bool else mask.float()
    if bias is not None and is_causal:
        # PyTorch takes only one of the two.
        later = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool).triu(1)
        bias = torch.where(later, False if bias.dtype == torch.bool else -math.inf, bias)
    out = torch.nn.functional.scaled_dot_product_attention(
        query.float(),
        key.float(),
        value.float(),
        bias,
        is_causal=is_causal and bias is None,
        scale=scale,
        enable_gqa=min(query.dim(), key.dim()) > 2 and query.shape[-3] > key.shape[-3],
    ).to(query.dtype)
    tensors = [Stored(tensor, order) for tensor in (query, key, value)]
    result = Stored(out.contiguous(), order)
    cases.add(ATTENTION, [*tensors, mask, is_causal, scale], result, TOLERANCES[query.dtype])


def add_dtypes(cases: CaseFile) -> None:
    cases.section("Each dtype of queries, with keys and values of its own and of float8")
    for dtype, queries in itertools.product(TOLERANCES, (2, 11)):
        query = numbers(1, 2, queries, 16, dtype=dtype)
        add(cases, query, numbers(1, 2, 70, 16, dtype=dtype), numbers(1, 2, 70, 5, dtype=dtype))
    pairs = zip(FLOAT8, (*FLOAT8[1:], torch.float16), itertools.cycle(TOLERANCES))
    for (keys, values, dtype), queries in itertools.product(pairs, (1, 10)):
        query = numbers(4, queries, 20, dtype=dtype)
        add(cases, query, numbers(2, 35, 20, dtype=keys), numbers(2, 35, 3, dtype=values))


def add_masks(cases: CaseFile) -> None:
    cases.section("Masks: scattered, windows with a query that sees nothing, padding, and biases")
    key, value = numbers(2, 1, 150, 16), numbers(2, 1, 150, 2)
    for queries in (1, 3, 19):
        query = numbers(2, 2, queries, 16)
        add(cases, query, key, value, numbers(2, 2, queries, 150) > 0)
        add(cases, query, key, value, numbers(2, queries, 150), scale=0.1)
        add(cases, query, key, value, numbers(queries, 1) > 0)
        padding = torch.arange(150) < torch.tensor([140, 9]).view(2, 1, 1, 1)
        add(cases, query, key, value, padding)
        add(cases, query, key, value, padding.flip(0), is_causal=True)
    for queries, dtype in itertools.product((2, 9), TOLERANCES):
        window = torch.ones(queries, 80, dtype=torch.bool).triu(60).tril(68)
        window[1] = False
        tensors = numbers(queries, 4), numbers(80, 4), numbers(80, 3)
        for hidden in (-math.inf, torch.finfo(dtype).min):
            # The lowest f16 leaves eight bits of a score, which any error may round the other way.
            window[1, 0] = hidden == torch.finfo(torch.float16).min
            add(cases, *tensors, torch.where(window, 0.0, hidden).to(dtype))
    cases.section("Causal masks start at the top left")
    for queries, keys in ((1, 5), (4, 7), (7, 4), (70, 70), (40, 90), (67, 33)):
        add(cases, numbers(queries, 8), numbers(keys, 8), numbers(keys, 2), is_causal=True)


def add_shapes(cases: CaseFile) -> None:
    cases.section("Ranks, broadcasting and groups")
    for leading in (
        ((), (), ()),
        ((2, 1), (3,), (3,)),
        ((2, 3), (), ()),
        ((2, 1, 2), (1, 3, 2), (2, 3, 2)),
        ((6,), (2,), (3,)),
        ((2, 12), (2, 1), (2, 1)),
    ):
        for queries in (1, 3):
            sizes = ((queries, 5), (7, 5), (7, 2))
            query, key, value = (numbers(*a, *b) for a, b in zip(leading, sizes, strict=True))
            add(cases, query, key, value, scale=-0.5)
    cases.section("Wide heads")
    for queries, width, value_width in ((17, 128, 3), (9, 600, 4), (1, 300, 270), (9, 3, 258)):
        add(cases, numbers(queries, width), numbers(20, width), numbers(20, value_width))
    query, key, value = (numbers(rows, 128, dtype=torch.float16) for rows in (17, 40, 40))
    add(
        cases,
        query,
        key,
        value,
        numbers(17, 40) > 0,
    )
    cases.section("No queries, no keys, no width and no heads")
    for heads, queries, keys, width, value_width in (3 - 3 * torch.eye(5).int()).tolist():
        query, key = numbers(heads, queries, width), numbers(heads, keys, width)
        add(cases, query, key, numbers(heads, keys, value_width))


def add_layouts(cases: CaseFile) -> None:
    cases.section("Dim orders")
    orders = (HEADS_INSIDE, CHANNELS_LAST, (0, 1, 3, 2))
    for order, queries in itertools.product(orders, (1, 10)):
        query, key = numbers(1, 4, queries, 16), numbers(1, 2, 18, 16)
        add(cases, query, key, numbers(1, 2, 18, 16), order=order)


def add_values(cases: CaseFile) -> None:
    cases.section("Scores that are far apart, NaN and infinity")
    for queries in (3, 12):
        query, key, value = numbers(queries, 4), numbers(70, 4), numbers(70, 2)
        add(cases, query, key, value, torch.arange(70.0).view(1, 70) * 500)
        mask = torch.zeros(queries, 70)
        mask[0, 3], mask[1, 66] = math.nan, math.inf
        add(cases, query, key, value, mask)


with CaseFile(__file__) as file:
    for add_section in (add_dtypes, add_masks, add_shapes, add_layouts, add_values):
        add_section(file)
