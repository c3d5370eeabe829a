"""PyTorch's answers for the math family."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from casefile import CHANNELS_LAST, FLOAT8, Arg, CaseFile, Stored, Tolerance, tiled

INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
COMPLEX = (torch.complex32, torch.complex64, torch.complex128)
REALS = (*FLOATS, *INTEGERS, torch.bool)

ARITHMETIC = ("add", "sub", "mul", "div")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
BINARY = (
    *(f"{name}.out" for name in (*ARITHMETIC, "maximum", "minimum", "logical_and", "logical_or")),
    *(f"{name}.Tensor_out" for name in (*COMPARISONS, "bitwise_and", "bitwise_or")),
)
WITH_SCALAR = tuple(f"{name}.Scalar_out" for name in (*ARITHMETIC, *COMPARISONS))
EXACT_UNARY = ("relu", "neg", "abs", "reciprocal", "logical_not", "bitwise_not")
FUNCTIONS = ("exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "sigmoid", "erf")

EDGES = [0.0, -0.0, 1e-40, 1.0, -2.5, 100.0, -1e30, math.inf, -math.inf, math.nan]


def sample(dtype: torch.dtype, *sizes: int) -> torch.Tensor:
    """Small values, among which some are equal."""
    if dtype.is_floating_point or dtype.is_complex:
        values = torch.randn(sizes, dtype=torch.complex64 if dtype.is_complex else None) * 3
        return torch.where(torch.rand(sizes) < 0.3, 2.0, values).to(dtype)
    return torch.randint(-3, 4, sizes).mul(1 if dtype == torch.bool else 41).to(dtype)


def answer(op: str, args: Sequence[Arg]) -> torch.Tensor:
    """What the functional form of `op` gives for the arguments of its out form."""
    name = op.partition(".")[0]
    keyword = {"add": "alpha", "sub": "alpha", "gelu": "approximate"}.get(name)
    keyword = "rounding_mode" if op == "div.out_mode" else keyword
    function = getattr(torch.ops.aten, name)
    return function(*args[:-1], **{keyword: args[-1]}) if keyword else function(*args)


def check(
    op: str, *args: Arg, ulps: int = 0, floor: float = 0.0, out: torch.dtype | None = None
) -> None:
    """A case of PyTorch's answer, within `ulps` and `floor`, or of a refusal where it has none."""
    if op.startswith(("add.", "sub.")) and len(args) == 2:
        args = (*args, 1)
    try:
        result = answer(op, args)
    except (RuntimeError, TypeError):
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        sizes = torch.broadcast_shapes(*(tensor.shape for tensor in tensors))
        cases.refused(f"aten::{op}", args, torch.empty(sizes, dtype=out or tensors[0].dtype))
        return
    tolerance = None
    if ulps and (result.is_floating_point() or result.is_complex()):
        # The 16-bit floats round away all but one step.
        info = torch.finfo(result.dtype)
        steps = ulps if info.bits > 16 else 1
        tolerance = Tolerance(steps * info.eps, floor or info.tiny)
    cases.add(f"aten::{op}", args, result.to(out or result.dtype), tolerance)


def every_dtype() -> None:
    cases.section("Every operator in every dtype")
    for dtype in REALS:
        x, y = sample(dtype, 2, 3), sample(dtype, 3)
        for op in BINARY:
            check(op, x, y)
        for op in WITH_SCALAR:
            if not (dtype == torch.bool and op.startswith("sub")):
                check(op, x, 2)
        for name in EXACT_UNARY:
            check(f"{name}.out", x)
        for name in FUNCTIONS:
            check(f"{name}.out", x, ulps=5)
        for form in ("none", "tanh"):
            # PyTorch's own error is absolute, since it adds to 1.
            check("gelu.out", x, form, ulps=5, floor=1e-14 if dtype == torch.float64 else 2e-6)
        check("pow.Tensor_Scalar_out", x, 2)
        check("clamp.out", x, 0, 2)
        check("hardtanh.out", x, 0.5, 2.5)
        check("where.self_out", sample(torch.bool, 2, 1), x, y)
        check("masked_fill.Scalar_out", x, sample(torch.bool, 3), 2.5)
        cases.add("aten::full_like.out", [x, 2.5, None], torch.full_like(x, 2.5))
        cases.add("aten::full.out", [[2, 3], 3], torch.full((2, 3), 3, dtype=dtype))


def promotion() -> None:
    cases.section("Promotion: rounding and wrapping show the dtype that a result was computed in")
    for a, b in itertools.combinations(REALS, 2):
        x, y = sample(a, 3), sample(b, 3)
        check("mul.out", x, y, out=torch.float64)
        check("add.out", x, y[0], out=torch.float64)
        check("lt.Tensor_out", y, x[0])
    for dtype in REALS:
        x = sample(dtype, 5)
        for number in (True, 300, 0.12345):
            for op in ("add.Scalar_out", "mul.Scalar_out", "div.Scalar_out", "ge.Scalar_out"):
                check(op, x, number)
        check("mul.out", torch.tensor(0.12345), x)
        # PyTorch rounds a 16-bit product in some lanes and not in others, so these are exact.
        check("add.out", x, x.flip(0), 4)
        check("sub.out", x, x.flip(0), 0.25)
        check("clamp.out", x, None, 0.7)
        check("ne.Scalar_out", x, 2, out=dtype)
    check("eq.Scalar_out", torch.tensor([0.1, 0.2]).half(), 0.1)
    check("eq.Scalar_out", torch.tensor([2**53, 2**53 + 1]), 2**53 + 1)
    check("where.self_out", torch.tensor([2, 0]).byte(), sample(torch.int8, 2), torch.tensor(0.5))


def edges() -> None:
    cases.section("Zeros, infinities and NaN")
    for dtype in (torch.float32, torch.float64, torch.float16):
        x = torch.tensor(EDGES, dtype=torch.float64).to(dtype)
        for name in (*EXACT_UNARY, *FUNCTIONS):
            check(f"{name}.out", x, ulps=5 * (name in FUNCTIONS))
        for form in ("none", "tanh"):
            check("gelu.out", x[x != math.inf], form, ulps=5, floor=2e-6)
        for op in BINARY:
            # Which of two zeros is the greater is left open.
            check(op, x[1:, None] if op.startswith("m") else x[:, None], x[3:])
        for exponent in (0, 1, 2, 3, 4, -1, -2, -3, 0.5, -0.5, 1.7, 301, math.inf):
            check("pow.Tensor_Scalar_out", x, exponent, ulps=2)
        for bounds in ((0.0, None), (None, 1), (2, -2), (math.nan, 1), (0, math.nan), (-1e300, 1)):
            check("clamp.out", x, *bounds)
    check("pow.Tensor_Scalar_out", torch.arange(-9.0, 9.0), 5)

    cases.section("The ends of the integers")
    for dtype in INTEGERS:
        info = torch.iinfo(dtype)
        x = torch.tensor([info.min, info.max, 0, 1, 3], dtype=dtype)
        for op in ("add.out", "sub.out", "mul.out", "maximum.out", "lt.Tensor_out"):
            check(op, x, x.roll(1))
        for op in ("neg.out", "abs.out"):
            check(op, x)
        check("pow.Tensor_Scalar_out", x, 65)
        for low, high in ((-300, 300), (300, None), (5, 1), (None, None)):
            check("clamp.out", x, low, high)


def overflowing_numbers() -> None:
    cases.section("Numbers at and beyond the ends of a dtype")
    ends: dict[torch.dtype, list[float]] = {
        torch.uint8: [255, 256, -255, -256],
        torch.int8: [127, 128, 129, -128, -129],
        torch.int32: [2**31, -(2**31)],
        torch.float16: [65504, 65505, math.inf],
        torch.bfloat16: [3.4e38],
        torch.float32: [1e39],
    }
    for dtype, numbers in ends.items():
        x = torch.tensor([1, 0], dtype=dtype)
        for number in numbers:
            check("add.out", x, x, number)
            check("sub.Scalar_out", x, 1, number)
            if number > 0:
                check("pow.Tensor_Scalar_out", x, number)
            if not dtype.is_floating_point:
                check("masked_fill.Scalar_out", x, x.bool(), number)
    check("add.out", torch.ones(2, dtype=torch.complex32), torch.ones(2).half(), 1e5)


def complex_and_float8() -> None:
    cases.section("Complex numbers")
    for dtype in COMPLEX:
        x, y = sample(dtype, 4), sample(dtype, 4)
        for name in ARITHMETIC[: 3 if dtype == torch.complex32 else 4]:
            check(f"{name}.out", x, y, ulps=8 * (name in ("mul", "div")), floor=1e-5)
        check("add.out", x, y, 2)
        check("mul.out", x, sample(torch.float64, 4), ulps=2)
        check("abs.out", x, ulps=2)
        check("lt.Tensor_out", x, y)
        check("where.self_out", sample(torch.bool, 4), x, y)
        cases.add("aten::full.out", [[2], 1.5], torch.full((2,), 1.5, dtype=dtype))
    check("div.out", torch.tensor([1 - 2j, 0]), torch.zeros(2, dtype=torch.complex64))

    cases.section("Float8 is moved, not computed")
    for dtype in FLOAT8:
        x, y, mask = sample(dtype, 4), sample(dtype, 4), torch.tensor([True, False, False, True])
        cases.add(
            "aten::where.self_out", [mask, x, y], torch.where(mask, x.float(), y.float()).to(dtype)
        )
        cases.add(
            "aten::masked_fill.Scalar_out",
            [x, mask, 0.3],
            x.float().masked_fill(mask, 0.3).to(dtype),
        )
        cases.add("aten::full.out", [[3], 0.3], torch.full((3,), 0.3).to(dtype))
        cases.refused("aten::add.out", [x, y, 1], x, "self")


def shapes() -> None:
    cases.section("Layouts, broadcasting and long rows")
    image, channel = tiled(torch.randn(23), 2, 19, 5, 7), tiled(torch.randn(3), 19, 1, 1)
    mask = tiled(torch.tensor([True, False, False]), 2, 1, 5, 7)
    for first, last in itertools.product((None, CHANNELS_LAST), repeat=2):
        x = Stored(image, first)
        cases.add("aten::mul.out", [x, channel], Stored(image * channel, last))
        cases.add("aten::gt.Scalar_out", [x, 0.5], Stored(image > 0.5, last))
        cases.add(
            "aten::where.self_out", [mask, x, channel], Stored(image.where(mask, channel), last)
        )
        cases.add("aten::full_like.out", [x, -1, 1], Stored(torch.full_like(image, -1), last))
    for dtype, length in itertools.product(FLOATS[:3], (1, 15, 16, 17, 133, 5001)):
        row = tiled(torch.randn(7).to(dtype), length)
        check("add.out", row, row.flip(0))
        check("eq.Scalar_out", row, row[0].item())
    check("add.out", torch.empty(0, 3), torch.ones(3))
    check("sub.out", torch.tensor(1.0), torch.tensor(2.5))
    check("masked_fill.Scalar_out", torch.randn(3), sample(torch.bool, 2, 3), -math.inf)
    cases.add("aten::full.out", [[], -1e39], torch.full((), -math.inf).bfloat16())
    cases.add("aten::full.out", [[2, 0], 1], torch.ones(2, 0))


def beyond_pytorch() -> None:
    cases.section("What PyTorch refuses and stock answers")
    x, mask = torch.tensor([2, -1, 1]), torch.tensor([True, False, True])
    cases.add("aten::pow.Tensor_Scalar_out", [x, -3], torch.tensor([0, -1, 1]))
    cases.add("aten::sub.out", [x, mask, 1], x - mask.long())
    cases.add(
        "aten::masked_fill.Scalar_out",
        [x.half(), mask, -1e9],
        x.half().masked_fill(mask, -math.inf),
    )

    cases.section("Refusals")
    cases.refused("aten::add.out", [x, torch.ones(2), 1], x.float(), "other")
    cases.refused("aten::add.out", [x, x, 0.5], x, "alpha")
    cases.refused("aten::add.out", [x, x.to(torch.uint16), 1], x, "other")
    cases.refused("aten::div.out", [x, x], x, "out")
    cases.refused("aten::neg.out", [x], mask, "out")
    cases.refused("aten::exp.out", [Stored(x.byte(), dtype=torch.bits8)], x.float(), "self")
    cases.refused("aten::gelu.out", [x.float(), "erf"], x.float(), "approximate")
    cases.refused("aten::hardtanh.out", [x, -math.inf, 1], x, "min_val")
    cases.refused("aten::where.self_out", [x, x, x], x, "condition")
    cases.refused("aten::masked_fill.Scalar_out", [x, mask.byte(), 1], x, "mask")
    cases.refused("aten::full.out", [[3], 300], x.byte(), "fill_value")
    cases.refused("aten::full.out", [[-3], 1], x, "size")
    cases.refused("aten::full_like.out", [x, 1, 4], x, "memory_format")


def rounding() -> None:
    cases.section("Whole numbers and classes")
    halves = torch.tensor([*EDGES, 0.5, -0.5, 1.5, 2.5, 0.49999997, 8388607.5], dtype=torch.float64)
    for name in ("floor", "ceil", "round", "trunc", "sign", "isnan", "isinf"):
        for x in (*map(halves.to, FLOATS), sample(torch.int8, 4), sample(torch.bool, 4)):
            check(f"{name}.out", x)
    for name in ("isnan", "isinf"):
        check(f"{name}.out", torch.complex(halves[6:10], halves[7:11]))
    check("floor.out", torch.tensor([2**63 - 1, -(2**63)]))

    for dtype, decimals in itertools.product(FLOATS, (2, 0, -1)):
        x = torch.tensor([12.3456, -0.004, 25, 0.125], dtype=dtype)
        cases.add("aten::round.decimals_out", [x, decimals], x.round(decimals=decimals))
    cases.refused("aten::round.decimals_out", [x.long(), 1], x.long(), "self")

    cases.section("Whole quotients, and what they leave")

    def divide(x: torch.Tensor, y: torch.Tensor) -> None:
        for op in ("floor_divide.out", "remainder.Tensor_out", "fmod.Tensor_out"):
            check(op, x, y)
        check("div.out_mode", x, y, "trunc")

    for dtype in REALS:
        x, y = sample(dtype, 2, 3), torch.tensor([7, -2, 1.3]).to(dtype)
        divide(x, y)
        check("div.out_mode", x, y, "floor" if dtype.itemsize < 4 else None)
        for op in ("remainder.Scalar_out", "fmod.Scalar_out"):
            check(op, x, -3 if dtype.itemsize > 1 else 0.7)
    for dtype in (torch.float32, torch.float64):
        x = torch.tensor([*EDGES[:2], *EDGES[3:], 0.1], dtype=dtype)
        divide(x[:, None], x)
    divide(torch.tensor([1.0, 9.5, -1e7, 3e9]), torch.tensor(0.1))
    divide(torch.tensor([500.0, -3]).half(), torch.tensor(0.1))
    divide(torch.tensor([-(2**63), 2**63 - 1, -7]), torch.tensor([[2], [-3]]))
    for op in ("floor_divide.out", "remainder.Tensor_out"):
        check(op, torch.tensor([-(2**63), 1]), torch.tensor(-1))
    # These quotients are rounded up to a whole number.
    check("div.out_mode", *torch.tensor([[5.0, 1], [1.6671875, 1]]).half(), "trunc")
    check("div.out_mode", *torch.tensor([[5.0, 1], [1.671875, 0.334]]).bfloat16(), "trunc")
    x = torch.tensor([4, 5], dtype=torch.uint8)
    for zero in (torch.tensor([1, 0]), torch.tensor(256), torch.tensor(False)):
        divide(x, zero)
    for number in (0, 256, False):
        cases.refused("aten::remainder.Scalar_out", [x, number], x, "other")
    check("remainder.Scalar_out", x[:0], 0)
    cases.refused("aten::div.out_mode", [x, x, "round"], x, "rounding_mode")


def more_functions() -> None:
    cases.section("Functions that are accurate near 0, and those with several operands")
    edges = torch.tensor([*EDGES, -1.0, 1e-5, -0.3, 1000.0], dtype=torch.float64)
    for x in (*map(edges.to, FLOATS), sample(torch.int32, 4)):
        for name in ("expm1", "log1p", "log2", "log10"):
            check(f"{name}.out", x, ulps=4)
        check("elu.out", x, 1.6733, 1.0507, 0.7, ulps=4)
        check("leaky_relu.out", x, 0.01)
    check("leaky_relu.out", edges.float(), 1e60)
    for dtype in (torch.float32, torch.float64):
        x = torch.tensor([*EDGES[:2], *EDGES[3:5], *EDGES[7:]], dtype=dtype)
        check("atan2.out", x[:, None], x, ulps=4)
        check("pow.Tensor_Tensor_out", x[:, None], x, ulps=2)
        check("clamp.Tensor_out", x[2:, None, None], x[3:, None], x[2:])
    for dtype in REALS:
        x, y = sample(dtype, 2, 3), sample(dtype, 3)
        check("atan2.out", x, y, ulps=4)
        check("pow.Tensor_Tensor_out", x, y, ulps=2)
        check("pow.Scalar_out", 3 if dtype.itemsize > 1 else 1.5, y, ulps=2)
        if dtype != torch.bool:
            check("clamp.Tensor_out", x, y, x.flip(0))
    for bounds in ((y, None), (None, torch.tensor(0.5)), (None, None)):
        check("clamp.Tensor_out", sample(torch.int16, 3), *bounds)
    check("pow.Scalar_out", 2, torch.arange(-140.0, 130.0, 9))
    check("pow.Tensor_Tensor_out", torch.tensor([[-3.0], [7], [10]]), torch.arange(9.0))


def ranges() -> None:
    cases.section("Ranges and scalars")
    op = "aten::arange.start_out"
    for dtype in REALS[:-1]:
        for numbers in ((0, 5, 1), (9, 2.5, -2), (0.5, 5, 1.5)):
            cases.add(op, numbers, torch.arange(*numbers, dtype=dtype))
    for whole in ((2**60, 2**60 + 5, 2), (3, 3, -1), (-5, 5000, 1)):
        cases.add(op, whole, torch.arange(*whole))
    cases.add(op, [250, 260, 1], torch.arange(250, 260, dtype=torch.uint8))
    cases.add(op, [0, 1, 0.1], torch.arange(0, 1, 0.1), Tolerance(2e-7))
    x = torch.arange(2)
    for wrong, name in (([0, 2, 0], "step"), ([2, 0, 1], "step"), ([0, math.inf, 1], "end")):
        cases.refused(op, wrong, x, name)
    cases.refused(op, [0, 2, 1], x.bool(), "out")
    for dtype, number in itertools.product((*FLOATS[:2], torch.int8, torch.bool), (True, -7.5)):
        cases.add("aten::scalar_tensor.out", [number], torch.scalar_tensor(number, dtype=dtype))
    cases.add("aten::scalar_tensor.out", [-1e9], torch.scalar_tensor(-1e9, dtype=torch.float16))
    cases.refused("aten::scalar_tensor.out", [300], x[0].byte(), "s")


def chains() -> None:
    cases.section("Chains")
    op, gelu = "etbridge::elementwise.out", torch.nn.functional.gelu
    x, y, gate = torch.randn(2, 3, 2, 3), torch.randn(2, 3, 2, 3), torch.randn(3, 1, 1)
    steps = [2, 0, 1, 0, 4, 2, 4, 5, 3, 1, 6, 0]
    result = (x * gate + y).clamp(min=0.5) - x
    cases.add(op, [[x, gate, y], [0.5], steps], result)
    images = [Stored(x, CHANNELS_LAST), gate, y]
    cases.add(op, [images, [0.5], steps], Stored(result, CHANNELS_LAST))
    a, b = torch.rand(2, 5) + 0.5
    binary = ("add", "sub", "mul", "div", "maximum", "minimum")
    unary = ("neg", "abs", *FUNCTIONS[:4], "reciprocal", *FUNCTIONS[4:])
    results = [getattr(torch, name)(a, b) for name in binary]
    results += [getattr(torch, name)(a) for name in unary]
    for code, result in enumerate([*results, gelu(a), gelu(a, approximate="tanh")]):
        cases.add(op, [[a, b], [], [code, 0, 1]], result, Tolerance(1e-6, 1e-7))
    for wrong in ([], [0, 0], [20, 0, 0], [-1, 0, 0], [0, 0, 1], [0, -1, 0], [6, 256, 0]):
        cases.refused(op, [[a], [], wrong], a, "steps")
    for inputs in ([a] * 5, [a, b.double()], [a, b[:2]]):
        cases.refused(op, [inputs, [], [6, 0, 0]], a, "inputs")
    cases.refused(op, [[a], [1.0] * 9, [6, 0, 0]], a, "numbers")
    cases.refused(op, [[a], [], [6, 0, 0]], a.double(), "out")


with CaseFile(__file__, Path(__file__).with_name("math.cases")) as cases:
    every_dtype()
    promotion()
    edges()
    complex_and_float8()
    shapes()
    overflowing_numbers()
    beyond_pytorch()
    chains()
    rounding()
    more_functions()
    ranges()
