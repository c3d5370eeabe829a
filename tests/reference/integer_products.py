"""PyTorch's and torchao's answers for the integer products, laid out as docs/integer.md says."""

import itertools
import math
from dataclasses import dataclass, replace

import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored, Tolerance, tiled
from layers import ACTIVATIONS, NO_ACTIVATION, REALS, Activation, panels, whole_numbers
from torchao.quantization import quant_primitives as ao

decomposed = torch.ops.quantized_decomposed
DYNAMIC = "etbridge::linear_dynamic.out"
# Powers of two, with which the reference graph's floats are exact.
INPUT_SCALE, OUT_SCALE = 0.5, 4.0


def integers(least: int, most: int, *sizes: int, period: int = 29) -> torch.Tensor:
    values = torch.cat([torch.tensor([least, most]), torch.randint(least, most, (period - 2,))])
    return tiled(values, *sizes)


def words(codes: torch.Tensor, bits: int = 8) -> torch.Tensor:
    """For `codes` of `[rows, lines, terms]`."""
    fields = F.pad(codes.long() + 8 * (bits == 4), (0, -codes.shape[2] % 8)).flatten(1) % 2**bits
    fields = fields.reshape(len(codes), fields.shape[1] * bits // 32, 32 // bits)
    return panels((fields << torch.arange(0, 32, bits)).sum(2).int())


def workspace(size: int) -> torch.Tensor:
    return torch.zeros(size + 128, dtype=torch.uint8)


@dataclass(frozen=True)
class Static:
    """A linear layer if it has no `kernel`."""

    input: tuple[int, ...]
    channels: int
    kernel: tuple[int, ...] = ()
    padding: tuple[int, ...] = ()
    stride: tuple[int, ...] = (1,)
    dilation: tuple[int, ...] = (1,)
    groups: int = 1

    @property
    def op(self) -> str:
        return f"etbridge::{'convolution' if self.kernel else 'linear'}_int8.out"

    @property
    def is_depthwise(self) -> bool:
        return bool(self.kernel) and self.input[1] == self.channels == self.groups > 1

    def pack(self, codes: torch.Tensor) -> torch.Tensor:
        if self.is_depthwise:
            return panels(codes.flatten(1).char())
        lines = math.prod(self.kernel[:-1] if self.dilation[-1] == 1 else self.kernel)
        codes = codes.movedim(1, -1).flatten(1).unflatten(1, (lines, -1))
        return torch.cat([*map(words, codes.chunk(self.groups))])

    def call(
        self, dtype: torch.dtype = torch.int8, order: tuple[int, ...] | None = None
    ) -> tuple[list[Arg], list[torch.Tensor | Stored]]:
        least, most, rank = torch.iinfo(dtype).min, torch.iinfo(dtype).max, len(self.kernel)
        inputs = self.input[1 if rank else -1] // self.groups
        codes = integers(-128, 127, self.channels, inputs, *self.kernel, period=31)
        x, zero, out_zero = integers(least, most, *self.input).to(dtype), least + 99, least + 131
        unit = 2.0 ** -(5 + codes[0].numel().bit_length() // 2)
        scale = tiled(torch.tensor([1.0, 2.0, 0.5]), self.channels) * unit
        bias = whole_numbers(torch.float32, self.channels, period=5) * 2

        weight = codes * scale.view(-1, *[1] * (rank + 1))
        image = decomposed.dequantize_per_tensor(x, INPUT_SCALE, zero, least, most, dtype)
        if rank:
            pads = [self.padding[dim + end] for dim in reversed(range(rank)) for end in (0, rank)]
            image = F.pad(image, pads)
            slide = self.stride, [0], self.dilation, False, [0], self.groups
            result = torch.convolution(image.double(), weight.double(), bias.double(), *slide)
        else:
            result = F.linear(image, weight, bias)
        ends = least + 20, most - 3
        out = decomposed.quantize_per_tensor(result.float(), OUT_SCALE, out_zero, *ends, dtype)

        window = [self.kernel, self.stride, self.padding, self.dilation, self.groups]
        arguments: list[Arg] = [Stored(x, order), self.pack(codes), codes.flatten(1).sum(1).int()]
        arguments += window if rank else []
        arguments += [scale * INPUT_SCALE / OUT_SCALE, bias / OUT_SCALE, zero, out_zero, *ends]
        room = workspace(image.numel() * (1 if self.is_depthwise else 2))
        return arguments, [Stored(out.contiguous(), order), room]


LINEAR = Static((3, 2, 11), 5)
PLAIN = Static((2, 4, 5, 6), 6, (3, 2), (1, 0, 2, 1), groups=2)
DEPTHWISE = Static((1, 19, 6, 7), 19, (3, 2), (1, 2, 0, 1), (2, 1), groups=19)
SHAPES = [
    Static((7,), 3),
    Static((200, 9), 70),
    Static((2, 300), 17),
    Static((0, 4), 3),
    Static((2, 0), 3),
    Static((1, 3, 70), 5, (4,), (5, 0), (3,), (2,)),
    Static((1, 3, 15, 15), 70, (1, 1), (0, 0, 0, 0)),
    Static((1, 2, 4, 5, 6), 3, (2, 3, 2), (1, 1, 0, 0, 1, 1), (1, 2, 1), (2, 1, 1)),
    Static((1, 3, 8, 8), 6, (2, 2), (0, 0, 0, 0), (2,), groups=3),
    Static((2, 70, 9), 70, (3,), (2, 0), (1,), (2,), 70),
    Static((0, 2, 5), 3, (2,), (1, 1)),
]


def refuse(
    cases: CaseFile,
    op: str,
    call: tuple[list[Arg], list[torch.Tensor | Stored]],
    *wrongs: tuple[int, Arg, str],
) -> None:
    arguments, outs = call
    for index, wrong, name in wrongs:
        changed = list(arguments)
        changed[index] = wrong
        cases.refused(op, changed, outs, name)
    cases.refused(op, arguments, [outs[0], workspace(0)], "workspace")


def add_static(cases: CaseFile) -> None:
    cases.section("From bytes to bytes, in each dtype and dim order")
    for layer, dtype in itertools.product((LINEAR, PLAIN, DEPTHWISE), (torch.int8, torch.uint8)):
        for order in (None, CHANNELS_LAST if layer.kernel else (2, 0, 1)):
            cases.add(layer.op, *layer.call(dtype, order))
    cases.section("One to three dimensions, and more than a block of channels and pixels")
    for layer in SHAPES:
        cases.add(layer.op, *layer.call())
    cases.section("Scales, zero points and weights that do not fit")
    for layer in (LINEAR, PLAIN, DEPTHWISE):
        refuse(
            cases,
            layer.op,
            layer.call(),
            (0, torch.ones(layer.input), "input"),
            (1, torch.zeros(1, 1, 16, dtype=torch.int32), "weight"),
            (2, torch.zeros(layer.channels), "weight_sums"),
            (-6, torch.ones(1), "scale"),
            (-5, torch.ones(layer.channels, 1), "bias"),
            (-4, 128, "input_zero_point"),
            (-3, -129, "zero_point"),
            (-1, -120, "max"),
        )
    refuse(cases, PLAIN.op, PLAIN.call(), (3, [9, 2], "input"), (3, [1025, 1], "kernel_size"))
    refuse(cases, LINEAR.op, LINEAR.call(), (0, torch.zeros(1, 1, 65537).char(), "weight"))


@dataclass(frozen=True)
class Dynamic:
    input: tuple[int, ...]
    rows: int
    bits: int
    group_size: int
    scheme: str = "asymmetric_row"
    has_zeros: bool = False
    dtype: torch.dtype = torch.float32

    @property
    def limits(self) -> tuple[list[int], float]:
        return [-127 if "_32" in self.scheme else -128, 127], 2.0**-12

    def rounded(self, x: torch.Tensor) -> torch.Tensor:
        (mapping, block, *narrow), (ends, eps) = self.scheme.split("_"), self.limits
        if x.numel() == 0:
            return x
        if self.scheme == "asymmetric_tensor":
            chosen = decomposed.choose_qparams.tensor(x, *ends, eps, torch.int8)
            codes = decomposed.quantize_per_tensor.tensor(x, *chosen, *ends, torch.int8)
            restored = decomposed.dequantize_per_tensor.tensor(codes, *chosen, *ends, torch.int8)
            return torch.as_tensor(restored)
        parts = []
        for part in x.split(32 if block == "32" else x.shape[-1], -1):
            sizes = part.shape if block == "tensor" else (*[1] * (x.dim() - 1), part.shape[-1])
            kind = ao.MappingType[mapping.upper()]
            chosen = ao.choose_qparams_affine(
                part, kind, sizes, torch.int8, *ends, eps, x.dtype if narrow else torch.float
            )
            codes = ao.quantize_affine(part, sizes, *chosen, torch.int8, *ends)
            chosen = chosen[0].float(), chosen[1]
            parts.append(ao.dequantize_affine(codes, sizes, *chosen, torch.int8, *ends))
        return torch.cat(parts, -1)

    def call(
        self, activation: Activation = NO_ACTIVATION, special: float | None = None
    ) -> tuple[list[Arg], list[torch.Tensor | Stored]]:
        depth, half = self.input[-1], 2 ** (self.bits - 1)
        x = tiled(torch.randn(23) + 0.5, *self.input).to(self.dtype)
        if special is not None:
            x[0], x[1, 1] = 0, special
        codes, groups = integers(-half, half - 1, self.rows, depth), -(-depth // self.group_size)
        zeros = integers(-3, 3, self.rows, groups, period=5) * self.has_zeros
        scale = (tiled(torch.rand(7), self.rows, groups) / half).to(self.dtype)
        group = torch.arange(depth) // self.group_size
        weight = (codes - zeros[:, group]) * scale[:, group].double()
        bias = whole_numbers(self.dtype, self.rows, period=5) / 4
        result = F.linear(self.rounded(x).double(), weight, bias.double())
        residual = whole_numbers(self.dtype, *result.shape, period=7) / 4

        arguments: list[Arg] = [x, words(codes[:, None], self.bits), panels(scale)]
        arguments += [panels(zeros.char()) if self.has_zeros else None, self.bits, self.group_size]
        arguments += [weight.sum(1).float(), self.scheme, *self.limits, bias, residual]
        run = self.group_size
        if self.bits == 4 or "_32" in self.scheme:
            run = math.gcd(run, 32) if run < depth else 32
        row = 16 * (math.ceil(depth / 8) + math.ceil(depth / run) + 1)
        gate = None if activation is NO_ACTIVATION else residual.roll(1)
        out = (activation[2](result + residual) * (1 if gate is None else gate)).to(self.dtype)
        arguments += [*activation[:2], gate]
        return arguments, [out, workspace(math.prod(x.shape[:-1]) * row)]


SCHEMES = ["asymmetric_row", "asymmetric_tensor", "symmetric_row", "symmetric_tensor"]
SCHEMES.append("symmetric_32")
SMALL = Dynamic((3, 40), 5, 4, 8)


def add_dynamic(cases: CaseFile) -> None:
    close = Tolerance(2e-5, 2e-5)
    cases.section("Each scheme, on 4 and 8 bits, by row and by group, with and without zero points")
    for scheme, bits in itertools.product(SCHEMES, (4, 8)):
        for layer in (SMALL, Dynamic((7, 70), 3, 4, 70), Dynamic((1, 70), 18, 4, 32, "", True)):
            cases.add(DYNAMIC, *replace(layer, scheme=scheme, bits=bits).call(), close)
    cases.section("Other dtypes, ranks and sizes")
    for dtype, scheme in itertools.product(
        REALS[1:], ("asymmetric_row", "asymmetric_row_narrow", "symmetric_32")
    ):
        layer = replace(SMALL, dtype=dtype, scheme=scheme)
        cases.add(DYNAMIC, *layer.call(), Tolerance(torch.finfo(dtype).eps, 1e-4))
    for sizes, rows in (((2, 2, 9), 70), ((600,), 2), ((200, 8), 1), ((0, 8), 2), ((2, 0), 2)):
        cases.add(DYNAMIC, *replace(SMALL, input=sizes, rows=rows).call(), Tolerance(2e-5, 1e-4))
    cases.section("A row of zeros, and one that is not finite")
    for special in (math.nan, math.inf):
        cases.add(DYNAMIC, *SMALL.call(special=special), close)
    cases.section("Activations, and a gate")
    for activation in ACTIVATIONS[1::5]:
        cases.add(DYNAMIC, *SMALL.call(activation), close)
    cases.section("A lookup in the same words")
    codes, indices = integers(-128, 127, 18, 11), torch.tensor([17, 0, 3])
    table: list[Arg] = [words(codes[:, None]), torch.tensor([0.5]), None, 8, 11, 18, 11]
    cases.add("etbridge::embedding_packed.out", [indices, *table, torch.float], codes[indices] / 2)
    layer_arguments = [torch.ones(11), *table, None]
    cases.refused("etbridge::linear_packed.out", layer_arguments, torch.ones(18), "weight")
    cases.section("What does not fit")
    refuse(
        cases,
        DYNAMIC,
        SMALL.call(),
        (0, torch.ones(3, 48), "weight"),
        (2, torch.ones(1, 4, 16), "scale"),
        (3, torch.zeros(1, 4, 16).char(), "zero_point"),
        (4, 16, "bits"),
        (5, 10, "group_size"),
        (6, torch.ones(5, 1), "row_sums"),
        (7, "asymmetric_32", "scheme"),
        (8, [0, 255], "range"),
        (8, [5, 5], "range"),
        (9, -1.0, "eps"),
        (12, "relu", "activation"),
        (14, torch.ones(5), "gate"),
    )
    refuse(cases, DYNAMIC, replace(SMALL, scheme="symmetric_row").call(), (8, [0, 127], "range"))


with CaseFile(__file__) as file:
    add_static(file)
    add_dynamic(file)
