"""Keeps the bounds that a model's dynamic sizes were declared with."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.export import ExportedProgram

from ..graph.nodes import is_tensor, value
from ..ops.sizes import largest
from .errors import LoweringError


@contextmanager
def keeping_bounds(programs: Mapping[str, ExportedProgram]) -> Iterator[None]:
    """Lowering traces the programs again. PyTorch would choose among its libraries by the example's
    sizes, and narrow each bound to where that choice holds. Raises `LoweringError` if anything else
    does."""
    declared = _bounds(programs)
    with torch.backends.mkldnn.flags(False, None, None, None), torch.backends.nnpack.flags(False):
        yield
    for (method, name, dim), bound in _bounds(programs).items():
        if bound < (before := declared[method, name, dim]) and before != math.inf:
            raise LoweringError(
                f"cannot lower input {name!r} of method {method!r}: its dimension {dim} may be up"
                f" to {before}, but once it is decomposed, the program holds only up to {bound}"
            )


def _bounds(programs: Mapping[str, ExportedProgram]) -> dict[tuple[str, str, int], Any]:
    """The most that each dynamic size of an input can be."""
    return {
        (method, node.name, dim): largest(size)
        for method, program in programs.items()
        for node in filter(is_tensor, program.graph.find_nodes(op="placeholder"))
        for dim, size in enumerate(value(node).shape)
        if isinstance(size, torch.SymInt)
    }
