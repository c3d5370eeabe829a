import torch
import torch.nn.functional as F
from executorch.runtime import Runtime
from graphs import instructions
from models import Function
from torch.export import Dim, export
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import etbridge


def run(lowered, x):
    etbridge.register_kernels()
    return Runtime.get().load_program(lowered.buffer).load_method("forward").execute([x])


def pools(lowered):
    return [name.removesuffix(".out") for name in instructions(lowered) if "pool" in name]


def test_indices_are_computed_only_where_they_are_read():
    def model(x):
        return (
            F.max_pool1d(x[0, 0], 3, 2),
            F.max_pool2d(x[0], [3], 2, 1, ceil_mode=True),
            F.max_pool3d(x, (1, 2, 3), dilation=2, return_indices=True)[0],
            F.adaptive_max_pool2d(x[0], (4, None)),
            F.max_pool3d(x, 2, return_indices=True),
            F.adaptive_max_pool3d(x, 3, return_indices=True)[1],
        )

    x = torch.randn(2, 3, 4, 7, 9)
    lowered = etbridge.lower(export(Function(model), (x,)))
    assert pools(lowered) == [
        *["etbridge::max_pool"] * 3,
        "etbridge::adaptive_max_pool",
        "aten::max_pool3d_with_indices",
        "aten::adaptive_max_pool3d",
    ]
    assert_close(run(lowered, x), tree_leaves(model(x)), rtol=0, atol=0)


def test_pools_of_any_size():
    def model(x):
        small = F.max_pool3d(F.avg_pool3d(x, (1, 2, 2), 1), 2, 1)
        return F.adaptive_avg_pool3d(small, (2, 3, 2)), F.adaptive_max_pool3d(small, 2)

    sizes = {3: Dim("height", min=5, max=20), 4: Dim("width", min=5, max=20)}
    example = (torch.randn(1, 2, 3, 8, 9),)
    lowered = etbridge.lower(export(Function(model), example, dynamic_shapes=[(sizes,)]))
    assert len(instructions(lowered)) == len(pools(lowered)) == 4
    for x in (torch.randn(1, 2, 3, 20, 5), torch.randn(1, 2, 3, 7, 20)):
        assert_close(run(lowered, x), list(model(x)))


def test_channels_last_images_are_not_copied():
    def model(x):
        small = F.avg_pool2d(F.max_pool2d(x, 2), 2, 1, 1, count_include_pad=False)
        features = F.adaptive_avg_pool2d(small, 1).flatten(1)
        return features, x.mean((-1, 2)), x.mean((2, 3), keepdim=True)

    x = torch.randn(2, 20, 6, 8).contiguous(memory_format=torch.channels_last)
    lowered = etbridge.lower(export(Function(model), (x,)))
    means = ["etbridge::adaptive_avg_pool"] * 3
    assert pools(lowered) == ["etbridge::max_pool", "etbridge::avg_pool", *means]
    assert not any("dim_order" in name for name in instructions(lowered))
    assert_close(run(lowered, x), list(model(x)))


def test_other_means_are_left():
    def model(x):
        some = x[x[:, 0, 0, 0].nonzero()[:, 0]].clone(memory_format=torch.channels_last)
        return x.mean((1, 2)), x.mean(3), x.mean((2, 3), dtype=torch.float64), some.mean((2, 3))

    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert not pools(etbridge.lower(export(Function(model), (x,))))


def test_the_delegate_chooses_first():
    def model(x):
        return F.max_pool2d(x, 2), F.max_pool3d(x, 2)

    x = torch.randn(1, 3, 5, 7)
    lowered = etbridge.lower(export(Function(model), (x,)), xnnpack=True)
    assert sorted(instructions(lowered)) == ["XnnpackBackend", "etbridge::max_pool.out"]
    assert_close(run(lowered, x), list(model(x)))


def test_ours_pool_signals_too():
    ours, x = torch.ops.etbridge, torch.randn(2, 3, 9)
    assert_close(ours.max_pool(x, [3], [2], [], [], False), F.max_pool1d(x, 3, 2))
    assert_close(ours.avg_pool(x, [3], [], [1], False, True, 1), F.avg_pool1d(x, 3, 3, 1) * 3)
    assert_close(ours.adaptive_max_pool(x, [4]), F.adaptive_max_pool1d(x, 4))
    assert_close(ours.adaptive_avg_pool(x, [4]), F.adaptive_avg_pool1d(x, 4))
