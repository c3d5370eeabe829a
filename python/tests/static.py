"""Statically quantized models: by PT2E, and by hand with the calls that it makes."""

import torch
from layers import SideBySide, run
from models import Function
from xnnpack_trials import quantized_by_pt2e

import etbridge

decomposed = torch.ops.quantized_decomposed
INT8, UINT8 = torch.int8, torch.uint8


def pt2e(model, x, sizes=None, **options):
    return quantized_by_pt2e(model.eval(), x, dynamic_shapes=sizes, is_per_channel=True, **options)


def _numbers(scale, zero, dtype):
    bounds = torch.iinfo(dtype)
    return torch.tensor(scale).item(), zero + 128 + bounds.min, bounds.min, bounds.max, dtype


def q(x, scale=0.037, zero=-9, dtype=INT8):
    """`zero` counts from the middle of the dtype."""
    return decomposed.quantize_per_tensor(x, *_numbers(scale, zero, dtype))


def dq(codes, scale=0.021, zero=11):
    return decomposed.dequantize_per_tensor(codes, *_numbers(scale, zero, codes.dtype))


def codes(*sizes, dtype=INT8):
    return torch.randint(256, sizes, dtype=UINT8).view(dtype)


def case(function, *sizes, dtype=INT8, **buffers):
    """A model of codes, and its input. It starts with a quantizer, as any static one does."""

    def quantized(x, **buffers):
        return function(q(x, 1.0, 0, dtype), **buffers)

    return Function(quantized, **buffers), codes(*sizes).float()


def calls_by_case(model, program):
    """The bare names of the operators of each layer of a `SideBySide`, but its first quantizer."""
    found = {name: [] for name in model.layers}
    for node in program.graph.nodes:
        if hasattr(node.target, "_schema"):
            path = [*node.meta["nn_module_stack"].values()][-1][0]
            name = node.target._schema.name.partition("::")[2].removesuffix("_per_tensor")
            found[path.partition(".")[2]].append(name)
    return {name: " ".join(calls[1:]) for name, calls in found.items()}


def check_cases(cases, run_passes, steps=0):
    """`cases` has a model, its input and the calls that `run_passes` should leave, by name. In the
    runtime, each result must be within so many `steps` of PyTorch's, and nearly all equal."""
    model = SideBySide({name: each[:2] for name, each in cases.items()})
    program = model.export()
    before, rewritten = str(program), run_passes(program)
    assert str(program) == before
    rewritten.validate()
    assert calls_by_case(model, rewritten) == {name: each[2] for name, each in cases.items()}
    results = run(etbridge.lower(program), *model.inputs)
    for name, found, expected in zip(cases, results, model(*model.inputs), strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), name
        assert len(expected.unique()) > 4, name
        differences = (found.double() - expected.double()).abs()
        assert differences.max() <= steps + 1e-5, name
        assert (differences > 1e-5).double().mean() < 0.02, name
