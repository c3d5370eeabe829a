"""What the delegate is given: not the forms that it gets wrong, and all of an ordinary model."""

import pytest
import torch
import torch.nn.functional as F
from executorch.backends.xnnpack.partition.config.generic_node_configs import AbsConfig
from graphs import instructions
from models import Function
from torch import nn
from torch.testing import assert_close
from xnnpack_cases import decomposed, round_trip
from xnnpack_trials import Together, delegated_operators, quantized_by_pt2e, run_apart

import etbridge

aten = torch.ops.aten
inf, nan = torch.inf, torch.nan


def then(*steps):
    return nn.Sequential(
        *(each if isinstance(each, nn.Module) else Function(each) for each in steps)
    )


def norm(kind, channels):
    layer = kind(channels).eval()
    for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
        tensor.data.uniform_(0.5, 2)
    return layer


def accumulate(x, state):
    y = x @ state
    state.add_(x.t() @ x)
    return y


def rounded(x):
    return round_trip(x, 0.03, 7, -128, 127, torch.int8)


def four_bits(x, codes, scales, zeros):
    weight = decomposed.dequantize_per_channel(codes, scales, zeros, 0, -8, 7, torch.int8)
    return rounded(F.linear(x, weight))


def once_wrong():
    """By name, a model and its input."""
    image, rows = torch.randn(2, 4, 5, 6), torch.randn(3, 8)
    shared = nn.Conv1d(4, 4, 3, padding=1)
    unsaved = Function(lambda x, window: F.conv1d(x, window))
    unsaved.register_buffer("window", torch.randn(2, 4, 3), persistent=False)
    nibbles = {
        "codes": torch.randint(-8, 8, (3, 5), dtype=torch.int8),
        "scales": torch.rand(3) / 20 + 0.01,
        "zeros": torch.zeros(3, dtype=torch.long),
    }
    edges = torch.tensor([inf, 9, 0, nan, 88.5, 3e38, -3e38])
    return {
        "softmax of a convolution": (then(nn.Conv2d(4, 4, 3), lambda y: y.softmax(-1)), image),
        "softmax of a 1x1": (then(nn.Conv2d(4, 4, 1), lambda y: y.softmax(-1)), image),
        "two activations": (then(nn.Linear(6, 6), F.relu, F.hardtanh), image * 3),
        "one bias": (Function(F.linear, weight=torch.randn(8, 8), bias=torch.randn(1)), rows),
        "uneven scale": (nn.Upsample(scale_factor=1.5, mode="bilinear"), torch.randn(1, 2, 5, 5)),
        **{
            name: (Function(getattr(torch, name)), edges)
            for name in ("sqrt", "rsqrt", "exp", "log", "sigmoid", "sin", "cos")
        },
        "maximum": (Function(lambda x: torch.maximum(x, x.flip(0).roll(1))), edges),
        "updated weight": (Function(accumulate, state=torch.zeros(8, 8)), rows),
        "grey image": (
            then(lambda x: x.permute(0, 3, 1, 2), nn.Conv2d(1, 4, 3)),
            torch.randn(1, 6, 8, 1),
        ),
        "channels-last weight": (nn.Conv2d(4, 4, 3).to(memory_format=torch.channels_last), image),
        "maximum of an axis": (Function(lambda x: x.max(1)[0]), image),
        "prelu of a vector": (nn.PReLU(), rows[0]),
        "norms of two ranks": (
            then(norm(nn.BatchNorm1d, 1), lambda y: y.squeeze(1), norm(nn.BatchNorm1d, 8)),
            rows[:, None],
        ),
        "two norms": (then(norm(nn.BatchNorm2d, 4), norm(nn.BatchNorm2d, 4)), image),
        "a result twice": (then(F.relu, lambda y: (y, y.expand(y.shape).clone())), image),
        "a rounded image twice": (then(rounded, lambda y: (y, F.avg_pool2d(y, 2))), image),
        "4-bit rows of odd length": (
            then(rounded, Function(four_bits, **nibbles)),
            image[0, 0].t(),
        ),
        "a 1-D layer twice": (then(shared, F.relu, shared), image[..., 0]),
        "a window that is not saved": (unsaved, image[..., 0]),
    }


@torch.no_grad()
def test_forms_that_the_delegate_gets_wrong_give_pytorchs_results():
    cases = once_wrong()
    model = Together(layer for layer, _ in cases.values())
    inputs = [[x.clone(memory_format=torch.contiguous_format)] for _, x in cases.values()]
    lowered = etbridge.lower(torch.export.export(model, (inputs,)), xnnpack=True)
    for results in run_apart(lowered, [[x for (x,) in inputs]] * 2):
        expected = {
            (name, index): each
            for name, y in zip(cases, model(inputs), strict=True)
            for index, each in enumerate(y if isinstance(y, tuple) else [y])
        }
        got = dict(zip(expected, results, strict=True))
        assert_close(got, expected, equal_nan=True, atol=1e-5, rtol=1e-4)


class Blocks(nn.Module):
    """A block each of a ResNet, a MobileNet and an EfficientNet, and their head."""

    def __init__(self, gated):
        def unit(window, activation, groups=1):
            convolution = nn.Conv2d(8, 8, window, padding=window // 2, groups=groups, bias=False)
            return nn.Sequential(convolution, norm(nn.BatchNorm2d, 8), activation)

        super().__init__()
        self.stem = nn.Sequential(unit(3, nn.ReLU()), nn.MaxPool2d(3, 2, 1))
        self.branch = unit(3, nn.ReLU6(), groups=8)
        self.gate = then(nn.AdaptiveAvgPool2d(1), unit(1, nn.SiLU())) if gated else None
        self.head = then(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4))

    def forward(self, x):
        x = self.stem(x)
        x = F.relu(x + self.branch(x))
        return self.head(x * self.gate(x) if self.gate else x)


@pytest.mark.parametrize("in_int8", [False, True])
@torch.no_grad()
def test_a_convolutional_model_is_one_partition(in_int8):
    model, x = Blocks(gated=not in_int8).eval(), torch.randn(1, 8, 12, 12)
    if in_int8:
        model = quantized_by_pt2e(model, x, is_per_channel=True)
    lowered = etbridge.lower(torch.export.export(model, (x,)), xnnpack=True)
    assert instructions(lowered) == ["XnnpackBackend"]
    expected = model(x)
    tolerance = expected.abs().max().item() * (0.03 if in_int8 else 1e-5)
    assert_close(run_apart(lowered, [[x]]), [[expected]], atol=tolerance, rtol=0)


@torch.no_grad()
def test_layers_that_share_their_rounded_input_are_delegated():
    class Projections(nn.ModuleList):
        def forward(self, x):
            return [layer(x) for layer in self]

    x = torch.randn(3, 8)
    model = Projections(nn.Linear(8, 8) for _ in range(3))
    model = quantized_by_pt2e(model, x, is_per_channel=True, is_dynamic=True)
    lowered = etbridge.lower(torch.export.export(model, (x,)), xnnpack=True)
    assert instructions(lowered) == ["XnnpackBackend"]


def test_a_slow_form_is_withheld():
    model = Function(lambda x: x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt())
    lowered = etbridge.lower(torch.export.export(model, (torch.randn(3, 8),)), xnnpack=True)
    assert set(delegated_operators(lowered)) == {aten.pow.Tensor_Scalar, aten.mul.Tensor}


def test_an_operator_that_is_not_listed_is_not_delegated():
    class ErfConfig(AbsConfig):
        target_name = "erf.default"

    program = torch.export.export(Function(lambda x: x.abs().erf()), (torch.randn(3),))
    partitioner = etbridge.xnnpack_partitioner(configs=[AbsConfig, ErfConfig])
    lowered = etbridge.lower(program, partitioners=[partitioner])
    assert instructions(lowered) == ["XnnpackBackend", "aten::erf.out"]
