import pytest
import torch
from graphs import instructions, operators, randn, transformed
from layers import error, run
from test_epilogues import fuse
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


def test_it_runs():
    model, x = Projections(40, 5, 64), torch.randn(1, 1, 64)
    lowered = etbridge.lower(export(model, (x,)))
    assert instructions(lowered).count("etbridge::linear_fused.out") == 1
    assert error(run(lowered, x)[0], model(x)) < 1e-5


def test_methods_still_share_their_weights():
    model = Projections(256, 256, 256)
    lowered = etbridge.lower({f"of{n}": export(model, randn((n, 64))) for n in (1, 50)})
    assert len(lowered.buffer) < 1.2 * sum(each.nbytes for each in model.parameters())
