"""Checks on what a pass makes of a model, without lowering it."""

import copy
from collections import Counter

import torch
from torch.export import export
from torch.testing import assert_close


def transformed(run_pass, model, *inputs, dynamic_shapes=None, **tolerances):
    """The pass's result, which is shown to be valid and to compute what the model does."""
    program = export(copy.deepcopy(model), inputs, dynamic_shapes=dynamic_shapes)
    before = str(program), list(program.state_dict), list(program.constants)
    result = run_pass(program)
    assert (str(program), list(program.state_dict), list(program.constants)) == before
    result.validate()
    assert_close(result.module()(*inputs), model(*inputs), equal_nan=True, **tolerances)
    return result


def operators(program):
    """How often the main graph calls each operator, by its bare name."""
    targets = (node.target for node in program.graph.nodes)
    names = (each._schema.name for each in targets if hasattr(each, "_schema"))
    return Counter(name.partition("::")[2] for name in names)


def stored_bytes(program):
    return sum(each.nbytes for each in (program.state_dict | program.constants).values())


def arena(lowered):
    return sum(lowered.executorch_program.execution_plan[0].non_const_buffer_sizes)


def randn(*shapes, dtype=torch.float32):
    return tuple(torch.randn(shape).to(dtype) for shape in shapes)
