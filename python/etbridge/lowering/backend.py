"""The last step's configuration: which file each weight goes to, and where the state lies."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from executorch.exir import EdgeProgramManager, ExecutorchBackendConfig
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.tensor import TensorSpec
from torch._prims_common import make_contiguous_strides_for
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from ..graph.constants import FILE_TAG, as_bytes, is_literal, stored_inputs
from ..graph.methods import uses
from ..graph.nodes import annotate, annotation, is_tensor, value
from ..graph.orders import is_default
from ..ops.kernels import kernel_of, our_kernels
from .errors import LoweringError, SharedStateWarning
from .names import State

_DEFAULT_FILE = "_default_external_constant"
_STATE_ARENA = 2


def shares_by_name(config: ExecutorchBackendConfig) -> bool:
    return bool(getattr(config.memory_planning_pass, "share_mutable_buffers", False))


def note_files(program: ExportedProgram, state: State, config: ExecutorchBackendConfig) -> None:
    """Notes on each weight the file that `external_constants` chooses, before any pass can give it
    another name. "" is the program's own."""
    if choose := _file_chooser(config):
        for node, name in stored_inputs(program).items():
            if not is_literal(name):
                annotate(node, FILE_TAG, "" if name in state.updated else choose(node) or "")


def unplanned_state(config: ExecutorchBackendConfig, method: str) -> bool:
    """Whether the host brings the method's buffers itself."""
    planning = config.memory_planning_pass
    planning = planning.get(method) if isinstance(planning, dict) else planning
    return not getattr(planning, "alloc_mutable_buffers", True)


def mistaken_for_constants(
    programs: Mapping[str, ExportedProgram], state: State, config: ExecutorchBackendConfig
) -> set[str]:
    """The buffers whose first value ExecuTorch would store wrongly. It looks that of a buffer with
    a name up among the constants, and then reads another segment at that constant's place."""
    if not config.emit_mutable_buffer_names:
        return set()
    every = uses(programs)
    return {
        buffer.name
        for buffer in every
        if buffer.writes
        for other in every
        if other.name not in state.updated
        and other.tensor.nbytes == buffer.tensor.nbytes
        and as_bytes(other.tensor).equal(as_bytes(buffer.tensor))
    }


def refuse_frozen(edge: EdgeProgramManager, state: State, config: ExecutorchBackendConfig) -> None:
    """Raises `LoweringError` if a shared buffer would become a constant in some method."""
    if state.shared and config.do_quant_fusion_and_const_prop:
        raise LoweringError(
            f"cannot lower {min(state.shared)!r}: methods share it, and"
            " do_quant_fusion_and_const_prop would take it for a constant"
        )
    for method in sorted(edge.methods):
        for delegate in get_lowered_backend_modules(edge.exported_program(method).graph_module):
            if taken := state.shared & set(delegate.original_module.graph_signature.buffers):
                raise LoweringError(
                    f"cannot lower {min(taken)!r} of method {method!r}: methods share it, and"
                    f" {delegate.backend_id} would keep a copy of its own"
                )


def completed(
    config: ExecutorchBackendConfig, state: State, methods: Collection[str]
) -> ExecutorchBackendConfig:
    """`config`, with what the program needs in order to be right."""
    config = replace(config, to_out_var_pass=partial(_to_out_variants, config.to_out_var_pass))
    if choose := _file_chooser(config):
        config = replace(config, external_constants=partial(_file_of, choose))
    if len(methods) == 1 or not state.updated:
        return config
    if any(unplanned_state(config, method) for method in methods):
        return config
    given = config.memory_planning_pass
    if type(given) is not MemoryPlanningPass:
        if state.shared and not shares_by_name(config):
            raise LoweringError(
                f"cannot lower {min(state.shared)!r}: methods share it, which takes one"
                " MemoryPlanningPass(share_mutable_buffers=True) for all of them"
            )
        return config
    # Whoever asks for sharing knows of the host's part in it.
    insists = () if shares_by_name(config) else state.shared
    if insists:
        warnings.warn(
            f"methods share {len(insists)} buffer(s), such as {min(insists)!r}: in C++, make the"
            " Module with share_memory_arenas=true, or they fail to load",
            SharedStateWarning,
            stacklevel=3,
        )
    return replace(config, memory_planning_pass=_Planning(given, insists))


class _Planning(MemoryPlanningPass):
    """Puts all state in an arena of its own, which no other method's results can overwrite.

    A host that shares arenas gives each the largest size that any method asks for. Of the methods
    that use `shared`, only the first asks for room, so on any other host the rest fail to load.
    """

    def __init__(self, given: MemoryPlanningPass, shared: Collection[str]) -> None:
        super().__init__(
            given.memory_planning_algo,
            given.allow_lifetime_and_storage_overlap,
            given.alloc_graph_input,
            given.alloc_graph_output,
            share_mutable_buffers=True,
            alignment=given.alignment,
        )
        self._shared = shared

    def run_multimethod(self) -> None:
        super().run_multimethod()
        buffers = self.state.mutable_buffers, self.state.maybe_mutable_buffers
        shared = {
            id(spec) for each in buffers for name in self._shared for spec in each.get(name, ())
        }
        has_room = False
        for module in self.state.graph_modules:
            specs = [node.meta.get("spec") for node in module.graph.find_nodes(op="placeholder")]
            specs = [spec for spec in specs if getattr(spec, "mem_id", None) == _STATE_ARENA]
            sizes = module.meta["non_const_buffer_sizes"]
            if shared.isdisjoint(map(id, specs)):
                ends = (spec.mem_offset + spec.allocated_memory for spec in specs)
                sizes[_STATE_ARENA] = max(ends, default=0)
            elif has_room:
                sizes[_STATE_ARENA] = 0
            else:
                has_room = True


def _file_chooser(config: ExecutorchBackendConfig) -> Callable[[Node], str | None] | None:
    given = config.external_constants
    return given if callable(given) else (lambda _: _DEFAULT_FILE) if given else None


def _file_of(choose: Callable[[Node], str | None], node: Node) -> str | None:
    noted: str | None = annotation(node, FILE_TAG)
    return choose(node) if noted is None else noted or None


def _to_out_variants(to_out_variants: Any, module: GraphModule) -> Any:
    """Tracing gives the result of `nonzero` or of an FFT the strides that it has in PyTorch.
    Stock's kernels refuse those, or write by rows all the same."""
    graphs = (each.graph for each in module.modules() if isinstance(each, GraphModule))
    for node in (node for graph in graphs for node in graph.nodes if _writes_by_rows(node)):
        for spec in tree_leaves(node.meta.get("spec")):
            if isinstance(spec, TensorSpec) and list(spec.dim_order) != sorted(spec.dim_order):
                spec.dim_order = tuple(sorted(spec.dim_order))
                spec.stride = make_contiguous_strides_for(spec.shape)
    return to_out_variants(module)


def _writes_by_rows(node: Node) -> bool:
    """Whether a kernel of stock's may make a result of its own from row-major inputs. A host may
    keep its `nonzero` and FFTs beside ours."""
    kernel = kernel_of(node.target) or ""
    is_ours = kernel in our_kernels() and not kernel.startswith(("aten::nonzero", "aten::_fft"))
    if not kernel.startswith("aten::") or kernel.endswith("_") or is_ours:
        return False
    return all(is_default(value(each)) for each in filter(is_tensor, node.all_input_nodes))
