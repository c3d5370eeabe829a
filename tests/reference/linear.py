"""PyTorch's answers for the float8 linear layer."""

import itertools

import torch
from casefile import CHANNELS_LAST, FLOAT8, CaseFile, Stored, Tolerance, every_value, tiled

LINEAR = "etbridge::linear_float8.out"
ACTIVATIONS = (torch.float32, torch.float16, torch.bfloat16)


def linear(
    x: torch.Tensor, weight: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    out = torch.nn.functional.linear(x.float(), weight.float()) * scale.float().flatten()
    return (out if bias is None else out + bias.float()).to(x.dtype)


def whole_numbers(dtype: torch.dtype, period: int, *sizes: int) -> torch.Tensor:
    """Small enough for every order of summation to be exact."""
    return tiled(torch.randint(-7, 8, (period,)).float(), *sizes).to(dtype)


def add_dtypes(cases: CaseFile) -> None:
    cases.section("Every pair of dtypes, where sums are exact and the result is rounded once")
    parameters = itertools.cycle((*ACTIVATIONS, torch.float64, torch.float32))
    for dtype, float8, rows in itertools.product(ACTIVATIONS, FLOAT8, (1, 7)):
        x, weight = whole_numbers(dtype, 53, rows, 600), whole_numbers(float8, 59, 11, 600)
        scale = (torch.randint(1, 64, (11, 1)) / 64).to(next(parameters))
        bias = (torch.randint(-255, 256, (11,)) / 64).to(next(parameters))
        cases.add(LINEAR, [x, weight, scale, bias], linear(x, weight, scale, bias))


def add_shapes(cases: CaseFile) -> None:
    cases.section("Shapes of the scale and the input")
    weight = whole_numbers(torch.float8_e4m3fn, 15, 3, 5)
    for scale_sizes, batch in zip(
        ((), (1,), (1, 1), (3,), (3, 1)), ((), (2,), (2, 1, 2), (0, 2), (70,)), strict=True
    ):
        x, scale = whole_numbers(torch.float32, 11, *batch, 5), torch.rand(scale_sizes)
        cases.add(LINEAR, [x, weight, scale, None], linear(x, weight, scale, None))
    cases.section("No terms, and no columns")
    for columns, depth in ((3, 0), (0, 3)):
        x, weight = torch.ones(2, depth), torch.ones(columns, depth).to(torch.float8_e5m2)
        scale, bias = torch.tensor(2.0), torch.randn(columns)
        cases.add(LINEAR, [x, weight, scale, bias], linear(x, weight, scale, bias))


def add_layouts(cases: CaseFile) -> None:
    cases.section("Dim orders")
    x = whole_numbers(torch.float16, 53, 2, 3, 2, 20)
    weight, scale = whole_numbers(torch.float8_e4m3fn, 59, 35, 20), torch.tensor(0.3)
    out = linear(x, weight, scale, None)
    orders = (None, CHANNELS_LAST)
    for source, stored, target in itertools.product(orders, (None, (1, 0)), orders):
        arguments = (Stored(x, source), Stored(weight, stored), scale, None)
        cases.add(LINEAR, arguments, Stored(out, target))


def add_values(cases: CaseFile) -> None:
    cases.section("Every code, NaNs and infinities too")
    for float8, rows in itertools.product(FLOAT8, (1, 2)):
        x, weight = torch.full((rows, 1), 1.5), every_value(float8).reshape(256, 1)
        scale, bias = torch.tensor(2.0), torch.ones(256)
        cases.add(LINEAR, [x, weight, scale, bias], linear(x, weight, scale, bias))
    cases.section("A quantized layer")
    x, real = tiled(torch.randn(499), 4, 1536), tiled(torch.randn(1009), 24, 1536) / 40
    scale = real.abs().max() / 448
    weight = (real / scale).to(torch.float8_e4m3fn)
    out = linear(x, weight, scale, None)
    cases.add(LINEAR, [x, weight, scale, None], out, Tolerance(1e-6, 3e-6))


with CaseFile(__file__) as file:
    for add_section in (add_dtypes, add_shapes, add_layouts, add_values):
        add_section(file)
