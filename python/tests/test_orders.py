import itertools

import pytest
import torch
import torch.nn.functional as F
from graphs import instructions, randn
from layers import SideBySide, error, run
from models import Function
from test_epilogues import Block
from test_scales import norm
from torch import nn
from torch.export import Dim, export

import etbridge
from etbridge.graph.strides import layout_of, reshaped

COPIES = {
    "aten::permute_copy.out",
    "dim_order_ops::_to_dim_order_copy.out",
    "dim_order_ops::_clone_dim_order.out",
}


def between(middle, rank=2, inputs=16):
    kind = [nn.Conv1d, nn.Conv2d, nn.Conv3d][rank - 1]
    middle = middle if isinstance(middle, nn.Module) else Function(middle)
    model = nn.Sequential(kind(3, 16, 1), middle, kind(inputs, 2, 1)).eval()
    return model, torch.randn(2, 3, *[4, 6, 5][:rank])


def token_mixer(f, x):
    return x + f(x.movedim(1, -1)).movedim(-1, 1)


CARRIED = {
    "max pool": lambda: between(nn.MaxPool2d(2)),
    "mean pool": lambda: between(nn.AvgPool2d(2)),
    "batch norm": lambda: between(nn.Sequential(nn.ReLU(), norm(nn.BatchNorm2d))),
    "group norm": lambda: between(nn.GroupNorm(4, 16), 1),
    "instance norm": lambda: between(nn.InstanceNorm2d(16, affine=True)),
    "layer": lambda: between(
        Block(token_mixer, nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 16)))
    ),
    "tokens": lambda: between(
        Block(lambda f, x: f(x.flatten(2).mT).mT.reshape(x.shape), nn.LayerNorm(16))
    ),
    "pads": lambda: between(lambda x: F.pad(F.pad(x, (1,) * 6, "circular"), (1, 0), value=2), 3),
    "upsampling": lambda: between(nn.Upsample(scale_factor=2, mode="bilinear")),
    "cat": lambda: between(lambda x: torch.cat([x.sin(), *x.chunk(2, 1), x[:, 3:5]], 1), inputs=34),
    "excite": lambda: between(lambda x: x * x.mean((2, 3), keepdim=True).sigmoid()),
    "norm by hand": lambda: between(lambda x: (x - x.mean(1, True)) / x.var(1, keepdim=True)),
    "rows summed": lambda: between(lambda x: x.sum(2).unsqueeze(2)),
    "cast": lambda: between(lambda x: x.double().sin().float(), 1),
}
NOT_CARRIED = {
    "a stock kernel": lambda: between(lambda x: x.cumsum(2)),
    "a view across channels": lambda: between(lambda x: x.view(2, -1).sin().view(x.shape)),
    "a shuffle": lambda: between(lambda x: F.pixel_shuffle(x.repeat(1, 4, 1, 1), 2)),
    "softmax": lambda: between(nn.Softmax(1), 3),
}


def convolution_orders(lowered):
    """The dim orders of the input and the result of each convolution."""
    plan = lowered.executorch_program.execution_plan[0]
    calls = zip(instructions(lowered), plan.chains[0].instructions, strict=True)
    found = (each.instr_args.args for name, each in calls if "convolution" in name)
    return [[list(plan.values[args[i]].val.dim_order) for i in (0, 14)] for args in found]


def test_channels_last_is_carried_with_no_copy():
    model = SideBySide({name: make() for name, make in CARRIED.items()})
    lowered = etbridge.lower(model.export())
    orders = convolution_orders(lowered)
    for name, first, second in zip(CARRIED, orders[::2], orders[1::2], strict=True):
        assert (first[1][-1], second[0][-1]) == (1, 1), name
        assert first[0] == second[1] == sorted(first[0]), name
    assert [name for name in instructions(lowered) if name in COPIES] == 2 * [
        "dim_order_ops::_to_dim_order_copy.out"  # The casts.
    ]
    for name, found in model.errors(run(lowered, *model.inputs)).items():
        assert found < 1e-5, name


def orders_by_call(lowered):
    """The name of each call, and the dim orders of its tensors."""
    plan = lowered.executorch_program.execution_plan[0]
    for name, call in zip(instructions(lowered), plan.chains[0].instructions, strict=True):
        given = (plan.values[index].val for index in call.instr_args.args)
        yield name, {tuple(each.dim_order) for each in given if hasattr(each, "dim_order")}


def test_no_order_is_one_that_stock_would_misread():
    cases = {
        "sliced": between(lambda x: x[:, :, 1:3]),
        "replicated": between(lambda x: F.pad(x, (1,) * 4, "replicate").relu()),
        "transposed": between(lambda x: x.mT),
        "summed": between(lambda x: x + x.sum(2).unsqueeze(2)),
        "returned": (Block(lambda f, x: f(x).exp(), nn.Conv2d(3, 16, 1)), torch.randn(2, 3, 4, 6)),
    }
    model = SideBySide(cases)
    lowered = etbridge.lower(model.export())
    for name, orders in orders_by_call(lowered):
        if any(word in name for word in ("slice", "replication", "permute", "sum", "exp")):
            assert all(list(order) == sorted(order) for order in orders), name
    assert max(model.errors(run(lowered, *model.inputs)).values()) < 1e-5


def test_other_calls_get_the_order_that_they_need():
    model = SideBySide({name: make() for name, make in NOT_CARRIED.items()})
    lowered = etbridge.lower(model.export())
    assert all(second[0][-1] == 1 for second in convolution_orders(lowered)[1::2])
    for name, found in model.errors(run(lowered, *model.inputs)).items():
        assert found < 1e-5, name


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter, self.leave = nn.Linear(8, 3 * 48), nn.Linear(48, 8)

    def forward(self, x):
        heads = self.enter(x).unflatten(-1, (3, 4, 12)).permute(2, 0, 3, 1, 4).unbind()
        return self.leave(F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))


@pytest.mark.parametrize("dynamic", [False, True])
def test_attention_copies_nothing(dynamic):
    model, sizes = Attention(), [{0: Dim("batch", max=3), 1: Dim("length", max=9)}]
    program = export(model, randn((2, 5, 8)), dynamic_shapes=sizes if dynamic else None)
    lowered = etbridge.lower(program)
    kernels = {
        name for name in instructions(lowered) if "prim::" not in name and "sym_" not in name
    }
    assert kernels == {"etbridge::linear_fused.out", "etbridge::attention.out"}
    for x in randn((2, 5, 8), *[(1, 1, 8), (3, 9, 8)] * dynamic):
        assert error(run(lowered, x)[0], model(x)) < 1e-5


def test_keys_and_values_are_copied_for_many_queries():
    model, x = Attention(), torch.randn(1, 256, 8)
    lowered = etbridge.lower(export(model, (x,)))
    assert instructions(lowered).count("aten::permute_copy.out") == 2
    assert error(run(lowered, x)[0], model(x)) < 1e-5


@pytest.mark.parametrize("reads_first", [False, True])
def test_a_cache_is_read_as_it_was_when_it_was_permuted(reads_first):
    def step(x, position, cache):
        old = cache.transpose(1, 2).clone()
        cache.index_copy_(1, position, x.transpose(1, 2))
        seen = old if reads_first else cache.transpose(1, 2)
        return F.scaled_dot_product_attention(x, seen, seen)

    model, inputs = (
        Function(step, cache=torch.randn(1, 3, 2, 4)),
        (torch.randn(1, 2, 1, 4), torch.tensor([1])),
    )
    lowered = etbridge.lower(export(model, inputs))
    assert error(run(lowered, *inputs)[0], model(*inputs)) < 1e-5


def test_it_can_be_skipped():
    model, x = CARRIED["max pool"]()
    lowered = etbridge.lower(export(model, (x,)), skip=["choose_layouts"])
    assert convolution_orders(lowered) == 2 * [2 * [[0, 1, 2, 3]]]


def test_a_reshape_moves_nothing_where_pytorch_has_a_view():
    shapes = [(2, 3, 4), (6, 4), (2, 12), (2, 1, 3, 2, 2), (4, 6), (3, 2, 4), (24,)]
    for before, after in itertools.product(shapes, repeat=2):
        for order in itertools.permutations(range(len(before))):
            try:
                strides = torch.empty_permuted(before, order).view(after).stride()
                expected = layout_of(after, sorted(range(len(after)), key=lambda d: -strides[d]))
            except RuntimeError:
                expected = None
            assert reshaped(before, layout_of(before, order), after) == expected
