"""Gives each kernel its tensors in a dim order that it reads rightly."""

import operator
from collections.abc import Collection

import torch
from executorch.exir.dialects._ops import ops
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from torch.export import ExportedProgram
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from ..graph.constants import Constants
from ..graph.nodes import calls, graph_modules, is_tensor, operator_of, same_sizes, value
from ..graph.orders import default_order, dim_order, is_channels_last, is_default
from ..graph.rewrite import duplicate, insert, tidy, trace
from ..ops.kernels import kernel_of, our_kernels

aten = torch.ops.aten

_OUR_NAMESPACES = ("etbridge", "torchao")
# Stock's kernels of these take an image that is channels-last, like its result.
_ON_IMAGES = (aten.convolution.default,)
# Stock's kernels of these, like those of its reductions, misread another order without a word.
_MISREADING = (aten.copy.default, aten.scatter.src, aten.scatter.value, aten.unsqueeze_copy.default)


def order_views(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns the Edge `program` with a copy into the default dim order before each call that would
    misread or refuse another order: a view, and most of stock's kernels.

    Results that were channels-last stay so. It must come after partitioning.
    `state` is as for `fold_constants`.
    """
    graphs = [module.graph for module in graph_modules(program)]
    if all(is_default(each) for graph in graphs for node in graph.nodes for each in _tensors(node)):
        return program
    program = duplicate(program)
    constants = Constants(program, state)
    # Without an operator of ours, the program may well run on stock's kernels alone.
    needs_ours = any(_namespace(node) in _OUR_NAMESPACES for node in calls(program))
    for module in graph_modules(program):
        _order(module.graph, constants, needs_ours)
    constants.drop_unused()
    return tidy(program)


def _order(graph: Graph, constants: Constants, needs_ours: bool) -> None:
    for node in list(graph.nodes):
        # Its strides are those of the memory as it lies now.
        is_strided = operator_of(node) == aten.as_strided_copy.default
        if is_strided and not is_default(value(x := _inputs(node)[0])):
            permute = ops.edge.aten.permute_copy.default
            node.update_arg(0, insert(node, permute, x, dim_order(value(x))))
    results = graph.output_node()
    last = [each for each in _inputs(results) if is_channels_last(value(each))]
    copies: dict[Node, Node] = {}
    changed: set[Node] = set()
    for node in list(graph.nodes):
        if not changed.isdisjoint(node.all_input_nodes) and _retrace(node):
            changed.add(node)
        if misread := _misread(node, needs_ours):
            for x in misread:
                if x not in copies:
                    copies[x] = _in_default_order(x, node, constants)
                node.replace_input_with(x, copies[x])
            if _retrace(node):
                changed.add(node)
    for x in _inputs(results):
        order = [0, *range(2, value(x).dim()), 1] if x in last else default_order(value(x))
        if dim_order(value(x)) != order:
            results.replace_input_with(x, _copy(x, results, order))


def _misread(node: Node, needs_ours: bool) -> list[Node]:
    """The inputs that the call cannot take in the order that they have."""
    target, odd = operator_of(node), [x for x in _inputs(node) if not is_default(value(x))]
    if not odd or not isinstance(node.target, EdgeOpOverload):
        return []
    if target == aten.view_copy.default:  # It runs as no kernel, unless it is returned.
        is_returned = any(user.op == "output" for user in node.users)
        return [x for x in odd if is_returned or not value(x).is_contiguous()]
    if target.namespace not in ("aten", "quantized_decomposed"):
        return []
    if kernel_of(node.target) not in our_kernels():
        return odd
    # A host may keep stock's kernels beside ours.
    if needs_ours and torch.Tag.reduction not in target.tags and target not in _MISREADING:
        return []
    result = _tensors(node)[0]
    if not is_channels_last(result):
        return odd
    if target in _ON_IMAGES and is_channels_last(value(_inputs(node)[0])):
        return [x for x in odd if not is_channels_last(value(x))]
    alike = all(
        same_sizes(x.shape, result.shape) and is_channels_last(x) for x in map(value, _inputs(node))
    )
    return [] if alike and torch.Tag.pointwise in target.tags else odd


def _in_default_order(x: Node, before: Node, constants: Constants) -> Node:
    if x.op == "placeholder" and x in constants.sources and len(x.users) == 1:
        return constants.derive("ordered", [x], lambda: constants.get(x))
    return _copy(x, before, default_order(value(x)))


def _copy(x: Node, before: Node, order: list[int]) -> Node:
    return insert(before, ops.edge.dim_order_ops._to_dim_order_copy.default, x, dim_order=order)


def _retrace(node: Node) -> bool:
    """Works out the call's result anew. Returns whether its dim order has changed."""
    if not (isinstance(node.target, EdgeOpOverload) or node.target is operator.getitem):
        return False
    before = _tensors(node)
    if not all(isinstance(size, int) or size.node.has_hint() for x in before for size in x.shape):
        return False  # A size that depends on data would become another unknown.
    trace(node)
    return [*map(dim_order, before)] != [*map(dim_order, _tensors(node))]


def _namespace(node: Node) -> str | None:
    return getattr(operator_of(node), "namespace", None)


def _inputs(node: Node) -> list[Node]:
    return list(filter(is_tensor, node.all_input_nodes))


def _tensors(node: Node) -> list[torch.Tensor]:
    return [each for each in tree_leaves(node.meta.get("val")) if isinstance(each, torch.Tensor)]
