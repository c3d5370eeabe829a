"""PyTorch's answers for its own matrix products."""

import itertools
import math

import torch
import torch.nn.functional as F
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored, Tolerance, tiled
from layers import REALS, ROUNDING

ADDMM, MM, BMM, LINEAR = (f"aten::{name}.out" for name in ("addmm", "mm", "bmm", "linear"))
INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64)
COMPLEX = (torch.complex32, torch.complex64, torch.complex128)
BY_COLUMNS = (1, 0)


def numbers(dtype: torch.dtype, *sizes: int) -> torch.Tensor:
    """Whole numbers, whose sums are exact in any order. Integers are large enough to wrap."""
    period = int(torch.randint(11, 30, ()))
    if dtype in INTEGERS:
        limits = torch.iinfo(dtype)
        return tiled(torch.randint(limits.min, limits.max, (period,), dtype=dtype), *sizes)
    real, imaginary = torch.randint(-7, 8, (2, period)).double()
    return tiled(real + 1j * imaginary if dtype.is_complex else real, *sizes).to(dtype)


def wide(tensor: torch.Tensor) -> torch.Tensor:
    """In a dtype where PyTorch rounds nothing before the result."""
    if tensor.dtype in INTEGERS:
        return tensor
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def add_all(cases: CaseFile, dtype: torch.dtype, rows: int, depth: int, columns: int) -> None:
    left, right = numbers(dtype, 2, rows, depth), numbers(dtype, 2, depth, columns)
    a, b, bias = left[0], right[0], numbers(dtype, columns)
    weight = numbers(dtype, columns, depth)
    cases.add(MM, [a, b], (wide(a) @ wide(b)).to(dtype))
    cases.add(BMM, [left, right], (wide(left) @ wide(right)).to(dtype))
    out = torch.addmm(wide(bias), wide(a), wide(b), beta=3, alpha=2)
    cases.add(ADDMM, [bias, a, b, 3, 2], out.to(dtype))
    out = F.linear(wide(a), wide(weight), wide(bias))
    cases.add(LINEAR, [a, weight, bias], out.to(dtype))


def add_dtypes(cases: CaseFile) -> None:
    cases.section("Every dtype: floats are rounded once, and integers wrap")
    for dtype in (*REALS, torch.float64, *INTEGERS, *COMPLEX):
        add_all(cases, dtype, 7, 70, 19)


def add_shapes(cases: CaseFile) -> None:
    cases.section("Few rows, few columns, and more than a block of each")
    shapes = ((1, 600, 70), (6, 33, 300), (7, 129, 65), (200, 5, 17), (70, 530, 2), (1, 1, 1))
    for shape, dtype in itertools.product(shapes, (torch.float32, torch.bfloat16, torch.float64)):
        add_all(cases, dtype, *shape)
    cases.section("No terms, no rows and no columns")
    for shape in ((2, 0, 3), (0, 2, 3), (3, 2, 0)):
        for dtype in (torch.float32, torch.int32):
            add_all(cases, dtype, *shape)
    cases.section("Ranks of the input, and biases that broadcast")
    weight = numbers(torch.float32, 3, 40)
    for batch, sizes in (((), (3,)), ((2, 1, 2), None), ((4,), (1,)), ((4,), (4, 1)), ((2,), ())):
        x = numbers(torch.float32, *batch, 40)
        bias = None if sizes is None else numbers(torch.float32, math.prod(sizes)).reshape(sizes)
        cases.add(LINEAR, [x, weight, bias], F.linear(x, weight, bias))


def add_addends(cases: CaseFile) -> None:
    cases.section("Addends that broadcast, and their factors")
    for rows, columns in ((9, 20), (20, 3)):
        a, b = numbers(torch.float32, rows, 40), numbers(torch.float32, 40, columns)
        shapes = ((), (1,), (columns,), (1, columns), (rows, 1), (rows, columns))
        for sizes, (beta, alpha) in itertools.product(shapes, ((1, 1), (-0.5, 0.25))):
            addend = numbers(torch.float32, math.prod(sizes)).reshape(sizes)
            out = torch.addmm(addend, a, b, beta=beta, alpha=alpha)
            cases.add(ADDMM, [addend, a, b, beta, alpha], out, Tolerance())
    cases.section("With a beta of zero, the addend is not read")
    for dtype in (torch.float32, torch.float64):
        addend, a = torch.full((2, 2), math.nan, dtype=dtype), numbers(dtype, 2, 2)
        cases.add(ADDMM, [addend, a, a, 0, 1], torch.addmm(addend, a, a, beta=0))
    cases.section("Fractions, infinities and NaN")
    addend, a, b = torch.randn(3, 5), torch.randn(3, 37), torch.randn(37, 5) / 6
    a[1, 36], b[0, 2], b[36, 3] = math.inf, math.nan, 0
    out = torch.addmm(addend, a, b, beta=0.3, alpha=-1.7)
    cases.add(ADDMM, [addend, a, b, 0.3, -1.7], out, ROUNDING)
    cases.add(LINEAR, [a, b.T.contiguous(), None], a @ b, ROUNDING)


def add_layouts(cases: CaseFile) -> None:
    cases.section("Dim orders")
    for rows, columns in ((9, 35), (35, 2)):
        a, b = numbers(torch.float32, rows, 40), numbers(torch.float32, 40, columns)
        for left, right, target in itertools.product((None, BY_COLUMNS), repeat=3):
            cases.add(MM, [Stored(a, left), Stored(b, right)], Stored(a @ b, target))
    a, b = numbers(torch.float32, 3, 8, 5), numbers(torch.float32, 3, 5, 18)
    for order in itertools.permutations(range(3)):
        cases.add(BMM, [Stored(a, order), Stored(b, order[::-1])], Stored(a @ b, order))
    x, weight = numbers(torch.float32, 1, 3, 2, 40), numbers(torch.float32, 19, 40)
    for source, stored in itertools.product((None, CHANNELS_LAST), (None, BY_COLUMNS)):
        out = Stored(F.linear(x, weight), source)
        cases.add(LINEAR, [Stored(x, source), Stored(weight, stored), None], out)


def add_refusals(cases: CaseFile) -> None:
    cases.section("Refusals")
    a, b, out = torch.ones(2, 3), torch.ones(3, 4), torch.ones(2, 4)
    wrong: list[tuple[str, list[Arg], torch.Tensor, str]] = [
        (MM, [a, a], out, "mat2"),
        (MM, [a[0], b], out, "self"),
        (MM, [a, b.half()], out, "mat2"),
        (MM, [a.bool(), b.bool()], out.bool(), "self"),
        (MM, [a, b], out.double(), "out"),
        (BMM, [a, b], out, "self"),
        (BMM, [a[None], torch.ones(2, 3, 4)], out[None], "mat2"),
        (ADDMM, [a, a, b, 1, 1], out, "self"),
        (ADDMM, [out[None], a, b, 1, 1], out, "self"),
        (ADDMM, [out.double(), a, b, 1, 1], out, "self"),
        (ADDMM, [out, a[None], b, 1, 1], out, "mat1"),
        (ADDMM, [out, a, b, 1, 1e300], out, "alpha"),
        (ADDMM, [out.char(), a.char(), b.char(), 300, 1], out.char(), "beta"),
        (LINEAR, [a[0, 0], b, None], out, "input"),
        (LINEAR, [a, b, None], out, "weight"),
        (LINEAR, [a, torch.ones(4, 3), torch.ones(3)], out, "bias"),
        (LINEAR, [a, torch.ones(4, 3), torch.ones(4).half()], out, "bias"),
    ]
    for refusal in wrong:
        cases.refused(*refusal)


with CaseFile(__file__) as file:
    for add_section in (add_dtypes, add_shapes, add_addends, add_layouts, add_refusals):
        add_section(file)
