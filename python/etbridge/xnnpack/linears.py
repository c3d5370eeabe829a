"""Linear layers that were decomposed before lowering, which the delegate puts together again."""

from typing import Any

import torch
from executorch.backends.xnnpack.utils.quant_utils import is_dequant
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.utils.source_matcher_utils import SourcePartition, get_source_partitions

from ..graph.nodes import graph_modules, operator_of, touches_float8, value

aten = torch.ops.aten


def disown_altered_linears(program: ExportedProgram) -> None:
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
