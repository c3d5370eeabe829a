"""PyTorch's answers for convolution."""

import itertools
from dataclasses import dataclass, replace

import torch
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored, Tolerance, tiled

OP = "aten::convolution.out"


@dataclass(frozen=True)
class Layer:
    input: tuple[int, ...]
    weight: tuple[int, ...]
    stride: tuple[int, ...] = (1,)
    padding: tuple[int, ...] = (0,)
    dilation: tuple[int, ...] = (1,)
    transposed: bool = False
    output_padding: tuple[int, ...] = (0,)
    groups: int = 1

    def settings(self) -> list[Arg]:
        lists = self.stride, self.padding, self.dilation
        return [*lists, self.transposed, self.output_padding, self.groups]

    def tensors(self) -> list[torch.Tensor]:
        """Small whole numbers, whose sums are exact in any order."""
        outputs = self.weight[1] * self.groups if self.transposed else self.weight[0]
        shapes = zip((self.input, self.weight, (outputs,)), (53, 47, 5), strict=True)
        return [tiled(torch.randint(-3, 4, (count,)).double(), *sizes) for sizes, count in shapes]

    def apply(self, *tensors: torch.Tensor | None) -> torch.Tensor:
        result: torch.Tensor = torch.ops.aten.convolution(*tensors, *self.settings())
        return result


PLAIN = Layer((2, 4, 5, 6), (6, 2, 3, 2), padding=(1, 0), groups=2)
TRANSPOSED = Layer((2, 4, 3, 4), (4, 3, 3, 2), (2, 3), (1, 0), (1, 2), True, (1, 2), 2)
ROUNDED = Layer((1, 3, 4, 5), (3, 2, 3, 3), transposed=True)
SHAPES = [
    Layer((1, 3, 70), (5, 3, 4), (3,), (5,), (2,)),
    Layer((1, 2, 4), (2, 1, 130), padding=(64,), groups=2),
    Layer((1, 23, 9, 11), (101, 23, 3, 3), padding=(1,)),
    Layer((2, 200, 3, 3), (7, 200, 1, 1)),
    Layer((1, 5, 20, 21), (5, 1, 3, 3), (2, 1), (1, 2), groups=5),
    Layer((1, 2, 2, 2), (3, 2, 1, 1), padding=(3,)),
    Layer((1, 2, 4, 5, 6), (3, 2, 2, 3, 2), (1, 2, 1), (1, 1, 0), (2, 1, 1)),
    Layer((1, 3, 40), (3, 2, 8), (4,), (2,), transposed=True),
    Layer((1, 2, 3, 2, 4), (2, 2, 2, 1, 3), (2,), (0, 0, 1), (1,), True, (1,)),
    Layer((0, 2, 5), (3, 2, 2)),
]


def add_results(cases: CaseFile) -> None:
    cases.section("Each dtype and dim order, plain and transposed")
    floats = torch.float32, torch.float16, torch.bfloat16, torch.float64
    dtypes = *floats, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64
    for layer, dtype in itertools.product((PLAIN, TRANSPOSED), dtypes):
        x, weight, bias = (each.long().to(dtype) for each in layer.tensors())
        out = layer.apply(x.double(), weight.double(), bias.double()).long().to(dtype)
        for source, target in ((None, None), (CHANNELS_LAST, None), (None, CHANNELS_LAST)):
            args = [Stored(x, source), Stored(weight, source), bias, *layer.settings()]
            cases.add(OP, args, Stored(out, target))
    cases.section("One to three dimensions, and more than a block of channels, taps and pixels")
    for layer in SHAPES:
        x, weight, bias = (each.float() for each in layer.tensors())
        for own in (bias, None):
            cases.add(OP, [x, weight, own, *layer.settings()], layer.apply(x, weight, own))
    cases.section("Fractions, with a bias of another dtype")
    x, weight, bias = (torch.randn(each.shape) for each in PLAIN.tensors())
    out = PLAIN.apply(x, weight, bias)
    cases.add(OP, [x, weight, bias.double(), *PLAIN.settings()], out, Tolerance(2e-6, 2e-6))
    cases.section("Transposed in 16 bits, whose sums are rounded once")
    for dtype in (torch.float16, torch.bfloat16):
        x, weight, bias = ((each * 37 + 1).to(dtype) for each in ROUNDED.tensors())
        weight /= 16
        out = ROUNDED.apply(x.double(), weight.double(), bias.double()).to(dtype)
        cases.add(OP, [x, weight, bias, *ROUNDED.settings()], out)


def add_refusals(cases: CaseFile) -> None:
    cases.section("Refusals")
    x, weight, bias = tensors = [each.float() for each in PLAIN.tensors()]
    out = PLAIN.apply(*tensors)
    for layer, name in (
        (replace(PLAIN, stride=(0,)), "stride"),
        (replace(PLAIN, stride=(1, 1, 1)), "stride"),
        (replace(PLAIN, padding=(-1,)), "padding"),
        (replace(PLAIN, dilation=(9,)), "input"),
        (replace(PLAIN, groups=0), "groups"),
        (replace(PLAIN, groups=4), "groups"),
        (replace(PLAIN, groups=1), "input"),
        (replace(PLAIN, padding=(2,)), "out"),
    ):
        cases.refused(OP, [*tensors, *layer.settings()], out, name)
    for wrong, name in (
        ([x[0, 0], weight, bias], "input"),
        ([x.bool(), weight.bool(), bias], "input"),
        ([x, weight.half(), bias], "weight"),
        ([x, weight[0], bias], "weight"),
        ([x, weight[..., :0], bias], "weight"),
        ([x, weight, bias[1:]], "bias"),
    ):
        cases.refused(OP, [*wrong, *PLAIN.settings()], out, name)
    tensors = [each.float() for each in TRANSPOSED.tensors()]
    settings = replace(TRANSPOSED, output_padding=(2,)).settings()
    cases.refused(OP, [*tensors, *settings], TRANSPOSED.apply(*tensors), "output_padding")


with CaseFile(__file__) as file:
    add_results(file)
    add_refusals(file)
