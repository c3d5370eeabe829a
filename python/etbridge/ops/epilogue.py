"""What a packed layer or convolution does to its sums before it stores them."""

from collections.abc import Callable
from functools import partial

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


def finish(
    sums: torch.Tensor, residual: torch.Tensor | None, activation: str, parameters: list[float]
) -> torch.Tensor:
    """`activation(sums + residual)`, in float32."""
    sums = sums if residual is None else sums + residual.float()
    return _ACTIVATIONS[activation](sums, *torch.tensor(parameters, dtype=torch.float32).tolist())
