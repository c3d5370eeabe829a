"""Bicubic resizing. PyTorch decomposes its own operator even where it is asked to keep it."""

import torch
from torch._decomp.decompositions import upsample_compute_output_size
from torch._prims_common import suggest_memory_format

from .declare import declare_operator


def _empty_resized(
    x: torch.Tensor, sizes: list[int] | None, _: bool, factors: list[float] | None
) -> torch.Tensor:
    shape = [*x.shape[:2], *upsample_compute_output_size(x.shape, sizes, factors)]
    return torch.empty(shape, dtype=x.dtype, memory_format=suggest_memory_format(x))


@declare_operator(
    "etbridge::upsample_bicubic2d.out(Tensor self, SymInt[]? output_size, bool align_corners,"
    " float[]? scale_factors, *, Tensor(a!) out) -> Tensor(a!)",
    fake=_empty_resized,
)
def upsample_bicubic2d(
    x: torch.Tensor, sizes: list[int] | None, align_corners: bool, factors: list[float] | None
) -> torch.Tensor:
    resized: torch.Tensor = torch.ops.aten.upsample_bicubic2d.vec(x, sizes, align_corners, factors)
    return resized
