"""Which tensors the methods of a program have in common.

PyTorch knows a tensor by its memory, and ExecuTorch by its name.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind

from .constants import as_bytes, stored_inputs

_WRITES = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


class Use(NamedTuple):
    """A stored tensor that a method reads or writes, under the name that it has there."""

    method: str
    name: str
    tensor: torch.Tensor
    writes: bool


def by_method(given: ExportedProgram | Mapping[str, ExportedProgram]) -> dict[str, ExportedProgram]:
    programs = dict(given) if isinstance(given, Mapping) else {"forward": given}
    if not programs:
        raise ValueError("expected at least one method, got none")
    for program in programs.values():
        if not isinstance(program, ExportedProgram):
            raise TypeError(
                f"expected the result of torch.export.export, got {type(program).__name__}"
            )
    return programs


def uses(programs: Mapping[str, ExportedProgram]) -> list[Use]:
    """Each use of a stored tensor by the functional `programs`."""
    found = []
    for method, program in programs.items():
        tensors: dict[Any, Any] = program.state_dict | program.constants
        outputs = program.graph_signature.output_specs
        written = {spec.target for spec in outputs if spec.kind in _WRITES}
        found += [
            Use(method, name, tensors[name], name in written)
            for node, name in stored_inputs(program).items()
            if node.users or name in written
        ]
    return found


def states(programs: Mapping[str, ExportedProgram], by_name: bool = False) -> list[list[Use]]:
    """The uses of each tensor that a method updates.

    Copies lose their identity, as in `torch.export.load`. So a buffer that is only read is taken
    for the one updated buffer of its name and first value. With `by_name`, the name is enough.
    """
    by_memory: dict[object, list[Use]] = defaultdict(list)
    for use in uses(programs):
        tensor = use.tensor
        place = tensor.data_ptr() or id(tensor), tensor.stride()
        by_memory[use.name if by_name else place, tensor.dtype, tensor.shape].append(use)
    written = [group for group in by_memory.values() if any(use.writes for use in group)]
    named: dict[str, list[list[Use]]] = defaultdict(list)
    for group in written:
        for name in {use.name for use in group}:
            named[name].append(group)
    for group in by_memory.values():
        twins = [each for each in named[group[0].name] if is_same(each[0].tensor, group[0].tensor)]
        if len(twins) == 1 and not any(use.writes for use in group):
            twins[0] += group
    return written


def is_same(left: torch.Tensor, right: torch.Tensor) -> bool:
    """Whether two tensors have the same dtype, sizes and bits."""
    if (left.dtype, left.shape) != (right.dtype, right.shape):
        return False
    return left.is_set_to(right) or torch.equal(as_bytes(left), as_bytes(right))
