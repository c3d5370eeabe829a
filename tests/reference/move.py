"""PyTorch's answers for the operators that move and index."""

import itertools
import math
from collections.abc import Sequence

import torch
from casefile import CHANNELS_LAST, FLOAT8, Arg, CaseFile, OptionalTensors, Stored, Tolerance, tiled

aten = torch.ops.aten
EXPAND, REPEAT, FLIP = "aten::expand_copy.out", "aten::repeat.out", "aten::flip.out"
SLICE, SELECT = "aten::slice_copy.Tensor_out", "aten::select_copy.int_out"
CAT, SPLIT = "aten::cat.out", "aten::split_with_sizes_copy.out"
EMBEDDING, INDEX_SELECT = "aten::embedding.out", "aten::index_select.out"
GATHER, INDEX = "aten::gather.out", "aten::index.Tensor_out"
PUT, PUT_IN_PLACE = "aten::index_put.out", "aten::index_put_"
NEAREST, BILINEAR = "aten::upsample_nearest2d.vec_out", "aten::upsample_bilinear2d.vec_out"

Indices = Sequence[torch.Tensor | None]
t = torch.tensor


def counting(*sizes: int) -> torch.Tensor:
    """Elements that all differ, and cost the file nothing."""
    return torch.arange(math.prod(sizes), dtype=torch.int16).reshape(sizes)


def plain(tensor: torch.Tensor) -> Stored:
    return Stored(tensor.contiguous(), range(tensor.dim()))


def add_views(cases: CaseFile) -> None:
    x, scalar, empty = counting(2, 1, 4), t(1.5), torch.zeros(2, 0)
    cases.section("Expand and repeat")
    for source, sizes in ((x, [3, 2, 5, -1]), (x, [2, 0, 4]), (scalar, [2, 3]), (scalar, [])):
        cases.add(EXPAND, [source, sizes, False], plain(source.expand(sizes)))
    for source, repeats in ((x, [2, 1, 3, 2]), (x, [1, 0, 1]), (scalar, [3]), (empty, [2, 2])):
        cases.add(REPEAT, [source, repeats], source.repeat(repeats))
    for sizes in ([2, 4], [2, 3, 5], [-1, 2, 1, 4], [2, -2, 4]):
        cases.refused(EXPAND, [x, sizes, False], x, "size")
    for repeats in ([1, 1], [1, -1, 1], [1, 1, 2**62]):
        cases.refused(REPEAT, [x, repeats], x, "repeats")

    cases.section("Slice, select and flip")
    x = counting(3, 4, 5)
    bounds = ((1, 3, 1), (None, None, 2), (-3, 2**63 - 1, 1), (-99, -1, 3), (3, 1, 1), (9, 9, 1))
    for dim, (start, end, step) in itertools.product((1, -1), bounds):
        cases.add(SLICE, [x, dim, start, end, step], plain(aten.slice(x, dim, start, end, step)))
    for dim, index in ((0, 1), (1, -1), (-1, -5)):
        cases.add(SELECT, [x, dim, index], plain(x.select(dim, index)))
    for source, dims in ((x, [0, -1]), (x, []), (scalar, [0]), (empty, [1])):
        cases.add(FLIP, [source, dims], source.flip(dims))
    cases.refused(SLICE, [x, 0, None, None, 0], x, "step")
    cases.refused(SLICE, [x, 3, None, None, 1], x, "dim")
    cases.refused(SELECT, [x, 0, 3], x[0], "index")
    cases.refused(FLIP, [x, [2, -1]], x, "dims")
    cases.refused(FLIP, [x, [0]], x.float(), "out")


def add_joins(cases: CaseFile) -> None:
    cases.section("Cat")
    x, legacy = counting(2, 3, 4), torch.zeros(0, dtype=torch.int16)
    for tensors, dim in (
        ([x, -x], 0), ([x, x[:, :1].clone(), -x], -2), ([x], 2), ([legacy, x, legacy], 2),
        ([legacy, legacy], 0), ([x[:0], x[:0]], 1), ([x[:, :0], x], 1),
        ([t([True, False]), t([3], dtype=torch.uint8), t([-0.5], dtype=torch.float16)], 0),
        ([t([2**40]), t([1j])], 0),
    ):  # fmt: skip
        cases.add(CAT, [tensors, dim], torch.cat(tensors, dim))
    cases.refused(CAT, [[x, x[:, 1:].clone()], 0], x, "tensors")
    cases.refused(CAT, [[x, x[:0, 1:]], 0], x, "tensors")
    cases.refused(CAT, [[t(1), t(2)], 0], t([1, 2]), "tensors")
    cases.refused(CAT, [[x, x], 3], x, "dim")
    cases.refused(CAT, [[x.float()], 0], x, "out")

    cases.section("Split")
    for sizes, dim in (([1, 3], 2), ([3], 1), ([0, 2, 0], -3)):
        cases.add(SPLIT, [x, sizes, dim], [plain(part) for part in x.split(sizes, dim)])
    cases.refused(SPLIT, [x, [1, 2], 2], x.split([1, 3], 2), "split_sizes")
    cases.refused(SPLIT, [x, [5, -1], 2], x.split([1, 3], 2), "split_sizes")
    cases.refused(SPLIT, [x, [1, 3], 2], [x[..., :1], x[..., :2]], "out")
    cases.refused(SPLIT, [x, [1, 3], 2], [x[..., :1]], "out")


def add_gathers(cases: CaseFile) -> None:
    cases.section("Embedding, index_select and gather")
    weight, x = counting(5, 3), counting(2, 3, 4)
    for rows in (t([[4, 0], [0, 2]]), t([1], dtype=torch.int32), t(3), t([], dtype=torch.int64)):
        cases.add(EMBEDDING, [weight, rows, -1, False, False], aten.embedding(weight, rows))
    for source, dim, index in (
        (x, 1, t([2, 0, 2, 1])), (x, -1, t([3], dtype=torch.int32)), (x, 0, t(1)),
        (t(2.5), 0, t([0])), (x, 1, t([], dtype=torch.int64)),
    ):  # fmt: skip
        cases.add(INDEX_SELECT, [source, dim, index], source.index_select(dim, index))
    for source, dim, index in (
        (x, 1, torch.randint(3, (2, 5, 3))), (x, -1, torch.randint(4, (1, 2, 6))),
        (x, 0, torch.randint(2, (3, 3, 4), dtype=torch.int32)), (t(2.5), 0, t([0, 0])),
        (t([1.0, 2.0]), 0, t(1)), (x, 1, t([], dtype=torch.int64)),
    ):  # fmt: skip
        cases.add(GATHER, [source, dim, index, False], source.gather(dim, index))
    for bad in (t([0, 5]), t([0, -1]), t([0, -(2**63)]), t([0.0, 1.0])):
        cases.refused(EMBEDDING, [weight, bad, -1, False, False], weight[:2], "indices")
        cases.refused(INDEX_SELECT, [weight, 0, bad], weight[:2], "index")
        cases.refused(GATHER, [weight, 0, bad[None], False], weight[:1, :2], "index")
    cases.refused(EMBEDDING, [x, t([0]), -1, False, False], x[:1], "weight")
    cases.refused(GATHER, [weight, 0, t([[0] * 4]), False], counting(1, 4), "index")


def add_put(cases: CaseFile, x: torch.Tensor, indices: Indices, values: torch.Tensor) -> None:
    for op, accumulate in itertools.product((PUT, PUT_IN_PLACE), (False, True)):
        out = aten.index_put(x, indices, values, accumulate)
        cases.add(op, [x, OptionalTensors(indices), values, accumulate], out)


def add_indexing(cases: CaseFile) -> None:
    cases.section("Index and index_put")
    x, pair, column = counting(3, 4, 2, 5), t([1, -2]), t([[0], [1], [-1]], dtype=torch.int32)
    mask = t([[True, False], [False, False], [True, True], [False, True]])
    lists: list[Indices] = [
        [pair], [None, None, None, pair], [None, column, pair], [column, None, pair],
        [None, pair, None, t(2)], [t(1), t(2), t(0), t(-1)], [None, mask],
        [column, mask], [None, mask, t([4])], [t([False, True, False]), None, pair],
        [t([False] * 3)], [None, t([], dtype=torch.int64)], [t([2, 2, 0, 2])],
    ]  # fmt: skip
    for indices in lists:
        out = aten.index(x, indices)
        cases.add(INDEX, [x, OptionalTensors(indices)], plain(out))
        add_put(cases, x, indices, counting(*out.shape))
    cases.add(INDEX, [x, OptionalTensors([None, mask.to(torch.uint8)])], plain(x[:, mask]))
    add_put(cases, x, [None, mask], t(-7, dtype=torch.int16))
    add_put(cases, x, [pair], counting(4, 1, 5))

    cases.section("Accumulating wraps, and rounds at each addition")
    for dtype in (torch.bool, torch.uint8, torch.int32, torch.int64, torch.float16, torch.bfloat16,
                  torch.float32, torch.float64, torch.complex64):  # fmt: skip
        values = t([200, 0.3, 0.3, 100, 0.3]).to(dtype)
        add_put(cases, t([0, 1, 0]).to(dtype), [t([1, 1, 1, 1, 2])], values)

    cases.section("Bad indices and values")
    one = t(1, dtype=torch.int16)
    lists = [
        [t([0, 3])], [None, t([-5])], [pair, t([0, 1, 2])], [mask], [t([0.0])], [t(0)] * 5,
    ]  # fmt: skip
    for indices in lists:
        cases.refused(INDEX, [x, OptionalTensors(indices)], x, "indices")
        for op in (PUT, PUT_IN_PLACE):
            cases.refused(op, [x, OptionalTensors(indices), one, False], x, "indices")
    for values in (one.float(), counting(3), counting(1, 1, 1, 1, 1)):
        cases.refused(PUT_IN_PLACE, [x, OptionalTensors([pair]), values, False], x, "values")


def add_upsampling(cases: CaseFile) -> None:
    cases.section("Upsampling, by sizes and by factors")
    amounts: list[tuple[list[int] | None, list[float] | None]] = [
        (None, [2.0, 2.0]), ([7, 11], None), ([2, 3], None), ([1, 1], None), ([3, 20], None),
        (None, [1.7, 0.6]), (None, [2.3, 2.1]), (None, [1.3, 1.1]),
    ]  # fmt: skip
    x = torch.randn(1, 2, 3, 5)
    for size, factors in amounts:
        cases.add(NEAREST, [x, size, factors], aten.upsample_nearest2d.vec(x, size, factors))
        for align in (False, True):
            out = aten.upsample_bilinear2d.vec(x, size, align, factors)
            cases.add(BILINEAR, [x, size, align, factors], out, Tolerance(1e-6, 2e-6))
    for index, (size, factors) in enumerate(amounts):
        photo = torch.randint(256, (1, 1 + index % 5, 9, 11), dtype=torch.uint8)
        for corners in (False, True):
            out = aten.upsample_bilinear2d.vec(photo, size, corners, factors)
            cases.add(BILINEAR, [photo, size, corners, factors], plain(out))
    wide = counting(1, 1, 2, 100).to(torch.uint8)
    for factors in ([1.0, 2.009], [1.4, 1.3], [3.0, 3.0], [0.5, 2.0]):
        cases.add(NEAREST, [wide, None, factors], aten.upsample_nearest2d.vec(wide, None, factors))
    for dtype, error in ((torch.float16, 1e-3), (torch.bfloat16, 8e-3), (torch.float64, 1e-14)):
        image = x.to(dtype)
        out = aten.upsample_bilinear2d.vec(image.double(), [4, 13], False, None).to(dtype)
        cases.add(BILINEAR, [image, [4, 13], False, None], out, Tolerance(error, error))
    amounts = [(None, None), ([2, 2], [1.0, 1.0]), ([2], None), ([0, 2], None), ([2, -1], None)]
    for size, factors in amounts:
        cases.refused(NEAREST, [x, size, factors], x, "output_size")
    for factor in (0.1, -1.0, math.nan, math.inf):
        cases.refused(BILINEAR, [x, None, False, [1.0, factor]], x, "scale_factors")
    cases.refused(NEAREST, [x[0], [2, 2], None], x, "input")
    cases.refused(BILINEAR, [x > 0, [3, 5], False, None], x > 0, "input")


def add_layouts(cases: CaseFile) -> None:
    cases.section("Channels-last, on either side or both")
    x, rows = counting(2, 3, 4, 5), t([3, 0, 1, 1])
    index, image = tiled(torch.randint(3, (7,)), 2, 2, 4, 5), tiled(torch.randn(17), 1, 3, 2, 3)
    usual = tuple(range(4))
    for order, to in ((CHANNELS_LAST, usual), (usual, CHANNELS_LAST), (CHANNELS_LAST,) * 2):
        held, picks = Stored(x, order), OptionalTensors([None, None, rows])
        cases.add(FLIP, [held, [1, 3]], Stored(x.flip(1, 3), to))
        cases.add(REPEAT, [held, [1, 2, 1, 3]], Stored(x.repeat(1, 2, 1, 3), to))
        cases.add(SLICE, [held, 3, 1, None, 2], Stored(x[..., 1::2], to))
        cases.add(CAT, [[held, x], 1], Stored(torch.cat([x, x], 1), to))
        cases.add(SPLIT, [held, [2, 1], 1], [Stored(part, to) for part in x.split([2, 1], 1)])
        cases.add(GATHER, [held, 1, Stored(index, order), False], Stored(x.gather(1, index), to))
        cases.add(INDEX, [held, picks], Stored(x[:, :, rows], to))
        put = aten.index_put(x, [None, None, rows], x, True)
        cases.add(PUT, [held, picks, held, True], Stored(put, to))
        out = aten.upsample_nearest2d.vec(image, [5, 6], None)
        cases.add(NEAREST, [Stored(image, order), [5, 6], None], Stored(out, to))
        out = aten.upsample_bilinear2d.vec(image, [5, 4], False, None)
        arguments = (Stored(image, order), [5, 4], False, None)
        cases.add(BILINEAR, arguments, Stored(out, to), Tolerance(1e-6, 2e-6))

    cases.section("Elements of each size")
    for dtype in (torch.bool, FLOAT8[1], torch.bfloat16, torch.float64, torch.complex128):
        values = tiled(torch.randn(19).round(decimals=1), 2, 20)
        x, columns = values.to(dtype), torch.arange(-2, 20).abs()
        cases.add(FLIP, [x, [1]], values.flip(1).to(dtype))
        cases.add(INDEX, [x, OptionalTensors([None, columns])], values[:, columns].to(dtype))


def add_calls(cases: CaseFile, op: str, *calls: Sequence[Arg]) -> None:
    """What PyTorch makes of each call. If its first tensor has rank 4, channels-last too."""
    function = getattr(aten, op.partition(".")[0])
    for first, *rest in calls:
        assert isinstance(first, torch.Tensor)
        result = function(first, *rest)
        outs = result if isinstance(result, list | tuple) else [result]
        cases.add(f"aten::{op}", [plain(first), *rest], [plain(out) for out in outs])
        if first.dim() == 4:
            backwards = [Stored(out, range(out.dim())[::-1]) for out in outs]
            for stored in ([plain(out) for out in outs], backwards):
                cases.add(f"aten::{op}", [Stored(first, CHANNELS_LAST), *rest], stored)


def add_shapes(cases: CaseFile) -> None:
    cases.section("The same elements in another shape")
    x, scalar, empty = counting(2, 3, 1, 4), t(1.5), torch.zeros(2, 0)
    views: list[Sequence[Arg]] = [[x, [3, -1, 2]], [x, [2, 12]], [scalar, [1, 1]], [empty, [-1, 3]]]
    add_calls(cases, "view_copy.out", *views, [counting(3, 50, 7, 9), [10, 945]])
    add_calls(cases, "unsqueeze_copy.out", [x, -2], [scalar, 0], [empty, 2])
    add_calls(cases, "squeeze_copy.dim_out", [x, 2], [x, 0], [scalar, -1])
    add_calls(cases, "squeeze_copy.dims_out", [x, [-2, 0]], [x, []], [t([[7]]), [0, 1]])
    add_calls(cases, "alias_copy.out", [x], [scalar], [x > 5])
    add_calls(cases, "split_copy.Tensor_out", [x, 2, 1], [x, 9, -1], [empty, 0, 1], [empty, 2, 1])
    for sizes in ([5, 5], [-1, 5], [-1, -1], [-1, 0], [2**62, 2**62]):
        cases.refused("aten::view_copy.out", [x, sizes], counting(2, 12), "size")
    cases.refused("aten::unsqueeze_copy.out", [x, 5], x[None], "dim")
    cases.refused("aten::squeeze_copy.dims_out", [x, [2, -2]], x[:, :, 0], "dim")
    cases.refused("aten::split_copy.Tensor_out", [x, 0, 0], [x], "split_size")
    cases.refused("aten::split_copy.Tensor_out", [x, 1, 0], [x[:1]], "out")

    cases.section("Complex numbers and their parts")
    for dtype in (torch.float32, torch.float16, torch.float64):
        pairs = torch.randn(2, 1, 2, 2).to(dtype)
        add_calls(cases, "view_as_complex_copy.out", [pairs], [pairs[0, 0, 0]], [pairs[:0, 0]])
        numbers = torch.view_as_complex(pairs)
        add_calls(cases, "view_as_real_copy.out", [numbers[..., None]], [numbers[0, 0, 0]])
    cases.refused("aten::view_as_real_copy.out", [x], x[..., None], "self")
    cases.refused("aten::view_as_complex_copy.out", [x.double()], numbers, "self")

    cases.section("Strides count in the memory, as it lies")
    op, row = "as_strided_copy.out", counting(12)
    add_calls(cases, op, [row, [3, 4], [2, 1], 4], [row, [2, 3], [0, 5], None], [row, [], [], 11])
    add_calls(cases, op, [row, [0, 2], [99, 99], 12])
    image = x.contiguous(memory_format=torch.channels_last)
    cases.add(f"aten::{op}", [image, [5], [2], 1], image.as_strided([5], [2], 1))
    for strides, offset in (([6], 0), ([1], 10), ([-1], 5), ([1, 1], 0), ([2**62], 0)):
        cases.refused(f"aten::{op}", [row, [3], strides, offset], row[:3], "stride")
    cases.refused(f"aten::{op}", [row, [3], [1], -1], row[:3], "storage_offset")


def add_scatters(cases: CaseFile) -> None:
    cases.section("Copies, which broadcast and cast")
    x, row = counting(2, 3, 2, 4), t([0.5, 1.5, 7, -2])
    for src in (-x, row, t(True), (-x).contiguous(memory_format=torch.channels_last)):
        add_calls(cases, "copy.out", [x, src, False])
        cases.add("aten::copy_", [x, src, False], aten.copy(x, src))
    for op, src in itertools.product(("aten::copy.out", "aten::copy_"), (row[:3], x[None])):
        cases.refused(op, [x, src, False], x, "src")

    cases.section("Slices and selections that are replaced")
    calls: list[Sequence[Arg]] = [
        [x, -counting(2, 3, 2, 2), -1, 1, None, 2], [x, torch.ones(2, 2, 2, 4), 1, -99, -1, 1],
        [x, x[:0], 0, 2, 1, 1], [row, -row, 0, None, None, 1],
    ]  # fmt: skip
    add_calls(cases, "slice_scatter.out", *calls)
    add_calls(cases, "select_scatter.out", [x, -counting(2, 2, 4), 1, -1], [row, t(3), 0, 2])
    cases.refused("aten::slice_scatter.out", [row, row[:1], 0, 1, None, 1], row, "src")
    cases.refused("aten::select_scatter.out", [row, row[0], 0, 4], row, "index")

    cases.section("Scatters, with indices that repeat")
    calls = [
        [x, 1, torch.randint(3, (2, 5, 2, 3)), -counting(2, 6, 2, 4)],
        [x, -1, torch.randint(4, (1, 2, 2, 4), dtype=torch.int32), -x],
        [row, 0, t([3, 3, 0]), row], [row, 0, t(2), t(9.0)], [t(1.0), 0, t([0, 0]), row],
        [row > 1, 0, t([0, 0, 1]), row < 1], [x[0], 0, t([], dtype=torch.int64), x[0]],
    ]  # fmt: skip
    add_calls(cases, "scatter.src_out", *calls)
    add_calls(cases, "scatter_add.out", *calls)
    add_calls(cases, "scatter.value_out", *([*call[:3], 2.5] for call in calls))
    for op in ("aten::scatter.src_out", "aten::scatter_add.out"):
        for index in (t([4]), t([-1]), t([[0]]), t([0] * 5), t([0.0])):
            cases.refused(op, [row, 0, index, row], row, "index")
        cases.refused(op, [row, 0, t([0]), row.double()], row, "src")
    cases.refused("aten::scatter.value_out", [row.half(), 0, t([0]), 1e9], row.half(), "value")


def add_bags(cases: CaseFile) -> None:
    cases.section("Bags of rows")
    op = "aten::_embedding_bag.out"
    # Every sum of these is exact, in any order and dtype.
    weight, indices = torch.randint(-8, 9, (5, 3)) / 2, t([1, 4, 4, 0, 2, 1, 3])

    def add(
        weight: torch.Tensor, indices: torch.Tensor, offsets: list[int], mode: int,
        factors: torch.Tensor | None = None, has_last: bool = False, padding: int = -1,
    ) -> None:  # fmt: skip
        starts = t(offsets, dtype=indices.dtype)
        args = (weight, indices, starts, False, mode, False, factors, has_last, padding)
        outs = aten._embedding_bag(*args)
        cases.add(op, args, outs)
        if not has_last and weight.dtype == torch.float32:
            cases.add("aten::_embedding_bag_forward_only.out", args, outs)

    for mode in (2, 1, 0):
        for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.float64):
            add(weight.to(dtype), indices, [0, 3, 3, 5], mode)
        add(weight, indices.int(), [0, 1, 3, 7], mode, has_last=True, padding=4)
        add(weight, indices, [0, 3, 5], mode, has_last=True)
        add(weight, indices[:0], [0, 0], mode)
        add(tiled(torch.arange(7.0), 5, 300), tiled(indices, 150), [0, 70], mode)
    add(weight, indices, [0, 4], 0, torch.arange(7.0), padding=1)
    add(t([[1.0, math.nan], [math.nan, 1]]), t([0, 1]), [0], 2)

    good: list[Arg] = [weight, indices, t([0, 3]), False, 1, False, None, False, -1]
    wrong: list[tuple[int, Arg, str]] = [
        (0, weight.int(), "weight"), (1, indices + 1, "indices"), (2, t([1, 3]), "offsets"),
        (2, t([0, 8]), "offsets"), (2, t([0, 3, 2]), "offsets"), (4, 3, "mode"),
        (6, torch.ones(7), "per_sample_weights"),
    ]  # fmt: skip
    for at, arg, name in wrong:
        cases.refused(op, [*good[:at], arg, *good[at + 1 :]], aten._embedding_bag(*good), name)


with CaseFile(__file__) as cases:
    add_views(cases)
    add_joins(cases)
    add_gathers(cases)
    add_indexing(cases)
    add_upsampling(cases)
    add_layouts(cases)
    add_shapes(cases)
    add_scatters(cases)
    add_bags(cases)
