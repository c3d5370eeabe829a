"""Layers whose activations are quantized anew in each call."""

import functools

import torch
import torch.nn.functional as F
from graphs import instructions, operators
from layers import SideBySide, error, quantized, run
from models import Function
from static import codes, decomposed, pt2e
from test_projections import Projections
from torch import nn
from torch.export import Dim, export
from torchao import quantization as ao

import etbridge

DYNAMIC = "etbridge::linear_dynamic.out"
INT4 = ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32))
INT8 = ao.Int8DynamicActivationInt8WeightConfig
ASYMMETRIC = ao.MappingType.ASYMMETRIC
torchao = torch.ops.torchao


def by_torchao(
    x, blocks=(1, 1, 64), mapping="ASYMMETRIC", dtype=torch.int8, chosen_for=None, bounds=()
):
    scales = torchao.choose_qparams_affine(
        x if chosen_for is None else chosen_for, mapping, blocks, dtype
    )
    rounded = torchao.quantize_affine(x, blocks, *scales, dtype, *bounds)
    return torchao.dequantize_affine(rounded, blocks, *scales, dtype)


def by_token(x):
    numbers = *decomposed.choose_qparams_per_token_asymmetric(x, torch.int8), -128, 127, torch.int8
    return decomposed.dequantize_per_token(
        decomposed.quantize_per_token(x, *numbers), *numbers, x.dtype
    )


RECOGNISED = {
    "by row": by_torchao,
    "unsigned": functools.partial(by_torchao, dtype=torch.uint8),
    "by tensor": functools.partial(by_torchao, blocks=(2, 3, 64), mapping="SYMMETRIC"),
    "by group": functools.partial(by_torchao, blocks=(1, 1, 32), mapping="SYMMETRIC"),
    "by token": by_token,
    "regrouped": lambda x: by_torchao(x).view(6, 64),
}
NEAR_MISSES = {
    "asymmetric groups": functools.partial(by_torchao, blocks=(1, 1, 32)),
    "by matrix": functools.partial(by_torchao, blocks=(1, 3, 64)),
    "no clipping": functools.partial(by_torchao, mapping="SYMMETRIC_NO_CLIPPING_ERR"),
    "the scales of another": lambda x: by_torchao(x, chosen_for=x * 2),
    "a narrower range": functools.partial(by_torchao, bounds=(-64, 63)),
    "other rows": lambda x: by_torchao(x.view(2, 6, 32), (1, 1, 32)).view(2, 3, 64),
}


def test_just_our_schemes_are_recognised():
    def layer(rounded):
        return Function(lambda x, w: F.linear(rounded(x), w * 0.01), w=codes(24, 64))

    roundings = RECOGNISED | NEAR_MISSES
    model = SideBySide(
        {name: (layer(each), torch.randn(2, 3, 64)) for name, each in roundings.items()}
    )
    program = model.export()
    packed = etbridge.pack_quantized_weights(program).graph
    calls = packed.find_nodes(op="call_function", target=torch.ops.etbridge.linear_dynamic.default)
    paths = {[*node.meta["nn_module_stack"].values()][-1][0] for node in calls}
    assert paths == {f"layers.{name}" for name in RECOGNISED}
    errors = model.errors(run(etbridge.lower(program), *model.inputs))
    assert {name: found for name, found in errors.items() if not found < 1e-5} == {}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.both, self.down = nn.Linear(64, 128), nn.Linear(64, 64)
        self.gain = nn.Parameter(torch.randn(64))

    def forward(self, x):
        gate, up = self.both(x).chunk(2, -1)
        return x + self.down(F.gelu(gate) * up) * self.gain


def test_scales_epilogues_and_projections_are_fused():
    x = torch.randn(2, 3, 64)
    configs = INT4, INT8(), INT8(act_mapping_type=ASYMMETRIC), INT8(granularity=ao.PerTensor())
    models = [*(quantized(each, Block()) for each in configs), pt2e(Block(), x, is_dynamic=True)]
    model = SideBySide({str(index): (each, x.clone()) for index, each in enumerate(models)})
    lowered = etbridge.lower(model.export())
    assert instructions(lowered) == [DYNAMIC] * 3 * len(models)
    # A last bit of the first layer may move a code of the second.
    assert max(model.errors(run(lowered, *model.inputs)).values()) < 2e-3


def test_projections_of_a_few_rows_quantize_them_once():
    x, weights = torch.randn(1, 64), ao.Int8DynamicActivationIntxWeightConfig
    mixed = Projections(40, 5, 64)
    quantized(INT4, mixed.layers[:2])
    quantized(weights(torch.int4, ao.PerGroup(32), ASYMMETRIC), mixed.layers[2:])
    unlike = Projections(64, 64, 64)
    quantized(INT4, unlike.layers[:2])
    quantized(weights(torch.int8, ao.PerGroup(32)), unlike.layers[2:])
    models = {
        "mixed": mixed,
        "unlike": unlike,
        "pt2e": pt2e(Projections(40, 5, 64), x, is_dynamic=True),
    }
    model = SideBySide({name: (each, x.clone()) for name, each in models.items()})
    lowered = etbridge.lower(model.export())
    assert instructions(lowered).count(DYNAMIC) == 1 + 3 + 1
    assert max(model.errors(run(lowered, *model.inputs)).values()) < 1e-5


def test_a_table_that_is_tied_to_such_a_layer_is_stored_once():
    table, head = nn.Embedding(1000, 64), nn.Linear(64, 1000, bias=False)
    head.weight = table.weight
    table, head = quantized(ao.Int8WeightOnlyConfig(), table), quantized(INT8(), head)
    tokens, x = torch.tensor([5, 999]), torch.randn(2, 64)
    both = nn.Sequential(table, head)
    together = etbridge.lower(export(both, (tokens,)))
    apart = etbridge.lower({"embed": export(table, (tokens,)), "head": export(head, (x,))})
    assert DYNAMIC in instructions(together) and DYNAMIC in instructions(apart, 1)
    assert max(len(together.buffer), len(apart.buffer)) < 64_000 + 2 * 4000 + 6000
    assert error(*run(together, tokens), both(tokens)) < 1e-5
    assert error(*run(apart, tokens, method="embed"), table(tokens)) == 0


def test_a_dynamic_batch_has_one_scale():
    x, sizes = torch.randn(3, 64), [{0: Dim("n", max=9)}]
    model = pt2e(nn.Sequential(nn.Linear(64, 8)), x, sizes, is_dynamic=True)
    program = export(model, (x,), dynamic_shapes=sizes)
    assert operators(etbridge.pack_quantized_weights(program)) == {"linear_dynamic": 1}
    lowered = etbridge.lower(program)
    for x in torch.randn(1, 64), torch.randn(9, 64):
        assert error(run(lowered, x)[0], model(x)) < 1e-5
