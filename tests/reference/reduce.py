"""PyTorch's answers for the reductions."""

import itertools
import math
import warnings
from collections.abc import Sequence

import torch
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored, Tolerance, tiled

INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
REALS = (torch.bool, *INTEGERS, *FLOATS)
# A unit or two in the last place: PyTorch adds in another order.
ROUNDING = {
    torch.float16: Tolerance(1e-3, 1e-6),
    torch.bfloat16: Tolerance(8e-3, 1e-6),
    torch.float32: Tolerance(1e-6, 4e-6),
    torch.float64: Tolerance(1e-14, 1e-14),
}
# The out variants whose functional overloads are not named by dropping "out".
FUNCTIONAL = {
    "sum.IntList_out": "dim_IntList",
    "prod.int_out": "dim_int",
    "max.unary_out": "default",
    "min.unary_out": "default",
    "max.dim_max": "dim",
    "min.dim_min": "dim",
    "mean.out": "dim",
    "mean.dtype_out": "default",
    "var.out": "dim",
    "any.out": "dim",
    "any.all_out": "default",
}


def add(op: str, *args: Arg, order: Sequence[int] | None = None) -> None:
    """Asks PyTorch's functional form of `op`. `order` is that of the outs."""
    name, overload = op.split(".")
    overload = FUNCTIONAL.get(op, overload.removesuffix("out").rstrip("_") or "default")
    function = getattr(getattr(torch.ops.aten, name), overload)
    given = list(zip(function._schema.arguments, args, strict=True))
    answer = function(
        *(value for parameter, value in given if not parameter.kwarg_only),
        **{parameter.name: value for parameter, value in given if parameter.kwarg_only},
    )
    outs = [out.contiguous() for out in (answer if isinstance(answer, tuple) else [answer])]
    rounds = name in ("sum", "prod", "mean", "var", "var_mean")
    tolerance = ROUNDING.get(outs[0].dtype.to_real()) if rounds else None
    cases.add(f"aten::{op}", args, [Stored(out, order) for out in outs], tolerance)


def sample(dtype: torch.dtype, *sizes: int) -> torch.Tensor:
    if dtype == torch.bool:
        return tiled(torch.rand(61) < 0.2, *sizes)
    if dtype in INTEGERS:
        return tiled(torch.randint(-128, 128, (61,)).to(dtype), *sizes)
    return tiled(torch.randn(61, dtype=dtype), *sizes)


def over_dims(
    x: torch.Tensor, dims: list[int] | None, keepdim: bool, order: Sequence[int] | None = None
) -> None:
    """The operators that take a list of dims."""
    add("sum.IntList_out", x, dims, keepdim, None, order=order)
    add("amax.out", x, dims or [], keepdim, order=order)
    add("amin.out", x, dims or [], keepdim, order=order)
    add("any.dims_out", x, dims, keepdim, order=order)
    if x.is_floating_point():
        add("mean.out", x, dims, keepdim, None, order=order)
        add("var.out", x, dims, keepdim, keepdim, order=order)
        add("var.correction_out", x, dims, None, keepdim, order=order)
        add("var_mean.correction_out", x, dims, 0, keepdim, order=order)


def over_dim(x: torch.Tensor, dim: int, keepdim: bool, order: Sequence[int] | None = None) -> None:
    """The operators that take one dim."""
    for op in ("max.dim_max", "min.dim_min", "any.out"):
        add(op, x, dim, keepdim, order=order)
    if x.dtype != torch.bool:
        add("argmax.out", x, dim, keepdim, order=order)
        add("argmin.out", x, dim, keepdim, order=order)
    # PyTorch rounds a narrow product at every step.
    if x.dtype not in (torch.float16, torch.bfloat16):
        add("prod.int_out", x, dim, keepdim, None, order=order)


def over_all(x: torch.Tensor) -> None:
    """The operators that take no dim, or can do without."""
    for op in ("max.unary_out", "min.unary_out", "any.all_out"):
        add(op, x)
    if x.dtype != torch.bool:
        add("argmax.out", x, None, False)
        add("argmin.out", x, None, True)
    if x.dtype not in (torch.float16, torch.bfloat16):
        add("prod.out", x, None)
    if x.is_floating_point():
        add("mean.dtype_out", x, None)


def every_dtype() -> None:
    cases.section("Every dtype, along rows and down columns")
    for dtype in REALS:
        x = sample(dtype, 3, 19)
        for dim in (1, 0):
            over_dims(x, [dim], False)
            over_dim(x, dim, True)
        over_all(x)
    cases.section("Complex sums")
    for dtype in (torch.complex64, torch.complex128):
        x = sample(dtype, 3, 9)
        for dims in ([0], [1], None):
            add("sum.IntList_out", x, dims, False, None)
            add("mean.out", x, dims, True, None)
        for sizes in ((9,), (15, 17), (20, 30)):
            mostly_zeros = tiled(torch.tensor([0, 0, 0, 0, 0, 0, 0, 0, 1j], dtype=dtype), *sizes)
            add("any.all_out", mostly_zeros)
            add("any.out", mostly_zeros, 0, False)


def layouts() -> None:
    cases.section("Sets of dims, in either layout")
    x = sample(torch.float32, 2, 3, 4, 5)
    last = x.contiguous(memory_format=torch.channels_last)
    for dims in (None, [], [2, 3], [-1, 0], [0, 2, 3]):
        over_dims(x, dims, False)
        over_dims(last, dims, True)
    for source, dim in itertools.product((x, last), (1, -1)):
        over_dims(source, [dim], True, CHANNELS_LAST)
        over_dim(source, dim, True, CHANNELS_LAST)
    over_all(last)
    cases.section("Pooling, and an attention mask")
    add("mean.out", sample(torch.float32, 1, 40, 7, 7), [2, 3], True, None)
    add("any.out", tiled(torch.arange(301) == 7, 1, 12, 128, 128), -1, True)


def conversions() -> None:
    cases.section("dtype= converts the elements first")
    values = torch.tensor([[1.5, 2.75, 100.0], [0.5, 3.0, 101.25]])
    for source, target in itertools.product(REALS, REALS):
        add("sum.IntList_out", values.to(source), [0], False, target)
        add("prod.int_out", values.to(source), 0, False, target)
        if target in FLOATS:
            add("mean.out", values.to(source), [1], False, target)
    wraps = torch.tensor([127, 127], dtype=torch.int8)
    add("sum.IntList_out", wraps, None, False, None)
    add("sum.IntList_out", wraps, None, False, torch.int8)
    add("sum.IntList_out", torch.tensor([2049.0, -2048.0]), None, False, torch.float16)
    add("mean.dtype_out", torch.tensor([2049.0, -2048.0]), torch.float16)


def edges() -> None:
    cases.section("Rank 0")
    scalar = torch.tensor(2.5)
    for dim in (0, -1):
        over_dims(scalar, [dim], dim == 0)
        over_dim(scalar, dim, dim == 0)
    over_all(scalar)
    cases.section("Over nothing, and into nothing")
    empty = torch.zeros(0, 3)
    over_dims(empty, [1], False)
    over_dim(empty, 1, True)
    for dims in ([0], None):
        add("sum.IntList_out", empty, dims, False, None)
        add("mean.out", empty, dims, False, None)
        add("var_mean.correction_out", empty, dims, -1, False)
        add("any.dims_out", empty, dims, False)
    add("prod.int_out", empty, 0, False, None)
    cases.section("NaNs, infinities and ties")
    nan, inf = math.nan, math.inf
    rows = [[1, nan, inf, nan], [2, 7, 7, 2], [-inf] * 4, [inf] * 4, [3, -inf, 1, -nan]]
    for dtype, repeats in itertools.product(FLOATS, (1, 9)):
        x = torch.tensor(rows, dtype=dtype).repeat(1, repeats)
        for op in ("max.dim_max", "min.dim_min"):
            add(op, x, 1, False)
        for op in ("amax.out", "amin.out"):
            add(op, x, [1], False)
        add("sum.IntList_out", x, [1], False, None)
        add("var.correction_out", x, [1], None, False)
    for op in ("max.dim_max", "min.dim_min"):
        add(op, torch.tensor([[0.0, -0.0], [-0.0, 0.0]]), 1, False)
    cases.section("Corrections")
    for correction in (-1, 0.5, 3, 9, True):
        add("var.correction_out", torch.tensor([1.0, 2.0, 6.0]), None, correction, False)


def accuracy() -> None:
    cases.section("Long sums are as near to the f64 answer as PyTorch's, or within a last place")
    for sizes, dim in (((1_000_000,), 0), ((250_000, 4), 0), ((50_000, 20), 0), ((2, 500_000), 1)):
        x = tiled(torch.tensor([0.1]), *sizes)
        exact = x.double().sum(dim)
        error = max(float(((x.sum(dim) - exact) / exact).abs().max()), 2**-23)
        args: list[Arg] = [x, [dim], False, None]
        cases.add("aten::sum.IntList_out", args, exact.float(), Tolerance(error))
    add("var.correction_out", tiled(1e4 + torch.randn(499), 100_000), None, None, False)
    cases.section(
        "Squares that overflow, of distances from the first element and not from the mean"
    )
    far = torch.full((1001,), 1e153, dtype=torch.float64)
    far[0] = 0
    for x, dim in ((far, 0), (-10 * far[:40], 0), (10 * far[:40, None].repeat(1, 17), 0)):
        args = [x, [dim], 1, False]
        answers = torch.var_mean(x, dim)
        cases.add("aten::var_mean.correction_out", args, answers, Tolerance(1e-12))
    cases.section("Sums that stock gets wrong")
    add("sum.IntList_out", torch.tensor([[1, 1e-9, 1e-9]], dtype=torch.float64), [1], False, None)
    for dtype in (torch.float16, torch.bfloat16):
        add("sum.IntList_out", tiled(torch.ones(1, dtype=dtype), 10_000), None, False, None)


warnings.filterwarnings("ignore", message=".*degrees of freedom")
with CaseFile(__file__) as cases:
    every_dtype()
    layouts()
    conversions()
    edges()
    accuracy()
