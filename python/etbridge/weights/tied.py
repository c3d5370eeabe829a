"""Finds the quantized tables that several methods store, so that all pack them alike."""

from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from ..graph.methods import is_same
from ..graph.nodes import calls, same_sizes, value
from .layers import layer_of
from .rounding import rounding_of
from .uses import lookup_of
from .widening import CODE_DTYPES


def shared_tables(programs: Collection[ExportedProgram]) -> list[torch.Tensor]:
    """The quantized embedding tables that more than one of `programs` stores."""
    if len(programs) == 1:
        return []
    lookups = (lookup_of(node) for program in programs for node in calls(program))
    sizes = [value(table).shape for table, _ in filter(None, lookups)]
    tables = [
        (method, each)
        for method, program in enumerate(programs)
        for each in stored_tensors(program)
        if each.dtype in CODE_DTYPES and any(same_sizes(each.shape, size) for size in sizes)
    ]
    return [a for i, a in tables if is_among(a, [b for j, b in tables if j > i])]


def multiplied_tables(
    programs: Collection[ExportedProgram], tables: Collection[torch.Tensor]
) -> list[torch.Tensor]:
    """Those of the `tables` that are as large as the weight of a layer with dynamic activations."""
    layers = filter(None, (layer_of(node) for each in programs for node in calls(each)))
    sizes = [
        value(layer.matrix).numel()
        for layer in (layers if tables else ())
        if layer.product.target == torch.ops.aten._int_mm.default or rounding_of(layer.x)
    ]
    return [each for each in tables if any(same_sizes([each.numel()], [size]) for size in sizes)]


def stored_tensors(program: ExportedProgram) -> Iterator[torch.Tensor]:
    """The program's plain tensors, and those inside its tensor subclasses."""
    pending: list[Any] = [*program.state_dict.values(), *program.constants.values()]
    while pending:
        if is_traceable_wrapper_subclass(each := pending.pop()):
            pending += [getattr(each, name) for name in each.__tensor_flatten__()[0]]
        elif isinstance(each, torch.Tensor):
            yield each


def is_among(codes: torch.Tensor, others: Collection[torch.Tensor]) -> bool:
    """By value, since quantizing a tied weight makes a copy for each of its layers."""
    return any(is_same(each, codes) for each in others)
