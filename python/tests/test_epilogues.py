import pytest
import torch
import torch.nn.functional as F
from graphs import instructions, operators, randn, transformed
from layers import SideBySide, error, quantized, run
from torch import nn
from torch.export import Dim, export
from torchao.quantization import IntxWeightOnlyConfig

import etbridge

VIEWS = {"view", "reshape", "permute", "transpose", "clone", "alias", "_unsafe_view", "t"}


class Block(nn.Module):
    """Calls `function(layer, x)`."""

    def __init__(self, function, layer=None):
        super().__init__()
        self.function, self.layer = function, layer or nn.Linear(16, 16, bias=False)

    def forward(self, x):
        return self.function(self.layer, x)


def after(activation):
    return lambda f, x: activation(f(x))


ACTIVATIONS = {
    each.__name__: after(each)
    for each in (F.relu, F.relu6, F.gelu, F.silu, F.hardsigmoid, F.hardswish, F.sigmoid, F.tanh)
}
FUSED = ACTIVATIONS | {
    "hardtanh": after(nn.Hardtanh(-0.5, 2)),
    "leaky": after(nn.LeakyReLU(0.3)),
    "gelu_tanh": after(nn.GELU("tanh")),
    "a ceiling": after(lambda y: y.clamp(max=0.5)),
    "silu by hand": after(lambda y: y.sigmoid() * y),
    "bias": lambda f, x: f(x) + torch.arange(16.0),
    "residual": lambda f, x: (x + F.dropout(f(x), training=False)).relu(),
    "through views": lambda f, x: (f(x).view(8, 16).T + x.view(16, 8)).tanh(),
    "through permutations": lambda f, x: x.permute(1, 2, 0) + f(x).permute(1, 2, 0),
    "gated": lambda f, x: F.silu(f(x)) * f(x.transpose(0, 1).contiguous().transpose(0, 1)),
    "gated by hand": lambda f, x: f(x.view(8, 16)).view_as(x) * ((y := f(x)) * y.sigmoid()),
    "all, and a gate": lambda f, x: x * (f(x) + x).relu(),
    "a gate through views": lambda f, x: f(x).view(8, 16).T.tanh() * x.view(16, 8),
    "two layers": lambda f, x: f(x) + f(x.transpose(0, 1)).transpose(0, 1),
}
# With the operator that must stay.
LEFT = {
    "read twice": ("relu", lambda f, x: (y := f(x)).relu() * y),
    "a view read twice": ("relu", lambda f, x: (y := f(x).view(-1)).relu() * y),
    "the gate read twice": ("sigmoid", lambda f, x: (y := f(x)) * (s := y.sigmoid()) - s),
    "doubled": ("add", lambda f, x: (y := f(x)) + y),
    "added after the activation": ("add", lambda f, x: f(x).relu() + x),
    "two residuals": ("add", lambda f, x: f(x) + x + x.sin()),
    "two activations": ("tanh", lambda f, x: f(x).relu().tanh()),
    "broadcast": ("add", lambda f, x: f(x) + x[0]),
    "broadcast itself": ("add", lambda f, x: f(x[0]) + x),
    "a vector along the rows": ("add", lambda f, x: f(x.repeat(1, 4, 1)).mT + x[0, 0]),
    "alpha": ("add", lambda f, x: torch.add(f(x), x, alpha=2)),
    "another dtype": ("add", lambda f, x: f(x) + x.double()),
    "squared": ("mul", lambda f, x: (y := f(x)) * y),
    "two gates": ("mul", lambda f, x: f(x) * x * x.sin()),
    "added after the gate": ("add", lambda f, x: f(x) * x + x),
    "activated after the gate": ("relu", lambda f, x: (f(x) * x).relu()),
    "a broadcast gate": ("mul", lambda f, x: f(x) * x[0]),
    "a gate of another dtype": ("mul", lambda f, x: f(x) * x.double()),
    "crossed bounds": ("clamp", lambda f, x: f(x).clamp(1, -1)),
}


def fuse(program):
    return etbridge.fuse_epilogues(etbridge.pack_linear_layers(etbridge.fold_constants(program)))


@pytest.mark.parametrize("name", FUSED)
def test_fused(name):
    program = transformed(fuse, Block(FUSED[name]), torch.randn(2, 4, 16))
    assert set(operators(program)) - VIEWS == {"linear_fused"}


@pytest.mark.parametrize("name", LEFT)
def test_left(name):
    stays, function = LEFT[name]
    assert stays in operators(transformed(fuse, Block(function), torch.randn(2, 4, 16)))


def test_they_run():
    cases = {name: (Block(each), 5 * torch.randn(2, 4, 16)) for name, each in FUSED.items()}
    narrow = quantized(IntxWeightOnlyConfig(torch.int4), nn.Linear(16, 16))
    cases["quantized"] = Block(FUSED["residual"], narrow), torch.randn(3, 16)
    model = SideBySide(cases)
    lowered = etbridge.lower(model.export())
    assert {"aten::add.out", "aten::mul.out", "aten::relu.out"}.isdisjoint(instructions(lowered))
    assert max(model.errors(run(lowered, *model.inputs)).values()) < 1e-5


def test_relu_keeps_infinity_and_nan():
    model, x = Block(FUSED["relu"], nn.Linear(1, 16)), torch.tensor([[torch.inf], [torch.nan]])
    found = run(etbridge.lower(export(model, (x,))), x)
    torch.testing.assert_close(found, [model(x)], equal_nan=True)


def test_a_residual_of_dynamic_sizes_is_viewed():
    model = Block(lambda f, x: f(x).flatten(0, 1) + x.flatten(0, 1).cos())
    sizes = [{0: Dim("batch", max=3), 1: Dim("length", max=9)}]
    lowered = etbridge.lower(export(model, randn((2, 4, 16)), dynamic_shapes=sizes))
    assert "aten::add.out" not in instructions(lowered)
    for x in randn((1, 1, 16), (3, 9, 16)):
        assert error(run(lowered, x)[0], model(x)) < 1e-5
