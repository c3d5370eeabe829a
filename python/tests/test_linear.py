import pytest
import torch
import torch.nn.functional as F
from executorch.exir import ExecutorchBackendConfig
from graphs import OtherBackend, instructions, operators, randn, stored_bytes, transformed
from layers import SideBySide, error, run
from models import Function
from torch import nn
from torch.export import Dim, export

import etbridge

FUSED = "etbridge::linear_fused.out"
PLAIN = {"linear", "mm", "addmm", "matmul", "einsum", "bmm"}


def layer(function, *sizes, dtype=torch.float32, stored=None):
    w, b = torch.randn(24, 24).to(stored or dtype), torch.randn(24).to(dtype)
    return Function(function, w=w, b=b), torch.randn(sizes or (2, 5, 24)).to(dtype)


SPELLINGS = {
    "linear": lambda: layer(lambda x, w, b: F.linear(x, w, b)),
    "a vector": lambda: layer(lambda x, w, b: F.linear(x, w), 24),
    "matmul": lambda: layer(lambda x, w, b: x @ w),
    "transposed": lambda: layer(lambda x, w, b: x @ w.T),
    "on the left": lambda: layer(lambda x, w, b: w @ x, 2, 24, 3),
    "read as complex": lambda: layer(lambda x, w, b: torch.view_as_complex(w @ x).abs(), 3, 24, 2),
    "conv1d of gpt2": lambda: layer(
        lambda x, w, b: torch.addmm(b, x.view(-1, 24), w).view(2, 5, 24)
    ),
    "factors": lambda: layer(lambda x, w, b: torch.addmm(b, x, w, beta=2, alpha=3), 5, 24),
    "a matrix added": lambda: layer(lambda x, w, b: torch.addmm(x, x, w), 5, 24),
    "einsum": lambda: layer(lambda x, w, b: torch.einsum("bti,oi->bto", x, w)),
    "batched": lambda: layer(lambda x, w, b: torch.bmm(x, w.expand(2, 24, 24))),
    "f16": lambda: layer(lambda x, w, b: F.linear(x, w, b), dtype=torch.float16),
    "bf16": lambda: layer(lambda x, w, b: x @ w, dtype=torch.bfloat16),
    "widened": lambda: layer(lambda x, w, b: F.linear(x, w.float(), b), stored=torch.bfloat16),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_is_packed(name):
    model, x = SPELLINGS[name]()
    close = {"atol": 1e-4, "rtol": 1e-4} if x.dtype == torch.float32 else {}
    found = operators(transformed(etbridge.pack_linear_layers, model, x, **close))
    assert found["linear_fused"] == 1
    assert PLAIN.isdisjoint(found)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.MultiheadAttention(16, 2, batch_first=True).eval()

    def forward(self, x):
        x = self.inner(x, x, x, need_weights=False)[0]
        return self.inner(x, x.sin(), x.cos(), need_weights=False)[0]


def test_they_run():
    cases = {name: make() for name, make in SPELLINGS.items()}
    model = SideBySide(cases | {"attention": (Attention(), torch.randn(2, 5, 16))})
    lowered = etbridge.lower(model.export())
    assert not [each for each in instructions(lowered) if "mm." in each]
    for name, found in model.errors(run(lowered, *model.inputs)).items():
        assert found < {"f16": 1e-3, "bf16": 8e-3}.get(name, 1e-5), name


def test_a_result_that_is_made_channels_last_stays_so():
    model, x = layer(lambda x, w, b: (x @ w).clone(memory_format=torch.channels_last), 2, 3, 4, 24)
    transformed(etbridge.pack_linear_layers, model, x, check_stride=True, atol=1e-4, rtol=1e-4)


def test_dynamic_sizes():
    model, x = layer(lambda x, w, b: torch.addmm(b, x.view(-1, 24), w).view(x.shape).relu())
    sizes = (({0: Dim("batch", max=4), 1: Dim("length", max=40)},),)
    lowered = etbridge.lower(export(model, (x,), dynamic_shapes=sizes))
    assert instructions(lowered) == [FUSED]
    for x in randn((1, 1, 24), (4, 40, 24)):
        assert error(run(lowered, x)[0], model(x)) < 1e-5


BIG = 512, 256
LEFT = {
    "used plainly too": lambda x, w: F.linear(x, w) + w[0, 0] * x.sum(),
    "used both ways": lambda x, w: F.linear(x, w) @ w,
    "f64": lambda x, w: F.linear(x.double(), w.double()),
    "updated": lambda x, w: F.linear(x, w.add_(0)),
    "looked up alone": lambda x, w: F.embedding(x.abs().long(), w),
}


@pytest.mark.parametrize("name", LEFT)
def test_what_is_left(name):
    model = Function(LEFT[name], w=torch.randn(BIG))
    program = transformed(etbridge.pack_linear_layers, model, torch.randn(2, BIG[1]))
    assert {"linear_fused", "embedding_packed"}.isdisjoint(operators(program))


def test_narrow_layers_add_little_to_a_file():
    model = SideBySide({str(i): (nn.Linear(2048, 1), torch.randn(2048)) for i in range(6)})
    before = model.export()
    after = etbridge.pack_linear_layers(before)
    assert 0 < operators(after)["linear_fused"] < 6
    assert stored_bytes(after) - stored_bytes(before) <= 256 << 10


@pytest.mark.parametrize("apart", [False, True])
def test_a_tied_table_is_stored_once(apart):
    w, tokens = torch.randn(BIG), torch.tensor([[3, 511, 0]])
    look_up = Function(lambda tokens, w: F.embedding(tokens, w), w=w)
    head = Function(lambda x, w: x @ w.T * 0.5, w=w)
    methods = {"forward": (nn.Sequential(look_up, head), tokens)}
    if apart:
        methods = {"look_up": (look_up, tokens), "head": (head, torch.randn(2, BIG[1]))}
    lowered = etbridge.lower({name: export(model, (x,)) for name, (model, x) in methods.items()})
    assert len(lowered.buffer) < 1.1 * w.nbytes
    assert any(FUSED in instructions(lowered, index) for index in range(len(methods)))
    for name, (model, x) in methods.items():
        assert error(run(lowered, x, method=name)[0], model(x)) < 1e-5


def test_names_do_not_depend_on_values():
    programs = (export(nn.Linear(8, 16), randn((2, 8))) for _ in range(2))
    first, second = (list(etbridge.pack_linear_layers(each).constants) for each in programs)
    assert first == second != []


@pytest.mark.parametrize("options", [{"xnnpack": True}, {"partitioners": [OtherBackend()]}])
def test_a_backend_gets_the_layers(options):
    program = export(nn.Linear(8, 16), randn((2, 8)))
    assert FUSED not in instructions(etbridge.lower(program, **options))


@pytest.mark.parametrize("config", [None, ExecutorchBackendConfig(emit_stacktrace=True)])
def test_tensors_start_at_cache_lines(config):
    model = nn.Sequential(nn.Linear(3, 5), nn.Linear(5, 3))
    lowered = etbridge.lower(export(model, randn((1, 3))), backend_config=config)
    for each in model:
        assert lowered.buffer.index(each.bias.detach().numpy().tobytes()) % 64 == 0
    values = (each.val for each in lowered.executorch_program.execution_plan[0].values)
    places = [each.allocation_info for each in values if getattr(each, "allocation_info", None)]
    assert {each.memory_offset_low % 64 for each in places} == {0}
