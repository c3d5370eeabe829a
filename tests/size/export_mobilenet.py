"""Writes a small classifier with MobileNetV2's operators, an image, and PyTorch's answer.

It needs torchvision, and python/ and examples/classifier/ on PYTHONPATH.
"""

import tempfile
from pathlib import Path

import torch
from export_classifier import save
from torchvision.models import MobileNetV2

HERE, SIDE = Path(__file__).parent, 16
LABELS = ["first", "second", "third", "fourth"]


def operators(model: torch.nn.Module, side: int, path: Path) -> set[str]:
    forward = save(model, side, LABELS, str(path)).methods["forward"]
    return {*forward.ours, *forward.needs_stock}


torch.manual_seed(0)
small = MobileNetV2(len(LABELS), 0.25, [[2, 32, 2, 2]])
# However narrow the rest is, these would have 1280 channels.
small.features[-1] = torch.nn.Sequential(torch.nn.Conv2d(8, 16, 1), torch.nn.ReLU6())
small.classifier = torch.nn.Linear(16, len(LABELS))
small.classifier.weight.data *= 30
with tempfile.TemporaryDirectory() as folder:
    wanted = operators(MobileNetV2(), 224, Path(folder, "whole.pte"))
assert operators(small, SIDE, HERE / "mobilenet.pte") == wanted

pixels = torch.randint(256, (20, 26, 3), dtype=torch.uint8)
(HERE / "mobilenet.ppm").write_bytes(b"P6\n# Noise.\n26 20\n255\n" + pixels.numpy().tobytes())
planes = torch.nn.functional.adaptive_avg_pool2d(pixels[:, 3:23].permute(2, 0, 1) / 255, SIDE)
mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
shares, classes = small((planes[None] - mean) / deviation)[0].softmax(0).topk(3)
lines = (f"{100 * share:3.0f}% {LABELS[at]}\n" for share, at in zip(shares, classes, strict=True))
(HERE / "mobilenet.txt").write_text("".join(lines))
