"""Rounds a language model's weights, and has its layers multiply integers."""

import math
import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch.export import ExportedProgram
from torch.fx import Node
from torchao import quantization as ao

from ..graph.constants import Constants
from ..graph.nodes import value
from ..graph.patterns import Editor
from ..graph.rewrite import insert
from ..ops.epilogue import PLAIN
from ..ops.integer import DynamicWeight, Scheme, for_dynamic, linear_dynamic
from ..ops.packed import PANEL, embedding_packed, pack_weight
from ..weights.layers import is_bias, layer_of, without_regrouping
from ..weights.uses import Role, lookup_of, uses

GROUP = 32
# One scale for a whole token would lose its small activations to the few that are huge.
_ACTIVATIONS = Scheme("symmetric_32", [-127, 127], torch.finfo(torch.float32).tiny)
# So many weights are rounded together. Larger temporaries leave gaps that swell the heap.
_AT_ONCE = 1 << 16


def quantize_layers(program: ExportedProgram, bits: int, model: Any) -> ExportedProgram:
    """Returns `program` with the layers and the table of tokens of `model` in so many bits.

    The head has 8, since its errors go straight into the logits. So has a table that is tied to it.
    """
    edit = Editor(program)
    constants = edit.constants
    head, table = (max(end.parameters(), key=torch.numel).data_ptr() for end in _ends(model))
    packed: dict[Any, list[Any]] = {}
    for stored, found in uses(edit.program, constants).items():
        data = constants.get(stored)
        for node, role, _ in found:
            if role is Role.PLAIN or (role is Role.TABLE and data.data_ptr() != table):
                continue
            matrix = data.T if role is Role.COLUMNS else data
            # A table cannot have a short group.
            is_fine = data.data_ptr() == head or (
                data.data_ptr() == table and data.shape[1] % GROUP
            )
            if (key := (matrix.data_ptr(), matrix.shape, matrix.stride())) not in packed:
                packed[key] = _store(
                    constants, stored, role, quantize(matrix, 8 if is_fine else bits)
                )
            (_look_up if role is Role.TABLE else _multiply)(edit, node, packed[key])
    return edit.finish()


def quantize(matrix: torch.Tensor, bits: int) -> DynamicWeight:
    """With 4 bits, each 32 columns of a row have a scale. With 8, each row has one."""
    rows, columns = matrix.shape
    pieces = matrix.split(PANEL * max(1, _AT_ONCE // (PANEL * columns)))
    largest = torch.stack([piece.abs().max() for piece in pieces]).max().item()
    if not math.isfinite(largest):
        raise ValueError("its weights are not all finite")
    dtype = torch.float16 if bits == 4 and 1e-3 < largest < 1e5 else torch.float32
    parts = []
    for piece in pieces:
        codes, scales = _round(F.pad(piece.float(), (0, 0, 0, -len(piece) % PANEL)), bits, dtype)
        parts.append(for_dynamic(pack_weight(codes, scales, bits=bits), columns))
    return parts[0]._replace(
        weight=torch.cat([part.weight for part in parts]),
        scale=torch.cat([part.scale for part in parts]),
        row_sums=torch.cat([part.row_sums for part in parts])[:rows],
    )


def _round(rows: torch.Tensor, bits: int, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """The codes and their scales. A group's largest weight, with its sign, gets the least code.

    That uses all of the codes, and a search for the least squared error makes the model worse.
    """
    size = GROUP if bits == 4 else rows.shape[1]
    groups = F.pad(rows, (0, -rows.shape[1] % size)).unflatten(1, (-1, size))
    least = -(1 << (bits - 1))
    scales = (groups.gather(2, groups.abs().argmax(2, keepdim=True)) / least).to(dtype)
    codes = (groups / scales).nan_to_num_(0).round_().clamp_(least, -least - 1)
    return codes.to(torch.int8).flatten(1), scales.squeeze(2)


def quantize_for_xnnpack(model: Any, bits: int) -> None:
    """Changes the layers that the delegate can take. It needs positive scales and whole groups."""
    head, _ = _ends(model)
    dtype, groups = getattr(torch, f"int{bits}"), ao.PerGroup(GROUP) if bits == 4 else ao.PerAxis(0)

    def is_taken(layer: torch.nn.Module, _: str) -> bool:
        is_whole = isinstance(layer, torch.nn.Linear) and layer.in_features % GROUP == 0
        return is_whole and layer is not head

    ao.quantize_(model, ao.Int8DynamicActivationIntxWeightConfig(dtype, groups), is_taken)


def _ends(model: Any) -> tuple[Any, Any]:
    return model.get_output_embeddings(), model.get_input_embeddings()


def _store(constants: Constants, source: Node, role: Role, weight: DynamicWeight) -> list[Any]:
    """The fields of `weight`, with nodes for its tensors."""
    details = role is Role.COLUMNS, weight.bits
    return [
        constants.derive(name, [source], part.detach, details) if torch.is_tensor(part) else part
        for name, part in weight._asdict().items()
    ]


def _multiply(edit: Editor, node: Node, weight: list[Any]) -> None:
    layer: Any = layer_of(node, edit.constants.sources)
    if not layer.mirrored and (layer.bias is None or is_bias(layer.bias, node)):
        x, last = without_regrouping(layer.x, node)
        call = insert(node, linear_dynamic, x, *weight, *_ACTIVATIONS, layer.bias, *PLAIN.values())
        edit.replace(last, insert(node, operator.getitem, call, 0))


def _look_up(edit: Editor, node: Node, weight: list[Any]) -> None:
    table, indices = lookup_of(node)
    sizes = value(table).shape
    rows = insert(node, embedding_packed, indices, *weight[:5], *sizes, torch.float32)
    edit.replace(node, rows)
