"""Lower PyTorch models to ExecuTorch programs that call etbridge's kernels.

Importing the package declares the `etbridge::` operators and the out variants of the `torchao::`
ones, and teaches ExecuTorch's serializer the float8 formats that it lacks.
"""

from ._attention import fuse_attention
from ._caches import index_cache_writes, update_caches_in_place
from ._check import LoweringError, check
from ._convolutions import convolutions_to_linear, fuse_upsampling
from ._copies import order_views, remove_copies
from ._declare import declare_operator
from ._float8 import fuse_float8_linear
from ._folding import fold_constants
from ._gelu import fuse_gelu
from ._lower import edge_config, lower
from ._padding import keep_circular_padding
from ._runtime import Registration, register_kernels
from ._xnnpack import xnnpack_partitioner

__all__ = [
    "LoweringError",
    "Registration",
    "check",
    "convolutions_to_linear",
    "declare_operator",
    "edge_config",
    "fold_constants",
    "fuse_attention",
    "fuse_float8_linear",
    "fuse_gelu",
    "fuse_upsampling",
    "index_cache_writes",
    "keep_circular_padding",
    "lower",
    "order_views",
    "register_kernels",
    "remove_copies",
    "update_caches_in_place",
    "xnnpack_partitioner",
]
