import copy

import torch
from executorch.exir import ExecutorchBackendConfig
from layers import assert_runs_as_pytorch
from models import Function
from torch import nn
from torch.export import export

import etbridge


def assert_follows(model, **options):
    x = torch.randn(3)
    lowered = etbridge.lower(export(copy.deepcopy(model), (x,)), **options)
    assert_runs_as_pytorch(lowered, model, (x,), (x,))
    return lowered


def test_buffers_and_parameters_start_as_they_were():
    class Running(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("ones", torch.ones(3))
            self.register_buffer("steps", torch.tensor(7), persistent=False)
            self.register_buffer("signs", -torch.zeros(1 << 15, 3))
            self.register_buffer("turned", torch.randn(3, 3).T)
            self.trained = nn.Parameter(torch.randn(3), requires_grad=False)

        def forward(self, x):
            signs = 1 / self.signs[0]
            self.signs.add_(x)
            results = (
                self.ones.mul_(x),
                self.steps.add_(1),
                self.turned.add_(x),
                self.trained.sub_(x),
            )
            return signs, *(each + 0 for each in results)

    assert_follows(Running())


def test_small_zeros_are_stored_and_large_ones_are_not():
    def add(x, small, large):
        return small.add_(x) + large.add_(x)[0]

    lowered = assert_follows(Function(add, small=torch.zeros(3), large=torch.zeros(1 << 15, 3)))
    tensors = [each.val for each in lowered.executorch_program.execution_plan[0].values]
    planned = [each for each in tensors if getattr(each, "allocation_info", None)]
    assert [each.sizes for each in planned if each.data_buffer_idx] == [[3]]
    assert len(lowered.buffer) < 8192


def test_a_named_buffer_is_not_mistaken_for_an_equal_constant():
    def scale(x, other, ones, twos, total):
        return total.add_(x * other * ones).add_(twos.mul_(2)) + 0

    ones = torch.ones(3)
    model = Function(scale, other=torch.randn(3), ones=ones, twos=ones * 2, total=ones.clone())
    assert_follows(model, backend_config=ExecutorchBackendConfig(emit_mutable_buffer_names=True))
