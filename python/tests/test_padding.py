import pytest
import torch
import torch.nn.functional as F
from graphs import instructions
from models import (
    Function,
    padded_convolution,
)
from torch.export import Dim, export

import etbridge

PADS = {
    "reflect": "aten::reflection_pad{}d.out",
    "replicate": "aten::replication_pad{}d.out",
    "circular": "etbridge::circular_pad.out",
}


@pytest.mark.parametrize("mode", PADS)
@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.sweep
def test_padding_is_one_operator(mode, rank):
    model = Function(lambda x: F.pad(x, [1, 2] * rank, mode))
    program = export(model, (torch.randn(2, 3, *[5] * rank),))
    assert instructions(etbridge.lower(program)) == [PADS[mode].format(rank)]


@pytest.mark.parametrize("mode", PADS)
@pytest.mark.sweep
def test_dynamic_padding_is_one_operator_beside_xnnpack(mode):
    sizes = {2: Dim("height", min=4, max=32), 3: Dim("width", min=4, max=32)}
    program = export(padded_convolution(mode), (torch.randn(1, 3, 8, 9),), dynamic_shapes=[sizes])
    lowered = etbridge.lower(program, xnnpack=True)
    assert instructions(lowered) == [PADS[mode].format(2), "XnnpackBackend"]
