"""Exports programs that between them call each operator that version 0.1.0 declared.

The stored files show that old programs keep running, so they are never made anew. This is their
record: it was run with that version's Python package.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from casefile import CaseFile, Tolerance
from torch import Tensor, nn
from torchao import quantization as ao

import etbridge


class Padding(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(F.pad(x, [1, 2], mode) for mode in ("circular", "reflect", "replicate"))


class Float8(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(32, 8)
        ao.quantize_(self.linear, ao.Float8WeightOnlyConfig())

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        scale = torch.full((1, 1, 1), 0.25)
        stored = torch.ops.torchao.quantize_affine_float8_non_decomposed(x, scale)
        rounded = torch.ops.torchao.dequantize_affine_float8_non_decomposed(stored, scale)
        return self.linear(x), rounded


def int4() -> nn.Module:
    linear = nn.Linear(32, 8)
    config = ao.Int8DynamicActivationIntxWeightConfig(
        torch.int4, weight_granularity=ao.PerGroup(16)
    )
    ao.quantize_(linear, config)
    return linear


if __name__ == "__main__":
    for make in Padding, Float8, int4:
        path = Path(__file__).with_name(f"{make.__name__.lower()}.pte")
        with CaseFile(__file__, path.with_suffix(".cases")) as cases, torch.no_grad():
            model, x = make(), torch.randn(1, 2, 32)
            cases.add("forward", [x], model(x), Tolerance(1e-5, 1e-5))
            path.write_bytes(etbridge.lower(torch.export.export(model, (x,))).buffer)
