"""The whole way from an exported program to one that is ready to save."""

import importlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import (
    EdgeCompileConfig,
    ExecutorchBackendConfig,
    ExecutorchProgramManager,
    to_edge_transform_and_lower,
)
from executorch.exir.backend.partitioner import Partitioner
from executorch.exir.pass_base import ExportedProgramPassBase, ExportedProgramPassResult
from torch.export import ExportedProgram

from ..graph.constants import updated_tensors
from ..graph.nodes import calls
from ..graph.rewrite import duplicate, editable
from ..passes.attention import fuse_attention
from ..passes.caches import index_cache_writes, update_caches_in_place
from ..passes.convolutions import convolutions_to_linear, fuse_upsampling
from ..passes.copies import order_views, remove_copies
from ..passes.float8 import fuse_float8_linear
from ..passes.folding import fold_constants
from ..passes.gelu import fuse_gelu
from ..passes.padding import ATEN_PADS, keep_circular_padding
from ..passes.quantized import pack_quantized_weights, shared_tables
from ..weights.widening import warn_of_widening
from ..xnnpack.partitioner import partitioner_beside
from .check import check, check_formats

Pass = Callable[[ExportedProgram], ExportedProgram]


def _passes(
    xnnpack: bool, state: Collection[str], tied: Collection[torch.Tensor]
) -> dict[str, Pass]:
    """The passes that come before decomposition, in order, by their public names."""
    return {
        "keep_circular_padding": keep_circular_padding,
        "fuse_float8_linear": fuse_float8_linear,
        "pack_quantized_weights": partial(
            pack_quantized_weights, xnnpack=xnnpack, state=state, tied=tied
        ),
        "fuse_attention": partial(fuse_attention, state=state),
        "fuse_gelu": fuse_gelu,
        "index_cache_writes": index_cache_writes,
        "fold_constants": partial(fold_constants, state=state),
        "convolutions_to_linear": partial(convolutions_to_linear, state=state),
        "fuse_upsampling": partial(fuse_upsampling, state=state),
    }


def _edge_passes(state: Collection[str]) -> dict[str, Pass]:
    """Those that come after it, and before partitioning."""
    return {
        "remove_copies": remove_copies,
        "fold_constants": partial(fold_constants, state=state),
    }


_LAST_PASSES: dict[str, Pass] = {
    "order_views": order_views,
    "update_caches_in_place": update_caches_in_place,
}


def lower(
    exported_program: ExportedProgram | Mapping[str, ExportedProgram],
    xnnpack: bool = False,
    *,
    skip: Collection[str] = (),
    partitioners: Sequence[Partitioner] | Mapping[str, Sequence[Partitioner]] = (),
    transform_passes: Sequence[Any] | Mapping[str, Sequence[Any]] = (),
    constant_methods: Mapping[str, Any] | None = None,
    backend_config: ExecutorchBackendConfig | None = None,
) -> ExecutorchProgramManager:
    """Lowers the result of `torch.export.export`, or a dict of them by method name.

    Args:
        xnnpack: whether that delegate takes the nodes that it runs well.
        skip: the names of passes to leave out, such as "fuse_attention".
        partitioners: other backends, for all methods or by method. They choose before XNNPACK.
        transform_passes, constant_methods: as for `to_edge_transform_and_lower`.
        backend_config: as for `to_executorch`.

    Raises `LoweringError` for a node that cannot run. No argument is changed.
    """
    programs = _by_method(exported_program)
    backends = _per_method("partitioners", partitioners, programs)
    transforms = _per_method("transform_passes", transform_passes, programs)
    for method, program in programs.items():
        check_formats(program, method)
    state = _shared_state(programs.values())
    delegates = xnnpack or any(_is_xnnpack(each) for given in backends.values() for each in given)
    tied = shared_tables(programs.values())
    stages = _passes(delegates, state, tied), _edge_passes(state), _LAST_PASSES
    _check_names("skip", skip, stages[0] | stages[1] | stages[2])
    for method, program in programs.items():
        skipped = {*skip, *_left_to(backends[method], program)}
        if not delegates:
            skipped.add("fuse_upsampling")  # Our kernel multiplies the gaps of a stride too.
        programs[method] = _Stage(stages[0], skipped).run(program)
        transforms[method].append(_Stage(stages[1], skip))
        backends[method] += [partitioner_beside(state)] if xnnpack else []
    edge = to_edge_transform_and_lower(
        programs,
        transform_passes=transforms,
        partitioner=backends,
        constant_methods=None if constant_methods is None else dict(constant_methods),
        compile_config=edge_config(),
    )
    if any(
        getattr(node.target, "namespace", None) == "quantized_decomposed"
        for method in programs
        for node in calls(edge.exported_program(method))
    ):
        importlib.import_module("executorch.kernels.quantized")  # Declares their out variants.
    check(edge)
    warn_of_widening(edge)
    return edge.transform([_Stage(stages[2], skip)]).to_executorch(backend_config)


def edge_config() -> EdgeCompileConfig:
    """A configuration that keeps reflect and replicate padding whole and lets float8 through.

    It turns ExecuTorch's verifier off, so call `check` on the result.
    """
    return EdgeCompileConfig(preserve_ops=list(ATEN_PADS), _check_ir_validity=False)


class _Stage(ExportedProgramPassBase):
    """Some of our passes, as one of ExecuTorch's."""

    def __init__(self, passes: Mapping[str, Pass], skip: Collection[str]) -> None:
        self._passes = [each for name, each in passes.items() if name not in skip]

    def run(self, program: ExportedProgram) -> ExportedProgram:
        for each in self._passes:
            program = each(program)
        return program

    def call(self, program: ExportedProgram) -> ExportedProgramPassResult:
        return ExportedProgramPassResult(self.run(program), True)


def _by_method(
    given: ExportedProgram | Mapping[str, ExportedProgram],
) -> dict[str, ExportedProgram]:
    programs = dict(given) if isinstance(given, Mapping) else {"forward": given}
    for program in programs.values():
        if not isinstance(program, ExportedProgram):
            raise TypeError(
                f"expected the result of torch.export.export, got {type(program).__name__}"
            )
    return programs


def _per_method(
    argument: str, given: Sequence[Any] | Mapping[str, Sequence[Any]], methods: Collection[str]
) -> dict[str, list[Any]]:
    by_method = given if isinstance(given, Mapping) else dict.fromkeys(methods, given)
    _check_names(argument, by_method, methods)
    return {method: list(by_method.get(method, ())) for method in methods}


def _shared_state(programs: Collection[ExportedProgram]) -> set[str]:
    """The buffers that any of several methods updates. Another may read them, and not fold them."""
    if len(programs) == 1:
        return set()
    return {name for program in programs for name in updated_tensors(editable(program))}


def _left_to(partitioners: Sequence[Partitioner], program: ExportedProgram) -> list[str]:
    """The passes that would take from a backend what it asks for."""
    # A partitioner may leave notes on what it is shown.
    wanted = [
        op for each in partitioners for op in each.ops_to_not_decompose(duplicate(program))[0]
    ]
    left = []
    if torch.ops.aten.scaled_dot_product_attention.default in wanted:
        left.append("fuse_attention")
    # Which weights and convolutions another backend takes is not to be known beforehand.
    if not all(map(_is_xnnpack, partitioners)):
        left += ["pack_quantized_weights", "convolutions_to_linear", "fuse_upsampling"]
    return left


def _is_xnnpack(partitioner: Partitioner) -> bool:
    return isinstance(partitioner, XnnpackPartitioner)


def _check_names(argument: str, given: Collection[str], known: Collection[str]) -> None:
    if isinstance(given, str):
        raise TypeError(f"{argument}: expected a list of names, got the string {given!r}")
    for name in given:
        if name not in known:
            raise ValueError(f"{argument}: expected one of {', '.join(known)}, got {name!r}")
