"""Computes at export what depends only on weights."""

from collections.abc import Collection

import networkx
import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import Constants, size_in_bytes
from ..graph.nodes import forget_source, is_tensor, needs_own_memory, operator_of, value
from ..graph.rewrite import allow_any_strides, editable, tidy
from ..graph.views import sets_order

aten = torch.ops.aten

# A result of at most this many bytes is stored even if it is larger than what it is made from.
_SMALL = 4096


def fold_constants(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with what depends only on weights computed and stored.

    It leaves what would widen a weight, make the file larger or merge weights with different tags,
    and what depends on a buffer that `program` updates or that `state` names. It serves the ATen
    and the Edge dialect alike.
    """
    program = editable(program)
    constants = Constants(program, state)
    _merge_repeats(constants)
    nodes = [node for node in program.graph.nodes if node in constants.sources]
    chosen = _choose(_in_default_order(nodes), constants)
    stored = {
        node: constants.derive("folded", [node], data.detach)
        for node, data in constants.each(chosen)
    }
    for node, constant in stored.items():
        for user in node.replace_all_uses_with(constant):
            if operator_of(user) in (aten.mm.default, aten.addmm.default, aten.bmm.default):
                # XNNPACK would take the product for the `Linear` that it came from, and the
                # transposed weight for that layer's own.
                forget_source(user)
    if chosen:
        allow_any_strides(program.graph)
    constants.drop_unused()
    return tidy(program)


def _merge_repeats(constants: Constants) -> None:
    """Leaves one of each set of equal calls, so that a weight used many times is stored once."""
    first: dict[str, Node] = {}
    for node in list(constants.sources):
        if node.op == "call_function" and constants.sources[node] and not needs_own_memory(node):
            original = first.setdefault(repr((node.target, node.args, node.kwargs)), node)
            if original is not node:
                node.replace_all_uses_with(original)
                node.graph.erase_node(node)


def _in_default_order(nodes: list[Node]) -> set[Node]:
    """Those of the constant `nodes` that ExecuTorch would keep in the default dim order."""
    found: set[Node] = set()
    for node in nodes:
        if found.issuperset(node.all_input_nodes) and not sets_order(node):
            found.add(node)
    return found


def _choose(foldable: set[Node], constants: Constants) -> set[Node]:
    """The nodes to store: the last foldable ones that do not make the file larger.

    repeat:
        walk back from what runs anyway, and stop at each node that may be stored
        group the large ones among those by the weights that they share
        in each group that outweighs the weights that it frees, refuse those of the largest size
    """
    storable = {node for node in foldable if _is_storable(node, constants)}
    needed = [node for node in foldable if any(user not in foldable for user in node.users)]
    while True:
        reached, pending = set(), list(needed)
        while pending:
            if (node := pending.pop()) not in reached:
                reached.add(node)
                pending += () if node in storable else node.all_input_nodes
        chosen = reached & storable
        large = [node for node in sorted(chosen) if size_in_bytes(node) > _SMALL]
        refused = {
            node
            for results, weights in _groups(large, constants)
            if sum(map(size_in_bytes, results)) > sum(map(size_in_bytes, weights - reached))
            for node in _largest(results)
        }
        if not refused:
            return chosen
        storable -= refused


def _largest(nodes: list[Node]) -> list[Node]:
    most = max(map(size_in_bytes, nodes))
    return [node for node in nodes if size_in_bytes(node) == most]


def _is_storable(node: Node, constants: Constants) -> bool:
    if node.op != "call_function" or not is_tensor(node) or needs_own_memory(node):
        return False
    result = value(node)
    return constants.may_merge(node) and not any(
        weight.element_size() < result.element_size() and 1 < weight.numel() <= result.numel()
        for weight in map(value, constants.sources[node])
    )


def _groups(nodes: list[Node], constants: Constants) -> list[tuple[list[Node], set[Node]]]:
    """Splits `nodes` so that no two groups are made from the same large weight."""
    sharing = networkx.utils.UnionFind(nodes)
    for node in nodes:
        sharing.union(node, *(w for w in constants.sources[node] if size_in_bytes(w) > _SMALL))
    groups = ([node for node in each if node.op != "placeholder"] for each in sharing.to_sets())
    return [(each, {w for node in each for w in constants.sources[node]}) for each in groups]
