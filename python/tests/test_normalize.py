import torch
import torch.nn.functional as F
from graphs import instructions, randn
from layers import assert_runs_as_pytorch
from models import Function
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close

import etbridge

NORM = "etbridge::normalize.out"


def checked(function, *inputs):
    """The calls of the lowered function, which is shown to be right."""
    lowered = etbridge.lower(export(Function(function), inputs))
    assert_runs_as_pytorch(lowered, function, inputs)
    return instructions(lowered)


def spread(x, dim=-1, keepdim=True):
    return x.pow(2).mean(dim, keepdim) + 1e-6


def test_each_spelling_of_rms_norm_is_one_call():
    def model(x, w, plane):
        return (
            F.rms_norm(x, [20], w),
            F.silu(F.rms_norm(x, [3, 20], plane, 0.1)),
            w * (x * torch.rsqrt(spread(x))),
            x / (0.5 + (x * x).mean(2, keepdim=True)).sqrt() * w + w,
            spread(x, (-1, 1)).pow(-0.5) * x,
        )

    assert checked(model, *randn((2, 3, 20), (20,), (3, 20))) == [NORM] * 5


def test_near_misses_of_rms_norm_are_left():
    def model(x, y):
        shared = torch.rsqrt(spread(x))
        return (
            x * torch.rsqrt(spread(x, 0)),
            x * torch.rsqrt(spread(x, keepdim=False)),
            y * torch.rsqrt(spread(x)),
            x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + y.abs()),
            (x * shared, shared),
            F.rms_norm(x.double(), [4]),
        )

    assert NORM not in checked(model, *randn((4, 4), (4, 4)))


def test_only_a_factor_along_the_row_is_a_weight():
    def model(x, w):
        return F.rms_norm(x, [4]) * w[:, None], (F.rms_norm(x, [4]) + w) * w

    assert checked(model, *randn((4, 4), (4,))).count("aten::mul.out") == 2


def test_a_norm_takes_its_activation():
    def model(x, w, row):
        return (
            F.relu(F.instance_norm(x, weight=w, bias=w)),
            F.silu(F.group_norm(x, 2, w, w)),
            F.gelu(F.layer_norm(x, [6], row)),
            F.leaky_relu(F.layer_norm(x, [5, 6]), 0.2),
            F.group_norm(x, 1).clamp(max=0.5),
        )

    assert checked(model, *randn((1, 4, 5, 6), (4,), (6,))) == [NORM] * 5


def test_a_norm_that_is_needed_as_it_is_stays():
    def model(x):
        shared = F.group_norm(x, 2)
        y, mean, _ = torch.native_layer_norm(x, [5], None, None, 1e-5)
        batch = F.batch_norm(x, None, None, training=True)
        return (
            shared,
            shared.relu(),
            y.relu(),
            mean,
            batch.relu(),
            F.group_norm(x.double(), 2).relu(),
        )

    assert NORM not in checked(model, *randn((2, 4, 5)))


def test_images_of_any_size_stay_channels_last():
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3), nn.InstanceNorm2d(16, affine=True), nn.ReLU()),
        *(nn.Conv2d(16, 32, 1), nn.GroupNorm(4, 32), nn.SiLU(), nn.Hardswish()),
        nn.Conv2d(32, 2, 1),
    ).eval()
    sizes = [{2: Dim("height", min=5, max=40)}]
    lowered = etbridge.lower(export(model, randn((1, 3, 9, 8)), dynamic_shapes=sizes))
    layer = "etbridge::convolution_packed.out"
    calls = [name for name in instructions(lowered) if "::" in name and "prim" not in name]
    calls = [name for name in calls if "sym_size" not in name]
    assert calls == [layer, NORM, layer, NORM, "etbridge::elementwise.out", layer]
    values = lowered.executorch_program.execution_plan[0].values
    images = [
        each.val for each in values if getattr(each.val, "sizes", [])[:2] in ([1, 16], [1, 32])
    ]
    assert {tuple(each.dim_order) for each in images if len(each.sizes) == 4} == {(0, 2, 3, 1)}
    assert_runs_as_pytorch(lowered, model, randn((1, 3, 40, 8)), randn((1, 3, 5, 8)))


def test_the_operator_runs_in_pytorch():
    x, w = randn((2, 4, 4), (4,))
    ours = torch.ops.etbridge.normalize
    assert_close(ours(x, "rms", 1, w, w, 0.1, "none", []), F.rms_norm(x, [4], w, 0.1) + w)
    assert_close(
        ours(x, "layer", 1, w, None, 0.1, "tanh", []), F.layer_norm(x, [4], w, eps=0.1).tanh()
    )
    assert_close(
        ours(x, "group", 2, None, w, 1e-5, "silu", []), F.silu(F.group_norm(x, 2, None, w))
    )
