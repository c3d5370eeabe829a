import copy
import warnings

import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig
from executorch.extension.pybindings.portable_lib import _load_for_executorch_from_buffer
from executorch.runtime import Runtime
from graphs import instructions
from models import Function
from torch.export import export
from torch.testing import assert_close

import etbridge

X = torch.arange(3.0)


def put(x, total, rows):
    total.add_(x)
    rows[torch.tensor([1])] = x
    return x + 0


def get(x, total, rows):
    return total.view(1, 3) * x, rows.view(-1)[:6].sin() + (rows @ x).sum()


def buffers():
    return {"total": torch.ones(3), "rows": torch.zeros(1024, 3)}


def shared(methods, **options):
    with pytest.warns(etbridge.SharedStateWarning, match="share_memory_arenas"):
        return etbridge.lower(methods, **options)


def assert_follows(lowered, models, order, **options):
    """Each method is loaded on its first call, as most hosts do it."""
    etbridge.register_kernels()
    program, models = Runtime.get().load_program(lowered.buffer, **options), copy.deepcopy(models)
    for name in order:
        expected = models[name](X)
        expected = list(expected) if isinstance(expected, tuple) else [expected]
        assert_close(program.load_method(name).execute([X]), expected)


def exported(models):
    return {name: export(model, (X,)) for name, model in models.items()}


@pytest.mark.parametrize("xnnpack", [False, True])
def test_a_method_sees_what_another_wrote_whichever_is_loaded_first(xnnpack):
    state = buffers()
    models = {"put": Function(put, **state), "get": Function(get, **state)}
    lowered = shared(exported(models), xnnpack=xnnpack)
    assert_follows(lowered, models, ["put", "put", "get", "put", "get"])
    assert_follows(lowered, models, ["get", "put", "get"])
    assert any("aten::index_put_." in instructions(lowered, index) for index in (0, 1))

    # This is a `Module` without `share_memory_arenas`.
    module = _load_for_executorch_from_buffer(lowered.buffer)
    module.run_method("put", [X])
    with pytest.raises(RuntimeError):
        module.run_method("get", [X])


def test_one_tensor_under_two_names_is_shared_beside_a_file_of_weights():
    state = buffers()
    reader = torch.nn.Sequential(Function(get, **state))
    methods = exported({"get": reader, "put": Function(put, **state)})
    lowered = shared(methods, backend_config=ExecutorchBackendConfig(external_constants=True))
    assert max(etbridge.verify(lowered, methods, {"put": (X,), "get": (X,)}).values()) < 1e-6


def test_a_copy_that_is_only_read_is_taken_for_the_one_that_is_written():
    state = buffers()
    models = {"put": Function(put, **state), "get": Function(get, **state)}
    copies = {name: copy.deepcopy(model) for name, model in models.items()}
    assert_follows(shared(exported(copies)), models, ["put", "get"])


def test_two_tensors_under_one_name_stay_apart():
    def count(x, total):
        return total.add_(x) + 0

    models = {
        "a": Function(count, total=torch.zeros(3)),
        "b": Function(count, total=torch.zeros(3)),
        "c": Function(lambda x, total: (x * total).sin().cos(), total=torch.ones(8, 3)),
    }
    with warnings.catch_warnings(action="error", category=etbridge.SharedStateWarning):
        lowered = etbridge.lower(exported(models))
    assert_follows(lowered, models, "aabcab")
    module = _load_for_executorch_from_buffer(lowered.buffer)
    found = [module.run_method(name, [X])[0] for name in "abca"]
    assert_close([found[1], found[3]], [X, 2 * X])


def test_buffers_that_overlap_are_refused_and_neighbours_are_not():
    both = torch.zeros(3, 2)
    put = Function(lambda x, a: a.add_(x) + 0, a=both[:, 0])
    etbridge.lower(exported({"put": put, "get": Function(lambda x, b: x @ b, b=both[:, 1])}))
    methods = exported({"put": put, "get": Function(lambda x, b: x @ b, b=both)})
    with pytest.raises(etbridge.LoweringError, match=r"'b' of method 'get'.* memory with 'a'"):
        etbridge.lower(methods)


@pytest.mark.parametrize(
    "options",
    [
        {"partitioners": [XnnpackPartitioner()]},
        {"backend_config": ExecutorchBackendConfig(do_quant_fusion_and_const_prop=True)},
    ],
)
def test_what_would_freeze_a_shared_buffer_is_refused(options):
    state = buffers()
    reader = Function(lambda x, total, rows: torch.nn.functional.linear(x[None], rows), **state)
    with pytest.raises(etbridge.LoweringError, match="methods share it, and"):
        etbridge.lower(exported({"put": Function(put, **state), "get": reader}), **options)
