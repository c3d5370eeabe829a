"""Convolutions whose quantized weights the kernel cannot take as they are."""

import pytest
import torch
import torch.nn.functional as F
from graphs import arena, instructions
from layers import SideBySide, run
from models import Function

import etbridge
from etbridge.weights.widening import widened_weights

PACKED = "etbridge::convolution_packed.out"


def case(convolve, sizes, weight, scale, zeros=0, dtype=torch.float32, most=128):
    """`scale` has the sizes of the scales. Zero points, which are up to `zeros`, have them too."""

    def layer(x, w, s, z, gain):
        return (convolve(x, (w.to(dtype) - z) * s) * gain).relu()

    buffers = {
        "w": torch.randint(-most, most, weight, dtype=torch.int8),
        "s": ((torch.rand(scale) + 0.1) / 1000).to(dtype),
        "z": torch.randint(-zeros, zeros + 1, scale).to(dtype),
        "gain": torch.tensor(0.7, dtype=dtype),
    }
    return Function(layer, **buffers), torch.randn(sizes).to(dtype)


def atrous(x, w):
    return F.conv2d(x, w, padding=12, dilation=12)


def transposed(x, w):
    return F.conv_transpose1d(x, w, stride=2, groups=2)


def padded(x, w):
    return F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), w, groups=2)


def lowered_rightly(cases):
    model = SideBySide(cases)
    lowered = etbridge.lower(model.export())
    assert instructions(lowered).count(PACKED) == len(cases)
    for name, found in model.errors(run(lowered, *model.inputs)).items():
        assert found < (3e-3 if "f16" in name else 1e-5), name
    return lowered


@pytest.mark.filterwarnings("error::etbridge.WideningWarning")
def test_a_padding_that_dwarfs_the_input_is_not_copied():
    image, weight = (1, 64, 14, 13), (32, 64, 3, 3)
    lowered = lowered_rightly(
        {
            "atrous": case(atrous, image, weight, (32, 1, 1, 1)),
            "f16": case(atrous, image, weight, (32, 1, 1, 1), dtype=torch.float16),
            "apart": case(lambda x, w: F.conv2d(F.pad(x, [12] * 4), w, None, 9), image, weight, ()),
        }
    )
    assert arena(lowered) < 4 * 64 * 38 * 37  # One padded copy.
    assert etbridge.report(lowered).weight_bytes < 1.1 * 3 * 32 * 64 * 9


@pytest.mark.filterwarnings("error::etbridge.WideningWarning")
def test_a_scale_for_each_input_channel():
    image, weight, by_input = (2, 128, 3, 4), (32, 64, 3, 3), (64, 1, 1)
    cases = {
        "grouped": case(padded, image, weight, by_input),
        "no batch": case(F.conv2d, (64, 3, 4), weight, by_input),
        "f16": case(padded, image, weight, by_input, dtype=torch.float16),
        "transposed": case(transposed, (1, 128, 3), (128, 16, 9), (128, 1, 1)),
        "zero points": case(padded, image, weight, by_input, zeros=60, most=60),
        "nine bits": case(padded, image, weight, by_input, zeros=127),
        "few weights": case(F.conv1d, (1, 5, 7), (3, 5, 2), (3, 5, 1), zeros=9),
        "many images": case(transposed, (300, 16, 1), (16, 2, 17), ()),
    }
    # A byte for each weight, and two for those of nine bits.
    assert etbridge.report(lowered_rightly(cases)).weight_bytes < 1.1 * 7 * 32 * 64 * 9


def test_a_scale_for_each_input_and_output_has_a_warning():
    model, x = case(F.conv2d, (1, 64, 3, 3), (32, 64, 3, 3), (32, 64, 1, 1))
    program = etbridge.pack_quantized_weights(torch.export.export(model, (x,)))
    assert "is not one for each input" in widened_weights(program)["w"]
