import torch
from layers import assert_runs_as_pytorch
from models import Function
from torch.export import export

import etbridge


def test_sums_of_narrow_floats_are_rounded_once():
    def counts(bins, ones):
        return torch.zeros(2, dtype=ones.dtype).scatter_add(0, bins, ones)

    model = Function(counts)
    inputs = torch.arange(1000) % 2, torch.ones(1000, dtype=torch.bfloat16)
    assert model(*inputs).tolist() == [500, 500]
    assert_runs_as_pytorch(etbridge.lower(export(model, inputs)), model, inputs)
