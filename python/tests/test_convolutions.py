import pytest
import torch
import torch.nn.functional as F
from graphs import OtherBackend, instructions, operators, randn, stored_bytes, transformed
from layers import SideBySide, error, run
from models import Function
from test_epilogues import Block
from test_scales import norm
from torch import nn
from torch.export import Dim, export

import etbridge

PACKED = "etbridge::convolution_packed.out"
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


def case(sizes, *layers, dtype=torch.float32):
    return nn.Sequential(*layers).to(dtype).eval(), torch.randn(sizes).to(dtype)


LINE, IMAGE, VOLUME = (2, 6, 11), (2, 6, 7, 9), (1, 6, 4, 5, 6)
CASES = {
    "1-D": lambda: case(LINE, nn.Conv1d(6, 20, 3, 2, 2, 2), norm(channels=20), nn.GELU()),
    "2-D": lambda: case(IMAGE, nn.Conv2d(6, 5, (3, 2), (2, 1), (0, 2), bias=False)),
    "3-D": lambda: case(VOLUME, nn.Conv3d(6, 4, (1, 2, 3), padding=1, groups=2)),
    "pointwise": lambda: case(IMAGE, nn.Conv2d(6, 17, 1)),
    "no batch": lambda: case(IMAGE[1:], nn.Conv2d(6, 4, 3), nn.ReLU()),
    "depthwise": lambda: case(IMAGE, nn.Conv2d(6, 6, 5, 2, 2, groups=6), nn.Hardswish()),
    "multiplied": lambda: case(IMAGE, nn.Conv2d(6, 12, 3, groups=6)),
    "same": lambda: case(IMAGE, nn.Conv2d(6, 4, (2, 4), padding="same", dilation=(3, 1))),
    "valid": lambda: case(LINE, nn.Conv1d(6, 4, 2, padding="valid")),
    "padded twice": lambda: case(IMAGE, nn.ZeroPad2d((0, 1, 2, 3)), nn.Conv2d(6, 4, 3, 2, 1)),
    "rows padded": lambda: case(IMAGE, nn.ConstantPad1d((2, 0), 0), nn.Conv2d(6, 4, 3)),
    "reflect": lambda: case(IMAGE, nn.Conv2d(6, 6, 3, 1, (1, 2), 1, 6, padding_mode="reflect")),
    "replicate": lambda: case(LINE, nn.ReplicationPad1d((4, 0)), nn.Conv1d(6, 4, 5)),
    "transposed": lambda: case(
        IMAGE, nn.ConvTranspose2d(6, 4, 3, (2, 3), (1, 0), (1, 2), 2), norm(nn.BatchNorm2d, 4)
    ),
    "transposed 1-D": lambda: case(LINE, nn.ConvTranspose1d(6, 6, 4, 2, 1, groups=6, dilation=2)),
    "transposed 3-D": lambda: case(VOLUME, nn.ConvTranspose3d(6, 3, 2, 2)),
    "residual": lambda: case(
        IMAGE,
        Block(
            lambda f, x: (f(x) + x).relu(),
            nn.Sequential(nn.Conv2d(6, 6, 3, padding=1), norm(nn.BatchNorm2d, 6)),
        ),
    ),
    "f16": lambda: case(IMAGE, nn.Conv2d(6, 4, 3), dtype=torch.float16),
    "bf16": lambda: case(IMAGE, nn.Conv2d(6, 6, 3, 1, 1, groups=6), dtype=torch.bfloat16),
}
# The padding before these is not the convolution's to do.
PADDED_APART = {
    "ones": lambda: case(IMAGE, nn.ConstantPad2d(1, 1.0), nn.Conv2d(6, 4, 3)),
    "cropped": lambda: case(IMAGE, nn.ZeroPad2d((1, -1, 0, 0)), nn.Conv2d(6, 4, 3)),
    "channels": lambda: case(IMAGE, nn.ConstantPad3d(1, 0), nn.Conv2d(8, 4, 3)),
    "two kinds": lambda: case(IMAGE, nn.ReflectionPad2d(1), nn.Conv2d(6, 4, 3, padding=1)),
    "circular": lambda: case(IMAGE, nn.Conv2d(6, 4, 3, padding=1, padding_mode="circular")),
    "transposed": lambda: case(IMAGE, nn.ZeroPad2d(1), nn.ConvTranspose2d(6, 4, 3)),
}
LEFT = {
    "a huge dilation": lambda: case((1, 8, 20, 20), nn.Conv2d(8, 4, 3, padding=50, dilation=50)),
    "narrow groups": lambda: case((1, 4096, 3, 3), nn.Conv2d(4096, 2048, 3, groups=2048)),
    "f64": lambda: case(IMAGE, nn.Conv2d(6, 4, 3), dtype=torch.float64),
    "a weight that is computed": lambda: (Function(lambda x: F.conv2d(x, x)), torch.randn(IMAGE)),
}


def pack(program):
    return etbridge.fuse_epilogues(etbridge.pack_convolutions(etbridge.fold_scales(program)))


@pytest.mark.parametrize("name", CASES)
def test_all_is_one_call(name):
    model, x = CASES[name]()
    close = {} if x.dtype == torch.float32 else {"atol": 1e-2, "rtol": 1e-2}
    found = operators(transformed(pack, model, x, **close))
    assert set(found) - {"squeeze", "unsqueeze"} == {"convolution_packed"}


@pytest.mark.parametrize("name", PADDED_APART)
def test_padding_that_stays(name):
    assert set(operators(transformed(pack, *PADDED_APART[name]()))) == {"pad", "convolution_packed"}


@pytest.mark.parametrize("name", LEFT)
def test_what_is_left(name):
    assert "convolution_packed" not in operators(transformed(pack, *LEFT[name]()))


def test_the_kernel_takes_the_weights_and_the_workspace():
    """A static workspace cannot be resized, so the kernel refuses any size but its own."""
    model = SideBySide({name: make() for name, make in CASES.items()})
    lowered = etbridge.lower(model.export())
    assert instructions(lowered).count(PACKED) == len(CASES)
    for name, found in model.errors(run(lowered, *model.inputs)).items():
        assert found < {"f16": 2e-3, "bf16": 1e-2}.get(name, 1e-5), name


def test_dynamic_sizes():
    layers = nn.Conv2d(3, 16, 3, 2, 1), nn.Conv2d(16, 32, 3, 1, 1), nn.ConvTranspose2d(32, 2, 3, 2)
    model, x = case((2, 3, 24, 30), *layers)
    sizes = [{0: Dim("n", max=3), 2: Dim("h", min=4, max=80), 3: Dim("w", min=4, max=80)}]
    with torch.backends.mkldnn.flags(enabled=False):
        lowered = etbridge.lower(export(model, (x,), dynamic_shapes=sizes))
    assert b"winograd4" in lowered.buffer
    for x in randn((1, 3, 4, 5), (3, 3, 9, 20), (1, 3, 80, 80)):
        assert error(run(lowered, x)[0], model(x)) < 1e-5


@pytest.mark.parametrize("last", ["input", "weights"])
def test_a_result_keeps_its_order(last):
    model, x = CASES["residual"]()
    model = nn.Sequential(nn.Conv2d(6, 6, 3), model)
    if last == "input":
        x = x.contiguous(memory_format=torch.channels_last)
    else:
        model = model.to(memory_format=torch.channels_last)
    (found,) = run(etbridge.lower(export(model, (x,))), x)
    torch.testing.assert_close(found, model(x), check_stride=True)


def test_a_volume_has_the_order_that_it_was_exported_with():
    x = torch.randn(1, 4, 2, 3, 5).contiguous(memory_format=torch.channels_last_3d)
    program = export(nn.Conv3d(4, 4, 1), (x,))
    expected = program.graph.output_node().all_input_nodes[0].meta["val"]
    assert pack(program).module()(x).stride() == expected.stride()


def test_a_weight_that_is_used_twice_is_stored_once():
    model = Block(lambda f, x: f(f(x) * 2), nn.Conv2d(16, 16, 3))
    program = transformed(pack, model, torch.randn(1, 16, 6, 6))
    assert stored_bytes(program) < 1.1 * model.layer.weight.nbytes


def test_xnnpack_leaves_us_large_depthwise_windows():
    small, large = (nn.Conv2d(6, 6, taps, padding=3, groups=6) for taps in (5, 7))
    across = Block(lambda f, x: f(x.movedim(1, -1)).movedim(-1, 1), nn.LayerNorm(6))
    model, x = case(IMAGE, large, norm(nn.BatchNorm2d, 6), nn.ReLU(), across, small)
    lowered = etbridge.lower(export(model, (x,)), xnnpack=True)
    assert instructions(lowered).count(PACKED) == instructions(lowered).count("XnnpackBackend") == 1
    assert error(run(lowered, x)[0], model(x)) < 1e-5


def test_another_backend_sees_the_convolutions_as_they_were():
    model, x = case((1, 3, 16, 16), nn.Conv2d(3, 64, 8, 8))
    lowered = etbridge.lower(export(model, (x,)), partitioners=[OtherBackend()])
    assert instructions(lowered) == ["aten::convolution.out"]
