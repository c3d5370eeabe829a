import pytest
import torch
from graphs import instructions, operators, transformed
from layers import SideBySide, run
from torch import nn

import etbridge


def signal(*layers):
    return nn.Sequential(*layers).eval(), torch.randn(2, 64, 20)


def image(*arguments, **options):
    return nn.Conv2d(3, 64, *arguments, **options), torch.randn(2, 3, 16, 24)


LINEAR = {
    "chain": lambda: signal(
        nn.Conv1d(64, 64, 3, 2), nn.GELU(), nn.Conv1d(64, 70, 2, 2, bias=False)
    ),
    "padded and dilated": lambda: signal(nn.Conv1d(64, 64, 3, 1, 2, 2), nn.Softmax(1)),
    "patches": lambda: image((16, 4), (16, 4)),
}
NOT_LINEAR = {
    "narrow": lambda: signal(nn.Conv1d(64, 8, 3)),
    "grouped": lambda: signal(nn.Conv1d(64, 64, 3, groups=2)),
    "long windows": lambda: signal(nn.Conv1d(64, 64, 9, padding=4)),
    "normalised": lambda: signal(nn.Conv1d(64, 64, 3), nn.BatchNorm1d(64)),
    "overlapping patches": lambda: image(8, 4),
    "a remainder": lambda: image(10, 10),
}


@pytest.mark.parametrize("name", LINEAR | NOT_LINEAR)
def test_to_linear(name):
    program = transformed(etbridge.convolutions_to_linear, *(LINEAR | NOT_LINEAR)[name]())
    assert {"conv1d", "conv2d"}.isdisjoint(operators(program)) == (name in LINEAR)


def test_the_new_forms_run_in_the_delegate():
    model = SideBySide({name: make() for name, make in LINEAR.items()})
    lowered = etbridge.lower(model.export(), xnnpack=True)
    assert "aten::convolution.out" not in instructions(lowered)
    assert max(model.errors(run(lowered, *model.inputs)).values()) < 1e-5
