"""The order in which a tensor's dimensions lie in memory, as ExecuTorch will plan it."""

import torch
from executorch.exir.tensor import dim_order_from_stride


def dim_order(tensor: torch.Tensor) -> list[int]:
    return list(dim_order_from_stride(tensor.stride(), tuple(tensor.shape)))


def default_order(tensor: torch.Tensor) -> list[int]:
    return list(range(tensor.dim()))


def is_default(tensor: torch.Tensor) -> bool:
    return dim_order(tensor) == default_order(tensor)


def is_channels_last(tensor: torch.Tensor) -> bool:
    return tensor.dim() in (4, 5) and dim_order(tensor) == [0, *range(2, tensor.dim()), 1]
