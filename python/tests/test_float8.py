import pytest
import torch
from graphs import OtherBackend, instructions, operators, transformed
from models import (
    FLOAT8,
    FUSIBLE,
    UNFUSIBLE,
    Function,
    hand_written,
    torchao_float8,
)
from torch.export import export

import etbridge

PACKED = "etbridge::linear_packed.out"


@pytest.mark.parametrize("dtype", FLOAT8)
@pytest.mark.parametrize("xnnpack", [False, True])
@pytest.mark.sweep
def test_torchao_float8_is_fused_and_takes_a_byte_a_weight(dtype, xnnpack):
    program = export(torchao_float8(512, 256, weight_dtype=dtype), (torch.randn(2, 3, 512),))
    lowered = etbridge.lower(program, xnnpack=xnnpack)
    assert instructions(lowered) == ["etbridge::linear_fused.out"]
    assert 512 * 256 < len(lowered.buffer) < 512 * 256 + 8192


@pytest.mark.parametrize("name", FUSIBLE | UNFUSIBLE)
def test_a_constant_weight_is_packed(name):
    program = transformed(etbridge.fuse_float8_linear, hand_written(name), torch.randn(3, 8))
    found = operators(program)
    assert ("linear_packed" in found) == (name in (*FUSIBLE, "per block", "two scales"))
    assert ("_to_copy" in found) != ("linear_packed" in found)


@pytest.mark.parametrize("name", FUSIBLE | UNFUSIBLE)
def test_a_weight_that_is_an_input_is_read_as_it_lies(name):
    model = hand_written(name)
    inputs = torch.randn(3, 8), model.w, model.s, model.b
    found = operators(transformed(etbridge.fuse_float8_linear, Function(model.function), *inputs))
    assert ("linear_float8" in found) == (name in FUSIBLE)
    assert name in UNFUSIBLE or "_to_copy" not in found


def test_another_backend_does_not_stop_it():
    program = export(torchao_float8(8, 4), (torch.randn(3, 8),))
    lowered = etbridge.lower(program, partitioners=[OtherBackend()])
    assert instructions(lowered) == ["etbridge::linear_fused.out"]


def test_an_already_decomposed_program_is_fused():
    program = export(hand_written("per row"), (torch.randn(3, 8),)).run_decompositions()
    assert instructions(etbridge.lower(program)) == [PACKED]
