"""Packs the float weights of linear layers, so that no call has to."""

from collections.abc import Collection, Hashable
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import size_in_bytes
from ..graph.nodes import arguments, value
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..ops.epilogue import PLAIN
from ..ops.packed import PANEL, embedding_packed, float_format, linear_fused, to_panels
from ..weights.growth import Offer, affordable
from ..weights.layers import PRODUCT, is_bias, layer_of, without_regrouping
from ..weights.uses import Role, Roles, lookup_of, roles_of, uses

aten = torch.ops.aten

# The bytes that narrow layers, and weights that are needed in two forms, may add to a file.
_SPARE = 256 << 10


def pack_linear_layers(
    program: ExportedProgram, state: Collection[str] = (), roles: Roles | None = None
) -> ExportedProgram:
    """Returns `program` with each product by a stored matrix of f32, f16 or bf16 as one
    `etbridge::linear_fused`, unless that would make the file much larger.

    A table that is also a layer's weight is stored once. `state` is as for `fold_constants`, which
    should come first. `roles` is what other methods do with the same matrices.
    """
    edit = Editor(apply_rules(program, [_SPLIT_ADDMM], state), state)
    found = uses(edit.program, edit.constants)
    keys, known = roles_of(found.items(), edit.constants)
    for key in known:
        known[key].update((roles or {}).get(key, ()))
    chosen = _choose({key: stored for stored, key in keys.items()}, known)
    readers = {
        use.reader: (stored, use.role)
        for stored, key in keys.items()
        for use in found[stored]
        if use.role in chosen.get(key, ())
    }

    def pack(edit: Editor, node: Node) -> Node | None:
        if node not in readers:
            return None
        stored, role = readers[node]
        data = edit.constants.get(stored)
        matrix = data.T if role is Role.COLUMNS else data
        details = role is Role.COLUMNS, matrix.dtype, matrix.shape
        panels = edit.constants.derive("panels", [stored], lambda: to_panels(matrix), details)
        rewrite = _look_up if role is Role.TABLE else _multiply
        return rewrite(edit, node, panels, float_format(matrix))

    lookups = aten.embedding.default, aten.index_select.default
    edit.apply([Rule(Call((*PRODUCT.operators, *lookups)), pack)])
    return edit.finish()


def _choose(
    matrices: dict[Hashable, Node], roles: dict[Hashable, set[Role]]
) -> dict[Hashable, set[Role]]:
    """For each matrix that is to be packed, the roles that will read panels."""
    offers, readers = [], {}
    for key, stored in matrices.items():
        packed = roles[key] - {Role.PLAIN}
        if Role.ROWS not in packed or Role.PLAIN in roles[key]:
            packed -= {Role.TABLE}
        rows, columns = value(stored).shape
        elements = (Role.ROWS in packed) * (rows + -rows % PANEL) * columns
        elements += (Role.COLUMNS in packed) * (columns + -columns % PANEL) * rows
        freed = size_in_bytes(stored) * (packed == roles[key])
        if elements:
            growth = elements * value(stored).element_size() - freed
            offers.append(Offer(key, size_in_bytes(stored), growth))
            readers[key] = packed
    return {key: readers[key] for key in affordable(offers, _SPARE)}


def _multiply(edit: Editor, node: Node, panels: Node, sizes: list[int]) -> Node:
    layer: Any = layer_of(node, edit.constants.sources)
    bias = layer.bias if is_bias(layer.bias, node) else None
    x, last = layer.x, node
    if layer.mirrored:
        x = insert(node, aten.transpose.int, x, -1, -2)
    elif bias is layer.bias:
        x, last = without_regrouping(x, node)
    result = insert(node, linear_fused, x, panels, None, None, *sizes, bias, *PLAIN.values())
    if layer.mirrored:
        result = insert(node, aten.transpose.int, result, -1, -2)
    if bias is not layer.bias:
        result = insert(node, aten.add.Tensor, result, layer.bias)
    edit.replace(last, result)
    return node


def _look_up(edit: Editor, node: Node, panels: Node, sizes: list[int]) -> Node:
    one = edit.constants.derive("one", [], lambda: torch.ones(1))
    indices = lookup_of(node)[1]
    return insert(node, embedding_packed, indices, panels, one, None, *sizes, value(node).dtype)


def _split_addmm(edit: Editor, node: Node, x: Node, matrix: Node) -> Node | None:
    """Spells out an `addmm` that has factors, or whose matrix comes first."""
    addend, _, _, beta, alpha = arguments(node).values()
    is_stored = [each in edit.constants.sources for each in (x, matrix)]
    is_layer = is_stored[1] and (beta, alpha) == (1, 1)
    # In 16 bits, each step would round.
    if is_layer or not any(is_stored) or value(node).dtype != torch.float32:
        return None
    result = insert(node, aten.mm.default, x, matrix)
    if alpha != 1:
        result = insert(node, aten.mul.Tensor, result, alpha)
    return insert(node, aten.add.Tensor, result, addend, alpha=beta) if beta != 0 else result


_SPLIT_ADDMM = Rule(Call(aten.addmm.default, mat1=named("x"), mat2=named("matrix")), _split_addmm)
