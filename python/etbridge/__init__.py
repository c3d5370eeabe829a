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
from ._packed import PackedWeight, pack_weight
from ._padding import keep_circular_padding
from ._quantized import pack_quantized_weights
from ._report import MethodReport, Report, report
from ._runtime import Registration, register_kernels
from ._widening import WideningWarning
from ._xnnpack import xnnpack_partitioner

__all__ = [
    "LoweringError",
    "MethodReport",
    "PackedWeight",
    "Registration",
    "Report",
    "WideningWarning",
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
    "pack_quantized_weights",
    "pack_weight",
    "register_kernels",
    "remove_copies",
    "report",
    "update_caches_in_place",
    "xnnpack_partitioner",
]
