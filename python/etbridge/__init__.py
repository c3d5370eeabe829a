"""Lower PyTorch models to ExecuTorch programs that call etbridge's kernels.

Importing the package declares the `etbridge::` operators and the out variants of the `torchao::`
ones, and teaches ExecuTorch the float8 formats and the copies of volumes that it lacks.
"""

from .llm.lower import lower_llm
from .lowering.check import check
from .lowering.errors import LoweringError, SharedStateWarning
from .lowering.lower import edge_config, lower
from .lowering.report import MethodReport, Report, report
from .ops import integer as _integer  # noqa: F401
from .ops import volumes as _volumes  # noqa: F401
from .ops.declare import declare_operator
from .ops.packed import PackedWeight, pack_weight
from .passes.attention import fuse_attention
from .passes.bicubic import keep_bicubic
from .passes.boxes import index_prefixes, use_own_nms
from .passes.branches import copy_branch_results
from .passes.cache_writes import index_cache_writes
from .passes.caches import update_caches_in_place
from .passes.chains import fuse_chains
from .passes.complex_numbers import split_complex
from .passes.converters import move_converters
from .passes.convolutions import pack_convolutions
from .passes.copies import remove_copies
from .passes.epilogues import fuse_epilogues
from .passes.first_values import store_first_values
from .passes.float8 import fuse_float8_linear
from .passes.folding import fold_constants
from .passes.fourier import plan_fourier, shorten_istft
from .passes.gelu import fuse_gelu
from .passes.images import permute_images
from .passes.integers import use_integers
from .passes.layouts import order_views
from .passes.leftovers import pack_leftover_convolutions
from .passes.linear import pack_linear_layers
from .passes.normalize import fuse_norms
from .passes.norms import group_instance_norms
from .passes.padding import keep_circular_padding
from .passes.patches import convolutions_to_linear
from .passes.pools import keep_pools, use_own_pools
from .passes.projections import merge_projections, split_projections
from .passes.quantized import pack_quantized_weights
from .passes.recurrent import fuse_recurrent, keep_recurrent
from .passes.rotary import fuse_rotary
from .passes.scales import fold_scales
from .passes.scatters import widen_scatter_sums
from .passes.shared_state import start_shared_state
from .passes.strides import pin_strides
from .passes.tables import tabulate_functions
from .passes.winograd import use_winograd
from .passes.write_backs import order_write_backs
from .runtime.register import Registration, register_kernels
from .runtime.verify import VerificationError, verify
from .weights.widening import WideningWarning
from .xnnpack.layouts import order_layers, restore_orders
from .xnnpack.partitioner import xnnpack_partitioner

__all__ = [
    "LoweringError",
    "MethodReport",
    "PackedWeight",
    "Registration",
    "Report",
    "SharedStateWarning",
    "VerificationError",
    "WideningWarning",
    "check",
    "convolutions_to_linear",
    "copy_branch_results",
    "declare_operator",
    "edge_config",
    "fold_constants",
    "fold_scales",
    "fuse_attention",
    "fuse_chains",
    "fuse_epilogues",
    "fuse_float8_linear",
    "fuse_gelu",
    "fuse_norms",
    "fuse_recurrent",
    "fuse_rotary",
    "group_instance_norms",
    "index_cache_writes",
    "index_prefixes",
    "keep_bicubic",
    "keep_circular_padding",
    "keep_pools",
    "keep_recurrent",
    "lower",
    "lower_llm",
    "merge_projections",
    "move_converters",
    "order_layers",
    "order_views",
    "order_write_backs",
    "pack_convolutions",
    "pack_leftover_convolutions",
    "pack_linear_layers",
    "pack_quantized_weights",
    "pack_weight",
    "permute_images",
    "pin_strides",
    "plan_fourier",
    "register_kernels",
    "remove_copies",
    "report",
    "restore_orders",
    "shorten_istft",
    "split_complex",
    "split_projections",
    "start_shared_state",
    "store_first_values",
    "tabulate_functions",
    "update_caches_in_place",
    "use_integers",
    "use_own_nms",
    "use_own_pools",
    "use_winograd",
    "verify",
    "widen_scatter_sums",
    "xnnpack_partitioner",
]
