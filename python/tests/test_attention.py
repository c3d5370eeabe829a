import math

import pytest
import torch
import torch.nn.functional as F
from graphs import OtherBackend, arena, instructions, operators, randn, transformed
from layers import run
from models import FLOAT8, Function
from torch.export import Dim, export
from torch.testing import assert_close

import etbridge

ATTENTION = "etbridge::attention.out"
sdpa = F.scaled_dot_product_attention


def repeat_heads(x, n=2):
    batch, heads, length, width = x.shape
    return x[:, :, None].expand(batch, heads, n, length, width).reshape(batch, -1, length, width)


def repeat_before_transposing(x):
    x = x.transpose(1, 2).sin()
    return x[:, :, :, None].expand(2, 5, 2, 2, 8).reshape(2, 5, 4, 8).transpose(1, 2)


def fused(function, *inputs, **options):
    """The arguments of the one `attention` that the function becomes, or None."""
    program = transformed(etbridge.fuse_attention, Function(function), *inputs, **options)
    target = torch.ops.etbridge.attention.default
    nodes = program.graph.find_nodes(op="call_function", target=target)
    if not nodes:
        return None
    assert not {"softmax", "scaled_dot_product_attention"} & set(operators(program))
    (node,) = nodes
    return torch.fx.map_arg(node.args, lambda each: each.meta["val"])


# Functions of q, k and v [2, 5, 5], and of a mask m [5, 5]: square, so that a wrong axis fits.
BY_HAND = {
    "scaled": lambda q, k, v, m: (q @ k.mT / 3 * 2).softmax(-1) @ v,
    "added mask": lambda q, k, v, m: F.dropout((m + q @ k.mT).softmax(2), training=False) @ v,
    "filled": lambda q, k, v, m: (q @ k.mT).masked_fill(m > 1, -math.inf).softmax(-1) @ v,
    "keys stored transposed": lambda q, k, v, m: q.bmm(k).softmax(-1).bmm(v),
    "baddbmm": lambda q, k, v, m: torch.baddbmm(m, q, k.mT).softmax(-1).bmm(v),
}
NEAR_MISSES = {
    "another axis": lambda q, k, v, m: (q @ k.mT).softmax(1) @ v,
    "weights on the right": lambda q, k, v, m: v @ (q @ k.mT).softmax(-1),
    "weights returned": lambda q, k, v, m: ((w := (q @ k.mT).softmax(-1)) @ v, w),
    "scaled mask": lambda q, k, v, m: ((q @ k.mT + m) * 2).softmax(-1) @ v,
    "finite fill": lambda q, k, v, m: (q @ k.mT).masked_fill(m > 1, -1).softmax(-1) @ v,
    "capped": lambda q, k, v, m: (q @ k.mT).tanh().softmax(-1) @ v,
    "rounded": lambda q, k, v, m: (q @ k.mT).half().float().softmax(-1) @ v,
    "one query for all": lambda q, k, v, m: (q[:1] @ k[:1].expand(2, 5, 5).mT).softmax(-1) @ v,
    "dropout": lambda q, k, v, m: sdpa(q, k, v, dropout_p=0.5) * 0,
    "f64": lambda q, k, v, m: sdpa(q.double(), k.double(), v.double()),
}


@pytest.mark.parametrize("name", BY_HAND | NEAR_MISSES)
def test_attention_by_hand(name):
    found = fused((BY_HAND | NEAR_MISSES)[name], *randn(*[(2, 5, 5)] * 3, (5, 5)))
    assert (found is not None) == (name in BY_HAND)


def blinding(m):
    """True for all the keys of the second query."""
    return (m > 1) | (torch.arange(5) == 1)[:, None]


def added(mask):
    return lambda q, k, v, m: (q @ k.mT + mask(m)).softmax(-1) @ v


# Each with whether a query sees no key. If none can, nothing need look for one.
BLIND = {
    "filled": (
        lambda q, k, v, m: (q @ k.mT).masked_fill(blinding(m), -math.inf).softmax(-1) @ v,
        True,
    ),
    "added": (added(lambda m: torch.where(blinding(m), -math.inf, 0.0)), True),
    "constant": (added(lambda m: torch.full((5, 5), -math.inf).triu()), True),
    "overflowing": (added(lambda m: (torch.where(blinding(m), -1e9, 0.0)).half()), True),
    "baddbmm": (
        lambda q, k, v, m: torch.baddbmm((~blinding(m)).log(), q, k.mT).softmax(-1).bmm(v),
        True,
    ),
    "finite": (added(lambda m: torch.where(m > 1, torch.finfo().min, 0.0)[None]), False),
    "constant with a key for each": (added(lambda m: torch.full((5, 5), -math.inf).triu(2)), False),
}


@pytest.mark.parametrize("name", BLIND)
def test_by_hand_a_query_that_sees_no_key_gives_nan(name):
    (function, is_blind), inputs = BLIND[name], randn(*[(2, 5, 5)] * 3, (5, 5))
    assert function(*inputs).isnan().any() == is_blind
    found = operators(transformed(etbridge.fuse_attention, Function(function), *inputs))
    assert (found["attention"], found["masked_fill"]) == (1, is_blind)


def test_the_nan_comes_out_of_the_runtime_and_the_operator_gives_zeros():
    def both(q, k, v, m):
        by_hand = [BLIND[name][0](q, k, v, m) for name in ("filled", "added")]
        return [*by_hand, sdpa(q, k, v, ~blinding(m))]

    inputs = randn(*[(2, 5, 5)] * 3, (5, 5))
    lowered = etbridge.lower(export(Function(both), inputs))
    assert instructions(lowered).count(ATTENTION) == 3
    assert_close(run(lowered, *inputs), both(*inputs), equal_nan=True)


@pytest.mark.parametrize(
    ("keys", "values", "heads"),
    [
        (repeat_heads, repeat_heads, 2),
        (repeat_before_transposing, lambda x: x.repeat_interleave(2, 1), 2),
        (lambda x: x[:, :1].expand(2, 4, 5, 8), lambda x: repeat_heads(x[:, 1:], 4), 1),
        (lambda x: x.repeat(1, 2, 1, 1), repeat_heads, 4),
        (lambda x: x[:, None].expand(2, 2, 2, 5, 8).reshape(2, 4, 5, 8),) * 2 + (4,),
    ],
)
def test_heads_are_not_repeated(keys, values, heads):
    inputs = randn((2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 8))
    _, key, value, *_ = fused(lambda q, k, v: sdpa(q, keys(k), values(v)), *inputs)
    assert key.shape[1] == value.shape[1] == heads


def test_narrow_floats_are_read_as_they_are_and_no_other_cast_is_skipped():
    def function(q, k, v):
        return sdpa(q, repeat_heads(k.float()), repeat_heads(v).float())

    q, k, v = randn((1, 4, 3, 8), (1, 2, 5, 8), (1, 2, 5, 8))
    _, key, value, *_ = fused(function, q, k.to(FLOAT8[0]), v.to(FLOAT8[3]))
    assert [key.dtype, value.dtype, key.shape[1]] == [FLOAT8[0], FLOAT8[3], 2]
    _, key, value, *_ = fused(function, q, k.double(), v.bfloat16())
    assert [key.dtype, value.dtype] == [torch.float32, torch.bfloat16]
    _, key, value, *_ = fused(
        lambda q, k: sdpa(q, k.half().float(), k.to(torch.int8).float()), q, q * 9
    )
    assert [key.dtype, value.dtype] == [torch.float16, torch.float32]


@pytest.mark.parametrize(
    ("mask", "shape", "is_causal"),
    [
        (lambda m: torch.ones(4, 4, dtype=torch.bool), None, False),
        (lambda m: torch.full((4, 4), -math.inf).triu(1), None, True),
        (lambda m: torch.ones(4, 4, dtype=torch.bool).tril(1), (4, 4), False),
        (lambda m: torch.ones(4, 4).tril(), (4, 4), False),
        (lambda m: (torch.arange(4) < 1)[None].expand(4, 4), (1, 4), False),
        (lambda m: m.expand(2, 4, 4), (1, 4), False),
    ],
)
def test_a_mask_is_as_small_as_it_can_be(mask, shape, is_causal):
    found = fused(lambda x, m: sdpa(x, x, x, mask(m)), *randn((2, 4, 8), (1, 4)))
    assert (getattr(found[3], "shape", None), found[4]) == (shape, is_causal)


def test_the_arena_holds_only_the_inputs_and_the_output():
    inputs = randn(*[(1, 2, 2048, 32)] * 3)
    model = Function(lambda q, k, v: sdpa(q, k, v, is_causal=True))
    lowered = etbridge.lower(export(model, inputs), xnnpack=True)
    assert instructions(lowered) == [ATTENTION]
    assert arena(lowered) == 4 * inputs[0].nbytes


def test_a_backend_that_asks_for_attention_gets_it():
    program = export(Function(sdpa), randn(*[(2, 4, 8)] * 3))
    asks = OtherBackend(torch.ops.aten.scaled_dot_product_attention.default)
    assert ATTENTION not in instructions(etbridge.lower(program, partitioners=[asks]))
    assert ATTENTION in instructions(etbridge.lower(program, partitioners=[OtherBackend()]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_runs_at_several_lengths(dtype):
    def layer(x, memory, mask):
        q = x.view(2, -1, 4, 8).transpose(1, 2)
        k = repeat_heads(memory.view(2, -1, 2, 8).transpose(1, 2))
        return sdpa(q, k, k.sin(), mask[:, None, None] > -1).transpose(1, 2).flatten(2)

    def inputs(queries, keys):
        return randn((2, queries, 32), (2, keys, 16), (2, keys), dtype=dtype)

    model, queries, keys = Function(layer), Dim("queries", max=40), Dim("keys", max=90)
    sizes = [({1: queries}, {1: keys}, {1: keys})]
    lowered = etbridge.lower(export(model, inputs(3, 5), dynamic_shapes=sizes), xnnpack=True)
    assert ATTENTION in instructions(lowered)
    error = 1e-5 if dtype == torch.float32 else 2e-2
    for each in inputs(1, 90), inputs(40, 7):
        assert_close(run(lowered, *each), [model(*each)], atol=error, rtol=error)
