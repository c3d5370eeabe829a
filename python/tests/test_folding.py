import pytest
import torch
import torch.nn.functional as F
from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes import MemoryPlanningPass
from graphs import instructions, operators, stored_bytes, transformed
from layers import run
from models import Function
from torch import nn
from torch.export import export
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import etbridge

# name: (a function of x and w, both [64, 64]; the operators that are left)
FOLDED = {
    "a scaled weight": (lambda x, w: x @ (w * w.norm()), {"matmul"}),
    "parts of a weight": (
        lambda x, w: x @ w.chunk(2)[0].T + x @ w.chunk(2)[1].T,
        {"matmul", "add"},
    ),
    "a weight used twice": (lambda x, w: x @ w.T @ w.T, {"matmul"}),
    "other strides": (lambda x, w: (w.T + x.T).T.view(-1), {"add", "permute", "reshape"}),
    "a small range": (lambda x, w: x + w * torch.arange(64).cos(), {"add"}),
    "up to a broadcast": (lambda x, w: x * w.sum(0).expand(2, 64, 64), {"mul", "expand"}),
}
# name: (such a function, the operator that must stay)
LEFT = {
    "a mask": (lambda x, w: x * torch.ones(64, 64).tril(), "tril"),
    "a weight that is also read as it is": (lambda x, w: (x + w) @ w.T, "permute"),
    "two results of one weight": (lambda x, w: x @ w.sin() @ w.cos(), "sin"),
    "a wider float": (lambda x, w: x.double() @ w.double(), "_to_copy"),
    "a weight that is updated": (lambda x, w: x @ w.add_(1).sin(), "sin"),
    "noise": (lambda x, w: x + 0 * torch.rand(64), "rand"),
    "an output": (lambda x, w: (x + 1, w.sin()), "sin"),
}


def folded(function, w=None):
    model = Function(function, w=torch.randn(64, 64) if w is None else w)
    return transformed(etbridge.fold_constants, model, torch.randn(64, 64))


@pytest.mark.parametrize("name", FOLDED)
def test_is_folded(name):
    function, left = FOLDED[name]
    program = folded(function)
    assert set(operators(program)) == left
    assert stored_bytes(program) <= 64 * 64 * 4


@pytest.mark.parametrize("name", LEFT)
def test_is_left(name):
    function, operator = LEFT[name]
    program = folded(function)
    assert operator in operators(program)
    assert stored_bytes(program) <= 64 * 64 * 4


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.float8_e5m2])
def test_even_a_small_weight_stays_narrow(dtype):
    program = folded(lambda x, w: x * (w.float() * 2), torch.ones(64).to(dtype))
    assert stored_bytes(program) == 64 * dtype.itemsize


def test_a_buffer_that_another_method_updates_is_read_on_each_call():
    def method(function):
        return export(Function(function, total=torch.zeros(3)), (torch.ones(3),))

    methods = {
        "add": method(lambda x, total: total.add_(x) + 0),
        "read": method(lambda x, total: x + total.sin()),
    }
    planning = MemoryPlanningPass(share_mutable_buffers=True)
    config = ExecutorchBackendConfig(memory_planning_pass=planning)
    lowered = etbridge.lower(methods, skip=["fuse_chains"], backend_config=config)
    assert "aten::sin.out" in instructions(lowered, 1)


@pytest.mark.parametrize("function", [F.linear, torch.matmul])
def test_the_delegate_keeps_no_copy_of_such_a_buffer(function):
    def method(function):
        return export(Function(function, total=torch.zeros(3, 3)), (torch.ones(3, 3),))

    methods = {
        "add": method(lambda x, total: total.add_(x) + 0),
        "read": method(lambda x, total: function(x, total)),
    }
    planning = MemoryPlanningPass(share_mutable_buffers=True)
    config = ExecutorchBackendConfig(memory_planning_pass=planning)
    plan = etbridge.lower(methods, True, backend_config=config).executorch_program.execution_plan[1]
    places = [getattr(each.val, "allocation_info", None) for each in plan.values]
    # Shared buffers have an arena of their own.
    assert any(place and place.memory_id == 2 for place in places)


def test_each_method_keeps_its_own_folded_weight_in_a_file_of_constants():
    def method(name):
        model = Function(lambda x, **weights: x @ weights[name].T, **{name: torch.randn(8, 8)})
        return export(model, (torch.ones(2, 8),))

    methods = {name: method(name) for name in ("encode", "decode")}
    config = ExecutorchBackendConfig(external_constants=True)
    plans = etbridge.lower(methods, backend_config=config).executorch_program.execution_plan
    notes = [getattr(each.val, "extra_tensor_info", None) for plan in plans for each in plan.values]
    assert len({note.fully_qualified_name for note in notes if note}) == 2


def test_a_normalised_weight_reaches_the_delegate_even_if_decomposed():
    normalised = nn.utils.parametrizations.weight_norm
    model = nn.Sequential(normalised(nn.Conv1d(4, 4, 3)), normalised(nn.Linear(6, 6)))
    x = torch.randn(1, 4, 8)
    lowered = etbridge.lower(export(model, (x,)).run_decompositions(), xnnpack=True)
    assert instructions(lowered) == ["XnnpackBackend"]
    assert_close(run(lowered, x), [model(x)])


def test_without_a_delegate_no_weight_is_transposed_on_each_call():
    model, x = Function(F.linear, weight=torch.randn(64, 64)), torch.randn(2, 64)
    lowered = etbridge.lower(export(model, (x,)), skip=["pack_linear_layers"])
    assert instructions(lowered) == ["aten::mm.out"]
    assert_close(run(lowered, x), [model(x)])


def test_a_step_that_many_results_share_is_computed_once():
    class Counts(TorchDispatchMode):
        norms = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.norms += "norm" in function.name()
            return function(*args, **kwargs or {})

    model = Function(
        lambda x, w: sum(x @ each for each in F.normalize(w).unbind(0)), w=torch.randn(9, 64, 64)
    )
    program = export(model, (torch.randn(64),)).run_decompositions({})
    with Counts() as counts:
        program = etbridge.fold_constants(program)
    assert (counts.norms, set(operators(program))) == (1, {"matmul", "add"})
