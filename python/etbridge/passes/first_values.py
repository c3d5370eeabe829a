"""Stores the first value of each buffer that is updated, which ExecuTorch leaves out."""

from collections.abc import Collection
from typing import Any

import torch
from torch.export import ExportedProgram

from ..graph.constants import as_bytes, stored_inputs, updated_tensors
from ..graph.rewrite import duplicate

# Zeros are stored up to this many bytes. More would swell the file with each empty cache.
_SMALL = 1 << 16


def store_first_values(program: ExportedProgram, unstored: Collection[str] = ()) -> ExportedProgram:
    """Returns the Edge `program`, set to start its buffers as they are now whenever it is loaded.

    It leaves large buffers of zeros, and those that `unstored` names.
    """
    if not (updated := updated_tensors(program) - set(unstored)):
        return program
    program = duplicate(program)
    tensors: dict[Any, Any] = program.state_dict | program.constants
    for node, name in stored_inputs(program).items():
        if name in updated and needs_first_value(tensors[name], _SMALL):
            node.meta["et_init_buffer"] = True
    return program


def needs_first_value(tensor: torch.Tensor, small: int) -> bool:
    """Most hosts clear the arena, and some do not."""
    return 0 < tensor.nbytes <= small or bool(as_bytes(tensor).any())
