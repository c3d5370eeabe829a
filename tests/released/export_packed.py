"""Exports programs with attention and with packed weights of each kind, as commit fc5373e did.

Like those of export.py, the stored files are never made anew. This was run with that commit's
Python package.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from casefile import CaseFile, Tolerance
from torch import Tensor, nn
from torchao import quantization as ao

import etbridge


class Attention(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        query, key, value = x, x[:, :2].flip(2), x[:, 2:] * 2
        causal = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
        return causal, F.scaled_dot_product_attention(x, x, x, x[0, 0, :, :3], scale=0.5)

    @staticmethod
    def example() -> Tensor:
        return torch.randn(1, 4, 3, 8)


class Packed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        groups, asymmetric = ao.PerGroup(16), ao.MappingType.ASYMMETRIC
        nibbles = ao.IntxWeightOnlyConfig(torch.int4, granularity=groups, mapping_type=asymmetric)
        self.tables = nn.ModuleList(nn.Embedding(20, 32) for _ in range(2))
        self.layers = nn.ModuleList(nn.Linear(32, 18) for _ in range(4))
        for module, config in (
            (self.tables[0], nibbles),
            (self.tables[1], ao.Float8WeightOnlyConfig()),
            (self.layers[0], nibbles),
            (self.layers[1], ao.Int8WeightOnlyConfig()),
            (self.layers[2], ao.Int8WeightOnlyConfig(granularity=ao.PerTensor())),
            (self.layers[3], ao.Float8WeightOnlyConfig(granularity=groups)),
        ):
            ao.quantize_(module, config, lambda *_: True)

    def forward(self, indices: Tensor) -> tuple[Tensor, ...]:
        x = self.tables[0](indices) + self.tables[1](indices)
        return tuple(layer(x) for layer in self.layers)

    @staticmethod
    def example() -> Tensor:
        return torch.tensor([19, 0, 7])


if __name__ == "__main__":
    for make in Attention, Packed:
        path = Path(__file__).with_name(f"{make.__name__.lower()}.pte")
        with CaseFile(__file__, path.with_suffix(".cases")) as cases, torch.no_grad():
            model, x = make(), make.example()
            cases.add("forward", [x], model(x), Tolerance(1e-5, 1e-5))
            path.write_bytes(etbridge.lower(torch.export.export(model, (x,))).buffer)
