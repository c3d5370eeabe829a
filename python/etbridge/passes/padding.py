"""Keeps each padding a single operator, where export would make it a dozen or two."""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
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
    return apply_rules(program, _RULES)


def _keep(edit: Editor, node: Node, x: Node, pad: list[Any]) -> Node:
    return insert(node, circular_pad, x, pad)


_RULES = (
    Rule(Call(aten.pad.default, named("x"), named("pad"), "circular"), _keep),
    Rule(Call(aten._pad_circular.default, named("x"), named("pad")), _keep),
)
