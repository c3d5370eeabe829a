"""The operators from 8-bit codes to codes that lie between the layers of a static model."""

from typing import Any, NamedTuple

import torch

from .declare import declare_operator
from .pools import adaptive_avg_pool, avg_pool

BYTES = (torch.int8, torch.uint8)
# The most elements of a window whose mean the kernel takes.
MOST_TAPS = 1 << 23
# The scales that the kernels take for a result. That of an input may be smaller, or negative.
LEAST_SCALE, MOST_SCALE = 1e-30, 1e15


class Coding(NamedTuple):
    """Codes from `min` to `max` that stand for `(code - zero_point) * scale`."""

    scale: float
    zero_point: int
    min: int
    max: int

    def encode(self, values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """As the kernels do it, to which NaN is zero."""
        steps = (values * (1 / self.scale)).round().nan_to_num()
        return (steps + self.zero_point).clamp(self.min, self.max).to(dtype)


def _decode(codes: torch.Tensor, scale: float, zero_point: int) -> torch.Tensor:
    return (codes.float() - zero_point) * scale


def _empty_entries(x: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x, dtype=table.dtype)


@declare_operator(
    "etbridge::lookup_int8.out(Tensor self, Tensor table, *, Tensor(a!) out) -> Tensor(a!)",
    fake=_empty_entries,
)
def lookup_int8(x: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    return _empty_entries(x, table).copy_(table[x.long()])


_RESULT = (
    "float out_scale, int out_zero_point, int quant_min, int quant_max, *, Tensor(a!) out)"
    " -> Tensor(a!)"
)
_OPERANDS = (
    "Tensor self, Tensor other, float scale, int zero_point, float other_scale,"
    " int other_zero_point"
)


@declare_operator(f"etbridge::add_int8.out({_OPERANDS}, {_RESULT}")
def add_int8(x: torch.Tensor, other: torch.Tensor, *numbers: Any) -> torch.Tensor:
    total = _decode(x, *numbers[:2]) + _decode(other, *numbers[2:4])
    return Coding(*numbers[4:]).encode(total, x.dtype)


@declare_operator(f"etbridge::mul_int8.out({_OPERANDS}, {_RESULT}")
def mul_int8(x: torch.Tensor, other: torch.Tensor, *numbers: Any) -> torch.Tensor:
    product = _decode(x, *numbers[:2]) * _decode(other, *numbers[2:4])
    return Coding(*numbers[4:]).encode(product, x.dtype)


@declare_operator(
    "etbridge::avg_pool_int8.out(Tensor self, SymInt[] kernel_size, SymInt[] stride,"
    " SymInt[] padding, bool ceil_mode, bool count_include_pad, int? divisor_override, float scale,"
    f" int zero_point, {_RESULT}"
)
def avg_pool_int8(x: torch.Tensor, *arguments: Any) -> torch.Tensor:
    means = avg_pool(_decode(x, *arguments[6:8]), *arguments[:6])
    return Coding(*arguments[8:]).encode(means, x.dtype)


@declare_operator(
    "etbridge::adaptive_avg_pool_int8.out(Tensor self, SymInt[] output_size, float scale,"
    f" int zero_point, {_RESULT}"
)
def adaptive_avg_pool_int8(x: torch.Tensor, output_size: list[int], *numbers: Any) -> torch.Tensor:
    means = adaptive_avg_pool(_decode(x, *numbers[:2]), output_size)
    return Coding(*numbers[2:]).encode(means, x.dtype)
