import pytest
import torch
from layers import assert_runs_as_pytorch
from models import Function
from torch.export import Dim, export

import etbridge


def test_searches_give_pytorchs_indices_with_no_stock_kernel():
    def search(edges, rows, x):
        return (
            torch.bucketize(x, edges),
            torch.bucketize(rows.long(), edges, right=True, out_int32=True),
            torch.searchsorted(edges, 1),
            torch.searchsorted(edges, edges.shape[0]),
            torch.searchsorted(rows[0, 1:].to(torch.uint8), 257),
            torch.bucketize(x, edges[edges > 2]),
            torch.searchsorted(rows, x, side="right", sorter=rows.argsort()),
            torch.searchsorted(rows[:, :0], x),
        )

    def inputs(*edges):
        x = torch.tensor([[-9, 0, 1, 1.5, torch.nan], [2, 3, 9, torch.inf, -0.0]])
        return torch.tensor(edges), torch.tensor([[2.0, 0, 1], [3, 3, -1]]), x

    model, shapes = Function(search), [({0: Dim("edges", min=2, max=7)}, None, None)]
    calls = inputs(0.0, 1, 1, 3), inputs(0.0, 2), inputs(-1, 0, 1, 2, 3, torch.nan, torch.nan)
    lowered = etbridge.lower(export(model, calls[0], dynamic_shapes=shapes))
    assert not etbridge.report(lowered).methods["forward"].needs_stock
    assert_runs_as_pytorch(lowered, model, *calls)


def test_multinomial_is_refused_with_what_to_write():
    odds = torch.tensor([[0.0, 1, 0, 3, 0]])
    with pytest.raises(etbridge.LoweringError, match="as an input") as refusal:
        etbridge.lower(export(Function(lambda odds: torch.multinomial(odds, 1)), (odds,)))
    u = (torch.arange(8) / 8)[:, None]
    sample = eval(str(refusal.value).split("`")[5], {"sums": odds.cumsum(-1), "u": u})
    assert sample.flatten().tolist() == [1, 1, 3, 3, 3, 3, 3, 3]
