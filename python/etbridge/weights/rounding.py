"""Recognises activations that are quantized with scales which each call chooses for itself."""

import operator
from typing import Any, NamedTuple, cast

import torch
from torch.fx import Node, map_arg

from ..graph.converters import range_of, scales_and_zeros
from ..graph.nodes import arguments, is_tensor, operator_of, same_sizes, value
from ..graph.patterns import Call, Editor, Pattern, Rule, named
from ..graph.rewrite import insert
from ..graph.views import RESHAPES
from ..ops.integer import Scheme
from .layers import regroups_rows

aten = torch.ops.aten
decomposed = torch.ops.quantized_decomposed
torchao = torch.ops.torchao

# For each way to choose scales, its quantizer and its dequantizer.
_CONVERTERS = {
    torchao.choose_qparams_affine.default: (
        torchao.quantize_affine.default,
        torchao.dequantize_affine.default,
    ),
    decomposed.choose_qparams.tensor: (
        decomposed.quantize_per_tensor.tensor,
        decomposed.dequantize_per_tensor.tensor,
    ),
    decomposed.choose_qparams_per_token_asymmetric.default: (
        decomposed.quantize_per_token.default,
        decomposed.dequantize_per_token.default,
    ),
}
_DEQUANTIZERS = {back: forth for forth, back in _CONVERTERS.values()}


class Rounding(NamedTuple):
    """A tensor that is `x`, quantized by a `scheme`, dequantized, and then given to `views` that
    keep its rows."""

    x: Node
    scheme: Scheme
    views: list[Node]

    def unrounded(self, before: Node) -> Node:
        """`x`, after the same views."""
        x = self.x
        for view in self.views:
            x = insert(before, view.target, x, *view.args[1:], **view.kwargs)
        return x


def rounding_of(node: Any) -> Rounding | None:
    node, views = _before_regrouping(node)
    if node.target not in _DEQUANTIZERS:
        return None
    quantizer = arguments(node)["input"]
    if quantizer.target != _DEQUANTIZERS[node.target] or _grid(quantizer) != _grid(node):
        return None
    if (scheme := _scheme(quantizer)) is None:
        return None
    x = arguments(quantizer)["input"]
    return Rounding(x, scheme, views) if value(x).dtype == value(node).dtype else None


def _before_regrouping(node: Any) -> tuple[Node, list[Node]]:
    views: list[Node] = []
    while regroups_rows(node):
        node, views = node.args[0], [node, *views]
    return node, views


def _grid(converter: Node) -> tuple[Any, ...]:
    """The scales, the zero points and the blocks of a quantizer or a dequantizer."""
    return *scales_and_zeros(converter), arguments(converter).get("block_size")


def _scheme(quantizer: Node) -> Scheme | None:
    """How a quantizer works, if its scales are chosen for its own input in a way that we have."""
    (scale, zero, blocks), dtype = _grid(quantizer), value(quantizer).dtype
    chooser: Any = next(iter(getattr(scale, "args", ())), None)
    if _CONVERTERS.get(operator_of(chooser), [None])[0] != quantizer.target:
        return None
    choice, x = arguments(chooser), arguments(quantizer)["input"]
    parts = [(getattr(each, "target", None), getattr(each, "args", None)) for each in (scale, zero)]
    if parts != [(operator.getitem, (chooser, index)) for index in (0, 1)]:
        return None
    if choice["input"] is not x or choice.get("block_size") != blocks or not value(x).dim():
        return None
    if dtype not in (torch.int8, torch.uint8) or choice.get("dtype", dtype) != dtype:
        return None
    least, most = range_of(quantizer, dtype)
    if choice.get("target_dtype", dtype) != dtype or range_of(chooser, dtype) != (least, most):
        return None
    if chooser.target == decomposed.choose_qparams.tensor:
        name, eps = "asymmetric_tensor", choice["eps"]
    elif blocks is None:
        name, eps = "asymmetric_row" * (dtype == torch.int8), torch.finfo(torch.float32).eps
    else:
        name = _torchaos_name(choice, value(x).shape)
        eps = torch.finfo(value(x).dtype).tiny if choice["eps"] is None else choice["eps"]
        # A narrower dtype would round the scales once more, or wrap the zero points.
        if value(scale).dtype not in (value(x).dtype, torch.float32):
            return None
        name += "_narrow" if name and value(scale).dtype != torch.float32 else ""
        if value(zero).dtype in (torch.int8, torch.uint8) and value(zero).dtype != dtype:
            return None
    shift = 128 * (dtype == torch.uint8)
    is_centred = least + most in (-1, 0)
    if not name or not least < most or not eps > 0 or (name.startswith("symm") and not is_centred):
        return None
    return Scheme(name, [int(least) - shift, int(most) - shift], eps)


def _torchaos_name(choice: dict[str, Any], sizes: torch.Size) -> str:
    """That of the scheme, or nothing."""
    mapping, blocks = choice["mapping_type"].lower(), map_arg(choice["block_size"], value)
    ones = [1] * (len(sizes) - 1)
    forms = {"row": [*ones, sizes[-1]], "tensor": sizes}
    forms |= {"32": [*ones, 32]} if mapping == "symmetric" else {}
    names = (f"{mapping}_{name}" for name, form in forms.items() if same_sizes(blocks, form))
    return next(names, "") if mapping in ("symmetric", "asymmetric") else ""


def _before_spreading(node: Any, _: Node) -> Node | None:
    """The scales or zero points of which `node` is a column, cast or not."""
    if not is_tensor(node) or value(node).dim() != 2 or not same_sizes(value(node).shape[1:], [1]):
        return None
    while node.target in (*RESHAPES, aten.expand.default, aten._to_copy.default):
        source = node.all_input_nodes[0]
        is_spread = node.target == aten.expand.default and not same_sizes(
            [value(source).numel()], [1]
        )
        if is_spread or value(node).element_size() < value(source).element_size():
            return None
        node = source
    return cast(Node, node)


def _dequantize_first(
    edit: Editor, node: Node, rows: Node, matrix: Node, scale: Node, **correction: Node
) -> Node | None:
    quantizer, views = _before_regrouping(rows)
    if quantizer.target != torchao.quantize_affine.default or not (scheme := _scheme(quantizer)):
        return None
    own_scale, zero, blocks = _grid(quantizer)
    x, codes = arguments(quantizer)["input"], edit.constants.get(matrix)
    if codes is None or own_scale is not scale or "32" in scheme.name:
        return None
    if correction:
        sums = edit.constants.get(correction["sums"])
        if correction["zero"] is not zero or sums is None:
            return None
        if not torch.equal(sums, codes.sum(0).to(sums.dtype)):
            return None
    elif not scheme.name.startswith("symmetric"):
        return None
    dtype = value(node).dtype
    if dtype != value(x).dtype:
        return None
    grid = blocks, scale, zero, value(quantizer).dtype, *scheme.range
    values = insert(node, torchao.dequantize_affine.default, quantizer, *grid, dtype)
    weight = insert(node, aten._to_copy.default, matrix, dtype=dtype)
    return insert(node, aten.mm.default, Rounding(values, scheme, views).unrounded(node), weight)


def _first_twin(edit: Editor, node: Node, x: Node) -> Node | None:
    twins = (user for user in x.users if (user.target, user.args) == (node.target, node.args))
    return min(twins)


def _cast(pattern: Pattern) -> Pattern:
    return Call(aten._to_copy.default, pattern) | pattern


_SCALE, _ZERO = (named(name).behind(_before_spreading) for name in ("scale", "zero"))
_COUNTS = Call(aten._int_mm.default, named("rows"), named("matrix"))
_SCALED = Call(aten.mul.Tensor, _cast(_COUNTS), _SCALE)
_OFFSETS = Call(aten.mul.Tensor, Call(aten.mul.Tensor, _ZERO, _SCALE), named("sums"))
# torchao multiplies int8 by int8 and scales the sums afterwards. These make that the product of
# dequantized rows, which `rounding_of` knows.
DEQUANTIZE_FIRST = (
    Rule(_SCALED, _dequantize_first),
    Rule(Call(aten._to_copy.default, _SCALED), _dequantize_first),
    Rule(Call(aten.sub.Tensor, _cast(_SCALED), _cast(_OFFSETS), 1), _dequantize_first),
    # It adds its bias in place, after which PyTorch traces a view anew for each reader.
    Rule(Call(aten.view.default, named("x")), _first_twin),
)
