"""Weights in the layout of docs/linear.md, and the operators that read them."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from .declare import declare_operator
from .epilogue import PLAIN, finish
from .schemas import FLOAT8

# The rows of a panel, and the 4-bit values of a word. Stored files depend on both.
PANEL = 16
_NIBBLES = 8
# The dtypes of scales, of float weights, and of what they multiply.
FLOATS = (torch.float32, torch.float16, torch.bfloat16)


class PackedWeight(NamedTuple):
    """The arguments that the operators take after their first, in their order."""

    weight: torch.Tensor
    scale: torch.Tensor
    zero_point: torch.Tensor | None
    bits: int
    group_size: int
    rows: int
    columns: int

    def dequantize(self) -> torch.Tensor:
        """The matrix that this stands for, in float32."""
        values = from_panels(self.weight, self.rows)
        if values.dtype == torch.int32:
            values = from_words(values, self.bits)[:, : self.columns]
        values = values.float()
        if self.zero_point is not None:
            values = values - self._spread(self.zero_point)
        return values * self._spread(self.scale)

    def _spread(self, table: torch.Tensor) -> torch.Tensor:
        if table.numel() == 1:
            return table.float().reshape(1, 1)
        spread = from_panels(table, self.rows).float().repeat_interleave(self.group_size, dim=1)
        return spread[:, : self.columns]

    def panels(self, first: int, count: int) -> "PackedWeight":
        """Up to so many of its panels, as a matrix of their own."""

        def part(table: Any) -> Any:
            return table if table is None or table.dim() == 1 else table[first : first + count]

        weight, scale, zero_point = map(part, self[:3])
        rows = min(self.rows - first * PANEL, count * PANEL)
        return self._replace(weight=weight, scale=scale, zero_point=zero_point, rows=rows)


def pack_weight(
    codes: torch.Tensor,
    scale: torch.Tensor,
    zero_point: torch.Tensor | None = None,
    *,
    bits: int = 8,
) -> PackedWeight:
    """Packs the matrix `(codes - zero_point) * scale`, or raises a ValueError that says why not.

    `codes` is `[rows, columns]`: int8 or uint8 whose values fit in `bits`, 4 or 8, or any float8.
    `scale` has one element, or is `[rows]` or `[rows, groups]`; it may also have one row for each
    block of rows. `zero_point` has one element or the sizes of `scale`, and holds whole numbers.
    """
    if codes.dim() != 2:
        raise ValueError(f"codes: expected a matrix, found sizes {list(codes.shape)}")
    if not scale.is_floating_point():
        raise ValueError(f"scale: expected floats, found {scale.dtype}")
    codes, scale = codes.detach(), scale.detach()
    rows, columns = codes.shape
    zeros = _zeros_like(scale, zero_point)
    if codes.dtype in FLOAT8:
        if bits != 8 or zeros.any():
            raise ValueError("codes: expected float8 to have 8 bits and no zero points")
    else:
        codes, zeros = _signed(codes, zeros, bits)

    scale = _per_group(scale if scale.dtype in FLOATS else scale.float(), rows, columns)
    zeros = _per_group(zeros.to(torch.int8), rows, columns)
    group_size = max(1, columns if scale.dim() == 1 else columns // scale.shape[1])
    weight = to_panels(to_words(codes, 4) if bits == 4 else codes)
    return PackedWeight(
        weight, scale, zeros if zeros.any() else None, bits, group_size, rows, columns
    )


def _zeros_like(scale: torch.Tensor, zero_point: torch.Tensor | None) -> torch.Tensor:
    """A zero point for each scale, in a dtype that holds any."""
    if zero_point is None:
        return torch.zeros(scale.shape, dtype=torch.float64)
    zeros = zero_point.detach().double()
    if zeros.numel() == 1:
        return zeros.reshape(()).expand(scale.shape)
    if zeros.squeeze().shape != scale.squeeze().shape:
        raise ValueError(
            f"zero_point: expected sizes {list(scale.shape)}, found {list(zeros.shape)}"
        )
    return zeros.reshape(scale.shape)


def _signed(
    codes: torch.Tensor, zeros: torch.Tensor, bits: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The codes as int8, and the zero points that go with those."""
    if bits not in (4, 8):
        raise ValueError(f"bits: expected 4 or 8, found {bits}")
    if codes.dtype not in (torch.int8, torch.uint8):
        raise ValueError(f"codes: expected int8, uint8 or float8, found {codes.dtype}")
    half = 1 << (bits - 1)
    shift = half if codes.dtype == torch.uint8 else 0
    _expect_within("codes", codes, shift - half, shift + half - 1)
    _expect_within("zero_point", zeros, shift - 128, shift + 127)
    if not torch.equal(zeros, zeros.round()):
        raise ValueError("zero_point: expected whole numbers, found a fraction")
    return (codes - shift).view(torch.int8), zeros - shift


def _expect_within(name: str, values: torch.Tensor, least: int, most: int) -> None:
    for found in (values.min().item(), values.max().item()) if values.numel() else ():
        if not least <= found <= most:
            raise ValueError(f"{name}: expected values from {least} to {most}, found {found:g}")


def _per_group(table: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """Scales or zero points as the operators take them."""
    if table.numel() == 1:
        return table.reshape(1).clone()
    if rows == 0 or columns == 0:
        return table.new_zeros(1)
    blocks, groups = (*table.shape, 1)[:2]
    if table.dim() > 2 or table.numel() == 0 or rows % blocks or columns % groups:
        raise ValueError(
            f"scale: expected sizes that divide {[rows, columns]}, found {list(table.shape)}"
        )
    return to_panels(table.reshape(blocks, groups).repeat_interleave(rows // blocks, dim=0))


def to_words(codes: torch.Tensor, bits: int) -> torch.Tensor:
    """A matrix of int8 as int32, eight columns at a time: two words of bytes, or one of nibbles."""
    codes = F.pad(codes + 8 if bits == 4 else codes, (0, -codes.shape[1] % _NIBBLES))
    stored = codes.view(torch.uint8)
    stored = stored[:, 0::2] | stored[:, 1::2] << 4 if bits == 4 else stored
    words = torch.empty(len(codes), stored.shape[1] // 4, dtype=torch.int32)
    words.view(-1).view(torch.uint8).copy_(stored.flatten())
    return words


def from_words(words: torch.Tensor, bits: int) -> torch.Tensor:
    """The inverse of `to_words`, with the columns that it added."""
    fields = words[..., None] >> torch.arange(0, 32, bits, dtype=torch.int32)
    return ((fields & 15) - 8 if bits == 4 else fields).to(torch.int8).flatten(1)


def float_format(matrix: torch.Tensor) -> list[int]:
    """The `bits`, `group_size`, `rows` and `columns` that go with the panels of a float matrix."""
    rows, columns = matrix.shape
    return [8 * matrix.element_size(), max(columns, 1), rows, columns]


def to_panels(matrix: torch.Tensor) -> torch.Tensor:
    rows, columns = matrix.shape
    panels = -(-rows // PANEL)
    padded = torch.cat([matrix, matrix.new_zeros(panels * PANEL - rows, columns)])
    # Unlike `contiguous`, this also sets the strides of dimensions of size 1.
    return padded.reshape(panels, PANEL, columns).mT.clone(memory_format=torch.contiguous_format)


def from_panels(panels: torch.Tensor, rows: int) -> torch.Tensor:
    return panels.mT.flatten(0, 1)[:rows]


def _empty_product(x: torch.Tensor, *arguments: Any) -> torch.Tensor:
    return x.new_empty([*x.shape[:-1], PackedWeight(*arguments[:7]).rows])


@declare_operator(
    "etbridge::linear_packed.out(Tensor input, Tensor weight, Tensor scale, Tensor? zero_point,"
    " int bits, int group_size, int rows, int columns, Tensor? bias, *, Tensor(a!) out)"
    " -> Tensor(a!)",
    fake=_empty_product,
)
def linear_packed(x: torch.Tensor, *arguments: Any) -> torch.Tensor:
    out: torch.Tensor = linear_fused(x, *arguments, *PLAIN.values())
    return out


@declare_operator(
    "etbridge::linear_fused.out(Tensor input, Tensor weight, Tensor? scale, Tensor? zero_point,"
    " int bits, int group_size, int rows, int columns, Tensor? bias, Tensor? residual,"
    " str activation, float[] parameters, Tensor? gate, *, Tensor(a!) out) -> Tensor(a!)",
    fake=_empty_product,
)
def linear_fused(
    x: torch.Tensor, weight: torch.Tensor, scale: torch.Tensor | None, *arguments: Any
) -> torch.Tensor:
    *layout, bias, residual, activation, parameters, gate = arguments
    packed = PackedWeight(weight, torch.ones(1) if scale is None else scale, *layout)
    sums = F.linear(x.float(), packed.dequantize())
    sums = sums if bias is None else sums + bias.float()
    return finish(sums, residual, activation, parameters, gate).to(x.dtype).contiguous()


def _empty_rows(indices: torch.Tensor, *arguments: Any) -> torch.Tensor:
    *packed, dtype = arguments
    return indices.new_empty([*indices.shape, PackedWeight(*packed).columns], dtype=dtype)


@declare_operator(
    "etbridge::embedding_packed.out(Tensor indices, Tensor weight, Tensor scale,"
    " Tensor? zero_point, int bits, int group_size, int rows, int columns, ScalarType dtype, *,"
    " Tensor(a!) out) -> Tensor(a!)",
    fake=_empty_rows,
)
def embedding_packed(indices: torch.Tensor, *arguments: Any) -> torch.Tensor:
    *packed, dtype = arguments
    return F.embedding(indices, PackedWeight(*packed).dequantize()).to(dtype)
