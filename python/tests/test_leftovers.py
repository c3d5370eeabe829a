import pytest
import torch
import torch.nn.functional as F
from graphs import instructions
from layers import SideBySide, run
from models import Function
from static import INT8, UINT8, codes, decomposed, dq, q

import etbridge


def rounded(x, dtype=INT8):
    return dq(q(x, 0.05, 3, dtype), 0.05, 3)


def convolution(convolve, sizes, start=rounded, end=rounded):
    def layer(x, w, s, z, b):
        weight = decomposed.dequantize_per_channel(w, s, z, 0, -127, 127, INT8)
        return end(convolve(start(x), weight, b))

    weight = codes(4, 4, *[2] * (len(sizes) - 2)).clamp(min=-127)
    tables = {"s": torch.rand(4) / 200 + 0.001, "z": torch.zeros(4, dtype=torch.int64)}
    return Function(layer, w=weight, b=torch.randn(4), **tables), torch.randn(sizes)


@pytest.mark.filterwarnings("error::etbridge.WideningWarning")
def test_what_the_delegate_declines_is_packed():
    image = 1, 4, 5, 6
    volume, x = convolution(F.conv3d, (1, 4, 3, 4, 5), lambda x: rounded(x, UINT8))
    model = SideBySide(
        {
            "taken": convolution(F.conv2d, image),
            "a volume": (volume, x.contiguous(memory_format=torch.channels_last_3d)),
            "read with another scale": convolution(F.conv2d, image, end=lambda y: dq(q(y))),
            "scaled by input": convolution(F.conv_transpose1d, (2, 4, 6), end=torch.relu),
        }
    )
    lowered = etbridge.lower(model.export(), xnnpack=True)
    assert etbridge.report(lowered).methods["forward"].delegated["aten::convolution"] == 1
    assert instructions(lowered).count("etbridge::convolution_packed.out") == 3
    for found, expected in zip(run(lowered, *model.inputs), model(*model.inputs), strict=True):
        assert (found - expected).abs().max() < 0.051  # One step.
        assert (found - expected).abs().mean() < 0.002
