import torch
from layers import assert_runs_as_pytorch
from models import Function
from torch.export import export

import etbridge


def test_a_result_outlives_the_next_branch():
    def twice(x):
        first = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
        return first + torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: x.neg(), (x,))

    model, x = Function(twice), torch.rand(2, 3)
    assert_runs_as_pytorch(etbridge.lower(export(model, (x,))), model, (x,), (-x,))
