"""The whole way from an exported program to one that is ready to save."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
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
from torch.fx import GraphModule
from torch.fx.passes.infra.pass_base import PassBase

from ..graph.constants import updated_tensors
from ..graph.methods import by_method
from ..graph.rewrite import duplicate, editable
from ..passes.padding import ATEN_PADS
from ..passes.shared_state import mark_of
from ..passes.table import PASSES, Context, Stage, run_stage
from ..weights.tied import multiplied_tables, shared_tables
from ..weights.uses import shared_roles
from ..weights.widening import warn_of_widening
from ..xnnpack.partitioner import partitioner_beside
from .arena import aligned
from .backend import (
    completed,
    mistaken_for_constants,
    note_files,
    refuse_frozen,
    shares_by_name,
    unplanned_state,
)
from .bounds import keeping_bounds
from .check import check, check_formats
from .names import State, name_tensors
from .progress import begin, showing_progress


def lower(
    exported_program: ExportedProgram | Mapping[str, ExportedProgram],
    xnnpack: bool = False,
    *,
    skip: Collection[str] = (),
    partitioners: Sequence[Partitioner] | Mapping[str, Sequence[Partitioner]] = (),
    transform_passes: Sequence[Any] | Mapping[str, Sequence[Any]] = (),
    constant_methods: Mapping[str, Any] | None = None,
    backend_config: ExecutorchBackendConfig | None = None,
    generate_etrecord: bool = False,
    kernels: Collection[str] = (),
) -> ExecutorchProgramManager:
    """Lowers the result of `torch.export.export`, or a dict of them by method name.

    Args:
        xnnpack: whether that delegate takes the nodes that it runs well.
        skip: the names of passes to leave out, such as "fuse_attention".
        partitioners: other backends, for all methods or by method. They choose before XNNPACK.
        transform_passes, constant_methods, generate_etrecord: as for `to_edge_transform_and_lower`.
        backend_config: as for `to_executorch`.
        kernels: as for `check`.

    Raises `LoweringError` for what could not run, or would be wrong. No argument is changed.
    """
    programs = by_method(exported_program)
    backends = _per_method("partitioners", partitioners, programs)
    transforms = _per_method("transform_passes", transform_passes, programs)
    _check_names("skip", skip, dict.fromkeys(each.name for each in PASSES))
    for method, program in programs.items():
        check_formats(program, method)
    config = aligned(backend_config)
    with showing_progress(after_seconds=2), keeping_bounds(programs), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mutation on a buffer")  # Its first value is seen to.
        programs = {method: editable(program) for method, program in programs.items()}
        state = name_tensors(programs, shares_by_name(config))
        for program in programs.values():
            note_files(program, state, config)
        contexts = _contexts(programs, xnnpack, backends, state, config)
        for method, context in contexts.items():
            programs[method] = run_stage(Stage.ATEN, programs[method], context, skip)
            transforms[method].append(_Stage(Stage.EDGE, context, skip))
            backends[method] += [partitioner_beside(context.state)] if xnnpack else []
        begin("decomposing")
        edge = to_edge_transform_and_lower(
            programs,
            transform_passes=transforms,
            partitioner=backends,
            constant_methods=None if constant_methods is None else dict(constant_methods),
            compile_config=edge_config(),
            generate_etrecord=generate_etrecord,
        )
        begin("checking")
        check(edge, kernels)
        refuse_frozen(edge, state, config)
        last = {name: [_Stage(Stage.PARTITIONED, each, skip)] for name, each in contexts.items()}
        hooks = {name: _SpecsStage(config, name, each, skip) for name, each in contexts.items()}
        config = replace(completed(config, state, programs), sym_shape_eval_pass=hooks)
        edge = edge.transform(last)
        warn_of_widening(edge)
        begin("choosing kernels")
        return edge.to_executorch(config)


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


class _SpecsStage(PassBase):
    """Our last stage, and then the pass of `config` that gives dynamic sizes their bounds."""

    def __init__(
        self, config: ExecutorchBackendConfig, method: str, context: Context, skip: Collection[str]
    ) -> None:
        given, default = config.sym_shape_eval_pass, ExecutorchBackendConfig.sym_shape_eval_pass
        self._bound_sizes = given.get(method, default) if isinstance(given, dict) else given
        self._context, self._skip = context, skip

    def call(self, module: GraphModule) -> Any:
        module = run_stage(Stage.SPECS, module, self._context, self._skip)
        begin("planning memory and writing")
        return self._bound_sizes(module)


def _per_method(
    argument: str, given: Sequence[Any] | Mapping[str, Sequence[Any]], methods: Collection[str]
) -> dict[str, list[Any]]:
    lists = given if isinstance(given, Mapping) else dict.fromkeys(methods, given)
    _check_names(argument, lists, methods)
    return {method: list(lists.get(method, ())) for method in methods}


def _contexts(
    programs: Mapping[str, ExportedProgram],
    xnnpack: bool,
    backends: Mapping[str, Sequence[Partitioner]],
    state: State,
    config: ExecutorchBackendConfig,
) -> dict[str, Context]:
    delegates = xnnpack or any(_is_xnnpack(each) for given in backends.values() for each in given)
    tied = shared_tables(programs.values())
    multiplied = multiplied_tables(programs.values(), tied)
    shared = state.shared | mistaken_for_constants(programs, state, config)
    marks = set(map(mark_of, shared))
    changing = marks.union(*map(updated_tensors, programs.values())) if len(programs) > 1 else ()
    roles = shared_roles(programs.values(), changing)
    return {
        method: Context(
            xnnpack=delegates,
            other_backend=not all(map(_is_xnnpack, backends[method])),
            kept_whole=_kept_whole(backends[method], program),
            state=changing,
            shared=() if unplanned_state(config, method) else shared,
            unstored=state.updated if unplanned_state(config, method) else shared | marks,
            tied=tied,
            multiplied=multiplied,
            roles=roles,
            methods=len(programs),
        )
        for method, program in programs.items()
    }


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
