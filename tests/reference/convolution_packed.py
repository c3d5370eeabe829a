"""PyTorch's answers for the packed convolution, laid out here as docs/convolution.md says."""

import itertools
import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from casefile import CHANNELS_LAST, Arg, CaseFile, Stored, Tolerance
from layers import (
    ACTIVATIONS,
    NO_ACTIVATION,
    REALS,
    RELU,
    ROUNDING,
    WRONG_ACTIVATIONS,
    Activation,
    panels,
    whole_numbers,
    words,
)

OP = "etbridge::convolution_packed.out"
HALF = math.sqrt(0.5)
# The matrices G of the docs.
TRANSFORMS = {
    "winograd2": [[-1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
    "winograd4": [
        [1, 0, 0],
        [-2 / 3, -2 * HALF / 3, -1 / 3],
        [-2 / 3, 2 * HALF / 3, -1 / 3],
        [1 / 6, HALF / 3, 1 / 3],
        [1 / 6, -HALF / 3, 1 / 3],
        [0, 0, 1],
    ],
}


@dataclass(frozen=True)
class Layer:
    input: tuple[int, ...]
    channels: int
    kernel: tuple[int, ...]
    padding: tuple[int, ...]
    stride: tuple[int, ...] = (1,)
    dilation: tuple[int, ...] = (1,)
    groups: int = 1
    mode: str = "zeros"
    algorithm: str = "direct"

    @property
    def is_transposed(self) -> bool:
        return self.algorithm == "transposed"

    @property
    def is_depthwise(self) -> bool:
        return self.algorithm == "direct" and self.input[1] == self.channels == self.groups > 1

    def weight_sizes(self) -> tuple[int, ...]:
        sizes = self.input[1], self.channels
        whole, cut = sizes if self.is_transposed else sizes[::-1]
        return whole, cut // self.groups, *self.kernel

    def settings(self) -> list[Arg]:
        window = self.kernel, self.stride, self.padding, self.mode, self.dilation
        return [self.channels, *window, self.groups, self.algorithm]

    def pack(self, weight: torch.Tensor) -> list[torch.Tensor]:
        return [torch.cat([*map(panels, self.matrices(weight))])]

    def matrices(self, weight: torch.Tensor) -> torch.Tensor:
        if self.algorithm in TRANSFORMS:
            g = torch.tensor(TRANSFORMS[self.algorithm], dtype=torch.float64)
            sets = torch.einsum("iy,ocyx,jx->ijoc", g, weight.double(), g).flatten(0, 1).float()
        elif self.is_depthwise:
            sets = weight.flatten(1)[None]
        else:
            sets = torch.stack(weight.flatten(2).chunk(self.groups))
            sets = sets.permute((0, 2, 3, 1) if self.is_transposed else (0, 1, 3, 2)).flatten(2)
        return sets

    def apply(self, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        rank = len(self.kernel)
        pads = [self.padding[dim + end] for dim in reversed(range(rank)) for end in (0, rank)]
        x, weight = x.double(), weight.double()
        if not self.is_transposed:
            x = F.pad(x, pads, "constant" if self.mode in ("zeros", "skipped") else self.mode)
        out = torch.convolution(
            x, weight, None, self.stride, [0], self.dilation, self.is_transposed, [0], self.groups
        )
        return F.pad(out, [-pad for pad in pads]) if self.is_transposed else out

    def workspace(self, dtype: torch.dtype, out: torch.Tensor) -> torch.Tensor:
        floats = self.tiles(out) if self.algorithm in TRANSFORMS else self.image(dtype)
        return torch.zeros(floats + 16 if floats else 0)

    def tiles(self, out: torch.Tensor) -> int:
        side = int(self.algorithm[-1])
        tiles = math.prod(math.ceil(size / side) for size in out.shape[2:])
        inputs, outputs = math.ceil(self.input[1] / 16), math.ceil(self.channels / 16)
        return 16 * min(tiles, 64) * ((side + 2) ** 2 * (inputs + max(inputs, outputs)) + 2)

    def image(self, dtype: torch.dtype) -> int:
        rank, margins = len(self.kernel), list(self.padding)
        if self.is_transposed:
            lists = map(itertools.cycle, (self.kernel, self.dilation, self.stride))
            windows = zip(*lists, margins, strict=False)
            margins = [max((taps - 1) * gap - pad, 0) // step for taps, gap, step, pad in windows]
        if self.mode == "skipped":
            margins = [0] * len(margins)
        skips_margins = not any(margins) or (self.is_depthwise and self.mode == "zeros")
        if dtype == torch.float32 and skips_margins:
            return 0
        sizes = (margins[dim] + self.input[2 + dim] + margins[rank + dim] for dim in range(rank))
        return self.input[0] * self.input[1] * math.prod(sizes)


PLAIN = Layer((2, 4, 5, 6), 6, (3, 2), (1, 0, 2, 1), groups=2)
DEPTHWISE = Layer((1, 19, 6, 7), 19, (3, 2), (1, 2, 0, 1), (2, 1), groups=19)
TRANSPOSED = Layer((2, 4, 3, 4), 6, (3, 2), (1, 0, 0, -2), (2, 3), (1, 2), 2, "zeros", "transposed")
WINOGRAD = [Layer((1, 2, 5, 6), 3, (3, 3), (1, 2, 0, 1), algorithm=name) for name in TRANSFORMS]
SHAPES = [
    Layer((1, 3, 70), 5, (4,), (5, 0), (3,), (2,)),
    Layer((1, 1, 4), 2, (70,), (40, 30)),
    Layer((1, 3, 15, 15), 70, (1, 1), (0, 0, 0, 0)),
    Layer((1, 2, 2, 2), 3, (1, 1), (3, 3, 3, 3)),
    Layer((1, 2, 4, 5, 6), 3, (2, 3, 2), (1, 1, 0, 0, 1, 1), (1, 2, 1), (2, 1, 1)),
    Layer((1, 3, 8, 8), 6, (2, 2), (0, 0, 0, 0), (2,), groups=3),
    Layer((2, 70, 9), 70, (3,), (2, 0), (1,), (2,), 70),
    Layer((1, 2, 3, 4, 5), 2, (2, 2, 3), (1, 0, 1, 0, 1, 1), groups=2),
    Layer((1, 3, 40), 2, (8,), (2, 2), (4,), algorithm="transposed"),
    Layer((1, 3, 3, 3), 2, (2, 2), (0, 0, 0, 0), (2,), algorithm="transposed"),
    Layer((1, 2, 5), 2, (2,), (0, -1), (3,), groups=2, algorithm="transposed"),
    Layer((1, 2, 3, 2, 4), 2, (2, 1, 3), (0, 0, 1, -1, -1, 0), (2,), algorithm="transposed"),
    Layer((0, 2, 5), 3, (2,), (1, 1)),
]
WINOGRAD_ROUNDING = Tolerance(1e-5, 1e-5)


def add_layer(
    cases: CaseFile,
    layer: Layer,
    weight: torch.Tensor,
    dtype: torch.dtype = torch.float32,
    activation: Activation = NO_ACTIVATION,
    orders: tuple[tuple[int, ...] | None, ...] = (None, None, None),
    tolerance: Tolerance | None = None,
    is_bare: bool = False,
    packed: list[torch.Tensor] | None = None,
) -> None:
    """`orders` are those of the input, the residual and the result. A bare layer adds nothing."""
    x, (name, parameters, activate) = whole_numbers(dtype, *layer.input, period=17), activation
    out = layer.apply(x, weight)
    added: list[Arg] = [None, None]
    if not is_bare:
        bias = whole_numbers(dtype, layer.channels, period=5) / 4
        residual = whole_numbers(dtype, *out.shape, period=7)
        out = (out.movedim(1, -1) + bias).movedim(-1, 1) + residual
        added = [bias, Stored(residual, orders[1])]
    arguments = [Stored(x, orders[0]), packed or layer.pack(weight), *layer.settings(), *added]
    outs = Stored(activate(out).to(dtype).contiguous(), orders[2]), layer.workspace(dtype, out)
    cases.add(OP, [*arguments, name, parameters], outs, tolerance)


def whole_weights(layer: Layer) -> torch.Tensor:
    return whole_numbers(torch.float32, *layer.weight_sizes(), period=47)


def add_exact(cases: CaseFile) -> None:
    cases.section("Each way, in each dtype and dim order, and with each border")
    for layer in (PLAIN, DEPTHWISE, TRANSPOSED, WINOGRAD[0]):
        weight = whole_weights(layer)
        # Whole numbers stay exact in quarters, but the sign of a zero follows the order of sums.
        tolerance = Tolerance() if layer.algorithm in TRANSFORMS else None
        for orders in itertools.product((CHANNELS_LAST, None), repeat=3):
            add_layer(cases, layer, weight, orders=orders, tolerance=tolerance)
        for dtype in REALS[1:]:
            add_layer(cases, layer, weight, dtype, RELU, (CHANNELS_LAST,) * 3, tolerance)
        for mode in () if layer.is_transposed else ("reflect", "replicate"):
            add_layer(cases, replace(layer, mode=mode), weight, tolerance=tolerance)
    cases.section("Weights of 16 bits")
    for layer, stored in itertools.product((PLAIN, TRANSPOSED), REALS[1:]):
        add_layer(cases, layer, whole_weights(layer).to(stored))
    cases.section("One to three dimensions, and more than a block of channels, taps and pixels")
    for layer in SHAPES:
        weight = whole_weights(layer)
        add_layer(cases, layer, weight)
        add_layer(cases, layer, weight, torch.float16, is_bare=True)


def add_quantized(cases: CaseFile) -> None:
    cases.section("Codes of 4 and 8 bits, with a scale for all, for each channel or for each group")
    layers = (
        PLAIN,
        TRANSPOSED,
        Layer((1, 16, 20), 18, (9,), (0, 1)),
        Layer((1, 8, 1), 3, (1,), (0, 0)),
    )
    for layer, bits in itertools.product(layers, (4, 8)):
        codes = whole_weights(layer) * (1 if bits == 4 else 17)
        sets = layer.matrices(codes)
        stored = [words(each) if bits == 4 else each.to(torch.int8) for each in sets]
        weight, places = torch.cat([*map(panels, stored)]), torch.arange(codes.numel())
        order = layer.matrices(places.view(codes.shape)).flatten().argsort()
        add_layer(cases, layer, codes / 4, packed=[weight, torch.tensor([0.25])])
        for groups in (1, 2):
            sizes = *sets.shape[:2], groups
            scales, zeros = torch.randint(1, 8, sizes) / 16, torch.randint(-7, 8, sizes)
            matrices = (sets.reshape(*sizes, -1) - zeros[..., None]) * scales[..., None]
            tables = scales.to(REALS[groups]), zeros.to(torch.int8)
            packed = [weight, *(torch.cat([*map(panels, each)]) for each in tables)]
            add_layer(cases, layer, matrices.flatten()[order].view(codes.shape), packed=packed)


def add_skipped(cases: CaseFile) -> None:
    cases.section("Padding that is skipped")
    dilated = Layer((2, 3, 5, 4), 2, (3, 3), (4, 6, 4, 3), dilation=(4,))
    for layer in (replace(each, mode="skipped") for each in (PLAIN, dilated, SHAPES[3], SHAPES[4])):
        weight = whole_weights(layer)
        add_layer(cases, layer, weight)
        add_layer(cases, layer, weight, torch.float16, RELU)


def add_fractions(cases: CaseFile) -> None:
    cases.section("Winograd's algorithm, on partial tiles and on more than a block of them")
    for layer in WINOGRAD:
        weight = torch.randn(layer.weight_sizes()) / 8
        for mode in ("zeros", "reflect", "replicate"):
            own = replace(layer, mode=mode)
            add_layer(cases, own, weight, activation=RELU, tolerance=WINOGRAD_ROUNDING)
        long = replace(layer, input=(1, 1, 1, 270), channels=1, padding=(1, 1, 1, 1))
        add_layer(cases, long, weight[:1, :1], tolerance=WINOGRAD_ROUNDING, is_bare=True)
    cases.section("Every activation")
    layers = [Layer((1, 2, 3, 4), 2, (2, 2), (0, 0, 1, 0), groups=groups) for groups in (1, 2)]
    for layer in layers:
        weight = torch.randn(layer.weight_sizes()) / 8
        for activation in ACTIVATIONS:
            add_layer(cases, layer, weight, activation=activation, tolerance=ROUNDING)


def add_refusals(cases: CaseFile) -> None:
    def refuse(layer: Layer, name: str, wrong: Layer | tuple[int, Arg]) -> None:
        x, weight = torch.ones(layer.input), torch.zeros(layer.weight_sizes())
        settings = (wrong if isinstance(wrong, Layer) else layer).settings()
        arguments: list[Arg] = [x, layer.pack(weight), *settings, None, None, "none", []]
        if not isinstance(wrong, Layer):
            arguments[wrong[0]] = wrong[1]
        out = layer.apply(x, weight).float()
        cases.refused(OP, arguments, [out, layer.workspace(x.dtype, out)], name)

    cases.section("Windows that do not fit, and weights that are not theirs")
    for wrong, name in (
        (replace(PLAIN, kernel=(9, 2)), "input"),
        (replace(PLAIN, dilation=(9,)), "input"),
        (replace(PLAIN, kernel=(0, 2)), "kernel_size"),
        (replace(PLAIN, kernel=(6,), padding=(0, 0)), "kernel_size"),
        (replace(PLAIN, kernel=(2, 2)), "weight"),
        (replace(PLAIN, groups=1), "weight"),
        (replace(PLAIN, channels=34), "weight"),
        (replace(PLAIN, channels=-1), "channels"),
        (replace(PLAIN, groups=3), "groups"),
        (replace(PLAIN, stride=(0,)), "stride"),
        (replace(PLAIN, padding=(1, 1)), "padding"),
        (replace(PLAIN, padding=(1, 0, -1, 0)), "padding"),
        (replace(PLAIN, padding=(5, 0, 0, 0), mode="reflect"), "padding"),
        (replace(PLAIN, mode="circular"), "padding_mode"),
        (replace(PLAIN, algorithm="fft"), "algorithm"),
        (replace(PLAIN, algorithm="winograd2"), "algorithm"),
    ):
        refuse(PLAIN, name, wrong)
    refuse(TRANSPOSED, "padding_mode", replace(TRANSPOSED, mode="reflect"))
    for layer in (TRANSPOSED, DEPTHWISE, WINOGRAD[0]):
        refuse(layer, "padding_mode", replace(layer, mode="skipped"))
    refuse(TRANSPOSED, "padding", replace(TRANSPOSED, padding=(0, 0, -2, 0)))
    refuse(TRANSPOSED, "out", replace(TRANSPOSED, padding=(9, 0, 0, 0)))
    refuse(WINOGRAD[0], "algorithm", replace(WINOGRAD[0], stride=(2,)))
    refuse(WINOGRAD[0], "weight", WINOGRAD[1])
    for layer in (DEPTHWISE, *WINOGRAD):
        refuse(layer, "weight", (1, [layer.pack(torch.zeros(layer.weight_sizes()))[0].half()]))
    (floats,), one = PLAIN.pack(torch.zeros(PLAIN.weight_sizes())), torch.ones(1)
    codes = floats.to(torch.int8)
    for parts in (
        [codes],
        [floats, one],
        [codes, torch.ones(6)],
        [codes, torch.ones(2, 5, 16)],
        [codes, one, one],
        [codes, one, one.to(torch.int8), one],
    ):
        refuse(PLAIN, "weight", (1, parts))
    refuse(DEPTHWISE, "weight", (1, [torch.ones(2, 6, 16, dtype=torch.int8), one]))
    refuse(PLAIN, "input", (0, torch.ones(PLAIN.input).double()))
    refuse(PLAIN, "bias", (10, torch.ones(16)))
    refuse(PLAIN, "residual", (11, torch.ones(1, 6, 1, 1)))

    cases.section("Unknown activations, and workspaces that are too small or of another dtype")
    for layer in (PLAIN, TRANSPOSED, *WINOGRAD):
        x, weight = torch.ones(layer.input), torch.zeros(layer.weight_sizes())
        out = layer.apply(x, weight).float()
        arguments = [x, layer.pack(weight), *layer.settings(), None, None]
        workspace = layer.workspace(x.dtype, out)
        for other in (workspace[1:], workspace[:0], workspace.int()):
            cases.refused(OP, [*arguments, "none", []], [out, other], "workspace")
        for activation, parameters, name in WRONG_ACTIVATIONS if layer is PLAIN else ():
            cases.refused(OP, [*arguments, activation, parameters], [out, workspace], name)


with CaseFile(__file__) as file:
    for add_section in (add_exact, add_fractions, add_refusals, add_quantized, add_skipped):
        add_section(file)
