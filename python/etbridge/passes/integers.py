"""Makes one integer operator of each call between static dequantizers and a quantizer."""

import math
import operator
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.converters import (
    DEQUANTIZE,
    coding_of,
    has_converters,
    is_dequantizer,
    quantizer_after,
    source_of,
)
from ..graph.nodes import arguments, value
from ..graph.patterns import Call, Editor, Rule, named
from ..graph.rewrite import insert
from ..graph.views import viewed
from ..ops.codes import (
    MOST_SCALE,
    MOST_TAPS,
    adaptive_avg_pool_int8,
    add_int8,
    avg_pool_int8,
    mul_int8,
)
from ..ops.integer import MOST_TERMS, Window, convolution_int8, linear_int8, pack_int8
from ..weights.affine import Affine, AffineReader, UnpackableError, dequantized_constant
from ..weights.convolutions import CONVOLUTION, any_convolution
from ..weights.layers import PRODUCT, is_bias, layer_of
from ..weights.steps import BATCH_NORM, Steps, steps_after
from ..weights.widening import origins

aten = torch.ops.aten

# Each with the number of dimensions that it pools.
_WINDOWS = {getattr(aten, f"avg_pool{rank}d").default: rank for rank in (1, 2, 3)}
_ADAPTIVE = {
    **{getattr(aten, f"adaptive_avg_pool{rank}d").default: rank for rank in (1, 2, 3)},
    **{getattr(aten, f"_adaptive_avg_pool{rank}d").default: rank for rank in (2, 3)},
}
# Besides linear layers and arithmetic, the calls that may come to read codes.
READERS_OF_CODES = {*CONVOLUTION.operators, *_WINDOWS, *_ADAPTIVE, BATCH_NORM, aten.mean.dim}


def use_integers(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with an operator from codes to codes for each linear layer, convolution,
    batch norm, sum, difference, product and mean that reads only dequantized tensors, and that only
    a quantizer reads. Each result is within one step of what it was.

    It should come after `tabulate_functions`. `state` is as for `fold_constants`.
    """
    if not has_converters(program):
        return program
    edit = Editor(program, state)
    layers = _Layers(edit)
    x, other = (named(name).where(is_dequantizer) for name in ("x", "other"))
    edit.apply(
        [
            Rule(CONVOLUTION, layers.convolve),
            Rule(PRODUCT, layers.multiply),
            Rule(Call(DEQUANTIZE), layers.scale_channels),
            Rule(Call((aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor), x, other), _combine),
            Rule(Call((*_WINDOWS, *_ADAPTIVE), x), _pool),
            Rule(Call(aten.mean.dim, x, named("dims"), dtype=None), _average),
        ]
    )
    return edit.finish()


class _Layers:
    def __init__(self, edit: Editor) -> None:
        self._edit, self._constants = edit, edit.constants
        self._origins = origins(edit.program)
        self._reader = AffineReader(edit.constants, self._origins)

    def multiply(self, edit: Editor, node: Node) -> Node | None:
        layer = layer_of(node, self._origins)
        if not layer or layer.mirrored or not (layer.bias is None or is_bias(layer.bias, node)):
            return None
        weight = self._weight(layer.matrix, transposed=not layer.by_output)
        if weight is None or weight.codes.shape[1] > MOST_TERMS or not is_dequantizer(layer.x):
            return None

        def call(before: Node, requantization: list[Any]) -> Node:
            stored = self._store([layer.matrix], pack_int8(weight.codes), layer.by_output)
            return _first(before, linear_int8, source_of(layer.x), *stored, *requantization)

        sources = layer.x, layer.matrix, layer.bias
        return self._replace(node, value(node).dim() - 1, weight.scales, sources, call)

    def convolve(self, edit: Editor, node: Node) -> Node | None:
        conv = any_convolution(node)
        if not conv or conv.filters.is_transposed or not is_dequantizer(x := conv.x):
            return None
        conv = replace(conv, x=source_of(x))
        padded = conv.with_its_padding(zero=coding_of(x).zero_point)
        conv = padded if padded.filters.padding_mode == "zeros" else conv
        window = Window(*(getattr(conv.filters, name) for name in Window._fields))
        weight = self._weight(conv.stored)
        if weight is None or not window.serves(weight.codes.shape) or conv.pads_too_much():
            return None

        def call(before: Node, requantization: list[Any]) -> Node:
            form = window.groups, window.lines(conv.inputs, len(weight.codes))
            stored = self._store([conv.stored], window.pack(weight.codes), form)
            codes = conv.ordered_input()
            codes = codes if conv.channel_dim else insert(before, aten.unsqueeze.default, codes, 0)
            out = _first(before, convolution_int8, codes, *stored, *window, *requantization)
            return out if conv.channel_dim else insert(before, aten.squeeze.dim, out, 0)

        sources = x, conv.stored, conv.bias
        return self._replace(node, conv.channel_dim, weight.scales, sources, call)

    def scale_channels(self, edit: Editor, node: Node) -> Node | None:
        """A batch norm that no layer took in is a depthwise convolution of one tap."""
        sizes, codes = value(node).shape, source_of(node)
        if not is_dequantizer(node) or codes in self._constants.sources or quantizer_after(node):
            return None
        if node.graph is not edit.program.graph:  # A branch cannot read a new constant.
            return None
        if not 2 <= len(sizes) <= 5 or not isinstance(sizes[1], int) or not sizes[1]:
            return None
        ones = [1] * max(len(sizes) - 2, 1)
        window = Window(ones, ones, [0, 0] * len(ones), ones, sizes[1])

        def call(before: Node, requantization: list[Any]) -> Node:
            stored = self._store([], window.pack(torch.ones(sizes[1], 1, *ones, dtype=torch.int8)))
            x = codes if len(sizes) > 2 else insert(before, aten.unsqueeze.default, codes, 2)
            out = _first(before, convolution_int8, x, *stored, *window, *requantization)
            return out if len(sizes) > 2 else insert(before, aten.squeeze.dim, out, 2)

        return self._replace(node, 1, torch.ones(1), (node, None, None), call)

    def _weight(self, node: Node, transposed: bool = False) -> Affine | None:
        """The weight in int8 with no zero points, if it has at most a scale for each output."""
        if node not in self._origins or not value(node).numel():
            return None
        try:
            weight = self._reader.read(node, torch.float32)
        except UnpackableError:
            return None
        return (weight.transposed() if transposed else weight).symmetric_by_row()

    def _replace(
        self,
        layer: Node,
        dim: int,
        scales: torch.Tensor,
        sources: tuple[Node, Node | None, Node | None],
        call: Callable[[Node, list[Any]], Node],
    ) -> Node | None:
        """Puts the `call` in the place of the quantizer after a layer whose outputs lie along
        `dim`, and of the scales and shifts between. `sources` are its input, weight and bias."""
        x, weight, bias = sources
        steps = steps_after(layer, dim, None, True, self._constants) or Steps.none(layer, dim)
        last = steps.calls[-1][0] if steps.calls else layer
        quantizer = quantizer_after(last)
        shift = 0 if bias is None else dequantized_constant(bias, self._constants)
        if not quantizer or shift is None or value(quantizer).dtype != value(source_of(x)).dtype:
            return None
        given, wanted = coding_of(x), coding_of(quantizer)
        factors = (scales.flatten() * steps.scale * (given.scale / wanted.scale)).float()
        terms = ((shift * steps.scale + steps.shift) / wanted.scale).float()
        if not torch.stack([factors, terms]).isfinite().all():
            return None
        read = [*filter(None, [weight, bias]), *steps.sources]
        stored = self._store(read, (factors, terms), (given, wanted, dim, steps.details))
        codes = call(quantizer, [*stored, given.zero_point, *wanted[1:]])
        for view in _views_between(layer, last):
            codes = insert(quantizer, view.target, codes, *view.args[1:], **view.kwargs)
        self._edit.replace(quantizer, codes)
        return layer

    def _store(
        self, sources: list[Node], tensors: tuple[torch.Tensor, ...], details: object = None
    ) -> list[Any]:
        return self._constants.derive_all("integer", sources, tensors, details)


def _first(before: Node, target: Any, *args: Any) -> Node:
    """The result of a call that has a workspace too."""
    return insert(before, operator.getitem, insert(before, target, *args), 0)


def _views_between(first: Node, last: Node) -> list[Node]:
    """Those among the calls that lead from one to the other, each the only reader of the last."""
    views = []
    while first is not last:
        first = next(user for user in first.users if user.users)
        views += [first] if viewed(first) else []
    return views


def _combine(edit: Editor, node: Node, x: Node, other: Node) -> Node | None:
    quantizer, factor = quantizer_after(node), arguments(node).get("alpha", 1)
    if not quantizer or isinstance(factor, Node):
        return None
    factor = -factor if node.target == aten.sub.Tensor else factor
    operands = [
        (source_of(each), coding_of(each).scale * times, coding_of(each).zero_point)
        for each, times in ((x, 1), (other, factor))
    ]
    # The out has the dtype of the first.
    first, second = sorted(
        operands, key=lambda each: value(each[0]).dtype != value(quantizer).dtype
    )
    if value(first[0]).dtype != value(quantizer).dtype or not abs(operands[1][1]) <= MOST_SCALE:
        return None
    target = mul_int8 if node.target == aten.mul.Tensor else add_int8
    numbers = *first[1:], *second[1:], *coding_of(quantizer)
    edit.replace(quantizer, insert(quantizer, target, first[0], second[0], *numbers))
    return node


def _means(node: Node, x: Node, pooled: Collection[Any]) -> tuple[Node, list[Any]] | None:
    """The quantizer of a mean of at most the `pooled` sizes, and the kernel's last arguments."""
    quantizer = quantizer_after(node)
    if not quantizer or value(quantizer).dtype != value(source_of(x)).dtype:
        return None
    if not statically_known_true(math.prod(pooled) <= MOST_TAPS) or 0 in map(_if_static, pooled):
        return None
    return quantizer, [*coding_of(x)[:2], *coding_of(quantizer)]


def _if_static(size: Any) -> int | None:
    return size if isinstance(size, int) else None


def _pool(edit: Editor, node: Node, x: Node) -> Node | None:
    rank = (_WINDOWS | _ADAPTIVE)[node.target]
    _, size, *window = arguments(node).values()
    if (found := _means(node, x, value(x).shape[-rank:])) is None:
        return None
    quantizer, numbers = found
    target = avg_pool_int8 if window else adaptive_avg_pool_int8
    window += [None] if window and rank == 1 else []  # That one has no `divisor_override`.
    size = list(size) * (rank // len(size))
    edit.replace(quantizer, insert(quantizer, target, source_of(x), size, *window, *numbers))
    return node


def _average(edit: Editor, node: Node, x: Node, dims: list[int] | None) -> Node | None:
    sizes = value(x).shape
    pooled = sorted(dim % len(sizes) for dim in dims or ()) if sizes else []
    kept = [dim for dim in range(len(sizes)) if dim not in pooled]
    if not (1 <= len(pooled) <= 3 and 1 <= len(kept) <= 3):
        return None
    if (found := _means(node, x, [sizes[dim] for dim in pooled])) is None:
        return None
    quantizer, numbers = found
    # Past two dimensions, each of those that are kept is one whose windows have one element.
    codes, order = source_of(x), [*kept, *pooled]
    output_size = [sizes[dim] for dim in kept[2:]] + [1] * len(pooled)
    if len(output_size) > 3 or None in map(_if_static, output_size):
        return None
    if order != sorted(order):
        codes = insert(quantizer, aten.permute.default, codes, order)
    codes = insert(quantizer, adaptive_avg_pool_int8, codes, output_size, *numbers)
    if not arguments(node)["keepdim"]:
        codes = insert(quantizer, aten.squeeze.dims, codes, [*range(len(kept), len(sizes))])
    elif order != sorted(order):
        codes = insert(quantizer, aten.permute.default, codes, [*map(order.index, sorted(order))])
    edit.replace(quantizer, codes)
    return node
