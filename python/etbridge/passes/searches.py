"""Spells searches in sorted sequences as bisections, which our kernels run."""

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, is_tensor, value
from ..graph.patterns import Call, Editor, Rule, apply_rules
from ..graph.rewrite import cast, insert
from ..ops.sizes import largest

aten = torch.ops.aten

_SEARCHES = (
    aten.searchsorted.Tensor,
    aten.searchsorted.Scalar,
    aten.bucketize.Tensor,
    aten.bucketize.Scalar,
)
_LONGEST = 2**31 - 1


def bisect_searches(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with a few calls for each step of a `searchsorted` or a `bucketize`.

    They look where PyTorch does, so NaNs give its indices too. `program` is not changed.
    """
    return apply_rules(program, [Rule(Call(_SEARCHES), _bisect)])


def _bisect(edit: Editor, node: Node) -> Node:
    given = arguments(node)
    sequence, sought = given.get("sorted_sequence") or given["boundaries"], given["self"]
    if sorter := given.get("sorter"):
        sequence = insert(node, aten.gather.default, sequence, -1, sorter)
    if not is_tensor(sought):
        number = value(sought) if isinstance(sought, Node) else sought
        kind = torch.float64 if isinstance(number, float | torch.SymFloat) else torch.int64
        sought = insert(node, aten.scalar_tensor.default, sought, dtype=kind)
        dtype = torch.result_type(value(sequence), 0.0 if kind.is_floating_point else 0)
    else:
        # A single value promotes in one way with the sequence, and in another with an element.
        dtype = torch.result_type(value(sequence), value(sought))
    sought = cast(node, sought, dtype)
    is_past = aten.gt.Tensor if given["right"] or given.get("side") == "right" else aten.ge.Tensor
    low = insert(node, aten.zeros_like.default, sought, dtype=torch.int64)
    length = value(sequence).shape[-1]
    count = length if isinstance(length, int) else insert(node, aten.sym_size.int, sequence, -1)
    high = insert(node, aten.add.Tensor, low, count)
    # Once a search has ended, further steps look at `high` and leave it as it is.
    sequence = insert(node, aten.constant_pad_nd.default, sequence, [0, 1])
    for _ in range(int(min(largest(length), _LONGEST)).bit_length()):
        total = insert(node, aten.add.Tensor, low, high)
        middle = insert(node, aten.div.Tensor_mode, total, 2, rounding_mode="trunc")
        if value(sequence).dim() == 1:
            found = insert(node, aten.index.Tensor, sequence, [middle])
        else:
            found = insert(node, aten.gather.default, sequence, -1, middle)
        goes_left = insert(node, is_past, found, sought)
        high = insert(node, aten.where.self, goes_left, middle, high)
        after = insert(node, aten.add.Tensor, middle, 1)
        low = insert(node, aten.where.self, goes_left, low, after)
    return cast(node, high, value(node).dtype)
