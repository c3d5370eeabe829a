"""Lower PyTorch models to ExecuTorch programs that call etbridge's kernels.

Importing the package declares the `etbridge::` operators and the out variants of the `torchao::`
ones, and teaches ExecuTorch's serializer the float8 formats that it lacks.
"""

from ._check import LoweringError, check
from ._declare import declare_operator
from ._float8 import fuse_float8_linear
from ._lower import edge_config, lower
from ._padding import keep_circular_padding
from ._runtime import Registration, register_kernels
from ._xnnpack import xnnpack_partitioner

__all__ = [
    "LoweringError",
    "Registration",
    "check",
    "declare_operator",
    "edge_config",
    "fuse_float8_linear",
    "keep_circular_padding",
    "lower",
    "register_kernels",
    "xnnpack_partitioner",
]
