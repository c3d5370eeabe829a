import pytest
import torch
from graphs import operators, transformed
from torch import nn

import etbridge


def doubled(*arguments, scale=2, mode="nearest", **options):
    upsample = nn.Upsample(scale_factor=scale, mode=mode)
    return nn.Sequential(upsample, nn.Conv2d(3, 4, *arguments, **options)), torch.randn(2, 3, 5, 4)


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


@pytest.mark.parametrize("name", TRANSPOSED | NOT_TRANSPOSED)
def test_upsampling(name):
    program = transformed(etbridge.fuse_upsampling, *(TRANSPOSED | NOT_TRANSPOSED)[name]())
    assert {"conv2d", "upsample_nearest2d"}.isdisjoint(operators(program)) == (name in TRANSPOSED)
