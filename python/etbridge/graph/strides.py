"""When two tensors of different sizes are the same bytes.

A layout is a dim order without the dimensions of size 1, whose place changes nothing.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from .nodes import same_sizes

Layout = tuple[int, ...]


def layout_of(sizes: Sequence[Any], order: Iterable[int]) -> Layout:
    return tuple(dim for dim in order if not same_sizes([sizes[dim]], [1]))


def is_row_major(layout: Layout) -> bool:
    return list(layout) == sorted(layout)


def channels_last(sizes: Sequence[Any]) -> Layout:
    return layout_of(sizes, _channels_last(len(sizes)))


def order_of(sizes: Sequence[Any], layout: Layout) -> list[int]:
    """A dim order that has this layout: if it can be, the default one, or else channels-last."""
    if is_row_major(layout):
        return list(range(len(sizes)))
    if layout == channels_last(sizes):
        return _channels_last(len(sizes))
    return [*(dim for dim in range(len(sizes)) if dim not in layout), *layout]


def reshaped(before: Sequence[Any], layout: Layout, after: Sequence[Any]) -> Layout | None:
    """The layout in which a reshape moves no element. There is none if it merges dimensions that
    are not neighbours in memory."""
    if is_row_major(layout):
        return layout_of(after, range(len(after)))
    places = {}
    for old, new in _blocks(before, after):
        start = layout.index(old[0])
        if layout[start : start + len(old)] != old:
            return None
        places[start] = new
    return tuple(dim for start in sorted(places) for dim in places[start])


def _blocks(before: Sequence[Any], after: Sequence[Any]) -> list[tuple[Layout, Layout]]:
    """The shortest runs of dimensions that a reshape turns into each other."""
    old, new = (layout_of(sizes, range(len(sizes))) for sizes in (before, after))
    cuts = [
        (i, j)
        for i, j in itertools.product(range(1, len(old)), range(1, len(new)))
        if same_sizes([math.prod(before[: old[i]])], [math.prod(after[: new[j]])])
    ]
    pairs = itertools.pairwise([(0, 0), *cuts, (len(old), len(new))])
    return [(old[i:k], new[j:m]) for (i, j), (k, m) in pairs]


def _channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1] if rank > 1 else list(range(rank))
