"""torchao's answers for the operators on packed weights, laid out here as docs/linear.md says."""

import itertools
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from casefile import CHANNELS_LAST, FLOAT8, Arg, CaseFile, Stored, Tolerance, every_value, tiled
from layers import REALS, panels, whole_numbers, words
from torchao.quantization import quant_primitives as torchao

LINEAR, EMBEDDING = "etbridge::linear_packed.out", "etbridge::embedding_packed.out"
# The bits and dtype of the codes, and whether they have zero points.
FORMATS = (
    *itertools.product((4, 8), [torch.int8], (True, False)),
    *itertools.product([8], FLOAT8, [False]),
)


@dataclass
class Quantized:
    codes: torch.Tensor
    scale: torch.Tensor
    zeros: torch.Tensor | None
    bits: int
    group_size: int

    def arguments(self) -> list[Arg]:
        weight = panels(words(self.codes) if self.bits == 4 else self.codes)
        scale, zeros = (
            panels(table) if table is not None and table.dim() == 2 else table
            for table in (self.scale, self.zeros)
        )
        return [weight, scale, zeros, self.bits, self.group_size, *self.codes.shape]

    def dequantize(self) -> torch.Tensor:
        codes, scale = self.codes, self.scale.float()
        block = (1, self.group_size) if scale.dim() == 2 else codes.shape
        matrix: torch.Tensor = codes.float()
        if codes.dtype in FLOAT8:
            matrix = torchao._dequantize_affine_float8(codes, scale)
        elif codes.numel():
            matrix = torchao.dequantize_affine(codes, block, scale, self.zeros, codes.dtype)
        return matrix

    def linear(self, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        out = F.linear(x.float(), self.dequantize())
        return (out if bias is None else out + bias.float()).to(x.dtype)


def exact(kind: int, rows: int, groups: int | None, group_size: int) -> Quantized:
    """Small enough for every order of summation to be exact. No `groups` means a single scale."""
    bits, dtype, has_zeros = FORMATS[kind % len(FORMATS)]
    most = 128 if (bits, dtype) == (8, torch.int8) else 8
    codes = torch.randint(-most, most, (rows, (1 if groups is None else groups) * group_size))
    sizes = (1,) if groups is None else (rows, groups)
    scale = (torch.randint(1, 8, sizes) / 16).to(REALS[kind % 3])
    zeros = torch.randint(-most, most, sizes, dtype=torch.int8) if has_zeros else None
    return Quantized(codes.float().to(dtype), scale, zeros, bits, group_size)


def add_both(cases: CaseFile, weight: Quantized, dtype: torch.dtype, *batch: int) -> None:
    rows, columns = weight.codes.shape
    x = whole_numbers(dtype, *batch, columns)
    bias = (torch.randint(-255, 256, (rows,)) / 64).to(dtype)
    cases.add(LINEAR, [x, *weight.arguments(), bias], weight.linear(x, bias))
    if rows:
        indices = torch.randint(rows, batch, dtype=torch.int32 if len(batch) % 2 else torch.int64)
        out = F.embedding(indices, weight.dequantize()).to(dtype)
        cases.add(EMBEDDING, [indices, *weight.arguments(), dtype], out)


def add_formats(cases: CaseFile) -> None:
    cases.section("Every format, with few rows of input and with many")
    for kind in range(len(FORMATS)):
        weight = exact(kind, 19, 2, 16)
        for dtype, batch in zip(REALS * 2, (7, 1, 2, 1, 13), strict=False):
            add_both(cases, weight, dtype, batch)


def add_shapes(cases: CaseFile) -> None:
    cases.section("One scale, one for each row, odd groups, and groups that cross blocks")
    shapes = ((3, None, 24), (33, 1, 9), (16, 7, 3), (1, 5, 1), (2, 2, 72))
    batches = itertools.cycle(((), (2, 1, 2), (3,), (70,)))
    for shape, kind in itertools.product(shapes, (0, 2, 5)):
        add_both(cases, exact(kind, *shape), torch.float32, *next(batches))
    cases.section("No terms, no outputs, and no rows of input")
    for weight, batch in ((exact(0, 3, 0, 8), 2), (exact(2, 0, 1, 8), 2), (exact(1, 3, 1, 8), 0)):
        add_both(cases, weight, torch.float32, batch)
    cases.section("Dim orders")
    weight, x = exact(0, 35, 3, 8), whole_numbers(torch.float16, 2, 3, 2, 24)
    indices = torch.randint(35, (2, 3, 2))
    for source, target in itertools.product((None, CHANNELS_LAST), repeat=2):
        out = Stored(weight.linear(x), target)
        cases.add(LINEAR, [Stored(x, source), *weight.arguments(), None], out)
        chosen = Stored(indices, source and (2, 0, 1))
        out = Stored(weight.dequantize()[indices], target)
        cases.add(EMBEDDING, [chosen, *weight.arguments(), torch.float32], out)


def add_values(cases: CaseFile) -> None:
    cases.section("Every code, NaNs and infinities too")
    for dtype in (torch.int8, *FLOAT8):
        weight = Quantized(every_value(dtype).reshape(256, 1), torch.tensor([0.5]), None, 8, 1)
        x = torch.full((2, 1), 1.5)
        cases.add(LINEAR, [x, *weight.arguments(), x[0].repeat(256)], weight.linear(x, x[0]))
        cases.add(EMBEDDING, [torch.arange(256), *weight.arguments(), x.dtype], weight.dequantize())
    cases.section("Layers that torchao quantized")
    x, real = tiled(torch.randn(499), 3, 320), torch.randn(16, 320) / 18
    for bits, group_size in ((4, 32), (8, 320)):
        block, limits = (1, group_size), (-(1 << bits - 1), (1 << bits - 1) - 1)
        scale, zeros = torchao.choose_qparams_affine(
            real, torchao.MappingType.ASYMMETRIC, block, torch.int8, *limits
        )
        codes = torchao.quantize_affine(real, block, scale, zeros, torch.int8, *limits)
        scale, zeros = scale.reshape(16, -1), zeros.reshape(16, -1).to(torch.int8)
        weight, indices = Quantized(codes, scale, zeros, bits, group_size), torch.tensor([15, 0])
        cases.add(LINEAR, [x, *weight.arguments(), None], weight.linear(x), Tolerance(1e-6, 3e-6))
        cases.add(EMBEDDING, [indices, *weight.arguments(), x.dtype], weight.dequantize()[indices])


def add_refusals(cases: CaseFile) -> None:
    cases.section("Weights that do not fit their format")
    weight, x, indices = exact(0, 3, 3, 8), torch.ones(2, 24), torch.tensor([2, 0])
    wrong: dict[str, list[Arg]] = {
        "weight": [panels(weight.codes), Stored(panels(words(weight.codes)), (0, 2, 1))],
        "scale": [weight.scale, torch.ones(1), torch.ones(1, 2, 16), panels(weight.scale).double()],
        "zero_point": [panels(weight.scale), torch.zeros(1, dtype=torch.int8)],
        "bits": [2, -4, 2**32 + 4],
        "group_size": [0, 5, 48, -8],
        "rows": [-1],
        "columns": [-1],
    }
    for place, (name, values) in enumerate(wrong.items()):
        for value in values:
            arguments = weight.arguments()
            arguments[place] = value
            cases.refused(LINEAR, [x, *arguments, None], torch.empty(2, 3), name)
            cases.refused(EMBEDDING, [indices, *arguments, x.dtype], x, name)
    cases.section("Other bad arguments, and the index of a row that only fills a panel")
    cases.refused(LINEAR, [x[:, 1:] + 0, *weight.arguments(), None], torch.empty(2, 3), "input")
    cases.refused(LINEAR, [x, *weight.arguments(), torch.ones(16)], torch.empty(2, 3), "bias")
    cases.refused(EMBEDDING, [indices, *weight.arguments(), torch.float16], x, "out")
    for bad in (indices + 1, indices - 1, indices.float()):
        cases.refused(EMBEDDING, [bad, *weight.arguments(), x.dtype], x, "indices")


with CaseFile(__file__) as file:
    for add_section in (add_formats, add_shapes, add_values, add_refusals):
        add_section(file)
