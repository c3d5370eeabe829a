import math

import pytest
import torch
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass
from models import Function
from torch import nn
from torch.export import Dim, export

import etbridge
from etbridge.runtime.reference import errors


class TanhToSin(ExportPass):
    def call_operator(self, op, args, kwargs, meta):
        op = ops.edge.aten.sin.default if op == ops.edge.aten.tanh.default else op
        return super().call_operator(op, args, kwargs, meta)


def layers():
    return nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 4))


def test_a_right_program_gives_its_errors_and_one_that_fails_is_reported(tmp_path):
    exported = export(layers(), (torch.randn(2, 8),), dynamic_shapes=[{0: Dim("n", max=5)}])
    program = etbridge.lower(exported)
    series = [(torch.randn(rows, 8),) for rows in (1, 5, 6)]
    assert etbridge.verify(program.buffer, exported, series[:2])["forward"] < 1e-6
    program.save(str(tmp_path / "a.pte"))
    with pytest.raises(etbridge.VerificationError, match=r"call 2 of .*: the runtime failed"):
        etbridge.verify(tmp_path / "a.pte", exported, series)


def test_a_wrong_program_has_its_output_its_error_and_its_first_wrong_layer():
    model, x = layers(), torch.randn(2, 8) * 9
    exported = export(model, (x,))
    program = etbridge.lower(exported, skip=["fuse_epilogues"], transform_passes=[TanhToSin()])
    with pytest.raises(etbridge.VerificationError, match=r"differs is '3' \(Tanh\)") as raised:
        etbridge.verify(program, exported)
    difference = (model[4](model[:3](x).sin()) - model(x)).abs().max() / model(x).abs().max()
    assert (raised.value.method, raised.value.output) == ("forward", "output 0")
    assert raised.value.error == pytest.approx(difference.item(), rel=1e-3)


def test_state_is_followed_over_calls_and_the_models_own_is_left():
    def counter(step):
        def count(x, total):
            result = x + total
            total.add_(step)
            return result

        return export(Function(count, total=torch.zeros(2)), (torch.ones(2),))

    exported = counter(1)
    with pytest.raises(etbridge.VerificationError, match=r"call 1 .* it is 3, and PyTorch's is 2"):
        etbridge.verify(etbridge.lower(counter(2)).buffer, exported)
    assert not exported.state_dict["total"].any()


@pytest.mark.parametrize(
    ("fault", "message"),
    [("os.abort()", "crashed with SIGABRT"), ("time.sleep(60)", "took more than 2 seconds")],
)
def test_a_child_that_dies_or_hangs_is_reported(fault, message, tmp_path, monkeypatch):
    etbridge.register_kernels()  # So that no build meets the fault.
    (tmp_path / "sitecustomize.py").write_text(f"import os, time; {fault}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(etbridge.VerificationError, match=message):
        etbridge.verify(b"", export(nn.Tanh(), (torch.ones(2),)), timeout=2)


@pytest.mark.parametrize(
    ("result", "expected", "error"),
    [
        ([1.0, math.nan, -math.inf], [1.0, math.nan, -math.inf], 0),
        ([0.0, 1.0], [math.nan, 1.0], math.inf),
        ([math.nan, 1.0], [0.0, 1.0], math.inf),
        ([math.inf], [-math.inf], math.inf),
        ([1.0, 4.0, -1e30], [2.0, 4.0, -1e30], 0.25),
        ([0.5], [0.0], 0.5),
        ([2**60 + 1], [2**60], 2.0**-60),
    ],
)
def test_no_difference_hides(result, expected, error):
    assert errors(torch.tensor(result), torch.tensor(expected)).max() == error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"step": ()}}, r"inputs: expected some of \['forward'\]"),
        ({"inputs": ()}, "inputs: expected 1 for 'forward', got 0"),
        ({"inputs": (torch.ones(2).int(),)}, "to be a tensor of torch.float32"),
        ({"tolerance": math.nan}, "tolerance: expected"),
        ({"data": "a.ptd"}, "data: expected a list"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        etbridge.verify(b"", export(nn.Tanh(), (torch.ones(2),)), **options)
