"""The layouts that the delegate can be handed, and the passes that see that it gets those.

The delegate tells a layout by the strides at export, and by the dim order when it runs. The two
agree for the default order, and for channels-last with several channels and several pixels.
"""

from typing import Any

import torch
from executorch.backends.xnnpack.utils.quant_utils import is_dequant, is_qparam, is_quant
from executorch.backends.xnnpack.xnnpack_preprocess import XnnpackBackend
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass, NodeMetadata, ProxyValue
from executorch.exir.passes import LegalizePortableDimOrderPass
from executorch.exir.program._program import _transform
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from ..graph.constants import updated_tensors
from ..graph.nodes import fake_mode, is_tensor, operator_of, value
from ..graph.orders import dim_order, is_channels_last, is_default
from ..graph.rewrite import duplicate, tidy

aten = torch.ops.aten

_COPY = ops.edge.dim_order_ops._to_dim_order_copy.default
# Most of these are kept whole for the delegate, which must then take them: some have no kernel.
_LAYERS = (
    aten._native_batch_norm_legit_no_training.default,
    aten.convolution.default,
    aten.elu.default,
    aten.hardswish.default,
    aten.linear.default,
    aten.max_pool2d.default,
    aten.prelu.default,
    aten.silu.default,
    aten.upsample_bilinear2d.vec,
)


def looks_channels_last(tensor: torch.Tensor) -> bool:
    """To the delegate, at export."""
    return (
        tensor.dim() == 4
        and tensor.is_contiguous(memory_format=torch.channels_last)
        and not tensor.is_contiguous()
    )


def can_cross(tensor: torch.Tensor) -> bool:
    """Whether the tensor may enter or leave the delegate."""
    return is_default(tensor) or (is_channels_last(tensor) and looks_channels_last(tensor))


def order_layers(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with the default order for the weights of its convolutions, and
    for the input of each layer that the delegate could not otherwise have."""
    if _has_one_order(program):
        return program
    program = duplicate(program)
    changing = updated_tensors(program)
    inputs = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(inputs, program.graph_signature.input_specs, strict=True):
        if spec.target and spec.target not in changing and _is_odd_weight(node):
            tensors = program.state_dict if spec.target in program.state_dict else program.constants
            tensors[spec.target] = weight = _in_default_order(tensors[spec.target])
            node.meta["val"] = fake_mode(program.graph).from_tensor(weight, static_shapes=True)
    return tidy(_transform(program, _OrderInputs()))


def restore_orders(program: ExportedProgram) -> ExportedProgram:
    """Returns the partitioned `program` with each input of the delegate in the dim order that it
    was partitioned with. A copy that is made for a kernel changes the order of all after it."""
    if _has_one_order(program):
        return program
    return tidy(_transform(duplicate(program), _RestoreOrders()))


def _has_one_order(program: ExportedProgram) -> bool:
    return all(is_default(value(node)) for node in program.graph.nodes if is_tensor(node))


def _is_odd_weight(node: Node) -> bool:
    readers = (
        operator_of(user) == aten.convolution.default or is_dequant(user) for user in node.users
    )
    return any(readers) and not is_default(value(node))


def _in_default_order(stored: Any) -> torch.Tensor:
    data: torch.Tensor = stored.detach().clone(memory_format=torch.contiguous_format)
    is_parameter = isinstance(stored, torch.nn.Parameter)
    return torch.nn.Parameter(data, stored.requires_grad) if is_parameter else data


class _OrderInputs(ExportPass):
    """It traces the program again, so that each change of strides reaches the calls after it."""

    def __init__(self) -> None:
        super().__init__()
        self._ordered: dict[Node, ProxyValue] = {}

    def call_operator(self, op: Any, args: Any, kwargs: Any, meta: NodeMetadata) -> ProxyValue:
        result = super().call_operator(op, args, kwargs, meta)
        call = result.node
        if is_quant(call) or is_dequant(call) or is_qparam(call):
            is_served = is_default(args[0].data)
        elif operator_of(call) in _LAYERS:
            is_served = all(map(can_cross, tree_leaves([args[0].data, result.data])))
        else:
            return result
        if is_served:
            return result
        if args[0].node not in self._ordered:
            self._ordered[args[0].node] = self._order(args[0])
        return super().call_operator(op, (self._ordered[args[0].node], *args[1:]), kwargs, meta)

    def _order(self, source: ProxyValue) -> ProxyValue:
        """Where the elements are in the right order already, a view does it at no cost."""
        sizes = [size if isinstance(size, int) else -1 for size in source.data.shape]
        if source.data.is_contiguous() and sizes.count(-1) <= 1 and 0 not in sizes:
            view = ops.edge.aten.view_copy.default
            return super().call_operator(view, (source, sizes), {}, NodeMetadata({}))
        order = {"dim_order": list(range(len(sizes)))}
        return super().call_operator(_COPY, (source,), order, NodeMetadata({}))


class _RestoreOrders(LegalizePortableDimOrderPass):
    """`to_executorch` will run the base pass, so its copies are made now."""

    def call_delegate(self, module: Any, args: Any, kwargs: Any, meta: NodeMetadata) -> ProxyValue:
        if module.backend_id == XnnpackBackend.__name__:
            inside = module.original_module
            names = inside.graph_signature.user_inputs
            inputs = [value(node) for node in inside.graph.nodes if node.name in names]
            args = tuple(self._restore(*pair) for pair in zip(args, inputs, strict=True))
        return super().call_delegate(module, args, kwargs, meta)

    def _restore(self, given: ProxyValue, expected: torch.Tensor) -> ProxyValue:
        order = dim_order(expected)
        if order == dim_order(given.data):
            return given
        return self.call_operator(_COPY, (given,), {"dim_order": order}, NodeMetadata({}))
