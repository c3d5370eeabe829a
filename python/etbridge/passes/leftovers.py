"""Packs the quantized convolutions that were left to XNNPACK, and that it did not take."""

from collections.abc import Collection
from contextlib import suppress

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import operator_of, value
from ..graph.patterns import Editor, Rule
from ..weights.affine import AffineReader, UnpackableError
from ..weights.convolutions import CONVOLUTION, any_convolution
from ..weights.filters import packed_convolution
from ..weights.widening import origins


def pack_leftover_convolutions(
    program: ExportedProgram, state: Collection[str] = ()
) -> ExportedProgram:
    """Returns the Edge `program` with each convolution on quantized weights as one
    `etbridge::convolution_packed`.

    It must come after partitioning. `state` is as for `fold_constants`.
    """
    if torch.ops.aten.convolution.default not in map(operator_of, program.graph.nodes):
        return program
    edit = Editor(program, state)
    found = origins(edit.program)
    reader = AffineReader(edit.constants, found)

    def pack(edit: Editor, node: Node) -> Node | None:
        conv = any_convolution(node) if node.graph is edit.program.graph else None
        if conv and conv.stored in found:
            with suppress(UnpackableError):
                return packed_convolution(edit, conv, reader.read(conv.stored, value(node).dtype))
        return None

    edit.apply([Rule(CONVOLUTION, pack)])
    return edit.finish()
