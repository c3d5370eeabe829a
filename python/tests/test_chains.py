import math

import pytest
import torch
import torch.nn.functional as F
from graphs import instructions, randn
from layers import assert_runs_as_pytorch, run
from models import Function
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close

import etbridge

CHAIN = "etbridge::elementwise.out"


def lowered(function, *inputs, skip=(), **options):
    return etbridge.lower(export(Function(function), inputs, **options), skip=skip)


def chains(x, y, gate):
    return (
        F.silu(x) * y,
        F.hardswish(x),
        x * gate + y * gate,
        1 - (x / 3).tanh().pow(3) - y.square(),
        F.gelu(x.sin() - y.cos(), approximate="tanh").clamp(max=0.5),
        F.relu6(torch.maximum(-x, y.erf())).minimum(F.gelu(y)),
        x.abs().sqrt().log().exp().rsqrt().reciprocal().pow(-0.5).pow(0.5).pow(-1),
        (x * 0.0 + -0.0).relu(),
    )


def test_a_chain_is_one_call_with_the_same_bits():
    inputs = randn((2, 5, 70), (2, 5, 70), (5, 1))
    inputs[0][0, 0, :3] = torch.tensor([math.nan, math.inf, -0.0])
    fused = lowered(chains, *inputs)
    assert instructions(fused) == [CHAIN] * 8
    assert_runs_as_pytorch(fused, chains, inputs)
    apart = lowered(chains, *inputs, skip=["fuse_chains"])
    assert_close(run(fused, *inputs), run(apart, *inputs), rtol=0, atol=0, equal_nan=True)


def test_what_cannot_join_a_chain_is_left():
    def model(x, gate):
        shared = x.exp()
        return (
            x * gate.sigmoid(),
            (shared, shared + 1),
            torch.add(x.sin(), x, alpha=2),
            x.tanh().double() + 1,
            x.half().neg().abs(),
            x.erf().pow(1.7),
        )

    inputs = randn((3, 4), (3, 1))
    program = lowered(model, *inputs)
    assert CHAIN not in instructions(program)
    assert_runs_as_pytorch(program, model, inputs)


def test_a_chain_past_the_limits_is_several():
    def model(x, *others):
        for step in range(20):
            x = (x * (1 + step / 50)).sin()
        return sum(others, x).tanh() - math.inf * others[0]

    inputs = randn(*[(3, 4)] * 7)
    program = lowered(model, *inputs)
    assert 4 <= instructions(program).count(CHAIN) <= len(instructions(program)) <= 7
    assert_runs_as_pytorch(program, model, inputs)


def test_sizes_may_be_dynamic():
    def model(x, y):
        return F.silu(x) * y + 2, x.tanh() * x.shape[0]

    sizes = [({0: Dim("rows", max=50)}, None)]
    program = lowered(model, *randn((3, 8), (8,)), dynamic_shapes=sizes)
    assert instructions(program).count(CHAIN) == 2
    assert_runs_as_pytorch(program, model, randn((50, 8), (8,)), randn((1, 8), (8,)))


@pytest.mark.parametrize("first", [0, 1])
def test_the_result_keeps_its_dim_order(first):
    def model(x, y):
        return (x + y).tanh()

    inputs = [*randn((2, 3, 4, 5), (2, 3, 4, 5))]
    inputs[first] = inputs[first].contiguous(memory_format=torch.channels_last)
    program = lowered(model, *inputs)
    (found,), expected = run(program, *inputs), model(*inputs)
    assert instructions(program) == [CHAIN]
    assert_close(found, expected, check_stride=True)


def test_state_is_read_before_it_is_updated():
    class Average(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("level", torch.tensor(2.0))

        def forward(self, x):
            scaled = x * self.level
            self.level.mul_(0.5).add_(x.sum())
            return scaled.tanh() + self.level

    program = etbridge.lower(export(Average(), randn((5,))))
    assert CHAIN in instructions(program)
    assert_runs_as_pytorch(program, Average(), randn((5,)), randn((5,)))


def test_the_operator_runs_in_pytorch():
    x, y = randn((2, 3), (3,))
    found = torch.ops.etbridge.elementwise([x, y], [0.5], [16, 0, 0, 1, 3, 2, 3, 4, 1])
    assert_close(found, (x.sigmoid() - 0.5) / y)
