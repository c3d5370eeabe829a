import pytest
import torch
from graphs import OtherBackend, instructions, operators, transformed
from layers import SideBySide, run
from torch import nn

import etbridge


def doubled(*arguments, scale=2, mode="nearest", **options):
    upsample = nn.Upsample(scale_factor=scale, mode=mode)
    return nn.Sequential(upsample, nn.Conv2d(3, 4, *arguments, **options)), torch.randn(2, 3, 5, 4)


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
TRANSPOSED = {
    "zeros": lambda: doubled(3, padding=1),
    "uneven": lambda: doubled((5, 4), padding=(0, 3), bias=False),
    "reflected": lambda: doubled(3, padding=1, padding_mode="reflect"),
}
NOT_TRANSPOSED = {
    "reflected by two": lambda: doubled(5, padding=2, padding_mode="reflect"),
    "circular": lambda: doubled(3, padding=1, padding_mode="circular"),
    "bilinear": lambda: doubled(3, mode="bilinear"),
    "nearly doubled": lambda: doubled(3, scale=2.19),
    "strided": lambda: doubled(3, stride=2),
    "much padding": lambda: doubled(3, padding=3),
}


@pytest.mark.parametrize("name", LINEAR | NOT_LINEAR)
def test_to_linear(name):
    program = transformed(etbridge.convolutions_to_linear, *(LINEAR | NOT_LINEAR)[name]())
    assert {"conv1d", "conv2d"}.isdisjoint(operators(program)) == (name in LINEAR)


@pytest.mark.parametrize("name", TRANSPOSED | NOT_TRANSPOSED)
def test_upsampling(name):
    program = transformed(etbridge.fuse_upsampling, *(TRANSPOSED | NOT_TRANSPOSED)[name]())
    assert {"conv2d", "upsample_nearest2d"}.isdisjoint(operators(program)) == (name in TRANSPOSED)


def test_the_new_forms_run_in_the_delegate():
    model = SideBySide({name: make() for name, make in (LINEAR | TRANSPOSED).items()})
    lowered = etbridge.lower(model.export(), xnnpack=True)
    assert "aten::convolution.out" not in instructions(lowered)
    assert max(model.errors(run(lowered, *model.inputs)).values()) < 1e-5


def test_another_backend_sees_the_convolutions_as_they_were():
    model = SideBySide({"patches": LINEAR["patches"](), "doubled": TRANSPOSED["zeros"]()})
    found = instructions(etbridge.lower(model.export(), partitioners=[OtherBackend()]))
    assert found.count("aten::convolution.out") == 2
    assert "aten::upsample_nearest2d.vec_out" in found
