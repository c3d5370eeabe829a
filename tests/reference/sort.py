"""Sorting, choosing by rank, running sums and non-maximum suppression."""

import math

import torch
import torchvision
from casefile import CHANNELS_LAST, CaseFile, Stored, Tolerance, tiled

FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
OTHERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
SPECIAL = torch.tensor([0.0, math.nan, -0.0, math.inf, 1e-40, -math.inf, -math.nan, 0.0, -1, 1])
Order = tuple[int, ...] | None


def held(tensors: tuple[torch.Tensor, ...], order: Order = None) -> list[Stored]:
    return [Stored(each.contiguous(), order or range(each.dim())) for each in tensors]


def sort(x: torch.Tensor, dim: int, descending: bool, order: Order = None) -> None:
    outs = held(x.sort(stable=True, dim=dim, descending=descending), order)
    cases.add("aten::sort.values", [x, dim, descending], outs)
    cases.add("aten::sort.values_stable", [x, True, dim, descending], outs)


def topk(x: torch.Tensor, k: int, dim: int, largest: bool, order: Order = None) -> None:
    """PyTorch leaves open which of equal elements it takes, so the indices are a stable sort's."""
    ranked = x.sort(stable=True, dim=dim, descending=largest)
    values, indices = (each.narrow(dim, 0, k) if x.dim() else each for each in ranked)
    expected = x.double().topk(k, dim, largest).values
    torch.testing.assert_close(values.double(), expected, rtol=0, atol=0, equal_nan=True)
    cases.add("aten::topk.values", [x, k, dim, largest, True], held((values, indices), order))


def median(x: torch.Tensor, dim: int, keepdim: bool) -> None:
    wide = x.double() if x.dtype == torch.bool else x
    middle = wide.median(dim, True).values
    indices = ((wide == middle) | wide.isnan()).byte().argmax(dim, True)
    outs = x.gather(dim, indices), indices
    shaped = outs if keepdim else tuple(each.squeeze(dim) for each in outs)
    cases.add("aten::median.dim_values", [x, dim, keepdim], held(shaped))
    cases.add("aten::median.out", [x], wide.median().to(x.dtype), Tolerance())


def cumsum(
    x: torch.Tensor, dim: int, dtype: torch.dtype | None = None, order: Order = None
) -> None:
    result = x.cumsum(dim, dtype=dtype)
    eps = torch.finfo(result.dtype).eps if result.is_floating_point() else 0
    tolerance = Tolerance(eps, 1e-14) if eps and x.numel() < 1000 else None
    cases.add("aten::cumsum.out", [x, dim, dtype], held((result,), order), tolerance)


def boxes(count: int, spread: float) -> torch.Tensor:
    corners = torch.rand(count, 2) * spread
    return torch.cat([corners, corners + 1 + torch.rand(count, 2) * 9], 1)


def nms(corners: torch.Tensor, scores: torch.Tensor, threshold: float) -> None:
    wide = torch.promote_types(corners.dtype, torch.float32)
    kept = torchvision.ops.nms(corners.to(wide), scores.to(wide), threshold)
    cases.add("etbridge::nms.out", [corners, scores, threshold], kept)


with CaseFile(__file__) as cases:
    cases.section("Every dtype, with ties")
    for number, dtype in enumerate(FLOATS + OTHERS):
        x = torch.randn(3, 11).mul(3).round().to(torch.int64).to(dtype)
        sort(x, -1, number % 2 == 0)
        topk(x, 4, 1, number % 2 == 1)
        median(x, number % 2, number % 3 == 0)
        cumsum(x, number % 2)

    cases.section("Special values, and wide ones that differ only in their lower halves")
    wide = torch.tensor([2**62 + 5, -(2**63), 2**62 + 1, -1, 2**63 - 1, 2**62 + 5, -2, 2**31])
    for x in (*(SPECIAL.to(dtype) for dtype in FLOATS), wide, 1 + torch.randn(9).double() * 1e-12):
        for descending in (False, True):
            sort(x, 0, descending)
            topk(x, 3, 0, descending)
        median(x, 0, False)
    cumsum(wide, 0)
    cumsum(torch.tensor([1, math.inf, 2, 3, 4, -math.inf, 5]), 0)

    cases.section("Layouts")
    images = torch.randn(2, 5, 3, 4).contiguous(memory_format=torch.channels_last)
    for dim, order in enumerate((None, None, CHANNELS_LAST, (3, 1, 0, 2))):
        sort(images, dim, True, order)
        topk(images, 2, dim, False, order)
        median(images, dim, False)
        cumsum(images, dim, order=order)

    cases.section("Lines that the stack cannot hold")
    long = tiled(torch.randn(1009), 2, 20_000)
    sort(long, 1, True)
    sort(tiled(long[0, :1009], 6000, 3), 0, False)
    for k in (1, 50, 896, 897, 15_000):
        topk(long, k, 1, True)
    topk(tiled(torch.randint(-99, 99, (211,)), 9000), 3000, 0, False)
    median(long, 1, True)
    cumsum(tiled(torch.randint(0, 9, (13,)).float(), 3, 5001), 1)
    cumsum(tiled(torch.randint(0, 9, (13,)), 2, 7, 1100), 1)

    cases.section("Converting sums")
    cumsum(torch.tensor([1.5, 2.5, -0.75]), 0, torch.int32)
    cumsum(torch.tensor([100, 100, 100]), 0, torch.int8)
    cumsum(torch.tensor([True, True, False]), 0, torch.float16)

    cases.section("No dimensions, and no elements")
    for x in (torch.tensor(2.5), torch.empty(0, 3)):
        sort(x, -1, False)
        topk(x, 1, -1, True)
        median(x, -1, False)
        cumsum(x, 0)
    topk(torch.randn(2, 3), 0, 1, True)

    cases.section("Indices of what is not zero")
    sparse = [torch.randn(2, 7).relu().mul(3).to(dtype) for dtype in (*FLOATS, *OTHERS)]
    rare = tiled(torch.rand(301) > 0.97, 3, 1, 900)
    for x in (*sparse, SPECIAL, images.relu(), rare, torch.tensor([0, 1j]), torch.zeros(2, 0)):
        cases.add("aten::nonzero.out", [x], x.nonzero().contiguous())
    for x in (torch.tensor(0), torch.tensor(3), sparse[0]):
        cases.add("aten::nonzero.out", [x], Stored(x.nonzero(), (1, 0)))

    cases.section("Boxes")
    for dtype in FLOATS:
        nms(boxes(20, 8).to(dtype), torch.rand(20).to(dtype), 0.3)
    nms(boxes(400, 60), torch.rand(400).mul(50).round(), 0.2)
    nms(tiled(boxes(250, 90), 3000, 4), tiled(torch.rand(499), 3000), 0.5)
    odd = boxes(10, 3)
    odd[1, 2], odd[4], odd[5], odd[7] = math.nan, 0, 0, odd[7].flip(0)
    nms(odd, SPECIAL, 0.1)
    nms(boxes(6, 50).T.contiguous().T, torch.rand(6), -0.5)
    # The overlap of these is a third, which in f32 is above that in f64.
    for threshold in (1 / 3, torch.tensor(1 / 3).item()):
        nms(torch.tensor([[0.0, 0, 2, 1], [1, 0, 3, 1]]), torch.tensor([1.0, 2]), threshold)
    nms(torch.empty(0, 4), torch.empty(0), 0.5)

    cases.section("Refused")
    x, index = torch.randn(2, 3), torch.zeros(2, 3, dtype=torch.int64)
    cases.refused("aten::sort.values", [x, 2, False], [x, index], "dim")
    cases.refused("aten::sort.values", [x, 1, False], [x.double(), index], "values")
    cases.refused("aten::sort.values", [x, 1, False], [x, index.int()], "indices")
    cases.refused("aten::sort.values", [x.cfloat(), 1, False], [x.cfloat(), index], "self")
    for k in (-1, 4):
        cases.refused("aten::topk.values", [x, k, 1, True, True], [x, index], "k")
    cases.refused("aten::median.dim_values", [x[:0], 0, False], [x[0], index[0]], "dim")
    cases.refused("aten::cumsum.out", [x, 0, torch.float64], x, "dtype")
    cases.refused("etbridge::nms.out", [x, x[:, 0], 0.5], index[:, 0], "boxes")
    cases.refused("etbridge::nms.out", [boxes(2, 1), x[0], 0.5], index[0], "scores")
    many = torch.zeros(2**17 + 1, 4)
    cases.refused("etbridge::nms.out", [many, many[:, 0], 0.5], index[0], "boxes")
