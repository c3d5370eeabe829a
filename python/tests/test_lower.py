"""What lowering puts in a program. Nothing here needs the native library."""

import pytest
import torch
import torch.nn.functional as F
from executorch.backends.xnnpack.partition.config import ReLUConfig
from executorch.exir import ExecutorchBackendConfig, to_edge
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass
from graphs import instructions
from layers import assert_runs_as_pytorch
from models import (
    Function,
    float8,
    hand_written,
    padded_convolution,
    torchao_4bit,
    torchao_float8,
)
from test_padding import PADS
from torch.export import Dim, export

import etbridge

LINEAR = "etbridge::linear_packed.out"


def test_branches_are_rewritten_too():
    def branches(x, w):
        def taken(x):
            return F.linear(F.pad(x, (1, 1), "circular"), w.float())

        return torch.cond(x.sum() > 0, taken, lambda x: x.sin(), (x,))

    program = export(Function(branches, w=float8(4, 6)), (torch.randn(1, 2, 4),))
    assert {"etbridge::linear_float8.out", PADS["circular"]} <= set(
        instructions(etbridge.lower(program))
    )


def test_torchao_4bit_needs_no_delegate():
    found = instructions(etbridge.lower(export(torchao_4bit(), (torch.randn(2, 64),))))
    assert found == ["etbridge::linear_dynamic.out"] * 2


def test_xnnpack_still_takes_torchao_4bit():
    lowered = etbridge.lower(export(torchao_4bit(), (torch.randn(2, 64),)), xnnpack=True)
    assert instructions(lowered) == ["XnnpackBackend"]


def test_the_argument_is_not_changed():
    model = torch.nn.Sequential(padded_convolution("circular"), torchao_float8(10, 4))
    program = export(model, (torch.randn(1, 3, 8, 8),))
    before = str(program), {name: type(each) for name, each in program.state_dict.items()}
    first = etbridge.lower(program).buffer
    assert (str(program), {name: type(each) for name, each in program.state_dict.items()}) == before
    assert etbridge.lower(program).buffer == first


def test_several_methods():
    x = torch.randn(3, 8)
    methods = {"a": export(hand_written("per row"), (x,)), "b": export(torch.nn.Tanh(), (x,))}
    lowered = etbridge.lower(methods)
    assert [instructions(lowered, 0), instructions(lowered, 1)] == [[LINEAR], ["aten::tanh.out"]]


def test_the_steps_serve_a_pipeline_of_ones_own():
    model = torch.nn.Sequential(
        padded_convolution("circular"), torch.nn.ReflectionPad2d(1), torchao_float8(12, 4)
    )
    program = export(model, (torch.randn(1, 3, 8, 8),))
    program = etbridge.fuse_float8_linear(etbridge.keep_circular_padding(program))
    edge = to_edge(program, compile_config=etbridge.edge_config())
    etbridge.check(edge)
    assert {PADS["circular"], PADS["reflect"].format(2), LINEAR} <= set(
        instructions(edge.to_executorch())
    )


def test_a_module_is_refused():
    with pytest.raises(TypeError, match=r"torch\.export\.export, got Tanh"):
        etbridge.lower(torch.nn.Tanh())


def test_a_declared_operator_is_one_call():
    @etbridge.declare_operator(
        "tests::split.Tensor_out(Tensor x, float at=0.5, *, Tensor(a!) low, Tensor(b!) high)"
        " -> (Tensor(a!), Tensor(b!))"
    )
    def split(x, at=0.5):
        return x.clamp(max=at), x.clamp(min=at)

    x = torch.tensor([0.0, 1.0])
    assert [each.tolist() for each in split(x)] == [[0, 0.5], [0.5, 1]]
    program = export(Function(split), (x,), dynamic_shapes=[({0: Dim("n", max=9)},)])
    assert instructions(etbridge.lower(program)) == ["tests::split.Tensor_out"]


@pytest.mark.parametrize(
    "schema",
    [
        "tests::bad",
        "tests::bad(Tensor x) -> Tensor",
        "tests::bad.out(Tensor x) -> Tensor",
        "bad.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)",
    ],
)
def test_a_schema_without_outs_or_namespace_is_refused(schema):
    with pytest.raises(ValueError, match="expected"):
        etbridge.declare_operator(schema)


def test_a_pass_can_be_skipped():
    program = export(Function(lambda x: F.pad(x, (1, 1), "circular")), (torch.randn(1, 2, 4),))
    found = instructions(etbridge.lower(program, skip=["keep_circular_padding"]))
    assert found and PADS["circular"] not in found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": ["fuse"]}, "skip: expected one of .*keep_circular_padding.*, got 'fuse'"),
        ({"skip": "fuse"}, "skip: expected a list of names"),
        ({"partitioners": {"step": []}}, "partitioners: expected one of forward, got 'step'"),
    ],
)
def test_an_unknown_name_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        etbridge.lower(export(torch.nn.Tanh(), (torch.randn(3),)), **options)


def test_executorchs_own_options_are_passed_on():
    class TanhToSin(ExportPass):
        def call_operator(self, op, args, kwargs, meta):
            op = ops.edge.aten.sin.default if op == ops.edge.aten.tanh.default else op
            return super().call_operator(op, args, kwargs, meta)

    lowered = etbridge.lower(
        export(Function(lambda x: x.tanh().relu()), (torch.randn(3),)),
        partitioners=[etbridge.xnnpack_partitioner(configs=[ReLUConfig])],
        transform_passes=[TanhToSin()],
        constant_methods={"get_width": 3},
        backend_config=ExecutorchBackendConfig(emit_stacktrace=True),
    )
    assert instructions(lowered) == ["aten::sin.out", "XnnpackBackend"]
    assert lowered.config_methods == {"get_width"}
    assert lowered.executorch_program.execution_plan[0].chains[0].stacktrace


@pytest.mark.parametrize("xnnpack", [False, True])
def test_a_declared_bound_is_kept(xnnpack):
    model = torch.nn.Conv1d(80, 8, 3)
    sizes = [{2: Dim("t", min=4, max=3000)}]
    program = export(model, (torch.randn(1, 80, 64),), dynamic_shapes=sizes)
    assert_runs_as_pytorch(etbridge.lower(program, xnnpack), model, (torch.randn(1, 80, 3000),))


def test_a_bound_that_a_pass_narrows_is_an_error():
    class Peeks(ExportPass):
        def call_operator(self, op, args, kwargs, meta):
            assert args[0].data.shape[0] < 5
            return super().call_operator(op, args, kwargs, meta)

    program = export(torch.nn.Tanh(), (torch.ones(3),), dynamic_shapes=[{0: Dim("n", max=9)}])
    with pytest.raises(etbridge.LoweringError, match=r"may be up to 9, .* only up to 4"):
        etbridge.lower(program, transform_passes=[Peeks()])


def test_an_etrecord_is_made_on_request(tmp_path):
    from executorch.devtools.etrecord import parse_etrecord

    program = export(torchao_float8(8, 4), (torch.randn(2, 8),))
    etbridge.lower(program, generate_etrecord=True).get_etrecord().save(tmp_path / "record")
    assert "linear_fused" in str(parse_etrecord(tmp_path / "record").edge_dialect_program.graph)
