import copy

import pytest
import torch
import torch.nn.functional as F
from executorch.runtime import Runtime
from graphs import arena, instructions, randn
from models import Function
from test_attention import repeat_heads
from torch.export import Dim, export
from torch.testing import assert_close

import etbridge

IN_PLACE = "aten::index_put_."


def load(model, *inputs, xnnpack=False, **options):
    program = export(copy.deepcopy(model), inputs, **options)
    lowered = etbridge.lower(program, xnnpack)
    etbridge.register_kernels()
    return lowered, Runtime.get().load_program(lowered.buffer).load_method("forward")


def test_rows_from_a_trainable_layer_are_written_in_place():
    model = Function(lambda x, at, cache: cache.index_copy_(0, at, x) + 1, cache=torch.randn(4, 3))
    model.layer = torch.nn.Linear(3, 3)
    model.register_forward_pre_hook(lambda self, inputs: (self.layer(inputs[0]), inputs[1]))
    inputs = torch.randn(1, 3), torch.tensor([2])
    lowered, method = load(model, *inputs)
    assert IN_PLACE in instructions(lowered)
    assert_close(method.execute(inputs), [model(*inputs)])


def test_a_cache_whose_old_value_is_needed_is_copied():
    def step(x, at, read_later, returned, moved, source):
        old = read_later.clone()
        read_later[at] = x
        returned[at] = x
        moved.copy_(source.index_put([at], x))
        source.mul_(2)
        return old - read_later, returned, moved + source

    names = "read_later", "returned", "moved", "source"
    model = Function(step, **{name: torch.randn(4, 3) for name in names})
    lowered, method = load(model, torch.randn(1, 3), torch.tensor([0]))
    assert IN_PLACE not in instructions(lowered)
    for at in range(3):
        inputs = torch.randn(1, 3), torch.tensor([at])
        assert_close(method.execute(inputs), list(model(*inputs)))


def test_a_copy_of_the_old_value_is_returned_although_the_write_starts_from_it():
    def step(x, at, cache):
        old = cache.clone()
        cache.copy_(old.index_put([at], x))
        return old

    model = Function(step, cache=torch.randn(4, 3))
    _, method = load(model, torch.randn(1, 3), torch.tensor([0]))
    for at in range(3):
        inputs = torch.randn(1, 3), torch.tensor([at])
        assert_close(method.execute(inputs), [model(*inputs)])


@pytest.mark.parametrize("indexed", [False, True])
def test_an_updated_input_is_returned_beside_a_cache(indexed):
    def step(x, at, cache):
        cache[at] = x[:1]
        x.index_put_([at], cache[3:] * 2) if indexed else x.mul_(2)
        return cache + 1

    model = Function(step, cache=torch.randn(4, 3))
    x, at = torch.randn(4, 3), torch.tensor([2])
    lowered, method = load(model, x.clone(), at)
    assert instructions(lowered).count(IN_PLACE) == 2 * indexed
    assert_close(method.execute([x.clone(), at]), [x, model(x, at)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float8_e4m3fn])
@pytest.mark.sweep
def test_a_step_takes_its_caches_and_a_few_kilobytes(dtype):
    def step(q, k, at, keys, values):
        keys[:, :, at] = k.to(dtype)
        values[:, :, at] = k.cos().to(dtype)
        mask = torch.arange(256, dtype=torch.int32) <= at[:, None].int()
        cached = (repeat_heads(each.float()) for each in (keys, values))
        return F.scaled_dot_product_attention(q, *cached, mask)

    def inputs(*at):
        return *randn((1, 4, len(at), 32), (1, 2, len(at), 32)), torch.tensor(at)

    empty = torch.zeros(1, 2, 256, 32, dtype=dtype)
    model, count = Function(step, keys=empty, values=empty.clone()), Dim("count", max=3)
    sizes = [({2: count}, {2: count}, {0: count})]
    lowered, method = load(model, *inputs(0, 1), xnnpack=True, dynamic_shapes=sizes)
    assert arena(lowered) < 2 * empty.nbytes + 8192
    for each in inputs(0, 1, 2), inputs(3):
        assert_close(method.execute(each), [model(*each)], atol=1e-5, rtol=1e-5)
    with pytest.raises(RuntimeError):
        method.execute(inputs(1, 256))
    last = inputs(4)
    assert_close(method.execute(last), [model(*last)], atol=1e-5, rtol=1e-5)
