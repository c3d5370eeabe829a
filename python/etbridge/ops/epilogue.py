"""What a packed layer or convolution does to its sums before it stores them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

# By the names that stored programs have. Each takes its parameters after the sums.
_ACTIVATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "none": lambda sums: sums,
    "clamp": torch.clamp,
    "leaky_relu": F.leaky_relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
}
# The arguments of a layer after its bias, where it does nothing more.
PLAIN: dict[str, Any] = {"residual": None, "activation": "none", "parameters": [], "gate": None}


def finish(
    sums: torch.Tensor,
    residual: torch.Tensor | None,
    activation: str,
    parameters: list[float],
    gate: torch.Tensor | None = None,
) -> torch.Tensor:
    """`activation(sums + residual) * gate`, in float32."""
    sums = sums if residual is None else sums + residual.float()
    sums = _ACTIVATIONS[activation](sums, *torch.tensor(parameters, dtype=torch.float32).tolist())
    return sums if gate is None else sums * gate.float()
