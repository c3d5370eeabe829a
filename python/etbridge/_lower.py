"""The whole way from an exported program to one that is ready to save."""

import importlib
from collections.abc import Mapping

from executorch.exir import (
    EdgeCompileConfig,
    ExecutorchProgramManager,
    to_edge_transform_and_lower,
)
from torch.export import ExportedProgram

from ._check import check
from ._float8 import fuse_float8_linear
from ._graph import calls
from ._padding import ATEN_PADS, keep_circular_padding
from ._xnnpack import xnnpack_partitioner


def lower(
    exported_program: ExportedProgram | Mapping[str, ExportedProgram], xnnpack: bool = False
) -> ExecutorchProgramManager:
    """Lowers the result of `torch.export.export`, or a dict of them by method name.

    With `xnnpack`, that delegate takes the nodes it supports, and none that involves float8.
    Raises `LoweringError` for a node that cannot run. The argument is not changed.
    """
    given = exported_program
    programs = dict(given) if isinstance(given, Mapping) else {"forward": given}
    for name, program in programs.items():
        if not isinstance(program, ExportedProgram):
            raise TypeError(
                f"expected the result of torch.export.export, got {type(program).__name__}"
            )
        programs[name] = fuse_float8_linear(keep_circular_padding(program))
    edge = to_edge_transform_and_lower(
        programs,
        partitioner=[xnnpack_partitioner()] if xnnpack else [],
        compile_config=edge_config(),
    )
    if any(
        getattr(node.target, "namespace", None) == "quantized_decomposed"
        for name in programs
        for node in calls(edge.exported_program(name))
    ):
        importlib.import_module("executorch.kernels.quantized")  # Declares their out variants.
    check(edge)
    return edge.to_executorch()


def edge_config() -> EdgeCompileConfig:
    """A configuration that keeps reflect and replicate padding whole and lets float8 through.

    It turns ExecuTorch's verifier off, so call `check` on the result.
    """
    return EdgeCompileConfig(preserve_ops=list(ATEN_PADS), _check_ir_validity=False)
