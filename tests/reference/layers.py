"""What the generators of products share. It writes no cases itself."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from casefile import Tolerance, tiled

REALS = (torch.float32, torch.float16, torch.bfloat16)

# The name and the parameters that an operator is given, and PyTorch's function.
Activation = tuple[str, list[float], Callable[[torch.Tensor], torch.Tensor]]
NO_ACTIVATION: Activation = ("none", [], lambda x: x)
RELU: Activation = ("clamp", [0.0, math.inf], F.relu)
ACTIVATIONS: list[Activation] = [
    NO_ACTIVATION,
    RELU,
    ("clamp", [0.0, 6.0], F.relu6),
    ("clamp", [-math.inf, -0.5], lambda x: x.clamp(max=-0.5)),
    ("clamp", [1.0, -1.0], lambda x: x.clamp(1.0, -1.0)),
    ("leaky_relu", [0.125], lambda x: F.leaky_relu(x, 0.125)),
    ("gelu", [], F.gelu),
    ("gelu_tanh", [], lambda x: F.gelu(x, approximate="tanh")),
    ("silu", [], F.silu),
    ("sigmoid", [], torch.sigmoid),
    ("tanh", [], torch.tanh),
    ("hardsigmoid", [], F.hardsigmoid),
    ("hardswish", [], F.hardswish),
]
# Names and parameters that are refused, and the argument that is blamed.
WRONG_ACTIVATIONS: list[tuple[str, list[float], str]] = [
    ("relu", [], "activation"),
    ("clamp", [0.0, math.nan], "activation"),
    ("clamp", [0.0], "parameters"),
    ("gelu", [1.0], "parameters"),
]
# For sums of a few fractions in f32.
ROUNDING = Tolerance(2e-6, 2e-6)


def panels(matrix: torch.Tensor) -> torch.Tensor:
    """The layout of docs/linear.md."""
    packed = torch.zeros((len(matrix) + 15) // 16, matrix.shape[1], 16, dtype=matrix.dtype)
    for row, values in enumerate(matrix):
        packed[row // 16, :, row % 16] = values
    return packed


def words(codes: torch.Tensor) -> torch.Tensor:
    packed = torch.zeros(len(codes), (codes.shape[1] + 7) // 8, dtype=torch.int64)
    for column, values in enumerate(codes.T):
        packed[:, column // 8] += (values.long() + 8) * 16 ** (column % 8)
    return packed.int()


def whole_numbers(dtype: torch.dtype, *sizes: int, period: int = 53) -> torch.Tensor:
    """Small enough for every order of summation to be exact."""
    return tiled(torch.randint(-7, 8, (period,)).float(), *sizes).to(dtype)
