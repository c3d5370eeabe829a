"""Operators that do the work of several in one pass over memory."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F

from .declare import declare_operator
from .epilogue import finish

MOST_INPUTS, MOST_NUMBERS, MOST_STEPS = 4, 8, 16

_BINARY = ("add", "sub", "mul", "div", "maximum", "minimum")
_UNARY = ("neg", "abs", "exp", "log", "sqrt", "rsqrt", "reciprocal", "sin", "cos", "tanh")
# A step's code in a stored program is its place here.
STEPS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(torch, name) for name in (*_BINARY, *_UNARY, "sigmoid", "erf")},
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}


@declare_operator(
    "etbridge::elementwise.out(Tensor[] inputs, float[] numbers, int[] steps, *, Tensor(a!) out)"
    " -> Tensor(a!)"
)
def elementwise(inputs: list[torch.Tensor], numbers: list[float], steps: list[int]) -> torch.Tensor:
    values = [*inputs, *(inputs[0].new_ones(()) * number for number in numbers)]
    functions = list(STEPS.values())
    for code, *places in zip(steps[::3], steps[1::3], steps[2::3], strict=True):
        operands = places if code < len(_BINARY) else places[:1]
        values.append(functions[code](*(values[place] for place in operands)))
    sizes = torch.broadcast_shapes(*(each.shape for each in inputs))
    return values[-1].expand(sizes).clone()


@declare_operator(
    "etbridge::normalize.out(Tensor input, str kind, int count, Tensor? weight, Tensor? bias,"
    " float eps, str activation, float[] parameters, *, Tensor(a!) out) -> Tensor(a!)",
    fake=lambda x, *_: torch.empty_like(x),
)
def normalize(
    x: torch.Tensor,
    kind: str,
    count: int,
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    eps: float,
    activation: str,
    parameters: list[float],
) -> torch.Tensor:
    if kind == "group":
        y = torch.group_norm(x, count, weight, bias, eps)
    elif kind == "layer":
        y = torch.layer_norm(x, x.shape[-count:], weight, bias, eps)
    else:
        y = torch.rms_norm(x, x.shape[-count:], weight, eps)
        y = y if bias is None else y + bias
    return torch.empty_like(x).copy_(finish(y, None, activation, parameters))
