import copy

import pytest
import torch
from layers import assert_runs_as_pytorch
from models import Function
from torch.export import export

import etbridge


def from_a_row(x, a, b, c):
    c.copy_(a[0])
    a.copy_(x)


def from_another(x, a, b, c):
    b.copy_(a)
    a.copy_(x)


def swapped(x, a, b, c):
    old = a.clone()
    a.copy_(b)
    b.copy_(old)


def shifted(x, a, b, c):
    a.copy_(b)
    b.copy_(c.view(1, 3))
    c.copy_(x[0])


def from_one_that_stays(x, a, b, c):
    a.copy_(b)


def from_an_updated_input(x, a, b, c):
    a.copy_(x)
    c.copy_(x[0])
    x.mul_(2)


def into_the_input(x, a, b, c):
    x.copy_(a)
    a.add_(1)


def before_a_write_in_place(x, a, b, c):
    c.copy_(a[0])
    a[:, torch.tensor([1])] = x[:, :1]


@pytest.mark.parametrize(
    "update",
    [
        from_a_row,
        from_another,
        swapped,
        shifted,
        from_one_that_stays,
        from_an_updated_input,
        into_the_input,
        before_a_write_in_place,
    ],
)
def test_each_buffer_gets_what_it_gets_in_pytorch(update):
    def step(x, a, b, c):
        before = a.clone(), b.clone().view(-1), c + 0
        update(x, a, b, c)
        return *before, x + 0

    model = Function(step, a=torch.randn(1, 3), b=torch.randn(1, 3), c=torch.randn(3))
    lowered = etbridge.lower(export(copy.deepcopy(model), (torch.randn(1, 3),)))
    assert_runs_as_pytorch(lowered, model, *[(x,) for x in torch.randn(3, 1, 3)])
