"""XNNPACK's partitioner, made to take only what the delegate computes rightly."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS, LinearConfig
from executorch.backends.xnnpack.partition.config.gemm_configs import GEMMConfig
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.utils.quant_utils import is_dequant
from executorch.backends.xnnpack.utils.utils import is_param_node
from executorch.exir.backend.partitioner import Partitioner, PartitionResult
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.utils.source_matcher_utils import SourcePartition, get_source_partitions

from ..graph.constants import updated_tensors
from ..graph.nodes import graph_modules, operator_of, touches_float8, value
from ..passes.padding import ATEN_PADS
from .quantized import is_misread, mark_misread_weights

aten = torch.ops.aten


def xnnpack_partitioner(**options: Any) -> Partitioner:
    """An `XnnpackPartitioner(**options)` that keeps padding whole, and takes no float8 node and no
    layer of which the delegate would lose a part."""
    return partitioner_beside((), **options)


def partitioner_beside(state: Collection[str], **options: Any) -> Partitioner:
    """The same, for a method that may read buffers that another method updates."""
    configs = options.pop("configs", None) or ALL_PARTITIONER_CONFIGS
    return _Partitioner(configs=[_guarded(config, state) for config in configs], **options)


def delegate_takes(product: Any, program: ExportedProgram) -> bool:
    """Whether that partitioner would take this ATen node, as one quantized linear layer."""
    if product.target == aten.linear.default:
        return bool(_guarded(LinearConfig)().check_constraints(product, program))
    if product.target not in (aten.addmm.default, aten.mm.default):
        return False
    # It is decomposed already. The partitioner will rebuild it, if both operands are dequantized.
    rows, transposed = product.args[-2:]
    while rows.target == aten.view.default:
        rows = rows.args[0]
    return transposed.target == aten.permute.default and all(
        is_dequant(each) and not is_misread(each, product, program)
        for each in (rows, transposed.args[0])
    )


def _guarded(config: type, state: Collection[str] = ()) -> Any:
    return type(config.__name__, (_Guard, config), {"state": state})


class _Guard:
    """A mixin for a partitioner config. Stock checks a node's dtypes, but not those of the
    neighbours that it takes along, nor most of the arguments of either."""

    get_node_and_deps: Callable[[Node, ExportedProgram], list[Node]]
    state: Collection[str]

    def check_constraints(self, node: Node, program: ExportedProgram) -> bool:
        if not super().check_constraints(node, program):  # type: ignore[misc]
            return False
        taken = self.get_node_and_deps(node, program)
        if any(map(touches_float8, taken)) or _freezes(self.state, taken, program):
            return False
        if not isinstance(self, GEMMConfig):
            return not _widens_a_weight(node, program)
        return _is_plain_product(node) and not any(
            is_misread(each, node, program) for each in taken
        )


class _Partitioner(XnnpackPartitioner):
    def ops_to_not_decompose(
        self, program: ExportedProgram
    ) -> tuple[list[OpOverload], Callable[[Node], bool]]:
        mark_misread_weights(program)  # `partition` is shown no weight's data.
        # With a partitioner, ExecuTorch ignores `preserve_ops` and asks here. It asks again about
        # Edge operators, to see that they were delegated; those do not compare equal to ours.
        operators, is_supported = super().ops_to_not_decompose(program)
        return [*operators, *ATEN_PADS], lambda node: node.target in ATEN_PADS or is_supported(node)

    def partition(self, program: ExportedProgram) -> PartitionResult:
        _disown_altered_linears(program)
        return super().partition(program)


def _freezes(state: Collection[str], taken: list[Node], program: ExportedProgram) -> bool:
    """The delegate keeps its own copy of each buffer that this program does not update."""
    if not state:
        return False
    buffers = program.graph_signature.inputs_to_buffers
    read = {buffers.get(each.name) for node in taken for each in (node, *node.all_input_nodes)}
    return not read.isdisjoint(set(state) - updated_tensors(program))


def _widens_a_weight(node: Any, program: ExportedProgram) -> bool:
    """Alone in the delegate, a weight's dequantizer is as slow, and hidden from the warning."""
    return (
        is_dequant(node)
        and is_param_node(program, node.args[0])
        and any(operator_of(user) == aten.convolution.default for user in node.users)
    )


def _is_plain_product(node: Node) -> bool:
    """The delegate ignores the factors of an `addmm`, and reads its addend as one row."""
    if operator_of(node) != aten.addmm.default:
        return True
    addend: Any = node.args[0]
    return all(factor == 1 for factor in node.kwargs.values()) and (
        value(addend).shape == value(node).shape[1:]
    )


def _disown_altered_linears(program: ExportedProgram) -> None:
    """XNNPACK rebuilds all that came from one `Linear` as a plain product with the stored weight.
    That loses whatever else a tensor subclass or a hook computed there: a cast, a scale, a pruning
    mask. So the nodes of such a layer get a source of their own."""
    for module in graph_modules(program):
        sources = get_source_partitions(module.graph, [torch.nn.Linear, torch.nn.functional.linear])
        for layers in sources.values():
            for layer in layers:
                if not _is_plain_linear(layer):
                    for node in layer.nodes:
                        node.meta["source_fn_stack"] = [(node.name, node.target)]


def _is_plain_linear(layer: SourcePartition) -> bool:
    """Whether the layer is `view(addmm(bias, view(x), weight.T))`, or that without a bias. Either
    operand may be dequantized first."""
    products = [n for n in layer.nodes if operator_of(n) in (aten.mm.default, aten.addmm.default)]
    if len(products) != 1 or any(map(touches_float8, layer.nodes)):
        return False
    product: Any = products[0]
    *bias, rows, transposed = product.args
    if operator_of(transposed) != aten.permute_copy.default or transposed.args[1] != [1, 0]:
        return False

    def is_operand(node: Node) -> bool:
        return node not in layer.nodes or node.op != "call_function" or is_dequant(node)

    def source(node: Any) -> Any:
        while node in layer.nodes and operator_of(node) == aten.view_copy.default:
            node = node.args[0]
        return node

    results = [each for each in layer.output_nodes if each.op == "call_function"]
    results = [each for each in results if operator_of(each) != aten.sym_size.int]
    return (
        transposed in layer.nodes
        and all(map(is_operand, [*bias, source(rows), transposed.args[0]]))
        and [source(each) for each in results] == [product]
        and value(source(rows)).shape[:-1] == value(results[0]).shape[:-1]
    )
