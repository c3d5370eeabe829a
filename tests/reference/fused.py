"""PyTorch's answers for packed floats, and for the layer that does more than its product."""

import itertools
import math

import torch
import torch.nn.functional as F
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored
from layers import ACTIVATIONS, REALS, ROUNDING, WRONG_ACTIVATIONS, panels, whole_numbers

FUSED = "etbridge::linear_fused.out"
LINEAR, EMBEDDING = "etbridge::linear_packed.out", "etbridge::embedding_packed.out"


def packed(weight: torch.Tensor, scale: torch.Tensor | None = None) -> list[Arg]:
    rows, columns = weight.shape
    return [panels(weight), scale, None, 8 * weight.element_size(), max(columns, 1), rows, columns]


def add_exact(cases: CaseFile, weight: torch.Tensor, dtype: torch.dtype, *batch: int) -> None:
    rows, columns = weight.shape
    x, bias = whole_numbers(dtype, *batch, columns), whole_numbers(dtype, rows) / 4
    residual = whole_numbers(dtype, *batch, rows, period=11)
    out = F.linear(x.double(), weight.double(), bias.double()) + residual
    arguments = [x, *packed(weight), bias, residual, "clamp", [-90.0, math.inf], None]
    cases.add(FUSED, arguments, out.clamp(min=-90).to(dtype))


def add_dtypes(cases: CaseFile) -> None:
    cases.section("Every pair of dtypes, with few rows of input and with many")
    for stored, dtype in itertools.product(REALS, repeat=2):
        weight = whole_numbers(stored, 19, 24, period=59)
        for batch in (7, 1, 20):
            add_exact(cases, weight, dtype, batch)
        x, arguments = whole_numbers(dtype, 3, 24), packed(weight, torch.ones(1))
        cases.add(LINEAR, [x, *arguments, None], F.linear(x.double(), weight.double()).to(dtype))
        indices = torch.tensor([[18, 0], [16, 5]])
        cases.add(EMBEDDING, [indices, *arguments, dtype], F.embedding(indices, weight).to(dtype))
    cases.section("Codes with a scale and a zero point for each group")
    codes, zeros = whole_numbers(torch.int8, 5, 24), whole_numbers(torch.int8, 5, 3)
    scale, x = torch.randint(1, 8, (5, 3)) / 16, whole_numbers(torch.float32, 2, 24)
    weight = ((codes.view(5, 3, 8) - zeros[..., None]) * scale[..., None]).flatten(1)
    arguments = [panels(codes), panels(scale), panels(zeros), 8, 8, 5, 24]
    residual = whole_numbers(torch.float32, 2, 5)
    out = F.leaky_relu(F.linear(x, weight) + residual, 0.5)
    cases.add(FUSED, [x, *arguments, None, residual, "leaky_relu", [0.5], None], out)


def add_shapes(cases: CaseFile) -> None:
    cases.section("More than a run, a strip and a block, and each size of zero")
    shapes = (
        (16, 640, (2,)),
        (70, 3, (200,)),
        (3, 5, ()),
        (3, 0, (2,)),
        (0, 3, (2,)),
        (3, 2, (0,)),
    )
    for (rows, columns, batch), stored in itertools.product(shapes, REALS[:2]):
        add_exact(cases, whole_numbers(stored, rows, columns, period=7), torch.float32, *batch)
    for stored in REALS[:2]:
        x, weight = torch.ones(2, 0), torch.ones(3, 0, dtype=stored)
        arguments = [x, *packed(weight), None, None, "none", [], None]
        cases.add(FUSED, arguments, F.linear(x, weight.float()))
    cases.section("Dim orders")
    weight = whole_numbers(torch.float32, 35, 6, period=59)
    x, residual = (
        whole_numbers(torch.float32, 2, 3, 2, 6),
        whole_numbers(torch.float32, 2, 3, 2, 35),
    )
    gate = whole_numbers(torch.float32, 2, 3, 2, 35, period=7)
    out = (F.linear(x, weight) + residual) * gate
    for source, added, target in itertools.product((None, CHANNELS_LAST), repeat=3):
        arguments = [Stored(x, source), *packed(weight), None, Stored(residual, added), "none", []]
        cases.add(FUSED, [*arguments, Stored(gate, added)], Stored(out, target))


def add_activations(cases: CaseFile) -> None:
    cases.section("Every activation, after the bias and the residual, and on NaN")
    x, weight, bias, residual = (torch.randn(sizes) for sizes in ((2, 8), (18, 8), 18, (2, 18)))
    residual[0, :3] = torch.tensor([math.nan, 50.0, -50.0])
    for (name, parameters, apply), stored in itertools.product(ACTIVATIONS, REALS[::2]):
        own = weight.to(stored)
        out = apply(F.linear(x.double(), own.double(), bias.double()) + residual).float()
        cases.add(FUSED, [x, *packed(own), bias, residual, name, parameters, None], out, ROUNDING)
    cases.section("A gate, after the activation")
    for dtype, batch in itertools.product(REALS, (1, 20)):
        weight, x = whole_numbers(dtype, 70, 8, period=7), whole_numbers(dtype, batch, 8, period=5)
        gate = whole_numbers(dtype, batch, 70, period=11)
        out = (F.linear(x.double(), weight.double()).clamp(0, 6) * gate).to(dtype)
        cases.add(FUSED, [x, *packed(weight), None, None, "clamp", [0.0, 6.0], gate], out)


def add_refusals(cases: CaseFile) -> None:
    cases.section("Refusals")
    x, weight, out = torch.ones(2, 8), torch.ones(3, 8), torch.ones(2, 3)
    good: list[Arg] = [x, *packed(weight), None, None, "none", [], None]
    wrong: list[tuple[int, Arg, str]] = [
        (0, torch.ones(2, 7), "input"),
        (0, x.double(), "input"),
        (1, weight, "weight"),
        (1, panels(weight[:, 1:]), "weight"),
        (1, panels(torch.ones(17, 8)), "weight"),
        (1, panels(weight.half()), "weight"),
        (1, Stored(panels(weight), (0, 2, 1)), "weight"),
        (3, torch.zeros(1, dtype=torch.int8), "zero_point"),
        (4, 64, "bits"),
        (5, 4, "scale"),
        (8, torch.ones(16), "bias"),
        (9, torch.ones(3), "residual"),
        (9, out.half(), "residual"),
        (12, torch.ones(3), "gate"),
        (12, out.half(), "gate"),
    ]
    for place, value, name in wrong:
        cases.refused(FUSED, [*good[:place], value, *good[place + 1 :]], out, name)
    for activation, parameters, name in WRONG_ACTIVATIONS:
        cases.refused(FUSED, [*good[:-3], activation, parameters, None], out, name)


with CaseFile(__file__) as file:
    for add_section in (add_dtypes, add_shapes, add_activations, add_refusals):
        add_section(file)
