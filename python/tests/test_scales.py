import pytest
import torch
from graphs import operators, transformed
from layers import SideBySide, run
from test_epilogues import Block
from torch import nn

import etbridge

STEPS = {"mul", "div", "add", "sub", "_native_batch_norm_legit_no_training"}
GAIN = torch.linspace(-2, 2, 16)


def norm(kind=nn.BatchNorm1d, channels=16, **options):
    layer = kind(channels, **options).eval()
    for each in (layer.running_mean, layer.running_var, *layer.parameters()):
        each.data.uniform_(0.5, 2)
    return layer


def linear(function, dtype=torch.float32):
    return Block(function, nn.Linear(16, 16, dtype=dtype)), torch.randn(16, 16, dtype=dtype)


FOLDED = {
    "layer scale": lambda: linear(lambda f, x: GAIN * f(x)),
    "numbers": lambda: linear(lambda f, x: (f(x) - 3) / 7 + GAIN),
    "permuted": lambda: linear(lambda f, x: f(x).view(2, 8, 16).mT * GAIN[:, None]),
    "batch norm": lambda: (nn.Sequential(nn.Linear(4, 16, False), norm()), torch.randn(3, 4)),
    "no gain": lambda: (nn.Sequential(nn.Linear(4, 16), norm(affine=False)), torch.randn(3, 4)),
}
LEFT = {
    "along the rows": lambda: linear(lambda f, x: f(x) * GAIN[:, None]),
    "a norm of the rows": lambda: (nn.Sequential(nn.Linear(4, 16), norm()), torch.randn(2, 16, 4)),
    "channels split": lambda: linear(lambda f, x: f(x).view(16, 4, 4) * GAIN[:4]),
    "a divisor": lambda: linear(lambda f, x: torch.div(GAIN, f(x))),
    "subtracted": lambda: linear(lambda f, x: GAIN - f(x)),
    "rounded": lambda: linear(lambda f, x: torch.div(f(x), 2, rounding_mode="floor")),
    "a larger result": lambda: linear(lambda f, x: f(x) * GAIN.view(1, 1, 16)),
    "not constant": lambda: linear(lambda f, x: f(x) * x[0]),
    "infinite": lambda: linear(lambda f, x: f(x) / 0),
    "read twice": lambda: linear(lambda f, x: torch.cat([y := f(x), y * GAIN])),
    "a shared weight": lambda: linear(lambda f, x: f(f(x) * GAIN)),
    "16 bits": lambda: linear(lambda f, x: f(x) * 0.3, torch.bfloat16),
}


def fold(program):
    return etbridge.fold_scales(etbridge.fold_constants(program))


@pytest.mark.parametrize("name", FOLDED | LEFT)
def test_folding(name):
    program = transformed(fold, *(FOLDED | LEFT)[name]())
    assert STEPS.isdisjoint(operators(program)) == (name in FOLDED)


def test_they_run():
    model = SideBySide({name: make() for name, make in FOLDED.items()})
    assert max(model.errors(run(etbridge.lower(model.export()), *model.inputs)).values()) < 1e-5
