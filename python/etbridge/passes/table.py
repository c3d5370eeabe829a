"""Every pass of `lower`, in order, with when it runs."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule

from ..lowering.progress import begin
from ..weights.uses import Roles
from ..xnnpack.layouts import order_layers, restore_orders
from .attention import fuse_attention
from .bicubic import keep_bicubic
from .boxes import index_prefixes, use_own_nms
from .branches import copy_branch_results
from .cache_writes import index_cache_writes
from .caches import update_caches_in_place
from .chains import fuse_chains
from .complex_numbers import split_complex
from .converters import move_converters
from .convolutions import pack_convolutions
from .copies import remove_copies
from .epilogues import fuse_epilogues
from .first_values import store_first_values
from .float8 import fuse_float8_linear
from .folding import fold_constants
from .fourier import plan_fourier, shorten_istft
from .gelu import fuse_gelu
from .images import permute_images
from .integers import use_integers
from .layouts import order_views
from .leftovers import pack_leftover_convolutions
from .linear import pack_linear_layers
from .normalize import fuse_norms
from .norms import group_instance_norms
from .orders import choose_layouts
from .padding import keep_circular_padding
from .patches import convolutions_to_linear
from .pools import keep_pools, use_own_pools
from .projections import merge_projections, split_projections
from .quantized import pack_quantized_weights
from .recurrent import fuse_recurrent
from .rotary import fuse_rotary
from .scales import fold_scales
from .scatters import widen_scatter_sums
from .searches import bisect_searches
from .shared_state import start_shared_state
from .strides import pin_strides
from .tables import tabulate_functions
from .winograd import use_winograd
from .write_backs import order_write_backs

_Program = TypeVar("_Program", ExportedProgram, GraphModule)


class Stage(Enum):
    ATEN = auto()  # Before decomposition.
    EDGE = auto()  # After it, and before partitioning.
    PARTITIONED = auto()  # On what no delegate took.
    SPECS = auto()  # On the graph module, just before its memory is planned.


@dataclass(frozen=True)
class Context:
    """What `lower` knows of a method. A pass gets each field that it has a parameter for.

    Attributes:
        xnnpack: whether that delegate follows.
        other_backend: whether another does. Which layers it takes is not to be known beforehand.
        kept_whole: the operators that a backend asks for as they are.
        state: the buffers that any method updates.
        shared: those that must not get their first value when the method is loaded.
        unstored: those and any others whose first value is not to be stored with them.
        tied: the quantized tables that several methods store.
        multiplied: those of them that a method multiplies as integers.
        roles: what the methods do with the float matrices that several of them store.
        methods: how many there are.
    """

    xnnpack: bool
    other_backend: bool
    kept_whole: Collection[Any]
    state: Collection[str]
    shared: Collection[str]
    unstored: Collection[str]
    tied: Collection[torch.Tensor]
    multiplied: Collection[torch.Tensor]
    roles: Roles
    methods: int


@dataclass(frozen=True)
class Pass:
    """A function from a program to another. `skip` knows it by the function's name."""

    function: Callable[..., Any]
    stage: Stage
    runs_if: Callable[[Context], bool] = lambda _: True

    @property
    def name(self) -> str:
        return self.function.__name__

    def __call__(self, program: _Program, context: Context) -> _Program:
        _, *options = inspect.signature(self.function).parameters
        given = {name: getattr(context, name) for name in options}
        result: _Program = self.function(program, **given)
        return result


def _no_other_backend(context: Context) -> bool:
    return not context.other_backend


def _attention_is_ours(context: Context) -> bool:
    return torch.ops.aten.scaled_dot_product_attention.default not in context.kept_whole


def _nms_is_ours(context: Context) -> bool:
    return "torchvision.nms.default" not in map(str, context.kept_whole)


def _no_backend(context: Context) -> bool:
    return not (context.xnnpack or context.other_backend)


def _weights_are_private(context: Context) -> bool:
    return _no_backend(context) and not context.roles


def _xnnpack(context: Context) -> bool:
    return context.xnnpack


def _only_xnnpack(context: Context) -> bool:
    return context.xnnpack and not context.other_backend


PASSES: Sequence[Pass] = (
    Pass(shorten_istft, Stage.ATEN),
    Pass(pin_strides, Stage.ATEN),
    Pass(order_write_backs, Stage.ATEN),
    Pass(start_shared_state, Stage.ATEN),
    Pass(widen_scatter_sums, Stage.ATEN),
    Pass(fuse_recurrent, Stage.ATEN),
    Pass(move_converters, Stage.ATEN, _no_backend),
    Pass(tabulate_functions, Stage.ATEN, _no_backend),
    Pass(use_integers, Stage.ATEN, _no_backend),
    Pass(keep_circular_padding, Stage.ATEN),
    Pass(keep_pools, Stage.ATEN, _no_other_backend),
    Pass(keep_bicubic, Stage.ATEN, _no_other_backend),
    Pass(use_own_nms, Stage.ATEN, _nms_is_ours),
    Pass(index_prefixes, Stage.ATEN),
    Pass(bisect_searches, Stage.ATEN, _no_other_backend),
    Pass(split_complex, Stage.ATEN),
    Pass(pack_quantized_weights, Stage.ATEN, _no_other_backend),
    Pass(fuse_float8_linear, Stage.ATEN),
    Pass(fuse_attention, Stage.ATEN, _attention_is_ours),
    Pass(fuse_rotary, Stage.ATEN, _no_other_backend),
    Pass(fuse_gelu, Stage.ATEN),
    Pass(group_instance_norms, Stage.ATEN, _no_backend),
    Pass(index_cache_writes, Stage.ATEN),
    Pass(fold_constants, Stage.ATEN),
    Pass(convolutions_to_linear, Stage.ATEN, _only_xnnpack),
    Pass(fold_scales, Stage.ATEN, _no_other_backend),
    Pass(pack_convolutions, Stage.ATEN, _no_other_backend),
    Pass(pack_linear_layers, Stage.ATEN, _no_backend),
    Pass(use_winograd, Stage.ATEN),
    Pass(split_projections, Stage.ATEN),
    Pass(fuse_epilogues, Stage.ATEN),
    # Another method, with more rows, would store the same weights apart.
    Pass(merge_projections, Stage.ATEN, _weights_are_private),
    # The fewer calls ExecuTorch has to trace, the sooner it is done.
    Pass(fuse_norms, Stage.ATEN, _no_backend),
    Pass(remove_copies, Stage.EDGE),
    Pass(fold_constants, Stage.EDGE),
    Pass(order_layers, Stage.EDGE, _xnnpack),
    Pass(pack_leftover_convolutions, Stage.PARTITIONED, _only_xnnpack),
    Pass(fuse_norms, Stage.PARTITIONED),
    Pass(fuse_chains, Stage.PARTITIONED),
    Pass(use_own_pools, Stage.PARTITIONED),
    Pass(plan_fourier, Stage.PARTITIONED),
    Pass(permute_images, Stage.PARTITIONED),
    Pass(order_views, Stage.PARTITIONED),
    Pass(restore_orders, Stage.PARTITIONED, _xnnpack),
    Pass(update_caches_in_place, Stage.PARTITIONED),
    Pass(order_write_backs, Stage.PARTITIONED),
    Pass(copy_branch_results, Stage.PARTITIONED),
    Pass(store_first_values, Stage.PARTITIONED),
    Pass(choose_layouts, Stage.SPECS),
)


def run_stage(stage: Stage, program: _Program, context: Context, skip: Collection[str]) -> _Program:
    for each in PASSES:
        if each.stage is stage and each.name not in skip and each.runs_if(context):
            begin(each.name)
            program = each(program, context)
    return program
