"""Our pools: maxima with no indices, and means whose input ExecuTorch leaves in its layout."""

import torch
import torch.nn.functional as F
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .declare import declare_operator

aten = torch.ops.aten


@declare_operator(
    "etbridge::max_pool.out(Tensor self, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding,"
    " SymInt[] dilation, bool ceil_mode, *, Tensor(a!) out) -> Tensor(a!)"
)
def max_pool(
    x: torch.Tensor,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    ceil_mode: bool,
) -> torch.Tensor:
    pool = getattr(aten, f"max_pool{len(kernel_size)}d_with_indices")
    values: torch.Tensor = pool(x, kernel_size, stride, padding or 0, dilation or 1, ceil_mode)[0]
    return values


@declare_operator(
    "etbridge::adaptive_max_pool.out(Tensor self, SymInt[] output_size, *, Tensor(a!) out)"
    " -> Tensor(a!)"
)
def adaptive_max_pool(x: torch.Tensor, output_size: list[int]) -> torch.Tensor:
    pool = getattr(aten, f"adaptive_max_pool{len(output_size)}d")
    values: torch.Tensor = pool(x, output_size)[0]
    return values


@declare_operator(
    "etbridge::avg_pool.out(Tensor self, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding,"
    " bool ceil_mode, bool count_include_pad, int? divisor_override, *, Tensor(a!) out)"
    " -> Tensor(a!)"
)
def avg_pool(
    x: torch.Tensor, kernel_size: list[int], stride: list[int], padding: list[int], *rest: object
) -> torch.Tensor:
    if len(kernel_size) == 1:
        stride, padding = [1, *(stride or kernel_size)], [0, *(padding or [0])]
        rows: torch.Tensor = avg_pool(x.unsqueeze(-2), [1, *kernel_size], stride, padding, *rest)
        return rows.squeeze(-2)
    pool = getattr(F, f"avg_pool{len(kernel_size)}d")
    means: torch.Tensor = pool(x, kernel_size, stride, padding or 0, *rest)
    return means


@declare_operator(
    "etbridge::adaptive_avg_pool.out(Tensor self, SymInt[] output_size, *, Tensor(a!) out)"
    " -> Tensor(a!)"
)
def adaptive_avg_pool(x: torch.Tensor, output_size: list[int]) -> torch.Tensor:
    pools = aten.adaptive_avg_pool1d, aten._adaptive_avg_pool2d, aten._adaptive_avg_pool3d
    means: torch.Tensor = pools[len(output_size) - 1](x, output_size)
    # One pixel is in both orders, and the view that usually follows takes only the default one.
    is_global = all(statically_known_true(size == 1) for size in output_size)
    return means.clone(memory_format=torch.contiguous_format) if is_global else means
