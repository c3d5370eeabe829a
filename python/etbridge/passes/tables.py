"""Makes a table of each function from the codes of one tensor to other codes."""

from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node, map_arg

from ..graph.constants import Constants
from ..graph.converters import (
    coding_of,
    has_converters,
    is_dequantizer,
    is_quantizer,
    quantize,
    source_of,
)
from ..graph.nodes import is_tensor, same_sizes, value
from ..graph.patterns import Call, Editor, Rule, named
from ..graph.rewrite import insert
from ..graph.views import sets_order
from ..ops.codes import lookup_int8
from ..weights.affine import dequantized_constant
from .epilogues import ACTIVATIONS

aten = torch.ops.aten

# PyTorch does not tag all of these as pointwise.
_FUNCTIONS = {
    *ACTIVATIONS,
    aten.elu.default,
    aten.log_sigmoid.default,
    aten.mish.default,
    aten.prelu.default,
    aten.softplus.default,
}


class _Table(NamedTuple):
    """A tensor that is the `entries` at the bytes of `codes`."""

    codes: Node
    entries: torch.Tensor


def tabulate_functions(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with one `etbridge::lookup_int8` for whatever it computes elementwise from
    the codes of one tensor and then quantizes: an activation, or a change of scale. A table that
    changes nothing is left out, and one that only clamps becomes the range of the codes.

    It should come after `move_converters`. `state` is as for `fold_constants`.
    """
    if not has_converters(program):
        return program
    edit = Editor(program, state)
    tables: dict[Node, _Table] = {}
    for node in list(edit.program.graph.nodes):
        if is_quantizer(node) and (known := tables.get(source_of(node))):
            table = known._replace(entries=coding_of(node).encode(known.entries, value(node).dtype))
            codes = _look_up(edit, table, node)
            edit.replace(node, codes)
            tables[codes] = table
        elif is_dequantizer(node) and (codes := source_of(node)) not in edit.constants.sources:
            tables.setdefault(codes, _Table(codes, _every_code(value(codes).dtype)))
            tables[node] = tables[codes]._replace(entries=_evaluated(node, {codes: tables[codes]}))
        elif is_pointwise(node) and (known := _table_of(node, tables, edit.constants)):
            tables[node] = known
    edit.program.graph.eliminate_dead_code()
    lookup = Call(lookup_int8, named("codes").where(is_quantizer), named("table"))
    edit.apply([Rule(lookup, _narrow_range)])
    return edit.finish()


def is_pointwise(node: Node) -> bool:
    tags = getattr(node.target, "tags", ())
    is_random = torch.Tag.nondeterministic_seeded in tags
    return node.target in _FUNCTIONS or (torch.Tag.pointwise in tags and not is_random)


def _every_code(dtype: torch.dtype) -> torch.Tensor:
    return torch.arange(256).to(torch.uint8).view(dtype)


def _evaluated(node: Node, operands: dict[Node, _Table]) -> torch.Tensor:
    function: Any = node.target
    args, kwargs = map_arg((node.args, node.kwargs), lambda each: operands[each].entries)
    entries: torch.Tensor = function(*args, **kwargs)
    return entries


def _table_of(node: Node, tables: dict[Node, _Table], constants: Constants) -> _Table | None:
    """That of a pointwise call whose inputs are tables of the same codes, or single numbers."""
    operands = {each: tables[each] for each in node.all_input_nodes if each in tables}
    sources = {table.codes for table in operands.values()}
    if len(sources) != 1 or not is_tensor(node) or sets_order(node):
        return None
    (codes,), dtype = sources, value(node).dtype
    if dtype not in (torch.float32, torch.bool):
        return None
    if not same_sizes(value(node).shape, value(codes).shape):
        return None
    for other in set(node.all_input_nodes) - operands.keys():
        is_number = is_tensor(other) and same_sizes([value(other).numel()], [1])
        number = dequantized_constant(other, constants) if is_number else None
        if number is None or constants.is_external(other):
            return None
        operands[other] = _Table(codes, number.reshape(()))
    entries = _evaluated(node, operands)
    return _Table(codes, entries) if entries.dtype == dtype else None


def _look_up(edit: Editor, table: _Table, before: Node) -> Node:
    codes, entries = table
    if entries.dtype == value(codes).dtype and torch.equal(entries, _every_code(entries.dtype)):
        return codes
    stored = edit.constants.derive("table", [], entries.detach, (entries.dtype, entries.tolist()))
    return insert(before, lookup_int8, codes, stored)


def _narrow_range(edit: Editor, node: Node, codes: Node, table: Node) -> Node | None:
    coding, entries = coding_of(codes), edit.constants.get(table)
    if entries is None or entries.dtype != value(codes).dtype:
        return None
    possible = torch.arange(coding.min, coding.max + 1)
    found = entries[possible].long()
    if torch.equal(found, possible):
        return codes
    least, most = found[[0, -1]].tolist()
    is_clamp = least <= most and torch.equal(found, possible.clamp(least, most))
    if not is_clamp or len(codes.users) > 1:
        return None
    return quantize(node, source_of(codes), coding._replace(min=least, max=most), entries.dtype)
