import pytest
import torch
from graphs import instructions, operators, randn, transformed
from layers import error, run
from test_epilogues import Block, fuse
from torch import nn
from torch.export import export

import etbridge


class Projections(nn.Module):
    def __init__(self, *widths, gated=False):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(64, n, bias=i != 1) for i, n in enumerate(widths))
        self.gated = gated

    def forward(self, x):
        first, *others = (layer(x) for layer in self.layers)
        return torch.cat([first.relu() if self.gated else first, *others], -1)


@pytest.mark.parametrize(
    ("rows", "widths", "gated", "products"),
    [
        (1, (64, 48, 48), False, 1),
        (1, (64, 64), False, 2),
        (1, (64, 48, 48), True, 3),
        (50, (64, 48, 48), False, 3),
        (50, (64, 4, 9), False, 2),
    ],
)
def test_merged_where_it_pays(rows, widths, gated, products):
    model, x = Projections(*widths, gated=gated), torch.randn(rows, 64)
    program = transformed(lambda each: etbridge.merge_projections(fuse(each)), model, x)
    assert operators(program)["linear_fused"] == products


CUTS = {
    "split": (3, lambda y: y.split([48, 96, 48], -1)),
    "slices": (2, lambda y: (y[..., :64].relu(), y[..., 64:])),
    "heads": (3, lambda y: y.view(5, 2, 3, 4, 16).permute(2, 0, 3, 1, 4).unbind()),
    "selected": (2, lambda y: ((z := y.view(-1, 2, 96)[None].squeeze(0))[:, 0], z[:, -1])),
    "interleaved": (1, lambda y: y.view(5, 2, 64, 3).unbind(-1)),
    "rows": (1, lambda y: y.unbind(1)),
    "overlapping": (1, lambda y: (y[..., :128], y[..., 64:])),
    "every other": (1, lambda y: (y[..., ::2], y[..., 96:])),
    "inside a panel": (1, lambda y: y.split([100, 92], -1)),
    "read whole too": (1, lambda y: (*y.chunk(2, -1), y.sin())),
}


@pytest.mark.parametrize("name", CUTS)
def test_split_where_the_outputs_are_cut(name):
    products, cut = CUTS[name]
    model, x = Block(lambda f, x: cut(f(x)), nn.Linear(8, 192)), torch.randn(5, 2, 8)
    program = transformed(lambda each: etbridge.split_projections(fuse(each)), model, x)
    assert operators(program)["linear_fused"] == products


def test_it_runs():
    model, x = Projections(40, 5, 64), torch.randn(1, 1, 64)
    lowered = etbridge.lower(export(model, (x,)))
    assert instructions(lowered).count("etbridge::linear_fused.out") == 1
    assert error(run(lowered, x)[0], model(x)) < 1e-5


def test_methods_still_share_their_weights():
    model = Projections(256, 256, 256)
    lowered = etbridge.lower({f"of{n}": export(model, randn((n, 64))) for n in (1, 50)})
    assert len(lowered.buffer) < 1.2 * sum(each.nbytes for each in model.parameters())
