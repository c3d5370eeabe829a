"""Quantizers and dequantizers, above all those of PT2E's 8-bit codes whose scale is fixed."""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..ops.codes import BYTES, LEAST_SCALE, MOST_SCALE, Coding
from .nodes import arguments, value
from .rewrite import insert

decomposed = torch.ops.quantized_decomposed

QUANTIZE = decomposed.quantize_per_tensor.default
DEQUANTIZE = decomposed.dequantize_per_tensor.default


def scales_and_zeros(converter: Node) -> tuple[Any, Any]:
    """Those of any quantizer or dequantizer, whatever its schema calls them."""
    given = arguments(converter)
    return given.get("scale", given.get("scales")), given.get(
        "zero_point", given.get("zero_points")
    )


def range_of(call: Node, dtype: torch.dtype = torch.int8) -> tuple[int, int]:
    """The least and the most code of any converter, or of a call that chooses scales for one."""
    given, bounds = arguments(call), torch.iinfo(dtype)
    least, most = given.get("quant_min"), given.get("quant_max")
    return bounds.min if least is None else least, bounds.max if most is None else most


def has_converters(program: ExportedProgram) -> bool:
    return bool(program.graph.find_nodes(op="call_function", target=QUANTIZE))


def coding_of(converter: Node) -> Coding:
    _, scale, *codes = arguments(converter).values()
    return Coding(float(scale) if isinstance(scale, int) else scale, *codes[:3])


def source_of(converter: Node) -> Node:
    source: Node = arguments(converter)["input"]
    return source


def is_quantizer(node: Any) -> bool:
    """Whether the node makes codes of f32, with numbers that our kernels take."""
    return getattr(node, "target", None) == QUANTIZE and _is_served(node, source_of(node), node)


def is_dequantizer(node: Any) -> bool:
    """As `is_quantizer`, for the way back."""
    return getattr(node, "target", None) == DEQUANTIZE and _is_served(node, node, source_of(node))


def quantizer_after(node: Node) -> Node | None:
    """The quantizer that alone reads `node`."""
    return next(filter(is_quantizer, node.users), None) if len(node.users) == 1 else None


def quantize(before: Node, x: Node, coding: Coding, dtype: torch.dtype) -> Node:
    return insert(before, QUANTIZE, x, *coding, dtype)


def _is_served(converter: Node, values: Node, codes: Node) -> bool:
    coding, dtype = coding_of(converter), value(codes).dtype
    if dtype not in BYTES or value(values).dtype != torch.float32:
        return False
    if any(isinstance(each, Node) for each in coding) or coding.min > coding.max:
        return False
    bounds = torch.iinfo(dtype)
    is_in_range = all(bounds.min <= code <= bounds.max for code in coding[1:])
    return is_in_range and LEAST_SCALE <= coding.scale <= MOST_SCALE
