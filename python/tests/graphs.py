"""Checks on what a pass, or all of `lower`, makes of a model."""

import copy
from collections import Counter

import torch
from executorch.exir.backend.partitioner import Partitioner, PartitionResult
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


def instructions(manager, method=0):
    """The kernel or the delegate of each call in the saved program, in order."""
    plan = manager.executorch_program.execution_plan[method]
    found = []
    for instruction in plan.chains[0].instructions:
        call = instruction.instr_args
        if hasattr(call, "op_index"):
            operator = plan.operators[call.op_index]
            found.append(f"{operator.name}.{operator.overload}")
        elif hasattr(call, "delegate_index"):
            found.append(plan.delegates[call.delegate_index].id)
    return found


def arena(lowered):
    return sum(lowered.executorch_program.execution_plan[0].non_const_buffer_sizes)


def randn(*shapes, dtype=torch.float32):
    return tuple(torch.randn(shape).to(dtype) for shape in shapes)


class OtherBackend(Partitioner):
    """It asks that the given operators stay whole, and takes nothing."""

    def __init__(self, *wanted):
        super().__init__()
        self.wanted = list(wanted)

    def ops_to_not_decompose(self, program):
        return self.wanted, lambda node: False

    def partition(self, program):
        return PartitionResult(program, {})
