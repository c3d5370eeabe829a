"""Which spellings of a quantized layer are packed, and which near misses are left alone."""

import functools

import pytest
import torch
import torch.nn.functional as F
from graphs import instructions, operators
from layers import SideBySide, error, quantized, run
from models import Function
from torch import nn
from torch.export import export
from torchao import quantization as ao
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import etbridge

decomposed = torch.ops.quantized_decomposed
LINEAR = torch.ops.etbridge.linear_packed.default


def by_group(w, g, z=0):
    return ((w.float().view(8, 2, 4) - z) * g[..., None]).view(8, 8)


def nibbles(w):
    pairs = w.view(torch.uint8)[:, :4].int()
    return torch.stack([pairs & 15, pairs >> 4], -1).view(8, 8) - 8


def by_channel(w, s, axis):
    return decomposed.dequantize_per_channel(w, s, None, axis, -128, 127, torch.int8)


# Functions of x [2, 8, 8], an int8 w [8, 8], scales s [8] and g [8, 2], and b [8]. All sizes are
# equal so that a scale or a sum along the wrong dimension would have the right size.
PACKED = {
    "by row": lambda x, w, s, g, b: F.linear(x, s[:, None] * w, b),
    "divided": lambda x, w, s, g, b: F.linear(x, w.float() / s[:, None] * 3),
    "by group": lambda x, w, s, g, b: F.linear(x, by_group(w, g, g.round()[..., None])),
    "by block": lambda x, w, s, g, b: F.linear(x, by_group(w, g[:2].repeat_interleave(4, 0))),
    "unsigned": lambda x, w, s, g, b: F.linear(x, (w.view(torch.uint8).int() - 131) * 0.5),
    "zero added": lambda x, w, s, g, b: F.linear(x, (2 + w.float()) * 0.5),
    "nibbles": lambda x, w, s, g, b: F.linear(x, nibbles(w) * s[:, None]),
    "sliced": lambda x, w, s, g, b: F.linear(x[..., 2:], by_group(w, g)[1:5, 2:]),
    "stored transposed": lambda x, w, s, g, b: x @ (w * s),
    "scaled after": lambda x, w, s, g, b: b + (x.view(16, 8) @ w.float()).view(2, 8, 8) * s,
    "rows scaled after": lambda x, w, s, g, b: F.linear(x, w.float()) * s[:, None],
    "scaled after its bias": lambda x, w, s, g, b: F.linear(x, w.float(), b) * s,
    "regrouped, then scaled": lambda x, w, s, g, b: (x @ w.float()).view(-1, 2) * g[0],
    "product used twice": lambda x, w, s, g, b: (y := x @ w.float()) * s + y,
    "bias subtracted": lambda x, w, s, g, b: torch.add(x @ w.float(), b, alpha=-1),
    "late bias": lambda x, w, s, g, b: x @ w.float() + x[0, 0],
    "addmm": lambda x, w, s, g, b: torch.addmm(b, x[0], by_group(w, g).T),
    "on the left": lambda x, w, s, g, b: ((by_group(w, g) @ x) * s).view(-1),
    "constant input": lambda x, w, s, g, b: x + F.linear(b * s[:, None], w.float()),
    "times a vector": lambda x, w, s, g, b: by_group(w, g) @ x[0, 0],
    "einsum": lambda x, w, s, g, b: torch.einsum("...i,oi->...o", x, by_group(w, g)),
    "batched": lambda x, w, s, g, b: torch.bmm(x, (w * s).expand(2, 8, 8)),
    "per channel": lambda x, w, s, g, b: F.linear(x, by_channel(w, s, 0)),
    "per channel group": lambda x, w, s, g, b: F.linear(
        x, decomposed.dequantize_per_channel_group(w, g, None, -128, 127, w.dtype, 4, x.dtype)
    ),
}
# Each with words from its reason.
WIDENED = {
    "per column": (lambda x, w, s, g, b: F.linear(x, w * s), "at every column"),
    "other axis": (lambda x, w, s, g, b: F.linear(x, by_channel(w, s, 1)), "at every column"),
    "offset": (lambda x, w, s, g, b: F.linear(x, w * s[:, None] + 1), "added after its scale"),
    "fraction": (lambda x, w, s, g, b: F.linear(x, w.float() - 0.5), "whole numbers"),
    "subtracted from": (lambda x, w, s, g, b: F.linear(x, s - w.float()), "through aten.sub"),
    "divisor": (lambda x, w, s, g, b: F.linear(x, s / (w + 0.5)), "through aten.div"),
    "doubled zero": (lambda x, w, s, g, b: x @ w.float().sub(1, alpha=2), "through aten.sub"),
    "function": (lambda x, w, s, g, b: F.linear(x, w.float().relu()), "through aten.relu"),
    "rounded": (lambda x, w, s, g, b: x @ (w * s).bfloat16().float(), "to torch.bfloat16"),
    "nine bits": (lambda x, w, s, g, b: x @ (w.short() * 2).float(), "more than 8 bits"),
    "scale from the input": (lambda x, w, s, g, b: x @ (w.float() * x[0, 0]), "aten.mul"),
    "in f64": (lambda x, w, s, g, b: x.double() @ w.double(), "used in torch.float64"),
    "factor": (lambda x, w, s, g, b: torch.addmm(b, x[0], w.float(), beta=2), "aten.addmm"),
    "matrix added": (lambda x, w, s, g, b: torch.addmm(x[1], x[0], w.float()), "bias is not"),
    "other einsum": (lambda x, w, s, g, b: torch.einsum("bti,to->bto", x, w.float()), "einsum"),
}


def layer(function):
    w = torch.randint(-128, 128, (8, 8), dtype=torch.int8)
    s, g, b = torch.rand(8) + 1, torch.rand(8, 2) * 4 + 1, torch.randn(8) * 100
    return Function(function, w=w, s=s, g=g, b=b), torch.randn(2, 8, 8)


def packed_layers(program):
    calls = program.graph.find_nodes(op="call_function", target=LINEAR)
    return {[*node.meta["nn_module_stack"].values()][-1][0].partition(".")[2] for node in calls}


@functools.cache
def all_spellings():
    functions = PACKED | {name: function for name, (function, _) in WIDENED.items()}
    model = SideBySide({name: layer(function) for name, function in functions.items()})
    return model, model.export()


def test_just_the_right_spellings_are_packed():
    model, program = all_spellings()
    before = str(program)
    packed = etbridge.pack_quantized_weights(program)
    assert packed_layers(packed) == set(PACKED)
    errors = model.errors(packed.module()(*model.inputs))
    assert {name: found for name, found in errors.items() if not found < 1e-6} == {}
    assert str(program) == before


def test_the_rest_is_right_and_has_a_warning():
    model, program = all_spellings()
    with pytest.warns(etbridge.WideningWarning) as caught:
        lowered = etbridge.lower(program)
    messages = [str(each.message) for each in caught]
    for name, (_, reason) in WIDENED.items():
        assert [reason in each for each in messages if f"'layers.{name}.w'" in each] == [True], name
    assert len(etbridge.report(lowered).methods["forward"].widened) == len(WIDENED)
    errors = model.errors(run(lowered, *model.inputs))
    assert {name: found for name, found in errors.items() if not found < 1e-5} == {}


def test_a_decomposed_layer_is_one_call():
    config = ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32), ao.MappingType.ASYMMETRIC)
    model, x = nn.Sequential(quantized(config)), torch.randn(2, 3, 64)
    packed = etbridge.pack_quantized_weights(export(model, (x,)).run_decompositions())
    (call,) = (node for node in packed.graph.nodes if node.op == "call_function")
    assert (call.target, call.args[4:6]) == (LINEAR, (4, 32))
    assert error(packed.module()(x), model(x)) < 1e-6


def test_lookups_by_constant_indices_and_by_index_select_read_only_their_rows():
    def rows(x, w, s, g, b):
        return (
            x
            + F.embedding(torch.arange(8), by_group(w, g))
            + (w * s[:, None]).index_select(0, x[0, 0].argsort())
        )

    model, x = layer(rows)
    packed = etbridge.pack_quantized_weights(export(model, (x,)))
    assert [node.target for node in packed.graph.nodes].count(decomposed.embedding_byte.dtype) == 2
    assert error(packed.module()(x), model(x)) < 1e-6


def test_convolutions_decode_their_weights():
    def by_torchao(dtype, granularity, *layers, mapping=ao.MappingType.SYMMETRIC):
        config = ao.IntxWeightOnlyConfig(dtype, granularity, mapping)
        return quantized(config, nn.Sequential(*layers).eval()), torch.randn(2, 32, 6, 7)

    def depthwise(x, w, s):
        return F.conv1d(x, (w * s)[:, :1], groups=6)

    def transposed(x, w, s):
        return F.conv_transpose1d(x, w * s, stride=2, groups=2)

    norm, rows = nn.BatchNorm2d(20), ao.PerAxis(0)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
    codes = torch.randint(-128, 128, (6, 5, 3), dtype=torch.int8)
    model = SideBySide(
        {
            "block": by_torchao(torch.int8, rows, nn.Conv2d(32, 20, 3, padding=1), norm, nn.ReLU()),
            "groups": by_torchao(
                torch.int4,
                ao.PerGroup(8),
                nn.Conv2d(32, 6, 2, groups=2),
                mapping=ao.MappingType.ASYMMETRIC,
            ),
            "depthwise": (
                Function(depthwise, w=codes, s=torch.rand(6, 1, 1)),
                torch.randn(1, 6, 9),
            ),
            "transposed": (Function(transposed, w=codes, s=torch.rand(5, 1)), torch.randn(1, 6, 9)),
        }
    )
    program = model.export()
    eager = etbridge.pack_quantized_weights(program).module()
    assert max(model.errors(eager(*model.inputs)).values()) < 1e-5
    for xnnpack in (False, True):
        lowered = etbridge.lower(program, xnnpack)
        calls = [each for each in instructions(lowered) if not each.startswith("dim_order_ops")]
        assert calls == ["etbridge::convolution_packed.out"] * 4
        assert etbridge.report(lowered).weight_bytes < 16_000
        assert max(model.errors(run(lowered, *model.inputs)).values()) < 1e-5


def test_a_buffer_that_changes_is_not_packed():
    def counts(x, w):
        return F.linear(x, w.add_(1).float()) + F.linear(x, w.float())

    model = Function(counts, w=torch.ones(4, 8, dtype=torch.int8))
    assert not packed_layers(etbridge.pack_quantized_weights(export(model, (torch.ones(8),))))


def test_a_weight_in_a_branch_has_a_warning():
    def branches(x, w):
        return torch.cond(x.sum() > 0, lambda x: x @ w.float(), lambda x: x.sin(), (x,))

    program = export(Function(branches, w=torch.ones(4, 4, dtype=torch.int8)), (torch.ones(2, 4),))
    with pytest.warns(etbridge.WideningWarning, match="widens 'w' .* in a branch or a loop"):
        etbridge.lower(program)


@pytest.mark.parametrize("dynamic", [False, True])
def test_pt2e_is_left_to_the_delegate_or_else_packed(dynamic):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=dynamic)
    x = torch.randn(2, 16)
    model = export(nn.Sequential(nn.Linear(16, 8)), (x,)).module()
    model = prepare_pt2e(model, xnnpack.XNNPACKQuantizer().set_global(config))
    model(x)
    model = convert_pt2e(model)
    program = export(model, (x,))
    forward = etbridge.report(etbridge.lower(program, xnnpack=True)).methods["forward"]
    assert (forward.delegated["aten::linear"], forward.fused, forward.stock) == (1, {}, {})
    packed = etbridge.pack_quantized_weights(program)
    assert ("linear_dynamic" if dynamic else "linear_packed") in operators(packed)
    assert error(packed.module()(x), model(x)) < 1e-6
