"""Each spelling of the rotary embedding becomes one call, and what only looks like one does not."""

import pytest
import torch
from executorch.runtime import Runtime
from graphs import instructions, operators, randn, transformed
from models import Function
from torch.export import Dim, export

import etbridge


def swapped(x):
    a, b = x.chunk(2, -1)
    return torch.cat([-b, a], -1)


def llama(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), dim=-1) * sin


def gpt_j(x, cos, sin):
    return x * cos + torch.stack((-x[..., 1::2], x[..., ::2]), dim=-1).flatten(-2) * sin


def by_halves(x, cos, sin):
    a, b = x.split(x.shape[-1] // 2, -1)
    return torch.cat([a * cos - b * sin, sin * a + cos * b], -1)


def backwards(x, cos, sin):
    a, b = x.unflatten(-1, (2, -1)).unbind(-2)
    return torch.stack([a * cos + b * sin, a * (-sin) + b * cos], -2).flatten(-2)


def by_pairs(x, cos, sin):
    pairs, both = x.float().reshape(*x.shape[:-1], -1, 2), torch.stack([cos, sin], -1)
    first = pairs[..., 0] * both[..., 0] - pairs[..., 1] * both[..., 1]
    second = pairs[..., 1] * both[..., 0] + pairs[..., 0] * both[..., 1]
    return torch.cat([first[..., None], second[..., None]], -1).flatten(3).type_as(x)


def as_complex(x, cos, sin):
    numbers = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(numbers * torch.complex(cos, sin)).flatten(3)


def partly(turn, width):
    return lambda x, *tables: torch.cat([turn(x[..., :width], *tables), x[..., width:]], -1)


def in_one_join(x, cos, sin):
    a, b, rest = x.split([2, 2, 4], -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin, rest], -1)


# name: (a function of x [2, 3, 5, 8] and two tables, their width)
SPELLINGS = {
    "llama": (llama, 8),
    "gpt-j": (gpt_j, 8),
    "subtracted": (lambda x, cos, sin: cos * x - sin * swapped(x), 8),
    "halves": (by_halves, 4),
    "backwards": (backwards, 4),
    "pairs": (by_pairs, 4),
    "complex": (as_complex, 4),
    "partly": (partly(llama, 4), 4),
    "partly, by pairs": (partly(by_pairs, 6), 3),
    "with an empty rest": (partly(llama, 8), 8),
    "in one join": (in_one_join, 2),
}
OTHERS = {
    "no sign": (lambda x, c, s: x * c + torch.cat(x.chunk(2, -1)[::-1], -1) * s, 8),
    "not swapped": (lambda x, c, s: x * c + torch.cat([-x[..., :4], x[..., 4:]], -1) * s, 8),
    "uneven": (lambda x, c, s: x * c + torch.cat([-x[..., 3:], x[..., :3]], -1) * s, 8),
    "another tensor": (lambda x, c, s: x * c + swapped(x + 1) * s, 8),
    "other rows": (lambda x, c, s: x[:1] * c + swapped(x[1:]) * s, 8),
    "one angle": (llama, 1),
    "larger tables": (lambda x, c, s: llama(x[:, :, :1], c, s), 8),
    "in f64": (lambda x, c, s: llama(x.double(), c, s), 8),
    "a factor": (lambda x, c, s: torch.add(x * c, swapped(x) * s, alpha=2), 8),
    "three tables": (
        lambda x, c, s: torch.cat(
            [x[..., :4] * c[0] - x[..., 4:] * s, x[..., 4:] * c[1] + x[..., :4] * s], -1
        ),
        4,
    ),
}


def fused(function, width):
    inputs = randn((2, 3, 5, 8), (5, width), (5, width))
    return operators(transformed(etbridge.fuse_rotary, Function(function), *inputs))


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_is_one_call(name):
    found = fused(*SPELLINGS[name])
    assert found["rotary"] == 1
    assert not found.keys() & {"mul", "add", "sub", "cat", "slice"}


@pytest.mark.parametrize("name", OTHERS)
def test_a_lookalike_stays(name):
    assert not fused(*OTHERS[name])["rotary"]


def test_other_columns_than_the_rest_stay_joined():
    found = fused(lambda x, c, s: torch.cat([llama(x[..., 4:], c, s), x[..., :4]], -1), 4)
    assert (found["rotary"], found["cat"]) == (1, 1)


def test_heads_are_turned_where_they_lie():
    def attend(x, cos, sin):
        heads = x.unflatten(-1, (3, 8)).transpose(1, 2)
        query, key = llama(heads, cos, sin), gpt_j(heads, cos, sin)
        return torch.nn.functional.scaled_dot_product_attention(query, key, key)

    length = Dim("length", max=9)
    shapes = (({1: length}, {0: length}, {0: length}),)
    exported = export(Function(attend), randn((1, 5, 24), (5, 8), (5, 8)), dynamic_shapes=shapes)
    program = etbridge.lower(exported)
    calls = [name for name in instructions(program) if not name.startswith("executorch_prim")]
    assert [name for name in calls if "sym_size" not in name] == [
        *["etbridge::rotary.out"] * 2,
        "etbridge::attention.out",
    ]
    etbridge.register_kernels()
    forward = Runtime.get().load_program(program.buffer).load_method("forward")
    for inputs in (randn((1, n, 24), (n, 8), (n, 8)) for n in (9, 1)):
        torch.testing.assert_close(forward.execute(inputs)[0], attend(*inputs))
