"""Layers that the stock partitioner gets wrong or fails on, lowered with none of our passes."""

import pytest
import torch
import torch.nn.functional as F
from executorch.exir import to_edge_transform_and_lower
from graphs import instructions
from layers import SideBySide, quantized, run
from models import Function
from torch import nn
from torch.nn.utils import prune
from torchao.quantization import (
    Int8DynamicActivationIntxWeightConfig,
    Int8WeightOnlyConfig,
    MappingType,
    PerAxis,
    PerGroup,
)

import etbridge

decomposed = torch.ops.quantized_decomposed


def delegated(program):
    edge = to_edge_transform_and_lower(
        program, partitioner=[etbridge.xnnpack_partitioner()], compile_config=etbridge.edge_config()
    )
    etbridge.check(edge)
    return edge.to_executorch()


def assert_all_right(model, program, tolerance=1e-5):
    errors = model.errors(run(delegated(program), *model.inputs))
    assert {name: error for name, error in errors.items() if not error < tolerance} == {}


def dynamic(bits, granularity, dtype=torch.float32, **options):
    config = Int8DynamicActivationIntxWeightConfig(bits, weight_granularity=granularity, **options)
    return quantized(config, dtype=dtype), torch.randn(3, 64, dtype=dtype)


def addmm(addend, **factors):
    def function(x, w, b):
        return torch.addmm(b, x, w, **factors)

    return Function(function, w=torch.randn(64, 8), b=addend), torch.randn(3, 64)


@pytest.mark.parametrize("strict", [False, True])
def test_no_cast_of_a_weight_is_lost(strict):
    def convolution(x, w, s):
        return F.conv1d(x, w.float() * s)

    x = torch.randn(2, 3, 64)
    codes = torch.randint(-9, 9, (4, 3, 3), dtype=torch.int16)
    model = SideBySide(
        {
            "int8": (quantized(Int8WeightOnlyConfig()), x),
            "f16": (Function(lambda x, w: F.linear(x, w.float()), w=x[0].half()), x.clone()),
            "convolution": (Function(convolution, w=codes, s=torch.rand(4, 1, 1)), x.clone()),
        }
    )
    assert_all_right(model, model.export(strict=strict))


def test_no_arithmetic_in_a_decomposed_layer_is_lost():
    hooked = nn.Linear(64, 8)
    hooked.register_forward_hook(lambda module, inputs, result: result * 2)
    swapped = nn.Sequential(Function(lambda x: x.transpose(0, 1)), nn.Linear(64, 8))
    model = SideBySide(
        {
            "pruned": (prune.random_unstructured(nn.Linear(64, 8), "weight", 0.5), torch.randn(64)),
            "hooked": (hooked, torch.randn(3, 64)),
            "batched": (swapped.requires_grad_(False), torch.randn(2, 3, 64)),
            "factors": addmm(torch.randn(8), alpha=3, beta=2),
            "addend": addmm(torch.randn(3, 8)),
        }
    )
    assert_all_right(model, model.export().run_decompositions())


def test_a_plain_decomposed_layer_is_still_delegated():
    model = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 4, bias=False))
    program = torch.export.export(model, (torch.randn(2, 3, 8),)).run_decompositions()
    assert instructions(delegated(program)) == ["XnnpackBackend"]


def test_quantized_weights_that_the_delegate_lacks_stay_outside():
    model = SideBySide(
        {
            "zeros": dynamic(torch.int4, PerGroup(32), weight_mapping_type=MappingType.ASYMMETRIC),
            "short groups": dynamic(torch.int4, PerGroup(16)),
            "8-bit groups": dynamic(torch.int8, PerGroup(32)),
            "f16 scales": dynamic(torch.int8, PerAxis(0), torch.float16),
        }
    )
    assert_all_right(model, model.export(), tolerance=2e-3)


def test_groups_are_quantized_and_dequantized():
    def round_trip(x, s, z):
        stored = decomposed.quantize_per_channel_group(x, s, z, -8, 7, torch.int8, 4)
        return decomposed.dequantize_per_channel_group(stored, s, z, -8, 7, torch.int8, 4, x.dtype)

    zeros = torch.randint(-3, 3, (3, 2), dtype=torch.int8)
    model, x = Function(round_trip, s=torch.rand(3, 2) + 0.1, z=zeros), torch.randn(3, 8)
    lowered = etbridge.lower(torch.export.export(model, (x,)), xnnpack=True)
    torch.testing.assert_close(run(lowered, x), [model(x)], atol=0, rtol=0)
