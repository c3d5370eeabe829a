import pytest
import torch
from graphs import randn, stored_bytes, transformed
from layers import SideBySide, run
from torch import nn
from torch.export import export

import etbridge
from etbridge.graph.nodes import arguments


def algorithms(program):
    target = torch.ops.etbridge.convolution_packed.default
    return [arguments(node)["algorithm"] for node in program.graph.nodes if node.target == target]


def choose(program):
    return etbridge.use_winograd(etbridge.pack_convolutions(program))


CASES = {
    "large": ("winograd4", lambda: nn.Conv2d(17, 35, 3, padding=1), (1, 17, 37, 34)),
    "reflect": (
        "winograd4",
        lambda: nn.Conv2d(48, 20, 3, 1, 2, padding_mode="reflect"),
        (2, 48, 13, 14),
    ),
    "small": ("winograd2", lambda: nn.Conv2d(64, 64, 3), (1, 64, 8, 8)),
    "tiny": ("direct", lambda: nn.Conv2d(64, 64, 3), (1, 64, 4, 4)),
    "few channels": ("direct", lambda: nn.Conv2d(8, 64, 3), (1, 8, 20, 20)),
    "strided": ("direct", lambda: nn.Conv2d(32, 32, 3, 2), (1, 32, 30, 30)),
    "dilated": ("direct", lambda: nn.Conv2d(32, 32, 3, dilation=2), (1, 32, 20, 20)),
    "grouped": ("direct", lambda: nn.Conv2d(32, 32, 3, groups=2), (1, 32, 20, 20)),
    "transposed": ("transposed", lambda: nn.ConvTranspose2d(32, 32, 3), (1, 32, 20, 20)),
}


@pytest.mark.parametrize("name", CASES)
def test_the_shapes_decide(name):
    expected, make, sizes = CASES[name]
    assert algorithms(transformed(choose, make(), torch.randn(sizes))) == [expected]


def test_the_kernel_takes_the_weights_and_the_workspace():
    cases = {name: (make(), torch.randn(sizes)) for name, (_, make, sizes) in CASES.items()}
    model = SideBySide({name: cases[name] for name in ("large", "reflect", "small")})
    assert max(model.errors(run(etbridge.lower(model.export()), *model.inputs)).values()) < 1e-5


def test_the_file_grows_where_that_gains_most():
    layers = [nn.Conv2d(128, 128, 3, padding=1) for _ in range(4)]
    before = export(nn.Sequential(layers[0], nn.MaxPool2d(4), *layers[1:]), randn((1, 128, 64, 64)))
    after = choose(before)
    assert algorithms(after) == ["winograd4", "winograd2", "winograd2", "winograd2"]
    assert stored_bytes(after) - stored_bytes(before) <= 4_000_000
