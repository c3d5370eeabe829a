"""Keeps bicubic resizing one operator. PyTorch would make it sixteen lookups and their sums."""

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments
from ..graph.patterns import Call, Editor, Rule, apply_rules
from ..graph.rewrite import insert
from ..ops.bicubic import upsample_bicubic2d

aten = torch.ops.aten


def keep_bicubic(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with `etbridge::upsample_bicubic2d` for each bicubic resizing that is not
    antialiased. It must come before any decomposition. `program` is not changed."""
    return apply_rules(program, [Rule(Call(aten.upsample_bicubic2d.vec), _keep)])


def _keep(edit: Editor, node: Node) -> Node:
    return insert(node, upsample_bicubic2d, *arguments(node).values())
