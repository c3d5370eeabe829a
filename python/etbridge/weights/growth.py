"""Keeps the padding of panels from making a file much larger."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

# Any weight may grow by this share of it.
_FAIR = 1 / 8


class Offer(NamedTuple):
    """A weight of `size` bytes, whose packing adds `growth` to the file."""

    key: Hashable
    size: int
    growth: int


def affordable(offers: Iterable[Offer], spare: int) -> set[Hashable]:
    """The keys of the weights that grow little, and of the cheapest others, which together may add
    `spare` bytes."""
    chosen = set()
    for key, size, growth in sorted(offers, key=lambda offer: offer.growth):
        if growth <= _FAIR * size:
            chosen.add(key)
        elif growth <= spare:
            chosen.add(key)
            spare -= growth
    return chosen
