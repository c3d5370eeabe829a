"""PyTorch's answers for casts, changes of layout and permute_copy."""

import itertools
import math
import warnings

import torch
from casefile import CHANNELS_LAST, FLOAT8, CaseFile, Stored, every_value, tiled

TO_COPY = "aten::_to_copy.out"
TO_DIM_ORDER = "dim_order_ops::_to_dim_order_copy.out"
CLONE = "dim_order_ops::_clone_dim_order.out"
PERMUTE = "aten::permute_copy.out"

INTEGERS = (
    *(torch.uint8, torch.int8, torch.uint16, torch.int16),
    *(torch.uint32, torch.int32, torch.uint64, torch.int64),
)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, *FLOAT8)
COMPLEX = (torch.complex32, torch.complex64, torch.complex128)
NUMBERS = (torch.bool, *INTEGERS, *FLOATS, *COMPLEX)
# Quantized and bit types, each with an integer of its size.
OPAQUE = {
    **dict.fromkeys((torch.qint8, torch.quint8, torch.quint4x2, torch.quint2x4), torch.uint8),
    **dict.fromkeys((torch.bits1x8, torch.bits2x4, torch.bits4x2, torch.bits8), torch.uint8),
    torch.bits16: torch.int16,
    torch.qint32: torch.int32,
}
ONE_OF_EACH_SIZE = (torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128)


def truncated(value: float, target: torch.dtype) -> int:
    """The documented rule, as an i64; PyTorch leaves floats that do not fit to the CPU."""
    limit = 2**63 if target.itemsize == 8 or target == torch.uint32 else 2**31
    if not math.isfinite(value):
        return -limit
    whole = int(value)
    if target == torch.uint64 and 2**63 <= whole < 2**64:
        return whole - 2**64
    return whole if -limit <= whole < limit else -limit


def converted(x: torch.Tensor, target: torch.dtype) -> torch.Tensor:
    """`x.to(target)`, which must agree with the documented rule wherever a value fits."""
    if x.dtype == torch.bool:
        x = x.view(torch.uint8) != 0
    answer = x.to(target)
    if target not in INTEGERS or not (x.is_floating_point() or x.is_complex()):
        return answer
    values = (x.real if x.is_complex() else x).double().flatten().tolist()
    ruled = torch.tensor([truncated(v, target) for v in values]).to(target).reshape(x.shape)
    low, high = torch.iinfo(target).min, torch.iinfo(target).max
    for value, ours, pytorchs in zip(
        values, ruled.flatten().tolist(), answer.flatten().tolist(), strict=True
    ):
        assert ours == pytorchs or not low <= value <= high, (value, target)
    return ruled


def edges(dtype: torch.dtype) -> torch.Tensor:
    """Values of `dtype` on which conversions tend to go wrong."""
    if dtype == torch.bool:
        return torch.tensor([0, 1, 2, 0, 128, 255], dtype=torch.uint8).view(torch.bool)
    if dtype in INTEGERS:
        small = [0, 1, -1, 17, 127, -128, 249, 256, 465, 2049, -32768, 61440, 65520]
        # The last two of each width round differently in one step and in two.
        wide = [2**31 - 1, -(2**31), 2**24 + 2**16 + 1, 2**63 - 1, -(2**63), 2**60 + 2**36 + 1]
        return torch.tensor(small + wide).to(dtype)
    reals = [0.0, -0.0, 0.3, -1.5, 2.5, 300.7, -129.9, 248.0, 464.0, 61440.0, 65520.0, 1e-5, 3e9]
    reals += [-3e9, 5e18, 1e30, 1e-42, 1 + 2**-11 + 2**-40, math.inf, -math.inf, math.nan]
    real = torch.tensor(reals, dtype=torch.float64)
    return (torch.complex(real, real.roll(5)) if dtype.is_complex else real).to(dtype)


def distinct(dtype: torch.dtype, *sizes: int) -> torch.Tensor:
    """A tensor in which a misplaced element shows. The prime period keeps the file small."""
    steps = torch.arange(101.0)
    return tiled((torch.complex(steps, -steps) if dtype.is_complex else steps).to(dtype), *sizes)


def layouts(cases: CaseFile) -> None:
    cases.section("Every pair of dim orders of rank 3, and of the usual ones of ranks 4 and 5")
    usual: dict[tuple[int, ...], list[tuple[int, ...]]] = {
        (2, 3, 4): list(itertools.permutations(range(3))),
        (2, 3, 5, 7): [(0, 1, 2, 3), CHANNELS_LAST],
        (2, 3, 2, 5, 3): [(0, 1, 2, 3, 4), (0, 2, 3, 4, 1)],
    }
    for sizes, orders in usual.items():
        x = distinct(torch.int16, *sizes)
        for before, after in itertools.product(orders, repeat=2):
            source = Stored(x, before)
            cases.add(TO_DIM_ORDER, [source, False, after], Stored(x.to(torch.int8), after))
            cases.add(CLONE, [source, False, after], Stored(x, after))

    cases.section("Without a dim order or a memory format, the input's layout is kept")
    x = Stored(distinct(torch.float32, 2, 3, 4, 5), CHANNELS_LAST)
    half = Stored(x.tensor.half(), CHANNELS_LAST)
    cases.add(TO_COPY, [x, False, None], half)
    cases.add(TO_DIM_ORDER, [x, False, None], half)
    cases.add(CLONE, [x, False, None], x)
    cases.add(TO_COPY, [x, False, 0], half.tensor)

    cases.section("Changes of layout that span several tiles, with and without a cast")
    pairs = [(dtype, dtype) for dtype in ONE_OF_EACH_SIZE]
    pairs += [(torch.uint8, torch.float32), (torch.float32, torch.float8_e4m3fn)]
    for (source, target), sizes in itertools.product(pairs, [(1, 3, 37, 41), (2, 67, 9, 15)]):
        x = distinct(source, *sizes)
        for before, after in itertools.permutations([(0, 1, 2, 3), CHANNELS_LAST]):
            out = Stored(x.to(target), after)
            cases.add(TO_DIM_ORDER, [Stored(x, before), False, after], out)

    cases.section("Rank 0, empty tensors and rank 16")
    for sizes in [(), (0,), (3, 0, 2), (1,) * 16, (2, 1) * 8]:
        x = distinct(torch.float32, *sizes)
        backwards = list(reversed(range(x.dim())))
        cases.add(TO_COPY, [x, False, None], x.to(torch.int8))
        cases.add(TO_DIM_ORDER, [x, False, backwards], Stored(x.to(torch.int8), backwards))
        cases.add(CLONE, [x, False, backwards], Stored(x, backwards))
        cases.add(PERMUTE, [x, backwards], x.permute(backwards).contiguous())


def permutations(cases: CaseFile) -> None:
    cases.section("permute_copy: every permutation of rank 4, in both layouts")
    x = distinct(torch.int16, 2, 3, 4, 5)
    for n, dims in enumerate(itertools.permutations(range(4))):
        cases.add(PERMUTE, [x, dims], x.permute(dims).contiguous())
        out = Stored(x.permute(dims), CHANNELS_LAST if n % 2 else range(4))
        cases.add(PERMUTE, [Stored(x, CHANNELS_LAST), [dim - 4 for dim in dims]], out)

    cases.section("permute_copy: transposes with ragged edges, in each element size")
    for dtype, sizes in itertools.product(ONE_OF_EACH_SIZE, [(67, 35), (3, 130), (130, 2)]):
        x = distinct(dtype, *sizes)
        cases.add(PERMUTE, [x, [1, 0]], x.T.contiguous())


def opaque(cases: CaseFile) -> None:
    cases.section("Quantized and bit types are copied and laid out anew, but not converted")
    for dtype, storage in OPAQUE.items():
        x = distinct(storage, 2, 3)
        plain, turned = Stored(x, dtype=dtype), Stored(x, (1, 0), dtype)
        cases.add(TO_COPY, [plain, False, None], plain)
        cases.add(TO_DIM_ORDER, [plain, False, [1, 0]], turned)
        cases.add(CLONE, [turned, False, [0, 1]], plain)
        cases.add(PERMUTE, [plain, [1, 0]], Stored(x.T.contiguous(), dtype=dtype))
        cases.refused(TO_COPY, [plain, False, None], x.float())
        cases.refused(TO_COPY, [x, False, None], plain)


def pairs(cases: CaseFile) -> None:
    for source in NUMBERS:
        cases.section(f"From {source}")
        x = edges(source)
        for target in NUMBERS:
            if (source, target) != (torch.bool, torch.bool):
                cases.add(TO_COPY, [x, False, None], converted(x, target))


def narrow_inputs(cases: CaseFile) -> None:
    for source in (dtype for dtype in (*INTEGERS, *FLOATS) if dtype.itemsize <= 2):
        cases.section(f"Every value of {source}")
        x = every_value(source)
        for target in NUMBERS:
            cases.add(TO_DIM_ORDER, [x, False, [0]], converted(x, target))


def rounding_to_float8(cases: CaseFile) -> None:
    cases.section("f32 on, just under and just over every midpoint of two float8 values")
    for target in FLOAT8:
        values = every_value(target).float()[:128]
        values = values[values.isfinite()]
        beyond = 2 * values[-1:] - values[-2:-1]
        midpoints = (values + torch.cat([values[1:], beyond])) / 2
        x = torch.stack([midpoints, midpoints.nextafter(beyond), midpoints.nextafter(-beyond)])
        x[:, 1::3] *= -1
        cases.add(TO_COPY, [x, False, None], x.to(target))


def main() -> None:
    warnings.filterwarnings("ignore", "ComplexHalf|Casting complex")
    with CaseFile(__file__) as cases:
        for write in (layouts, permutations, opaque, pairs, narrow_inputs, rounding_to_float8):
            write(cases)


if __name__ == "__main__":
    main()
