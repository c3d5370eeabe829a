"""The operands of arithmetic in f32."""

import math
from typing import Any

import torch
from torch.fx import Node

from .constants import Constants
from .nodes import is_tensor, value


def is_float32(operand: Any) -> bool:
    return is_tensor(operand) and value(operand).dtype == torch.float32


def number_of(operand: Any, constants: Constants) -> float | None:
    """The operand as a finite number, if it is one or a constant of rank 0. A program cannot hold
    any other in a list, and the Edge dialect makes such constants of most numbers."""
    if isinstance(operand, Node):
        is_known = is_tensor(operand) and operand in constants.sources
        if not is_known or value(operand).dim() > 0 or constants.is_external(operand):
            return None
        operand = constants.get(operand).item()
    is_number = isinstance(operand, int | float) and math.isfinite(operand)
    return float(operand) if is_number else None
