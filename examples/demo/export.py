"""Exports the demo's models, or those named as arguments, with inputs and PyTorch's answers."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from casefile import CaseFile, Tolerance, tiled
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torch import Tensor, nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import etbridge

FOLDER = Path(__file__).parent / "models"


@dataclass(frozen=True)
class Model:
    module: nn.Module
    inputs: Sequence[Tensor]
    """The one input of each stored run. The last is exported with, and timed."""
    tolerance: Tolerance
    dynamic_shapes: Any = None
    xnnpack: bool = False


def noise(*sizes: int) -> Tensor:
    """Normal values that repeat with a prime period, so that they take little room."""
    return tiled(torch.randn(251), *sizes)


class Preprocess(nn.Module):
    """A camera frame's way into a half-precision, channels-last network and out again."""

    def forward(self, frame: Tensor) -> Tensor:
        image = (frame.permute(0, 3, 1, 2).contiguous().float() * (1 / 255)).half()
        image = image.to(memory_format=torch.channels_last).to(torch.bfloat16)
        image = image.to(torch.float32, memory_format=torch.contiguous_format)
        return image[:, :, ::13, ::11].contiguous()


def casts() -> Model:
    frame = tiled(torch.randint(256, (251,), dtype=torch.uint8), 1, 224, 224, 3)
    return Model(Preprocess(), [frame], Tolerance())


class Float8Text(nn.Module):
    """An embedding in e5m2 and a convolution in e4m3fn, each with a scale."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.randn(512, 64).to(torch.float8_e5m2))
        self.register_buffer("filters", (torch.randn(16, 64, 3) * 64).to(torch.float8_e4m3fn))

    def forward(self, tokens: Tensor) -> Tensor:
        embedded = F.embedding(tokens, self.table.float()) * 0.5
        return F.conv1d(embedded.transpose(1, 2), self.filters.float() * 0.001)


def float8() -> Model:
    return Model(Float8Text(), [torch.randint(512, (1, 8))], Tolerance(1e-5, 1e-5))


def convnet() -> Model:
    """XNNPACK takes the convolutions and leaves their reflection padding, as in style transfer."""
    layers: list[nn.Module] = []
    for inputs, outputs, size in [(3, 16, 5), (16, 16, 3), (16, 3, 3)]:
        layers += [nn.ReflectionPad2d(size // 2), nn.Conv2d(inputs, outputs, size), nn.ReLU()]
    module = nn.Sequential(*layers[:-1], nn.AvgPool2d(8))
    return Model(module, [noise(1, 3, 96, 96)], Tolerance(1e-4, 1e-5), xnnpack=True)


class Statistics(nn.Module):
    """Pads and summarises each channel of a signal of any length."""

    def forward(self, signal: Tensor) -> tuple[Tensor, ...]:
        reflected = F.pad(signal, (3, 3), "reflect")
        return (
            reflected.mean(-1),
            reflected.var(-1),
            F.pad(signal, (1, 4), "replicate").sum(-1),
            F.pad(signal, (2, 0), value=1.5).amax(-1),
            signal.argmin(-1),
        )


def dynamic() -> Model:
    length = torch.export.Dim("length", min=4, max=4096)
    inputs = [noise(1, 16, size) for size in (129, 4, 4096, 37, 3000)]
    # The largest sum is of 4101 values, each of which PyTorch and we round in our own order.
    return Model(Statistics(), inputs, Tolerance(1e-5, 1e-3), dynamic_shapes=[{2: length}])


def int8() -> Model:
    """Quantized as for XNNPACK, and then left to the runtime's own operators."""
    module = nn.Sequential(
        nn.Conv2d(3, 4, 4, stride=4), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 24 * 24, 16)
    )
    image = noise(1, 3, 96, 96)
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
    observed = prepare_pt2e(torch.export.export(module.eval(), (image,)).module(), quantizer)
    answer = observed(image).detach()
    # A sum that is rounded in another order may land on the next of the output's 256 levels.
    level = float(answer.max() - answer.min()) / 255
    return Model(convert_pt2e(observed), [image], Tolerance(absolute=1.01 * level))


MODELS: list[Callable[[], Model]] = [casts, float8, convnet, dynamic, int8]


def export(make: Callable[[], Model]) -> None:
    path = FOLDER / f"{make.__name__}.pte"
    with CaseFile(__file__, path.with_suffix(".cases")) as cases, torch.no_grad():
        model = make()
        for x in model.inputs:
            cases.add("forward", [x], model.module(x), model.tolerance)
        example = (model.inputs[-1].clone(),)
        program = torch.export.export(model.module, example, dynamic_shapes=model.dynamic_shapes)
        path.write_bytes(etbridge.lower(program, xnnpack=model.xnnpack).buffer)


if __name__ == "__main__":
    for make in MODELS:
        if make.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            export(make)
