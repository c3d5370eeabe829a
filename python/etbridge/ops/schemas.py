"""The operators and dtypes that etbridge adds to those ExecuTorch can export."""

import torch
import torch.nn.functional as F
import torchao.quantization.quant_primitives  # noqa: F401 (defines the torchao:: operators)
from executorch.exir import tensor as serializer
from executorch.exir.scalar_type import ScalarType

from .declare import declare_operator, declare_out_variant

FLOAT8 = {
    torch.float8_e5m2: ScalarType.FLOAT8E5M2,
    torch.float8_e4m3fn: ScalarType.FLOAT8E4M3FN,
    torch.float8_e5m2fnuz: ScalarType.FLOAT8E5M2FNUZ,
    torch.float8_e4m3fnuz: ScalarType.FLOAT8E4M3FNUZ,
}
serializer.scalar_type_table.update(FLOAT8)
serializer.enum_to_scalar_map.update({code: dtype for dtype, code in FLOAT8.items()})

# A stored format, as .pte files depend on it. A test holds each schema against the Rust table.
_TORCHAO_OUT_SCHEMAS = (
    "torchao::choose_qparams_affine.out(Tensor? input, str mapping_type, SymInt[] block_size,"
    " ScalarType target_dtype, Scalar? quant_min=None, Scalar? quant_max=None, float? eps=None,"
    " ScalarType? scale_dtype=None, ScalarType? zero_point_dtype=None, bool keepdim=False, *,"
    " Tensor(a!) scale_out, Tensor(b!) zero_point_out) -> (Tensor(a!), Tensor(b!))",
    "torchao::quantize_affine.out(Tensor input, SymInt[] block_size, Tensor scale,"
    " Tensor? zero_point, ScalarType output_dtype, Scalar? quant_min=None, Scalar? quant_max=None,"
    " *, Tensor(a!) out) -> Tensor(a!)",
    "torchao::dequantize_affine.out(Tensor input, SymInt[] block_size, Tensor scale,"
    " Tensor? zero_point, ScalarType input_dtype, Scalar? quant_min=None, Scalar? quant_max=None,"
    " ScalarType output_dtype=6, *, Tensor(a!) out) -> Tensor(a!)",
    "torchao::quantize_affine_float8_non_decomposed.out(Tensor tensor, Tensor scale,"
    " ScalarType float8_dtype=24, *, Tensor(a!) out) -> Tensor(a!)",
    "torchao::dequantize_affine_float8_non_decomposed.out(Tensor tensor, Tensor scale,"
    " ScalarType output_dtype=6, *, Tensor(a!) out) -> Tensor(a!)",
)
# PyTorch defines these two operators, but ExecuTorch has no kernel or out variant for them.
_GROUP_OUT_SCHEMAS = (
    "quantized_decomposed::quantize_per_channel_group.out(Tensor input, Tensor scales,"
    " Tensor zero_points, int quant_min, int quant_max, ScalarType dtype, int group_size, *,"
    " Tensor(a!) out) -> Tensor(a!)",
    "quantized_decomposed::dequantize_per_channel_group.out(Tensor input, Tensor scales,"
    " Tensor? zero_points, int quant_min, int quant_max, ScalarType dtype, int group_size,"
    " ScalarType output_dtype, *, Tensor(a!) out) -> Tensor(a!)",
)
for _schema in (*_TORCHAO_OUT_SCHEMAS, *_GROUP_OUT_SCHEMAS):
    declare_out_variant(_schema)


def _empty_padded(source: torch.Tensor, pad: list[int]) -> torch.Tensor:
    sizes = list(source.shape)
    for pair in range(len(pad) // 2):
        sizes[-1 - pair] += pad[2 * pair] + pad[2 * pair + 1]
    return source.new_empty(sizes)


# The shape is given apart because tracing the slices of F.pad would constrain dynamic sizes.
@declare_operator(
    "etbridge::circular_pad.out(Tensor self, SymInt[] pad, *, Tensor(a!) out) -> Tensor(a!)",
    fake=_empty_padded,
)
def circular_pad(source: torch.Tensor, pad: list[int]) -> torch.Tensor:
    return F.pad(source, pad, mode="circular")


def _empty_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: object
) -> torch.Tensor:
    batch = torch.broadcast_shapes(query.shape[:-3], key.shape[:-3], value.shape[:-3])
    return query.new_empty([*batch, *query.shape[-3:-1], value.shape[-1]])


@declare_operator(
    "etbridge::attention.out(Tensor query, Tensor key, Tensor value, Tensor? mask, bool is_causal,"
    " float? scale, *, Tensor(a!) out) -> Tensor(a!)",
    fake=_empty_attention,
)
def attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    is_causal: bool,
    scale: float | None,
) -> torch.Tensor:
    if mask is not None:
        mask = torch.atleast_2d(mask.float() if mask.is_floating_point() else mask)
    wide = query.float(), key.float(), value.float()
    out = F.scaled_dot_product_attention(
        *wide, mask, is_causal=is_causal, scale=scale, enable_gqa=query.dim() > 2
    )
    return out.to(query.dtype).contiguous()


@declare_operator(
    "etbridge::rotary.out(Tensor input, Tensor cos, Tensor sin, int width, bool interleaved, *,"
    " Tensor(a!) out) -> Tensor(a!)",
    fake=lambda x, *_: x.new_empty(x.shape),
)
def rotary(
    x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, width: int, interleaved: bool
) -> torch.Tensor:
    half = width // 2
    a, b = (
        (slice(0, width, 2), slice(1, width, 2))
        if interleaved
        else (slice(half), slice(half, width))
    )
    first, second = (a, b) if cos.shape[-1] == width else (slice(None),) * 2
    out = x.clone(memory_format=torch.contiguous_format)
    out[..., a] = x[..., a] * cos[..., first] - x[..., b] * sin[..., first]
    out[..., b] = x[..., b] * cos[..., second] + x[..., a] * sin[..., second]
    return out


def _empty_product(x: torch.Tensor, weight: torch.Tensor, *_: torch.Tensor | None) -> torch.Tensor:
    return x.new_empty([*x.shape[:-1], weight.shape[0]])


@declare_operator(
    "etbridge::linear_float8.out(Tensor input, Tensor weight, Tensor scale, Tensor? bias, *,"
    " Tensor(a!) out) -> Tensor(a!)",
    fake=_empty_product,
)
def linear_float8(
    x: torch.Tensor, weight: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    out = F.linear(x.float(), weight.float()) * scale.float().flatten()
    return (out if bias is None else out + bias.float()).to(x.dtype)
