"""Reads a computed weight back to `(codes - zeros) * scales`, however the graph spells that."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.fx import Node, map_arg

from ..graph.constants import Constants
from ..graph.converters import scales_and_zeros
from ..graph.nodes import arguments, operator_of, value
from ..graph.views import PERMUTATIONS, RESHAPES
from ..ops.packed import PackedWeight, pack_weight
from ..ops.schemas import FLOAT8
from .widening import CODE_DTYPES, Origin

aten = torch.ops.aten
decomposed = torch.ops.quantized_decomposed
torchao = torch.ops.torchao

_PARTS = (aten.select.int, aten.slice.Tensor)
_DEQUANTIZERS = (
    decomposed.dequantize_per_channel.default,
    decomposed.dequantize_per_channel_group.default,
    decomposed.dequantize_per_tensor.default,
    decomposed.dequantize_per_tensor.tensor,
    decomposed.dequantize_per_token.default,
    torchao.dequantize_affine.default,
    torchao.dequantize_affine_float8_non_decomposed.default,
)


class UnpackableError(Exception):
    """Why a quantized weight must stay as it is, in words for the user."""


@dataclass(frozen=True)
class Affine:
    """The tensor `(codes - zeros) * scales`.

    `zeros` and `scales` are float32 tables of the codes' rank, with an element for each of the
    largest equal blocks over which they do not change.
    """

    codes: torch.Tensor
    scales: torch.Tensor
    zeros: torch.Tensor

    def transposed(self) -> "Affine":
        return Affine(self.codes.T, self.scales.T, self.zeros.T)

    def times(self, factors: torch.Tensor) -> "Affine":
        return replace(self, scales=_combine(torch.mul, self.scales, factors))

    def minus(self, terms: torch.Tensor) -> "Affine":
        if terms.any() and not (self.scales == 1).all():
            raise UnpackableError("it has an offset that is added after its scale")
        return replace(self, zeros=_combine(torch.add, self.zeros, terms))

    def tables(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The scales and the zero points, over the same blocks."""
        sizes = list(map(math.lcm, self.scales.shape, self.zeros.shape))
        return _spread(self.scales, sizes), _spread(self.zeros, sizes)

    def rearranged(self, move: Callable[[torch.Tensor], torch.Tensor]) -> "Affine":
        """The same elements in the places that `move` gives them."""
        tables = (_compact(move(self.spread(each))) for each in (self.scales, self.zeros))
        return Affine(move(self.codes), *tables)

    def dequantize(self) -> torch.Tensor:
        return (self.codes.float() - self.spread(self.zeros)) * self.spread(self.scales)

    def spread(self, table: torch.Tensor) -> torch.Tensor:
        """One of its tables, with an element for each code."""
        return _spread(table, self.codes.shape)

    def has_no_groups(self) -> bool:
        """Whether a scale or a zero point of the matrix changes at every column."""
        return 1 < self.codes.shape[1] == self.tables()[0].shape[1]

    def packed(self) -> PackedWeight:
        """The matrix as the kernels take it. Raises `UnpackableError`."""
        if self.has_no_groups():
            raise UnpackableError("its scale or zero point changes at every column")
        scales, zeros = self.tables()
        scales = narrowed(scales, [torch.bfloat16, torch.float16])
        try:
            return pack_weight(self.codes, scales, zeros, bits=max(4, self.bits()))
        except ValueError as error:
            raise UnpackableError(f"it cannot be packed ({error})") from error

    def symmetric_by_row(self) -> "Affine | None":
        """The same in int8, with no zero points and a scale for each row, if it can be that."""
        if self.codes.dtype in FLOAT8 or self.scales[0].numel() > 1:
            return None
        whole = self.codes - self.spread(self.zeros)
        if not torch.equal(codes := whole.to(torch.int8), whole):
            return None
        scales = _spread(self.scales, [len(codes), *self.scales.shape[1:]])
        return Affine(codes, scales, torch.zeros([1] * codes.dim()))

    def bits(self) -> int:
        """The narrowest of 2, 4 and 8 bits that holds the codes."""
        if self.codes.dtype in FLOAT8:
            return 8
        least, most = map(int, torch.aminmax(self.codes))
        half = max(-least, most + 1) if self.codes.dtype.is_signed else most // 2 + 1
        return 2 if half <= 2 else 4 if half <= 8 else 8


class AffineReader:
    """Follows the operations from a stored weight to its use, with the constants' real values."""

    def __init__(self, constants: Constants, origins: Mapping[Node, Origin]) -> None:
        self.constants = constants
        self._origins = origins

    def read(self, node: Any, dtype: torch.dtype) -> Affine:
        """The weight that `node` is, for use in `dtype`. Raises `UnpackableError`."""
        target, found = operator_of(node), value(node).dtype
        if found in CODE_DTYPES:
            return self._codes(node)
        # Packing may skip the rounding that the layer's own dtype implies, but no coarser one.
        if found not in (dtype, torch.float32, torch.float64, torch.int32, torch.int64):
            raise UnpackableError(f"it is rounded to {found} before it is used in {dtype}")
        if target in _DEQUANTIZERS:
            return self._dequantized(node)
        if target in (aten.mul.Tensor, aten.mul.Scalar):
            weight, other = self._operands(node, dtype, commutes=True)
            return weight.times(other)
        if target in (aten.div.Tensor, aten.div.Scalar):
            weight, other = self._operands(node, dtype, commutes=False)
            return weight.times(other.reciprocal())
        if target in (aten.add.Tensor, aten.add.Scalar) and arguments(node)["alpha"] == 1:
            weight, other = self._operands(node, dtype, commutes=True)
            return weight.minus(-other)
        if target in (aten.sub.Tensor, aten.sub.Scalar) and arguments(node)["alpha"] == 1:
            weight, other = self._operands(node, dtype, commutes=False)
            return weight.minus(other)
        if target == aten._to_copy.default and (
            found.is_floating_point or not value(node.args[0]).is_floating_point()
        ):
            return self.read(node.args[0], dtype)
        if target in (*RESHAPES, *PERMUTATIONS, *_PARTS):
            return _moved(self.read(node.args[0], dtype), node)
        if not found.is_floating_point:
            return self._codes(node)
        raise _no_mere_scaling(node)

    def constant(self, argument: Any) -> torch.Tensor | None:
        """The value of a node or a number in float32, if it is known at export."""
        found = self.constants.get(argument) if isinstance(argument, Node) else argument
        return None if found is None else torch.as_tensor(found).float()

    def _codes(self, node: Node) -> Affine:
        codes = self.constants.get(node)
        if codes is None:
            raise UnpackableError("its values are not known at export")
        if codes.dtype not in (torch.int8, torch.uint8, *FLOAT8):
            if not torch.equal(codes.to(torch.int8).long(), codes.long()):
                raise UnpackableError("its values take more than 8 bits")
            codes = codes.to(torch.int8)
        sizes = [1] * codes.dim()
        return Affine(codes, torch.ones(sizes), torch.zeros(sizes))

    def _operands(
        self, node: Node, dtype: torch.dtype, commutes: bool
    ) -> tuple[Affine, torch.Tensor]:
        """The weight that `node` does arithmetic on, and the other operand as a table."""
        first: Any
        second: Any
        first, second = node.args[:2]
        if commutes and self._origins.get(first) != self._origins.get(node):
            first, second = second, first
        if self._origins.get(first) != self._origins.get(node):
            raise _no_mere_scaling(node)
        other = self.constant(second)
        if other is None or value(first).shape != value(node).shape:
            raise _no_mere_scaling(node)
        return self.read(first, dtype), _of_rank(other, value(node).dim())

    def _dequantized(self, node: Node) -> Affine:
        weight = self._codes(next(iter(arguments(node).values())))
        scales, zeros = scales_and_zeros(node)
        if zeros is not None:
            weight = weight.minus(self._table(zeros, node))
        return weight.times(self._table(scales, node))

    def _table(self, argument: Any, dequantize: Node) -> torch.Tensor:
        """A dequantizer's scales or zero points, with a dimension for each of the weight's."""
        table = self.constant(argument)
        given, sizes = arguments(dequantize), value(dequantize).shape
        if table is None:
            raise UnpackableError("its scales or zero points are not known at export")
        if table.numel() == 1:
            return table.reshape([1] * len(sizes))
        if "block_size" in given:
            blocks = zip(sizes, given["block_size"], strict=True)
            return table.reshape([max(1, size // block) for size, block in blocks])
        if "axis" in given:
            axis = given["axis"] % len(sizes)
            return table.reshape([-1 if each == axis else 1 for each in range(len(sizes))])
        if "group_size" in given:
            return table.reshape(sizes[0], -1)
        return _of_rank(table, len(sizes))


def dequantized_constant(node: Node, constants: Constants) -> Any:
    """As `Constants.get`, but it also computes a dequantizer of constants."""
    if operator_of(node) not in _DEQUANTIZERS:
        return constants.get(node)
    if not all(each in constants.sources for each in node.all_input_nodes):
        return None
    args, kwargs = map_arg((node.args, node.kwargs), constants.get)
    return operator_of(node)(*args, **kwargs)


def narrowed(scales: torch.Tensor, dtypes: list[torch.dtype]) -> torch.Tensor:
    """`scales` in the first of `dtypes` that holds them exactly, or else as they are."""
    narrow = (scales.to(dtype) for dtype in dtypes)
    return next((each for each in narrow if torch.equal(each.float(), scales)), scales)


def _no_mere_scaling(node: Node) -> UnpackableError:
    return UnpackableError(f"it passes through {node.target}, which is no cast, scale or transpose")


def _moved(weight: Affine, node: Node) -> Affine:
    def move(tensor: torch.Tensor) -> torch.Tensor:
        if node.target in RESHAPES:
            return tensor.reshape(value(node).shape)
        moved: torch.Tensor = operator_of(node)(tensor, *node.args[1:], **node.kwargs)
        return moved

    if node.target in PERMUTATIONS:
        return Affine(move(weight.codes), move(weight.scales), move(weight.zeros))
    return weight.rearranged(move)


def _of_rank(table: torch.Tensor, rank: int) -> torch.Tensor:
    return table.reshape([1] * (rank - table.dim()) + list(table.shape))


def _combine(
    operation: Callable[..., torch.Tensor], left: torch.Tensor, right: torch.Tensor
) -> torch.Tensor:
    sizes = list(map(math.lcm, left.shape, right.shape))
    return _compact(operation(_spread(left, sizes), _spread(right, sizes)))


def _spread(table: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
    """The same table over smaller blocks."""
    for dim, size in enumerate(sizes):
        if table.shape[dim] not in (1, size):
            table = table.repeat_interleave(size // table.shape[dim], dim)
    return table.expand(*sizes)


def _compact(table: torch.Tensor) -> torch.Tensor:
    """The same table over the largest blocks. Along each dimension, their size divides every
    position at which some value changes."""
    for dim in reversed(range(table.dim())):
        lines = table.movedim(dim, 0).view(torch.int32)  # As bits, a NaN equals itself.
        changes = (lines[1:] != lines[:-1]).unsqueeze(-1).flatten(1).any(1)
        block = math.gcd(len(lines), *(changes.nonzero().flatten() + 1).tolist())
        table = table.index_select(dim, torch.arange(0, len(lines), block))
    return table
