import copy

import pytest
import torch
from executorch.runtime import Runtime
from graphs import OtherBackend, instructions, transformed
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

import etbridge
from etbridge.graph.constants import FILE_TAG, stored_inputs
from etbridge.graph.nodes import annotate, annotation

pytestmark = [
    pytest.mark.filterwarnings("ignore:The tensor attributes"),
    pytest.mark.filterwarnings("ignore:LSTM with projections"),
]


def load(lowered):
    etbridge.register_kernels()
    method = Runtime.get().load_program(lowered.buffer).load_method("forward")
    return lambda *inputs: method.execute(tree_leaves(inputs))


def assert_same(lowered, model, *inputs):
    assert_close(load(lowered)(*inputs), tree_leaves(model(*inputs)))


def random_state(layer, x):
    return tree_map(torch.randn_like, layer(x)[1])


class Tagger(nn.Module):
    def __init__(self, kind=nn.LSTM, **options):
        super().__init__()
        self.cells, self.head = kind(5, 18, batch_first=True, **options), nn.Linear(18, 3)

    def forward(self, frames):
        return self.head(self.cells(frames)[0])


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.cells = nn.LSTM(5, 18, 2)
        self.register_buffer("hidden", torch.zeros(2, 1, 18))
        self.register_buffer("cell", torch.zeros(2, 1, 18))

    def forward(self, frames):
        out, (hidden, cell) = self.cells(frames, (self.hidden, self.cell))
        self.hidden.copy_(hidden)
        self.cell.copy_(cell)
        return out


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("kind", "options", "has_state"),
    [
        (
            nn.LSTM,
            {"num_layers": 3, "bidirectional": True, "proj_size": 7, "batch_first": True},
            True,
        ),
        (nn.LSTM, {"bias": False, "proj_size": 7}, False),
        (nn.LSTM, {"num_layers": 2}, False),
        (nn.GRU, {"num_layers": 4, "batch_first": True}, True),
        (nn.GRU, {"num_layers": 2, "bidirectional": True, "bias": False}, False),
    ],
)
def test_a_layer_is_one_operator(kind, options, has_state):
    layer, x = kind(5, 19, **options), torch.randn(4, 3, 5)
    inputs = (x, random_state(layer, x)) if has_state else (x,)
    lowered = etbridge.lower(export(layer, inputs))
    assert instructions(lowered) == [f"etbridge::{kind.__name__.lower()}.out"]
    assert_same(lowered, layer, *inputs)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_the_fused_program_runs_in_pytorch(kind):
    options = {"proj_size": 3} if kind is nn.LSTM else {}
    layer = kind(5, 6, 2, bidirectional=True, batch_first=True, **options)
    fused = transformed(etbridge.fuse_recurrent, layer, torch.randn(2, 3, 5))
    assert not fused.graph.find_nodes(op="call_function", target=torch.ops.aten.zeros.default)
    assert not any("weight" in name for name in fused.state_dict)


def test_an_input_without_a_batch():
    layer, x = nn.LSTM(5, 8, 2, batch_first=True), torch.randn(6, 5)
    state = random_state(layer, x)
    lowered = etbridge.lower(export(layer, (x, state)))
    assert "etbridge::lstm.out" in instructions(lowered)
    assert_same(lowered, layer, x, state)


def test_a_view_that_relies_on_pytorchs_strides():
    class Flat(Tagger):
        def forward(self, frames):
            return self.cells(frames)[0].transpose(0, 1).view(-1, 18) + 1

    model, x = Flat(nn.GRU), torch.randn(2, 3, 5)
    assert_same(etbridge.lower(export(model, (x,))), model, x)


@pytest.mark.parametrize(("kind", "dtype"), [(nn.LSTM, torch.float16), (nn.GRU, torch.bfloat16)])
def test_narrow_floats_are_rounded_once(kind, dtype):
    layer, x = kind(5, 24, 2).to(dtype), torch.randn(9, 2, 5).to(dtype)
    exact = tree_leaves(copy.deepcopy(layer).float()(x.float()))
    found = load(etbridge.lower(export(layer, (x,))))(x)
    assert_close(found, [each.to(dtype) for each in exact], rtol=torch.finfo(dtype).eps, atol=1e-6)


def test_xnnpack_gets_the_rest():
    model, x = Tagger(), torch.randn(2, 4, 5)
    lowered = etbridge.lower(export(model, (x,)), xnnpack=True)
    assert instructions(lowered) == ["etbridge::lstm.out", "XnnpackBackend"]
    assert_same(lowered, model, x)


@pytest.mark.parametrize(("kind", "strict"), [(nn.LSTM, False), (nn.GRU, True)])
def test_a_dynamic_length_and_batch(kind, strict):
    model, x = Tagger(kind, num_layers=2), torch.randn(2, 4, 5)
    sizes = {0: Dim("batch", max=8), 1: Dim("length", max=300)}
    with etbridge.keep_recurrent():
        program = export(model, (x,), dynamic_shapes=[sizes], strict=strict)
        model(x).sum().backward()  # What is not being exported is left alone.
    run = load(etbridge.lower(program))
    for x in (torch.randn(8, 300, 5), torch.randn(1, 1, 5), torch.randn(3, 17, 5)):
        assert_close(program.module()(x), model(x))
        assert_close(run(x), [model(x)])


def test_state_is_kept_from_call_to_call():
    model = Streaming()
    with etbridge.keep_recurrent():
        sizes = [{0: Dim("length", max=9)}]
        program = export(copy.deepcopy(model), (torch.randn(3, 1, 5),), dynamic_shapes=sizes)
    run, frames = load(etbridge.lower(program)), torch.randn(14, 1, 5)
    found = [run(chunk)[0].clone() for chunk in frames.split([4, 1, 9])]
    assert_close(torch.cat(found), model.cells(frames)[0])


def test_lowering_takes_no_step(monkeypatch):
    model, x = Streaming(), torch.randn(3, 1, 5)
    program, decompositions = export(copy.deepcopy(model), (x,)), torch._decomp.decompositions
    with monkeypatch.context() as patch:
        patch.setattr(decompositions, "_rnn_helper", lambda *_: pytest.fail("it was unrolled"))
        lowered = etbridge.lower(program)
    assert_same(lowered, model, x)


def test_weights_that_are_inputs():
    class Given(nn.Module):
        def forward(self, x, hidden, *weights):
            return torch.gru(x, hidden, weights, True, 1, 0.0, False, False, False)

    weights = [each.detach() for each in nn.GRU(5, 7).parameters()]
    inputs = torch.randn(3, 2, 5), torch.randn(1, 2, 7), *weights
    lowered = etbridge.lower(export(Given(), inputs))
    assert instructions(lowered).count("etbridge::gru.out") == 1
    assert_same(lowered, Given(), *inputs)


def test_float64_is_unrolled():
    layer, x = nn.GRU(2, 3).double(), torch.randn(2, 1, 2).double()
    with etbridge.keep_recurrent():
        lowered = etbridge.lower(export(layer, (x,)))
    assert "etbridge::gru.out" not in instructions(lowered)
    assert_same(lowered, layer, x)


def test_dropout_is_fused_only_where_it_does_nothing():
    layer, x = nn.GRU(2, 3, 2, dropout=0.5), torch.randn(2, 1, 2)
    for training in (True, False):
        fused = etbridge.fuse_recurrent(export(layer.train(training), (x,)))
        assert ("aten.gru" in fused.graph_module.code) == training


def test_another_backend_may_have_all_that_was_not_kept():
    layer, x = nn.GRU(2, 3), torch.randn(2, 1, 2)
    with etbridge.keep_recurrent():
        kept = export(layer, (x,))
    for program, is_ours in (kept, True), (export(layer, (x,)), False):
        lowered = etbridge.lower(program, partitioners=[OtherBackend()])
        assert ("etbridge::gru.out" in instructions(lowered)) == is_ours


def test_panels_keep_the_tags_of_their_weights():
    program = export(nn.GRU(2, 3), (torch.randn(2, 1, 2),))
    for node, name in stored_inputs(program).items():
        annotate(node, FILE_TAG, name)
    stored = stored_inputs(etbridge.fuse_recurrent(program))
    tags = {name.partition("_panels")[0]: annotation(n, FILE_TAG) for n, name in stored.items()}
    assert tags == {name: name for name in program.state_dict}
