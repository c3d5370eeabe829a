import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from graphs import instructions
from layers import assert_runs_as_pytorch
from models import Function
from torch.export import Dim, export

import etbridge

# Without these passes, a program of images runs on stock's kernels too.
NEED_OURS = [
    "choose_layouts",
    "fuse_chains",
    "keep_pools",
    "pack_convolutions",
    "use_own_pools",
]


def image(*sizes):
    layout = torch.channels_last if len(sizes) == 4 else torch.channels_last_3d
    return torch.randn(sizes).contiguous(memory_format=layout)


def many(x, w, flat):
    """Calls of stock's kernels and of ours, alone and on operands whose orders differ."""
    picked = x.long().abs().clamp(max=1)
    return (
        x.unsqueeze(0) + 1,
        x[:1].squeeze(0),
        (x + x).flatten(2).sin(),
        x.view(*x.shape),
        x + flat,
        x.atan2(flat),
        x.floor(),
        F.leaky_relu(x),
        x.cumsum(1),
        x.topk(1, 2)[0],
        x.argmax(),
        x.amax(1, keepdim=True),
        x.softmax(1),
        x.permute(0, 3, 1, 2),
        torch.cat([x, flat], 1),
        x.scatter_add(1, picked, x),
        x.slice_scatter(flat[:, :1], 1, 0, 1),
        x[:, picked[0, 0, 0] * 0, :, picked[0, 0, 0] * 0].tan(),
        F.conv2d(x, w).round(),
        F.conv2d(flat, w * 2).tan(),
        F.max_pool2d(x, 1),
        torch.cond(x.sum() > 0, lambda x: x.cumsum(2) + x, lambda x: x.cumsum(3) + x, (x,)),
    )


@pytest.mark.parametrize("sizes", [(2, 4, 3, 5), (2, 4, 1, 1)])
def test_no_kernel_misreads_channels_last(sizes, tmp_path):
    model = Function(many, w=image(3, 4, 1, 1), flat=torch.randn(sizes))
    x = image(*sizes)
    lowered = etbridge.lower(export(model, (x,)), skip=NEED_OURS)
    assert_runs_as_pytorch(lowered, model, (x,))

    lowered.save(str(tmp_path / "a.pte"))
    torch.save((x, list(model(x))), tmp_path / "call")
    on_stock_alone = """
import torch, executorch.runtime as et
x, expected = torch.load("call")
found = et.Runtime.get().load_program("a.pte").load_method("forward").execute([x])
torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
"""
    subprocess.run([sys.executable, "-c", on_stock_alone], cwd=tmp_path, check=True)


def test_volumes_state_and_dynamic_sizes():
    def step(x, volume, at, cache):
        cache[:, :, at] = x[:, :, :1]
        return (
            cache.cumsum(1),
            x.unsqueeze(1).tan(),
            volume.squeeze(0).tan(),
            volume + volume.mean(1, keepdim=True),
            volume.half().clone(),
            volume.cumsum(1).contiguous(memory_format=torch.channels_last_3d) * 2,
            x.nonzero(),
            (x.nonzero() + 1).cumsum(1),
        )

    model = Function(step, cache=image(1, 2, 3, 4))
    sizes = [({2: Dim("height", min=2, max=9)}, {}, {})]
    calls = [(image(1, 2, n, 4), image(1, 2, 3, 4, 5), torch.tensor([n % 3])) for n in (3, 8)]
    lowered = etbridge.lower(export(model, calls[0], dynamic_shapes=sizes))
    assert_runs_as_pytorch(lowered, model, *calls)


def test_images_that_every_kernel_takes_are_not_copied():
    model = Function(lambda x, w: (F.conv2d(x, w, padding=1) + x).relu(), w=image(4, 4, 3, 3))
    x = image(1, 4, 5, 5)
    lowered = etbridge.lower(export(model, (x,)), skip=NEED_OURS)
    assert not any("dim_order" in name for name in instructions(lowered))
    assert_runs_as_pytorch(lowered, model, (x,))
