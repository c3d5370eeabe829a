"""Where a program's tensors lie in memory."""

from dataclasses import replace

from executorch.exir import ExecutorchBackendConfig
from executorch.exir.passes import MemoryPlanningPass

# A vector that straddles two cache lines takes two loads.
_CACHE_LINE = 64


def aligned(config: ExecutorchBackendConfig | None) -> ExecutorchBackendConfig:
    """`config`, with constants and planned tensors on cache lines unless it chooses for them."""
    config = config or ExecutorchBackendConfig()
    if config.memory_planning_pass is ExecutorchBackendConfig.memory_planning_pass:
        config = replace(config, memory_planning_pass=MemoryPlanningPass(alignment=_CACHE_LINE))
    alignment = config.constant_tensor_alignment or _CACHE_LINE
    return replace(config, constant_tensor_alignment=alignment)
