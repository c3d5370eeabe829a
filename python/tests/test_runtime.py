"""Lowered programs, on etbridge's kernels in `executorch.runtime`, against PyTorch."""

import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from executorch.runtime import Runtime
from models import (
    FLOAT8,
    FUSIBLE,
    UNFUSIBLE,
    Function,
    float8,
    hand_written,
    padded_convolution,
    scales,
    torchao_4bit,
    torchao_float8,
)
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close
from torchao.quantization import IntxWeightOnlyConfig, PerGroup, PerTensor, quantize_

import etbridge


def load(model, *inputs, xnnpack=False, dynamic_shapes=None):
    """The lowered model, as a function that returns a list of tensors."""
    etbridge.register_kernels()
    program = etbridge.lower(export(model, inputs, dynamic_shapes=dynamic_shapes), xnnpack)
    method = Runtime.get().load_program(program.buffer).load_method("forward")
    return lambda *inputs: method.execute(inputs)


def assert_runs_as_pytorch(model, *inputs, xnnpack=False, **tolerances):
    assert_close(load(model, *inputs, xnnpack=xnnpack)(*inputs), [model(*inputs)], **tolerances)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.sweep
def test_padding_at_several_sizes(mode):
    model = padded_convolution(mode)
    sizes = {2: Dim("height", min=4, max=32), 3: Dim("width", min=4, max=32)}
    run = load(model, torch.randn(1, 3, 8, 9), xnnpack=True, dynamic_shapes=[sizes])
    for height, width in [(4, 32), (32, 32), (7, 5)]:
        x = torch.randn(1, 3, height, width)
        assert_close(run(x), [model(x)])


def test_padding_by_a_dynamic_amount():
    model = Function(lambda x, y: F.pad(x, (y.shape[0], -1), "circular"))
    x = torch.randn(1, 2, 9)
    run = load(model, x, torch.ones(3), dynamic_shapes=[({}, {0: Dim("n", min=2, max=6)})])
    for y in torch.ones(2), torch.ones(6):
        assert_close(run(x, y), [model(x, y)])


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.sweep
def test_padding_channels_last(mode):
    x = torch.randn(2, 3, 5, 6).contiguous(memory_format=torch.channels_last)
    assert_runs_as_pytorch(Function(lambda x: F.pad(x, (1, 2, 2, 0), mode)), x, atol=0, rtol=0)


@pytest.mark.parametrize("dtype", FLOAT8)
@pytest.mark.sweep
def test_torchao_float8_with_a_dynamic_batch(dtype):
    model = torchao_float8(70, 9, weight_dtype=dtype)
    batch = [{0: Dim("batch", max=8)}]
    run = load(model, torch.randn(2, 3, 70), xnnpack=True, dynamic_shapes=batch)
    for x in torch.randn(1, 3, 70), torch.randn(8, 3, 70):
        assert_close(run(x), [model(x)])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_torchao_float8_per_tensor_in_half_precision(dtype):
    model = torchao_float8(32, 8, dtype, bias=False, granularity=PerTensor())
    # PyTorch rounds each scaled weight to the dtype, and the kernel only the result.
    error = 2 * torch.finfo(dtype).eps
    assert_runs_as_pytorch(model, torch.randn(3, 32, dtype=dtype), atol=error, rtol=error)


def test_torchao_float8_on_channels_last():
    x = torch.randn(2, 3, 4, 16).contiguous(memory_format=torch.channels_last)
    assert_runs_as_pytorch(torchao_float8(16, 5), x)


@pytest.mark.parametrize("name", FUSIBLE | UNFUSIBLE)
@pytest.mark.sweep
def test_hand_written_float8(name):
    assert_runs_as_pytorch(hand_written(name), torch.randn(3, 8), atol=1e-4, rtol=1e-5)


def test_xnnpack_does_not_lose_the_scale_of_an_unfused_linear():
    model = torchao_float8(64, 8, granularity=PerGroup(32))
    assert_runs_as_pytorch(model, torch.randn(3, 64), xnnpack=True)
    # Rows that are not adjacent make it a batched product, which XNNPACK takes.
    swapped = nn.Sequential(Function(lambda x: x.transpose(0, 1)), model).requires_grad_(False)
    assert_runs_as_pytorch(swapped, torch.randn(2, 3, 64), xnnpack=True)


def test_xnnpack_does_not_take_float8_for_an_integer_weight():
    def layer(x, w):
        operators = torch.ops.quantized_decomposed

        def rounded(x):
            parameters = (0.25, 0, -128, 127, torch.int8)
            stored = operators.quantize_per_tensor(x, *parameters)
            return operators.dequantize_per_tensor(stored, *parameters)

        weight = operators.dequantize_per_tensor(w, 0.5, 0, -448, 448, w.dtype)
        return rounded(F.linear(rounded(x), weight))

    assert_runs_as_pytorch(Function(layer, w=float8(4, 8)), torch.randn(3, 8), xnnpack=True)


def test_a_float8_convolution_beside_xnnpack():
    model = Function(
        lambda x, w, s: F.conv2d(x, w.float() * s).relu(),
        w=float8(4, 3, 1, 1, dtype=torch.float8_e5m2fnuz),
        s=scales(4, 1, 1, 1),
    )
    assert_runs_as_pytorch(model, torch.randn(1, 3, 5, 5), xnnpack=True)


def test_each_stock_operator_that_check_allows_on_float8():
    def copies(x, rows):
        x = torch.ops.aten.alias(F.embedding(rows, x)).index_select(1, rows)
        x = x.view(1, 4, 1).squeeze(0).squeeze((1,)).unsqueeze(0).expand(3, 4)
        return x[1:, 1].float()

    assert_runs_as_pytorch(Function(copies), float8(3, 4), torch.tensor([2, 0]))


def test_each_operator_of_ours_that_check_allows_on_float8():
    def copies(x, rows):
        first, second = torch.cat([x, x.repeat(2, 1)]).split([4, 5])
        return second.index_put([rows], first[rows]).gather(0, rows[None]).float()

    x, rows = float8(3, 4), torch.tensor([2, 0])
    # PyTorch has no `gather` of float8.
    assert_close(load(Function(copies), x, rows)(x, rows), [copies(x.float(), rows)])


def test_scaled_float8_conversions():
    def round_trip(x, s):
        stored = torch.ops.torchao.quantize_affine_float8_non_decomposed(x, s, torch.float8_e5m2)
        return torch.ops.torchao.dequantize_affine_float8_non_decomposed(stored, s)

    model = Function(round_trip, s=scales(4, 1))
    assert_runs_as_pytorch(model, torch.randn(4, 40), atol=0, rtol=0)


def test_torchao_4bit_with_a_dynamic_batch():
    model = torchao_4bit()
    run = load(model, torch.randn(2, 64), dynamic_shapes=[{0: Dim("batch", max=8)}])
    for x in torch.randn(1, 64), torch.randn(8, 64):
        assert_close(run(x), [model(x)])


def test_a_4bit_embedding_that_xnnpack_leaves_behind():
    model = nn.Sequential(nn.Embedding(10, 64, padding_idx=0), nn.Linear(64, 4))
    config = IntxWeightOnlyConfig(torch.int4, granularity=PerGroup(32))
    quantize_(model, config, lambda module, _: isinstance(module, nn.Embedding | nn.Linear))
    assert_runs_as_pytorch(model, torch.tensor([[0, 9, 3]]), xnnpack=True)


def test_quantized_decomposed_operators():
    def round_trip(x):
        parameters = (0.03, 3, -128, 127, torch.int8)
        stored = torch.ops.quantized_decomposed.quantize_per_tensor(x, *parameters)
        return torch.ops.quantized_decomposed.dequantize_per_tensor(stored, *parameters)

    assert_runs_as_pytorch(Function(round_trip), torch.randn(50))


def test_var_mean():
    model = Function(lambda x: torch.stack(torch.var_mean(x, 1)))
    assert_runs_as_pytorch(model, torch.randn(3, 50))


def run_python(script):
    etbridge.register_kernels()  # So that the child finds the library built.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_stock_quantized_kernels_may_be_imported_afterwards():
    run_python("""
import etbridge
first = etbridge.register_kernels()
import executorch.kernels.quantized
assert etbridge.register_kernels() == first
assert not first.stock and "quantized_decomposed::quantize_per_tensor.out" in first.ours
""")


def test_it_says_where_another_kernel_stays_in_charge():
    run_python("""
import ctypes, pathlib, executorch.kernels.quantized, etbridge, pytest

added = etbridge.register_kernels(replace_stock=False)
assert {name for name in added.ours if name.startswith("quantized_decomposed::")} == {
    f"quantized_decomposed::{way}_per_channel_group.out" for way in ("quantize", "dequantize")
}
assert {"etbridge::attention.out", "aten::max_pool3d_with_indices.out"} <= added.ours
assert {"aten::amax.out", "quantized_decomposed::quantize_per_tensor.out"} <= added.stock

# A kernel for one dtype and dim order beats any general one.
runtime = ctypes.CDLL(next(pathlib.Path(executorch.__path__[0]).glob("lib/libexecutorch.*")))
register = runtime._ZN10executorch7runtime16register_kernelsENS0_4SpanIKNS0_6KernelEEE
keyed = (ctypes.c_char_p * 3)(b"aten::amax.out", b"v1/6;0|6;|6;", None)
assert register(keyed, ctypes.c_size_t(1)) == 0
with pytest.warns(UserWarning, match="stays in charge of aten::amax.out$"):
    assert etbridge.register_kernels().stock == {"aten::amax.out"}
""")


def test_missing_cargo_is_a_clear_error(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(RuntimeError, match="needs cargo"):
        etbridge.runtime.build.native_library()
