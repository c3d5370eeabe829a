"""Keeps each padding a single operator, where export would make it a dozen or two."""

from typing import Any

import torch
from torch.export import ExportedProgram

from ..graph.nodes import calls
from ..ops.schemas import circular_pad

aten = torch.ops.aten

ATEN_PADS = (
    aten.reflection_pad1d.default,
    aten.reflection_pad2d.default,
    aten.reflection_pad3d.default,
    aten.replication_pad1d.default,
    aten.replication_pad2d.default,
    aten.replication_pad3d.default,
)


def keep_circular_padding(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with each circular padding as one `etbridge::circular_pad`.

    It must come before any decomposition. `program` is not changed.
    """
    if not any(
        node.target == aten._pad_circular.default
        or (node.target == aten.pad.default and "circular" in (*node.args, *node.kwargs.values()))
        for node in calls(program)
    ):
        return program
    table = {aten.pad.default: _pad, aten._pad_circular.default: circular_pad}
    rewritten: ExportedProgram = program.run_decompositions(table)
    return rewritten


def _pad(
    source: torch.Tensor, pad: list[int], mode: str = "constant", value: float | None = None
) -> Any:
    return circular_pad(source, pad) if mode == "circular" else NotImplemented
