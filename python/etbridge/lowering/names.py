"""Makes the names of a program's stored tensors say which of them are the same.

ExecuTorch shares a buffer among methods, and finds a weight in a `.ptd`, by its name alone.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from ..graph.constants import is_literal
from ..graph.methods import Use, is_same, states, uses
from .errors import LoweringError


@dataclass(frozen=True)
class State:
    """The buffers that any method updates, and those of them that several methods use."""

    updated: frozenset[str]
    shared: frozenset[str]


def name_tensors(programs: Mapping[str, ExportedProgram], by_name: bool) -> State:
    """Renames, in place, so that each name is one tensor and each updated tensor has one name.

    `by_name` is as for `states`.
    """
    every, groups = uses(programs), states(programs, by_name)
    _refuse_overlaps(groups, every)
    in_state = {use[:2] for group in groups for use in group}
    weights: dict[str, list[Use]] = defaultdict(list)
    for use in every:
        if use[:2] not in in_state and not is_literal(use.name):
            weights[use.name].append(use)
    taken = {name for each in programs.values() for name in (*each.state_dict, *each.constants)}
    for first, *others in weights.values():
        if not all(is_same(first.tensor, each.tensor) for each in others):
            for use in (first, *others):
                _rename(programs[use.method], use.name, _fresh(use, taken))

    holders: dict[str, set[str]] = defaultdict(set)
    for method, program in programs.items():
        for name in (*program.state_dict, *program.constants):
            holders[name].add(method)
    updated, shared = set(), set()
    for group in groups:
        name, methods = group[0].name, {use.method for use in group}
        if holders[name] - {use.method for use in group if use.name == name}:
            name = _fresh(group[0], taken)
        for use in group:
            _rename(programs[use.method], use.name, name)
            _make_buffer(programs[use.method], name)
        updated.add(name)
        shared |= {name} if len(methods) > 1 else set()
    return State(frozenset(updated), frozenset(shared))


def _fresh(use: Use, taken: set[str]) -> str:
    name = use.name + re.sub(r"\W", "_", f"_of_{use.method}")
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _rename(program: ExportedProgram, old: str, new: str) -> None:
    signature = program.graph_signature
    specs: list[Any] = [*signature.input_specs, *signature.output_specs]
    for spec in specs:
        if spec.target == old and spec.kind != OutputKind.USER_INPUT_MUTATION:
            spec.target = new
    tensors: dict[str, Any] = program.state_dict if old in program.state_dict else program.constants
    tensors[new] = tensors.pop(old)


def _make_buffer(program: ExportedProgram, name: str) -> None:
    """ExecuTorch writes back buffers alone."""
    for output in program.graph_signature.output_specs:
        if output.target == name and output.kind == OutputKind.PARAMETER_MUTATION:
            output.kind = OutputKind.BUFFER_MUTATION
    for spec in program.graph_signature.input_specs:
        if spec.target == name and spec.kind != InputKind.BUFFER:
            spec.kind, spec.persistent = InputKind.BUFFER, name in program.state_dict
            if spec.persistent:
                program.state_dict[name] = program.state_dict[name].detach()


def _refuse_overlaps(groups: list[list[Use]], every: list[Use]) -> None:
    """A program gives each tensor memory of its own, so a write would not reach the other."""
    by_storage: dict[int, list[Use]] = defaultdict(list)
    for use in every:
        by_storage[use.tensor.untyped_storage().data_ptr()].append(use)
    for group in groups:
        written, members = group[0], {use[:2] for use in group}
        beside = by_storage[written.tensor.untyped_storage().data_ptr()]
        others = [use for use in beside if use[:2] not in members and _overlap(written, use)]
        twice = [b for a, b in itertools.combinations(group, 2) if a.method == b.method]
        if other := next(iter(others + twice), None):
            raise LoweringError(
                f"cannot lower {other.name!r} of method {other.method!r}: it shares memory with"
                f" {written.name!r}, which is updated; keep one buffer, and index it in `forward`"
            )


def _overlap(left: Use, right: Use) -> bool:
    marks = torch.zeros(left.tensor.untyped_storage().nbytes(), dtype=torch.bool)

    def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
        size = tensor.element_size()
        strides = [*(size * stride for stride in tensor.stride()), 1]
        return marks.as_strided([*tensor.shape, size], strides, size * tensor.storage_offset())

    if not (left.tensor.numel() and right.tensor.numel()):
        return False
    bytes_of(left.tensor).fill_(True)
    return bool(bytes_of(right.tensor).any())
