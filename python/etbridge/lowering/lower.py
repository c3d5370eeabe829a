"""The whole way from an exported program to one that is ready to save."""

import importlib
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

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
from ..graph.methods import by_method
from ..graph.nodes import calls
from ..graph.rewrite import duplicate, editable
from ..passes.padding import ATEN_PADS
from ..passes.quantized import shared_tables
from ..passes.table import PASSES, Context, Stage, run_stage
from ..weights.uses import shared_roles
from ..weights.widening import warn_of_widening
from ..xnnpack.partitioner import partitioner_beside
from .arena import aligned
from .check import check, check_formats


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
    programs = by_method(exported_program)
    backends = _per_method("partitioners", partitioners, programs)
    transforms = _per_method("transform_passes", transform_passes, programs)
    _check_names("skip", skip, dict.fromkeys(each.name for each in PASSES))
    for method, program in programs.items():
        check_formats(program, method)
    programs = {method: editable(program) for method, program in programs.items()}
    state = _shared_state(programs.values())
    delegates = xnnpack or any(_is_xnnpack(each) for given in backends.values() for each in given)
    tied = shared_tables(programs.values())
    roles = shared_roles(programs.values(), state)
    last = {}
    for method, program in programs.items():
        others = not all(map(_is_xnnpack, backends[method]))
        whole = _kept_whole(backends[method], program)
        context = Context(delegates, others, whole, state, tied, roles)
        programs[method] = run_stage(Stage.ATEN, program, context, skip)
        transforms[method].append(_Stage(Stage.EDGE, context, skip))
        last[method] = [_Stage(Stage.PARTITIONED, context, skip)]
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
    return edge.transform(last).to_executorch(aligned(backend_config))


def edge_config() -> EdgeCompileConfig:
    """A configuration that keeps reflect and replicate padding whole and lets float8 through.

    It turns ExecuTorch's verifier off, so call `check` on the result.
    """
    return EdgeCompileConfig(preserve_ops=list(ATEN_PADS), _check_ir_validity=False)


class _Stage(ExportedProgramPassBase):
    """A stage of our passes, as one of ExecuTorch's."""

    def __init__(self, stage: Stage, context: Context, skip: Collection[str]) -> None:
        self._run = partial(run_stage, stage, context=context, skip=skip)

    def call(self, program: ExportedProgram) -> ExportedProgramPassResult:
        return ExportedProgramPassResult(self._run(program), True)


def _per_method(
    argument: str, given: Sequence[Any] | Mapping[str, Sequence[Any]], methods: Collection[str]
) -> dict[str, list[Any]]:
    lists = given if isinstance(given, Mapping) else dict.fromkeys(methods, given)
    _check_names(argument, lists, methods)
    return {method: list(lists.get(method, ())) for method in methods}


def _shared_state(programs: Collection[ExportedProgram]) -> set[str]:
    """The buffers that any of several methods updates. Another may read them, and not fold them."""
    if len(programs) == 1:
        return set()
    return {name for program in programs for name in updated_tensors(program)}


def _kept_whole(partitioners: Sequence[Partitioner], program: ExportedProgram) -> list[Any]:
    # A partitioner may leave notes on what it is shown.
    return [op for each in partitioners for op in each.ops_to_not_decompose(duplicate(program))[0]]


def _is_xnnpack(partitioner: Partitioner) -> bool:
    return isinstance(partitioner, XnnpackPartitioner)


def _check_names(argument: str, given: Collection[str], known: Collection[str]) -> None:
    if isinstance(given, str):
        raise TypeError(f"{argument}: expected a list of names, got the string {given!r}")
    for name in given:
        if name not in known:
            raise ValueError(f"{argument}: expected one of {', '.join(known)}, got {name!r}")
