"""XNNPACK's partitioner, made to leave float8 and padding to etbridge."""

from collections.abc import Callable
from typing import Any

import torch
from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.backend.partitioner import Partitioner, PartitionResult
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.utils.source_matcher_utils import get_source_partitions

from ._graph import graph_modules, touches_float8
from ._padding import ATEN_PADS


def xnnpack_partitioner(**options: Any) -> Partitioner:
    """An `XnnpackPartitioner(**options)` that takes no float8 node and keeps padding whole."""
    configs = options.pop("configs", None) or ALL_PARTITIONER_CONFIGS
    guarded = [type(config.__name__, (_RefusesFloat8, config), {}) for config in configs]
    return _Partitioner(configs=guarded, **options)


class _RefusesFloat8:
    """A mixin for a partitioner config. Stock checks a node's dtypes, but not those of the
    neighbours that it takes along."""

    get_node_and_deps: Callable[[Node, ExportedProgram], list[Node]]

    def check_constraints(self, node: Node, program: ExportedProgram) -> bool:
        return super().check_constraints(node, program) and not any(  # type: ignore[misc]
            map(touches_float8, self.get_node_and_deps(node, program))
        )


class _Partitioner(XnnpackPartitioner):
    def ops_to_not_decompose(
        self, program: ExportedProgram
    ) -> tuple[list[OpOverload], Callable[[Node], bool]]:
        # With a partitioner, ExecuTorch ignores `preserve_ops` and asks here. It asks again about
        # Edge operators, to see that they were delegated; those do not compare equal to ours.
        operators, is_supported = super().ops_to_not_decompose(program)
        return [*operators, *ATEN_PADS], lambda node: node.target in ATEN_PADS or is_supported(node)

    def partition(self, program: ExportedProgram) -> PartitionResult:
        _disown_float8_linears(program)
        return super().partition(program)


def _disown_float8_linears(program: ExportedProgram) -> None:
    """XNNPACK rebuilds all that came from one `Linear` as a plain product with the stored weight,
    which loses a float8 weight's scale. So such nodes forget where they came from."""
    for module in graph_modules(program):
        sources = get_source_partitions(module.graph, [torch.nn.Linear, torch.nn.functional.linear])
        for layers in sources.values():
            for layer in layers:
                if any(map(touches_float8, layer.nodes)):
                    for node in layer.nodes:
                        for key in ("source_fn_stack", "torch_fn", "nn_module_stack"):
                            node.meta.pop(key, None)
