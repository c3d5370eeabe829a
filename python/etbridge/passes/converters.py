"""Takes views, pads, maxima and clamps out from between a dequantizer and a quantizer."""

import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.converters import (
    DEQUANTIZE,
    QUANTIZE,
    coding_of,
    has_converters,
    is_dequantizer,
    is_quantizer,
    quantize,
    source_of,
)
from ..graph.nodes import arguments, value
from ..graph.patterns import Editor
from ..graph.rewrite import insert
from ..graph.views import PERMUTATIONS, RESHAPES
from ..ops.codes import Coding
from ..weights.layers import layer_of
from .epilogues import ACTIVATIONS, activation_of
from .integers import READERS_OF_CODES
from .tables import is_pointwise

aten = torch.ops.aten

_RANKS = (1, 2, 3)
_FILLS = (aten.constant_pad_nd.default, aten.pad.default)
# Each element of their result is one of their first argument's, or the value that they fill with.
_MOVES = {
    *RESHAPES,
    *PERMUTATIONS,
    *_FILLS,
    *(getattr(aten, f"max_pool{rank}d").default for rank in _RANKS),
    *(getattr(aten, f"reflection_pad{rank}d").default for rank in _RANKS),
    *(getattr(aten, f"replication_pad{rank}d").default for rank in _RANKS),
    aten.cat.default,
    aten.expand.default,
    aten.flip.default,
    aten.pixel_shuffle.default,
    aten.pixel_unshuffle.default,
    aten.repeat.default,
    aten.stack.default,
    aten.upsample_nearest2d.vec,
}
# Likewise, but what they leave out is not worth quantizing.
_CUTS = {aten.index_select.default, aten.select.int, aten.slice.Tensor}
# Likewise, with several results. Those of a pool's that are no codes are its indices.
_SPLITS = {aten.split.Tensor, aten.split_with_sizes.default, aten.unbind.int}
_POOLS = {aten.max_pool2d_with_indices.default, aten.max_pool3d_with_indices.default}
_ALL = _MOVES | _CUTS | _SPLITS | _POOLS


def move_converters(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with each static dequantizer after the calls that only move its elements,
    and each quantizer before them, so that they move bytes. A clamp before a quantizer becomes its
    range. No result changes.

    `state` is as for `fold_constants`.
    """
    if not has_converters(program):
        return program
    edit = Editor(program, state)
    graph = edit.program.graph
    for node in _on_the_way_to_codes(list(graph.nodes)):
        if node.target in _ALL:
            _lower_dequantizers(edit, node)
    graph.eliminate_dead_code()
    for node in graph.find_nodes(op="call_function", target=QUANTIZE):
        if (
            not node._erased
            and is_quantizer(node)
            and source_of(node) not in edit.constants.sources
        ):
            _raise_quantizer(edit, node)
    return edit.finish()


def _on_the_way_to_codes(nodes: list[Node]) -> list[Node]:
    """Those whose result may yet be read as codes. Before any other reader, such as attention, a
    permutation of floats may well be free."""
    found: set[Node] = set()
    for node in reversed(nodes):
        for user in node.users:
            passes_on = user.target in (*_ALL, operator.getitem) or is_pointwise(user)
            reads_codes = is_quantizer(user) or user.target in READERS_OF_CODES or layer_of(user)
            if reads_codes or (passes_on and user in found):
                found.add(node)
    return sorted(found)


def _moved(move: Node) -> list[Node]:
    first = next(iter(arguments(move).values()))
    return [first] if isinstance(first, Node) else list(first)


def _on_codes(move: Node, codes: Sequence[Node], coding: Coding, before: Node) -> Node:
    args: list[Any] = list(move.args)
    args[0] = codes[0] if isinstance(args[0], Node) else list(codes)
    if (fill := _fill(move)) is None:
        return insert(before, move.target, *args, **move.kwargs)
    code = coding.encode(torch.tensor(fill), value(codes[0]).dtype).item()
    return insert(before, aten.constant_pad_nd.default, codes[0], arguments(move)["pad"], code)


def _fill(move: Node) -> float | None:
    given = arguments(move)
    is_constant = move.target in _FILLS and given.get("mode", "constant") == "constant"
    return float(given["value"] or 0) if is_constant else None


def _is_plain(move: Node) -> bool:
    return bool(move.args) and not isinstance(arguments(move).get("value"), Node)


def _lower_dequantizers(edit: Editor, move: Node) -> None:
    if not _is_plain(move) or not all(map(is_dequantizer, inputs := _moved(move))) or _fill(move):
        return
    codes, coding = [*map(source_of, inputs)], coding_of(inputs[0])
    dtype = value(codes[0]).dtype
    if {(*coding_of(x)[:2], value(source_of(x)).dtype) for x in inputs} != {(*coding[:2], dtype)}:
        return
    # Those of a weight are left for its layer to read.
    if all(each in edit.constants.sources for each in codes):
        return
    coding = coding._replace(min=torch.iinfo(dtype).min, max=torch.iinfo(dtype).max)
    moved = _on_codes(move, codes, coding, move)
    for old in list(move.users) if move.target in _SPLITS | _POOLS else [move]:
        new = moved if old is move else insert(old, operator.getitem, moved, old.args[1])
        if value(new).dtype == dtype:
            new = insert(old, DEQUANTIZE, new, *coding, dtype)
        edit.replace(old, new)


def _raise_quantizer(edit: Editor, node: Node) -> None:
    x, dtype = source_of(node), value(node).dtype
    for twin in [user for user in x.users if user is not node and is_quantizer(user)]:
        if twin > node and (coding_of(twin), value(twin).dtype) == (coding_of(node), dtype):
            edit.replace(twin, node)

    def codes_of(x: Node, coding: Coding) -> Node:
        if len(x.users) == 1 and x not in edit.constants.sources:
            found = activation_of(x) if x.target in ACTIVATIONS else None
            if found and found[0] == "clamp" and _all_f32(x.all_input_nodes[:1]):
                least, most = coding.encode(torch.tensor(found[1]), dtype).tolist()
                return codes_of(x.all_input_nodes[0], coding._replace(min=least, max=most))
            if x.target in _MOVES and _is_plain(x) and _all_f32(inputs := _moved(x)):
                return _on_codes(x, [codes_of(each, coding) for each in inputs], coding, node)
        return quantize(node, x, coding, dtype)

    edit.replace(node, codes_of(x, coding_of(node)))


def _all_f32(nodes: list[Node]) -> bool:
    return all(getattr(node.meta.get("val"), "dtype", None) == torch.float32 for node in nodes)
