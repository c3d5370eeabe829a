"""The bounds of dynamic sizes."""

import math
from typing import Any


def largest(size: Any) -> Any:
    """The most that a size can be. It may be infinite."""
    if isinstance(size, int):
        return size
    bound = size.node.shape_env.bound_sympy(size.node.expr).upper
    return int(bound) if bound.is_Integer else math.inf
