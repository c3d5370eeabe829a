"""Teaches ExecuTorch's copies `channels_last_3d`, which its files and its kernels already have."""

from typing import Any

import torch
from executorch.exir import dim_order_utils
from executorch.exir.passes import dim_order_ops_registry, memory_format_ops_pass

_ORDER = [0, 2, 3, 4, 1]


def _memory_format(order: list[int] | None) -> Any:
    is_last = order is not None and list(order) == _ORDER
    return torch.channels_last_3d if is_last else dim_order_utils.get_memory_format(order)


def _dim_order(memory_format: torch.memory_format | None, rank: int) -> Any:
    is_last = memory_format == torch.channels_last_3d
    return list(_ORDER) if is_last else dim_order_utils.get_dim_order(memory_format, rank)


dim_order_ops_registry.get_memory_format = _memory_format
memory_format_ops_pass.get_memory_format = _memory_format
memory_format_ops_pass.get_dim_order = _dim_order
