"""The whole way from an exported program to one that is ready to save."""

import importlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from executorch.exir import (
    EdgeCompileConfig,
    ExecutorchBackendConfig,
    ExecutorchProgramManager,
    to_edge_transform_and_lower,
)
from executorch.exir.backend.partitioner import Partitioner
from torch.export import ExportedProgram

from ._check import check, check_formats
from ._float8 import fuse_float8_linear
from ._graph import calls
from ._padding import ATEN_PADS, keep_circular_padding
from ._xnnpack import xnnpack_partitioner

Pass = Callable[[ExportedProgram], ExportedProgram]


def _passes(xnnpack: bool) -> dict[str, Pass]:
    """The passes that come before partitioning, in order, by their public names."""
    return {
        "keep_circular_padding": keep_circular_padding,
        "fuse_float8_linear": fuse_float8_linear,
    }


def lower(
    exported_program: ExportedProgram | Mapping[str, ExportedProgram],
    xnnpack: bool = False,
    *,
    skip: Collection[str] = (),
    partitioners: Sequence[Partitioner] | Mapping[str, Sequence[Partitioner]] = (),
    transform_passes: Any = None,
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
    backends = _backends(partitioners, programs, xnnpack)
    passes = _passes(xnnpack)
    _check_names("skip", skip, passes)
    for method in programs:
        check_formats(programs[method], method)
        for name, run in passes.items():
            if name not in skip:
                programs[method] = run(programs[method])
    edge = to_edge_transform_and_lower(
        programs,
        transform_passes=transform_passes,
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
    return edge.to_executorch(backend_config)


def edge_config() -> EdgeCompileConfig:
    """A configuration that keeps reflect and replicate padding whole and lets float8 through.

    It turns ExecuTorch's verifier off, so call `check` on the result.
    """
    return EdgeCompileConfig(preserve_ops=list(ATEN_PADS), _check_ir_validity=False)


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


def _backends(
    given: Sequence[Partitioner] | Mapping[str, Sequence[Partitioner]],
    methods: Collection[str],
    xnnpack: bool,
) -> dict[str, list[Partitioner]]:
    by_method = given if isinstance(given, Mapping) else dict.fromkeys(methods, given)
    _check_names("partitioners", by_method, methods)
    last = [xnnpack_partitioner()] if xnnpack else []
    return {method: [*by_method.get(method, ()), *last] for method in methods}


def _check_names(argument: str, given: Collection[str], known: Collection[str]) -> None:
    if isinstance(given, str):
        raise TypeError(f"{argument}: expected a list of names, got the string {given!r}")
    for name in given:
        if name not in known:
            raise ValueError(f"{argument}: expected one of {', '.join(known)}, got {name!r}")
