import warnings

import torch
import torch.nn.functional as F
from graphs import instructions
from layers import run
from static import UINT8, case, check_cases, codes, decomposed, dq, pt2e, q
from test_tables import tabulate
from torch import nn
from torch.export import Dim, export

import etbridge

IMAGE = 2, 6, 7, 9
CONVOLUTION, LINEAR, MEAN = "convolution_int8", "linear_int8", "adaptive_avg_pool_int8"


def use_integers(program):
    return etbridge.use_integers(tabulate(program))


def by_channel(w, s, axis=0):
    return decomposed.dequantize_per_channel(w, s, None, axis, -128, 127, torch.int8)


def layer(function, sizes, weights, calls, dtype=torch.int8):
    """`function` gets an input, the codes of a weight, and for each output a scale and a number."""
    buffers = {"s": (torch.rand(weights[0]) + 1) / 900, "b": torch.randn(weights[0])}

    def quantized(x, w, s, b):
        return q(function(dq(x), w, s, b), dtype=dtype)

    return *case(quantized, *sizes, dtype=dtype, w=codes(*weights), **buffers), calls


def convolution(
    sizes, weights, calls=CONVOLUTION, after=lambda y, s, b: y, dtype=torch.int8, **window
):
    convolve = getattr(F, f"conv{len(weights) - 2}d")

    def function(x, w, s, b):
        return after(convolve(x, by_channel(w, s), b, **window), s, b)

    return layer(function, sizes, weights, calls, dtype)


def batch_norm(x, s, b):
    return F.batch_norm(x, b / 3, s * 500, b.flip(0), s * 100)


def test_layers():
    rows, matrix, filters = (3, 5, 24), (18, 24), (20, 6, 3, 2)
    floats = "dequantize {} quantize"
    cases = {
        "linear": layer(lambda x, w, s, b: F.linear(x, by_channel(w, s), b), rows, matrix, LINEAR),
        "one scale": layer(
            lambda x, w, s, b: F.linear(x, dq(w, 0.002, 0)).relu(), rows, matrix, LINEAR, UINT8
        ),
        "a zero point that fits": layer(
            lambda x, w, s, b: F.linear(x, dq(w // 2, 0.004, 9)), rows, matrix, LINEAR
        ),
        "a bias of int32": layer(
            lambda x, w, s, b: F.linear(
                x,
                by_channel(w, s),
                decomposed.dequantize_per_tensor(
                    (b * 999).int(), 1e-3, 0, -9999, 9999, torch.int32
                ),
            ),
            rows,
            matrix,
            LINEAR,
        ),
        "decomposed": layer(
            lambda x, w, s, b: (x.view(15, 24) @ by_channel(w, s).T).view(3, 5, 18) + b,
            rows,
            matrix,
            f"view {LINEAR} view",
        ),
        "strided": convolution(IMAGE, filters, stride=2, padding=1),
        "same": convolution(IMAGE, filters, dtype=UINT8, padding="same", dilation=(2, 1)),
        "grouped": convolution(IMAGE, (4, 3, 3, 3), groups=2, after=lambda y, s, b: F.relu6(y)),
        "depthwise": convolution(IMAGE, (6, 1, 3, 3), groups=6, padding=1),
        "a signal": convolution((6, 40), (5, 6, 4), f"unsqueeze {CONVOLUTION} squeeze"),
        "a volume": convolution((1, 2, 4, 5, 6), (5, 2, 2, 3, 2), padding=1),
        "normalized": convolution(IMAGE, filters, after=batch_norm),
        "padded": layer(
            lambda x, w, s, b: F.conv2d(F.pad(x, (2, 0, 0, 1)), by_channel(w, s)),
            IMAGE,
            filters,
            CONVOLUTION,
        ),
        "reflected": layer(
            lambda x, w, s, b: F.conv2d(F.pad(x, (2, 0, 0, 1), "reflect"), by_channel(w, s)),
            IMAGE,
            filters,
            f"pad {CONVOLUTION}",
        ),
        "a norm alone": layer(
            lambda x, w, s, b: batch_norm(x, s, b).relu(), IMAGE, (6,), CONVOLUTION
        ),
        "a norm of rows": layer(
            lambda x, w, s, b: batch_norm(x, s, b),
            (30, 6),
            (6,),
            f"unsqueeze {CONVOLUTION} squeeze",
        ),
        "a zero point that does not fit": layer(
            lambda x, w, s, b: F.linear(x, dq(w, 0.002, 90)),
            rows,
            matrix,
            floats.format("dequantize linear"),
        ),
        "a bias from the input": layer(
            lambda x, w, s, b: F.linear(x, by_channel(w, s), x.sum(0)[0, :18]),
            rows,
            matrix,
            floats.format("dequantize_per_channel sum select slice linear"),
        ),
        "transposed": layer(
            lambda x, w, s, b: F.conv_transpose2d(x, by_channel(w, s, 1), b, 2),
            IMAGE,
            (6, 6, 3, 3),
            floats.format("dequantize_per_channel conv_transpose2d"),
        ),
    }
    with warnings.catch_warnings(action="error", category=etbridge.WideningWarning):
        check_cases(cases, use_integers, steps=1)


def test_arithmetic_keeps_its_bits():
    def both(function, calls, dtype=torch.int8, sizes=IMAGE):
        def quantized(x, other):
            return q(function(dq(x), dq(other, 0.017, -40)), dtype=dtype)

        return *case(quantized, *IMAGE, other=codes(*sizes, dtype=dtype)), calls

    cases = {
        "sum": both(lambda x, y: (x + y).relu(), "add_int8"),
        "difference": both(lambda x, y: x - y, "add_int8", sizes=(9,)),
        "two dtypes": both(lambda x, y: torch.sub(x, y, alpha=2), "add_int8", UINT8),
        "gate": both(lambda x, y: y * x, "mul_int8", sizes=(2, 6, 1, 1)),
        "quotient": both(
            lambda x, y: x / y.exp(), "dequantize dequantize exp div quantize", sizes=(9,)
        ),
    }
    check_cases(cases, use_integers)


def test_means():
    def mean(function, calls=MEAN, sizes=IMAGE, dtype=torch.int8):
        return *case(lambda x: q(function(dq(x)), 0.00913, dtype=dtype), *sizes, dtype=dtype), calls

    window = "avg_pool_int8"
    cases = {
        "window": mean(lambda x: F.avg_pool2d(x, 3, 2, 1, True, False), window),
        "signal": mean(lambda x: F.avg_pool1d(x, 3).relu(), window, (2, 6, 30), UINT8),
        "volume": mean(lambda x: F.avg_pool3d(x, 2, divisor_override=5), window),
        "adaptive": mean(lambda x: F.adaptive_avg_pool2d(x, (2, 4))),
        "images": mean(lambda x: x.mean((-1, 2), keepdim=True)),
        "rows": mean(lambda x: x.mean(-1), f"{MEAN} squeeze"),
        "tokens": mean(lambda x: x.mean(1), f"permute {MEAN} squeeze", (3, 7, 20)),
        "channels": mean(lambda x: x.mean(1, keepdim=True), f"permute {MEAN} permute"),
    }
    check_cases(cases, use_integers, steps=1)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        )
        self.block = nn.Sequential(
            nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.ReLU6(), nn.Conv2d(16, 16, 1), nn.SiLU()
        )
        self.gate, self.head = nn.Conv2d(16, 16, 1), nn.Linear(32, 10)

    def forward(self, x):
        x = self.stem(x)
        y = (self.block(x) + x).relu()
        y = y * self.gate(y.mean((2, 3), keepdim=True)).sigmoid()
        return self.head(F.adaptive_avg_pool2d(torch.cat([x, y], 1), 1).flatten(1))


def test_a_network_is_bytes_from_end_to_end():
    x = torch.randn(2, 3, 12, 14)
    sizes = [{0: Dim("n", max=3)}]
    model = pt2e(Network(), x, sizes)
    lowered = etbridge.lower(export(model, (x,), dynamic_shapes=sizes))
    calls = [name.partition("::")[2].partition(".")[0] for name in instructions(lowered)]
    assert [name for name in calls if name not in ("et_view", "sym_size")] == [
        "quantize_per_tensor",
        *(CONVOLUTION, "max_pool", CONVOLUTION, CONVOLUTION, "lookup_int8", "add_int8"),
        *(MEAN, CONVOLUTION, "lookup_int8", "mul_int8", "cat", MEAN, LINEAR),
        "dequantize_per_tensor",
    ]
    values = (each.val for each in lowered.executorch_program.execution_plan[0].values)
    images = [each for each in values if getattr(each, "sizes", [])[2:] == [6, 7]]
    assert {tuple(each.dim_order) for each in images} == {(0, 2, 3, 1)}
    step = [*model.graph.nodes][-2].args[1]
    for batch in x, x[:1]:
        assert (run(lowered, batch)[0] - model(batch)).abs().max() < 2.5 * step
