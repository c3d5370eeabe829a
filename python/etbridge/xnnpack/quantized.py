"""Which quantized operands XNNPACK reads rightly.

Its partitioner takes nearly any. The delegate then drops a weight's zero points, quantizes
activations its own way whatever the model asks, or fails halfway through export.
"""

from typing import Any

import torch
from executorch.backends.xnnpack.utils.quant_utils import is_dequant, is_dynamic_qdq, is_per_token
from executorch.backends.xnnpack.utils.utils import get_param_tensor, is_param_node
from torch._subclasses import FakeTensor
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.converters import range_of, scales_and_zeros
from ..graph.nodes import annotate, annotation, arguments, calls, operator_of, value

aten = torch.ops.aten
torchao = torch.ops.torchao

# The delegate's 4-bit groups are multiples of this.
GROUP_STEP = 32
_MISREAD = "etbridge_misread_by_xnnpack"
_LARGEST_SCALE = "etbridge_largest_scale"


def is_misread(node: Node, product: Node, program: ExportedProgram) -> bool:
    """Whether the delegate would get `node` wrong, were it folded into `product`."""
    if not is_dequant(node):
        return False
    stored: Any = node.args[0]
    if not is_param_node(program, stored):
        if operator_of(node).namespace == "torchao":
            return unrounded(node) is None
        is_all_of_int8 = value(stored).dtype == torch.int8 and range_of(node) == (-128, 127)
        return is_dynamic_qdq(node) and not is_all_of_int8
    return not _has_served_form(node, product) or _has_unserved_values(node, program)


def mark_misread_weights(program: ExportedProgram) -> None:
    """Notes in the graph what can only be learnt from the weights' data."""
    for node in calls(program):
        if is_dequant(node) and is_param_node(program, node.args[0]):
            annotate(node, _MISREAD, _has_unserved_values(node, program))
            annotate(node, _LARGEST_SCALE, largest_scale(node, program))


def largest_scale(dequantize: Node, program: ExportedProgram) -> float:
    scales = _data(scales_and_zeros(dequantize)[0], program)
    return (
        float(annotation(dequantize, _LARGEST_SCALE) or 0)
        if scales is None
        else float(scales.max())
    )


def unrounded(node: Any) -> Node | None:
    """The activations that `node` holds, if it holds them rounded as the delegate rounds them: to
    int8, with a scale and a zero point chosen for each token."""
    if operator_of(node) != torchao.dequantize_affine.default or not is_per_token(node):
        return None
    back = arguments(node)
    if operator_of(back["input"]) != torchao.quantize_affine.default:
        return None
    forth = arguments(back["input"])
    chooser = next(iter(back["scale"].all_input_nodes), None)
    if chooser is None or operator_of(chooser) != torchao.choose_qparams_affine.default:
        return None
    choice = arguments(chooser)
    activations: Node = forth["input"]
    is_the_delegates = (
        all(back[name] == forth[name] for name in ("block_size", "scale", "zero_point"))
        and [getattr(back[name], "args", None) for name in ("scale", "zero_point")]
        == [(chooser, 0), (chooser, 1)]
        and (choice["input"], choice["block_size"]) == (activations, back["block_size"])
        and choice["mapping_type"] == "ASYMMETRIC"
        and choice["target_dtype"] == forth["output_dtype"] == torch.int8
        and range_of(chooser) == range_of(back["input"]) == (-128, 127)
        and value(activations).dtype == value(node).dtype
    )
    return activations if is_the_delegates else None


def are_served_scales(scales: torch.Tensor) -> bool:
    return bool((scales.isfinite() & (scales >= torch.finfo(scales.dtype).smallest_normal)).all())


def _has_served_form(dequantize: Node, product: Node) -> bool:
    """The delegate has int8 by tensor or by output channel, and int4 by channel or by group."""
    given = arguments(dequantize)
    stored = value(given["input"])
    scales, zeros = scales_and_zeros(dequantize)
    if stored.dtype == torch.int32:  # A bias.
        return True
    if operator_of(product) in (aten.addmm.default, aten.mm.default) and dequantize in product.args:
        return False  # It reads a quantized matrix only by rows, as a linear layer holds it.
    if "axis" in given:
        is_convolution = operator_of(product) == aten.convolution.default
        return bool(
            given["axis"] == (1 if is_convolution and product.args[6] else 0)
            and not (range_of(dequantize) == (-8, 7) and (is_convolution or stored.shape[1] % 2))
            and stored.dtype == torch.int8
            and isinstance(zeros, Node)
            and value(scales).dtype == torch.float32
        )
    if "block_size" not in given and "group_size" not in given:
        return stored.dtype == torch.int8 and not isinstance(scales, Node)
    *rows, group = given.get("block_size") or (1, given["group_size"])
    if rows != [1] or stored.dim() != 2 or stored.dtype != torch.int8 or zeros is None:
        return False
    if given["quant_min"] is None or given["quant_max"] is None:
        return False
    if range_of(dequantize) == (-8, 7):
        return bool(group % GROUP_STEP == 0)
    return bool(group == stored.shape[1] and value(scales).dtype == torch.float32)


def _has_unserved_values(dequantize: Node, program: ExportedProgram) -> bool:
    given = arguments(dequantize)
    if not is_param_node(program, given["input"]):
        return False
    scales, zeros = (_data(each, program) for each in scales_and_zeros(dequantize))
    return (
        bool(annotation(dequantize, _MISREAD))
        or (scales is not None and not are_served_scales(scales))
        or (zeros is not None and value(given["input"]).dtype == torch.int8 and bool(zeros.any()))
    )


def _data(argument: Any, program: ExportedProgram) -> torch.Tensor | None:
    if isinstance(argument, int | float):
        return torch.tensor(argument)
    if not isinstance(argument, Node) or not is_param_node(program, argument):
        return None
    data: torch.Tensor = get_param_tensor(program, argument)
    return None if isinstance(data, FakeTensor) else data
