"""torchao's configs: the table in the docs, the sizes of programs, and tied tables."""

import functools
import re
import warnings
from pathlib import Path

import pytest
import torch
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from layers import SideBySide, error, quantized, run
from torch import nn
from torch.export import Dim, export
from torchao import quantization as ao
from torchao.kernel import intmm

import etbridge

PAGE = (Path(__file__).parents[2] / "docs/quantized-models.md").read_text()
TABLE = re.findall(r"^\| `(\w+Config\(.*\))` \| (.+) \| `?(\w+)`? \| `?(\w+)`? \|$", PAGE, re.M)
DTYPES = {"": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
INT4 = ao.IntxWeightOnlyConfig(torch.int4, granularity=ao.PerGroup(32))


def layer_and_input(config, kind):
    kind, _, dtype = kind.partition(", ")
    layer, x = {
        "linear": (nn.Linear(64, 24), torch.randn(2, 3, 64).to(DTYPES[dtype])),
        "embedding": (nn.Embedding(20, 64, padding_idx=0), torch.tensor([[0, 19, 3]])),
        "convolution": (nn.Conv2d(2, 4, 3), torch.randn(1, 2, 5, 5)),
    }[kind]
    config = eval(config, vars(torch) | vars(ao) | dict(ao.MappingType.__members__))
    if isinstance(config, ao.Int8StaticActivationInt8WeightConfig):
        x = x[0]  # Its scale has the rank of the input.
    return quantized(config, layer, DTYPES[dtype]), x


def operators_of(layer, program):
    return {
        node.target._schema.name.partition("::")[2]
        for node in program.graph.nodes
        if hasattr(node.target, "_schema")
        and any(
            path == f"layers.{layer}" for path, _ in node.meta.get("nn_module_stack", {}).values()
        )
    }


@functools.cache
def lowered_table(xnnpack):
    model = SideBySide({f"row{i}": layer_and_input(*row[:2]) for i, row in enumerate(TABLE)})
    with warnings.catch_warnings(action="error", category=etbridge.WideningWarning):
        return model, etbridge.lower(model.export(), xnnpack)


@pytest.mark.parametrize("xnnpack", [False, True])
def test_each_config_becomes_what_the_docs_say(xnnpack):
    assert len(TABLE) == PAGE.count("\n| `Int") + PAGE.count("\n| `Float") > 20
    model, lowered = lowered_table(xnnpack)
    program = lowered.exported_program()
    delegates = [each.original_module for each in get_lowered_backend_modules(program.graph_module)]
    for layer, row in zip(model.layers, TABLE, strict=True):
        found = {
            each for each in operators_of(layer, program) if re.match("linear|embed|conv", each)
        }
        found |= {"XNNPACK" for each in delegates if "linear" in operators_of(layer, each)}
        assert found == {row[2 + xnnpack]}, row


@pytest.mark.parametrize("xnnpack", [False, True])
def test_each_config_gives_pytorchs_results(xnnpack):
    model, lowered = lowered_table(xnnpack)
    errors = model.errors(run(lowered, *model.inputs))
    for found, row in zip(errors.values(), TABLE, strict=True):
        allowed = max(1e-5, 2 * torch.finfo(DTYPES[row[1].partition(", ")[2]]).eps)
        # The delegate has scales in bf16, and rounds activations in f32 whatever their dtype.
        assert found < allowed + (0.01 if row[2 + xnnpack] == "XNNPACK" else 0), row


ASYMMETRIC = ao.MappingType.ASYMMETRIC
DYNAMIC_INT4 = ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32))


@pytest.mark.parametrize(
    ("config", "xnnpack", "most"),
    [
        (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32), ASYMMETRIC), False, 720_000),
        (INT4, True, 720_000),
        (DYNAMIC_INT4, True, 720_000),
        (ao.Int8DynamicActivationInt8WeightConfig(act_mapping_type=ASYMMETRIC), False, 1_120_000),
        (ao.Int8WeightOnlyConfig(), True, 1_120_000),
    ],
)
@pytest.mark.sweep
def test_a_million_weights_stay_small(config, xnnpack, most):
    layer = nn.Sequential(quantized(config, nn.Linear(1024, 1024)))
    lowered = etbridge.lower(export(layer, (torch.randn(2, 1024),)), xnnpack)
    found = etbridge.report(lowered)
    assert 1024 * 512 < found.weight_bytes < found.file_bytes == len(lowered.buffer) <= most
    assert 2 * 2 * 1024 * 4 <= found.methods["forward"].arena_bytes < 100_000


@pytest.mark.parametrize(
    ("config", "most"), [(INT4, 720_000), (ao.Float8WeightOnlyConfig(), 1_120_000)]
)
def test_a_lookup_widens_only_its_rows(config, most):
    table = nn.Sequential(quantized(config, nn.Embedding(1024, 1024, padding_idx=0)))
    found = etbridge.report(etbridge.lower(export(table, (torch.tensor([1, 2]),)), xnnpack=True))
    assert found.file_bytes <= most and found.methods["forward"].arena_bytes < 10_000


def tied_pair(table_config, layer_config):
    table, head = nn.Embedding(1000, 64), nn.Linear(64, 1000, bias=False)
    head.weight = table.weight
    return quantized(table_config, table), quantized(layer_config, head)


def test_a_tied_table_is_stored_once():
    int8, float8 = ao.Int8WeightOnlyConfig(), ao.Float8WeightOnlyConfig()
    configs = {"int4": (INT4, DYNAMIC_INT4), "int8": (int8, int8), "float8": (float8, float8)}
    model = SideBySide(
        {
            name: (nn.Sequential(*tied_pair(*pair)), torch.tensor([[999, 0]]))
            for name, pair in configs.items()
        }
    )
    lowered = etbridge.lower(model.export(), xnnpack=True)
    assert len(lowered.buffer) < 64_000 * 2.5 + 4 * 4000 + 12_000
    assert max(model.errors(run(lowered, *model.inputs)).values()) < 1e-5


def test_a_table_that_two_methods_share_is_stored_once():
    table, head = tied_pair(INT4, INT4)
    tokens, x = torch.tensor([5, 999]), torch.randn(2, 64)
    lowered = etbridge.lower({"embed": export(table, (tokens,)), "head": export(head, (x,))})
    assert len(lowered.buffer) < 32_000 + 8000 + 6000
    assert error(*run(lowered, tokens, method="embed"), table(tokens)) == 0
    assert error(*run(lowered, x, method="head"), head(x)) < 1e-5


def test_packed_layers_take_a_dynamic_batch():
    model = nn.Sequential(
        quantized(INT4, nn.Embedding(10, 64)),
        quantized(ao.Int8WeightOnlyConfig(), nn.Linear(64, 64)),
        quantized(ao.Int8DynamicActivationInt8WeightConfig()),
    )
    program = export(model, (torch.ones(2, 3).long(),), dynamic_shapes=[{0: Dim("n", max=9)}])
    with warnings.catch_warnings(action="error", category=etbridge.WideningWarning):
        lowered = etbridge.lower(program)
    for batch in (1, 9):
        tokens = torch.randint(10, (batch, 3))
        assert error(*run(lowered, tokens), model(tokens)) < 1e-5


def test_int8_products_lower_whichever_cpu_traced_them(monkeypatch):
    model = nn.Sequential(quantized(ao.Int8DynamicActivationInt8WeightConfig()))
    x = torch.randn(2, 64)
    expected, programs = model(x), []
    monkeypatch.setattr(intmm, "_cpu_is_amx_tile_supported", lambda: False)
    for has_vnni in (False, True):
        monkeypatch.setattr(intmm, "_cpu_is_vnni_supported", lambda found=has_vnni: found)
        program = export(model, (x,)).run_decompositions({})
        assert ("uint8" in str(program.graph)) == has_vnni
        lowered = etbridge.lower(program)
        assert error(*run(lowered, x), expected) < 1e-5
        programs.append(etbridge.report(lowered).methods["forward"])
    assert programs[0] == programs[1]


@pytest.mark.parametrize(("shift", "factor"), [(128, 127), (127, 128), (100, 100)])
def test_another_shift_is_not_taken_for_torchaos(shift, factor):
    class Shifted(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("codes", torch.randint(-9, 9, (64, 32), dtype=torch.int8))

        def forward(self, x):
            product = torch._int_mm((x.int() + shift).to(torch.uint8), self.codes)
            return (product - factor * self.codes.sum(0, dtype=torch.int32)).float()

    program = export(Shifted(), (torch.ones(2, 64, dtype=torch.int8),))
    assert "_int_mm" in str(etbridge.pack_quantized_weights(program).graph)


def test_mx_formats_are_refused():
    from torchao.prototype import mx_formats as mx
    from torchao.quantization.quantize_.common import KernelPreference

    emulated = mx.MXDynamicActivationMXWeightConfig(kernel_preference=KernelPreference.EMULATED)
    for config in (emulated, mx.NVFP4WeightOnlyConfig()):
        layer = quantized(config, dtype=torch.bfloat16)
        program = export(layer, (torch.randn(2, 64, dtype=torch.bfloat16),))
        with pytest.raises(etbridge.LoweringError, match=r"'weight'.*MX formats.* unsupported"):
            etbridge.lower(program)


def test_layouts_for_pytorchs_own_kernels_are_refused():
    from torchao.prototype._nf4tensor_api import NF4WeightOnlyConfig
    from torchao.prototype.quantization.int4.inference_workflow import PrototypeInt4WeightOnlyConfig

    for config in (PrototypeInt4WeightOnlyConfig(group_size=32), NF4WeightOnlyConfig()):
        program = export(
            nn.Sequential(quantized(config, nn.Linear(128, 128))), (torch.ones(2, 128),)
        )
        with pytest.raises(etbridge.LoweringError, match="no kernel runs it"):
            etbridge.lower(program, xnnpack=True)


def test_the_report_counts_each_kind_of_call():
    model = nn.Sequential(
        quantized(ao.Int8WeightOnlyConfig(), nn.Embedding(10, 64)),
        quantized(DYNAMIC_INT4, nn.Linear(64, 512, bias=False)),
        quantized(INT4, nn.Linear(512, 16, bias=False)),
    )
    found = etbridge.report(etbridge.lower(export(model, (torch.tensor([1, 2]),)), xnnpack=True))
    forward = found.methods["forward"]
    assert forward.partitions == {"XnnpackBackend": 1}
    assert forward.delegated["aten::linear"] == 1
    assert forward.fused == {"etbridge::linear_packed": 1}
    assert forward.stock == {"quantized_decomposed::embedding_byte": 1}
    assert (forward.custom, forward.needs_stock, forward.widened) == ({}, {}, {})
    assert found.libraries == [
        "etbridge::kernels",
        "executorch::backend_xnnpack",
        "executorch::runtime",
    ]
    table, delegated, packed = 10 * (64 + 4), 512 * (32 + 2 * 2), 16 * (256 + 16 * 4)
    assert found.weight_bytes == pytest.approx(table + delegated + packed, abs=64)
    assert "       1 etbridge::linear_packed" in str(found).splitlines()
    with pytest.raises(TypeError, match=r"result of etbridge\.lower or a path, got Sequential"):
        etbridge.report(model)
