import torch
from layers import assert_runs_as_pytorch
from models import Function
from static import dq, q
from torch.export import export

import etbridge


def test_a_result_outlives_the_next_branch():
    def twice(x):
        first = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
        return first + torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: x.neg(), (x,))

    model, x = Function(twice), torch.rand(2, 3)
    assert_runs_as_pytorch(etbridge.lower(export(model, (x,))), model, (x,), (-x,))


def test_branches_may_quantize_and_write_out_tensors():
    def rounded(x):
        return dq(q(x))  # These make their scales with `torch.tensor`.

    def inner(x):
        factors = (lambda x: x * torch.tensor([1.0, 2.0, 3.0]), lambda x: x + torch.tensor(4.0))
        return torch.cond(x[0, 0] > -0.5, *factors, (x,))

    def outer(x):
        return torch.cond(x.sum() > 0, lambda x: rounded(rounded(x) * 2), inner, (rounded(x),))

    model, x = Function(outer), torch.rand(2, 3) + 1
    calls = (x,), (-x,), (torch.tensor([[2.0, -9, -9]] * 2),)
    assert_runs_as_pytorch(etbridge.lower(export(model, (x,))), model, *calls)
