import math

import pytest
import torch
from graphs import operators, transformed
from models import Function

import etbridge

ROOT = math.sqrt(2 / math.pi)

SPELLINGS = {
    "GPT-2": lambda x: 0.5 * x * (1.0 + torch.tanh(ROOT * (x + 0.044715 * torch.pow(x, 3.0)))),
    "BLOOM": lambda x: x * 0.5 * (1.0 + torch.tanh(0.79788456 * x * (1 + 0.044715 * x * x))),
    "BERT": lambda x: x * 0.5 * (1.0 + torch.erf(x / math.sqrt(2.0))),
    "multiplied out": lambda x: (x + x * torch.erf(x * 0.5**0.5)) / 2,
}
NEAR_MISSES = {
    "another constant": lambda x: 0.5 * x * (1 + torch.tanh(ROOT * (x + 0.0447 * x**3))),
    "another power": lambda x: 0.5 * x * (1 + torch.tanh(ROOT * (x + 0.044715 * x**2))),
    "another curve": lambda x: 0.5 * x * (1 + torch.tanh(x / math.sqrt(2))),
    "another tensor": lambda x: 0.5 * x.flip(0) * (1 + torch.erf(x / math.sqrt(2))),
    "a difference": lambda x: 0.5 * torch.add(x, x * torch.erf(x / math.sqrt(2)), alpha=-1),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_is_one_operator(name):
    model = Function(lambda x: SPELLINGS[name](x * 2) * 3)
    program = transformed(etbridge.fuse_gelu, model, torch.randn(50))
    assert operators(program) == {"gelu": 1, "mul": 2}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_is_left(name):
    program = transformed(etbridge.fuse_gelu, Function(NEAR_MISSES[name]), torch.randn(50))
    assert "gelu" not in operators(program)


def test_integers_are_left():
    program = transformed(etbridge.fuse_gelu, Function(SPELLINGS["BERT"]), torch.arange(-3, 3))
    assert "gelu" not in operators(program)
