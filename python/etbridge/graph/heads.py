"""Follows attention's keys or values back to where they are stored: before their heads were
repeated for grouped queries, and before they were cast from a narrower float."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node

from ..ops.schemas import FLOAT8
from .nodes import VIEWS, arguments, permutation, same_sizes, skip_copies, value
from .rewrite import insert

aten = torch.ops.aten


@dataclass(frozen=True)
class Operand:
    """`node.permute(order)`, whose last dimensions are heads, positions and width."""

    node: Node
    order: tuple[int, ...]

    @staticmethod
    def of(node: Node) -> "Operand":
        return Operand(node, tuple(range(value(node).dim())))

    @property
    def shape(self) -> list[Any]:
        return [value(self.node).shape[dim] for dim in self.order]

    def transposed(self) -> "Operand":
        return replace(self, order=(*self.order[:-2], self.order[-1], self.order[-2]))

    def forms(self) -> list["Operand"]:
        """What the kernel may read in this one's place, one for each number of heads, from the
        fewest to its own."""
        found = [self]
        earlier = self._earlier()
        while earlier:
            last = found[-1]
            if not same_sizes(earlier.shape, last.shape):
                found.append(earlier)
            elif earlier._cost() < last._cost():
                found[-1] = earlier
            earlier = earlier._earlier()
        return found[::-1]

    def build(self, before: Node) -> Node:
        if not self._is_permuted():
            return self.node
        return insert(before, aten.permute.default, self.node, list(self.order))

    def _is_permuted(self) -> bool:
        return list(self.order) != sorted(self.order)

    def _cost(self) -> tuple[int, bool]:
        return value(self.node).element_size(), self._is_permuted()

    def _earlier(self) -> "Operand | None":
        node = self.node
        if (source := skip_copies(node)) is not node:
            return replace(self, node=source)
        if dims := permutation(node):
            return Operand(arguments(node)["self"], tuple(dims[dim] for dim in self.order))
        if node.target == aten._to_copy.default:
            source = arguments(node)["self"]
            return replace(self, node=source) if _widens(value(source), value(node)) else None
        heads = _unrepeated(node, self.order[-3]) if len(self.order) > 2 else None
        return replace(self, node=heads) if heads else None


def _widens(before: torch.Tensor, after: torch.Tensor) -> bool:
    is_narrow = before.dtype in (*FLOAT8, torch.float16, torch.bfloat16)
    return is_narrow and after.is_floating_point() and before.element_size() < after.element_size()


def _unrepeated(node: Node, dim: int) -> Node | None:
    """x, if `node` is `x.repeat_interleave(n, dim)` in any spelling."""
    sizes = list(value(node).shape)
    if node.target == aten.repeat_interleave.self_int:
        given = arguments(node)
        along_dim = given["dim"] is not None and given["dim"] % len(sizes) == dim
        return given["self"] if along_dim else None
    if node.target in (aten.expand.default, aten.repeat.default):
        source: Node = arguments(node)["self"]
        one_head = [*sizes[:dim], 1, *sizes[dim + 1 :]]
        return source if same_sizes(value(source).shape, one_head) else None
    if node.target not in VIEWS:
        return None
    # [..., heads, ...] -> [..., heads, 1, ...] -> [..., heads, n, ...] -> [..., heads * n, ...]
    grouped = skip_copies(arguments(node)["self"])
    single = _unrepeated(grouped, dim + 1) if value(grouped).dim() == len(sizes) + 1 else None
    single = single and skip_copies(single)
    if single is None or single.target not in (*VIEWS, aten.unsqueeze.default):
        return None
    source = arguments(single)["self"]
    sizes[dim] = value(single).shape[dim]
    with_one = [*sizes[: dim + 1], 1, *sizes[dim + 1 :]]
    fits = same_sizes(value(source).shape, sizes) and same_sizes(value(single).shape, with_one)
    return source if fits else None
