"""Packing, and the operators on packed weights as PyTorch runs them."""

import pytest
import torch
from torchao.quantization.quant_primitives import dequantize_affine

from etbridge.ops.packed import embedding_packed, linear_packed, pack_weight


def quantized(rows, columns, groups, bits, dtype=torch.int8):
    torch.manual_seed(rows + columns)
    least = 0 if dtype == torch.uint8 else -(1 << bits - 1)
    codes = torch.randint(least, least + (1 << bits), (rows, columns), dtype=dtype)
    zeros = torch.randint(least, least + (1 << bits), (rows, groups), dtype=dtype)
    return codes, torch.rand(rows, groups), zeros


def test_every_value_is_where_the_manual_says():
    codes, scale, zeros = quantized(19, 21, 3, bits=4)
    narrow, wide = (pack_weight(codes, scale, zeros, bits=bits) for bits in (4, 8))
    assert (narrow.weight.shape, narrow.weight.dtype) == ((2, 3, 16), torch.int32)
    assert (wide.weight.shape, wide.weight.dtype) == ((2, 21, 16), torch.int8)
    assert narrow[3:] == (4, 7, 19, 21)
    for n in range(19):
        for k in range(21):
            word = narrow.weight[n // 16, k // 8, n % 16].item()
            assert word >> 4 * (k % 8) & 15 == codes[n, k] + 8
            assert wide.weight[n // 16, k, n % 16] == codes[n, k]
        assert torch.equal(narrow.scale[n // 16, :, n % 16], scale[n])
        assert torch.equal(narrow.zero_point[n // 16, :, n % 16], zeros[n])


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("rows", "columns", "groups"), [(32, 64, 2), (17, 15, 5), (1, 1, 1)])
def test_the_operators_agree_with_torchao(rows, columns, groups, bits, dtype):
    codes, scale, zeros = quantized(rows, columns, groups, bits, dtype)
    matrix = dequantize_affine(codes, (1, columns // groups), scale, zeros, dtype)
    packed = pack_weight(codes, scale, zeros, bits=bits)
    x, bias, indices = torch.randn(2, 3, columns), torch.randn(rows), torch.randint(rows, (2, 3))
    torch.testing.assert_close(
        linear_packed(x, *packed, bias), x @ matrix.T + bias, atol=1e-3, rtol=1e-5
    )
    assert torch.equal(embedding_packed(indices, *packed, torch.half), matrix[indices].half())
    for operator, first, last in ((linear_packed, x, None), (embedding_packed, indices, x.dtype)):
        torch.library.opcheck(operator, (first, *packed, last), test_utils="test_faketensor")


@pytest.mark.parametrize("sizes", [(), (1, 1), (6,), (6, 1), (6, 2), (2, 4), (1, 8)])
def test_float8_takes_every_shape_of_scale(sizes):
    codes, scale = torch.randn(6, 8).to(torch.float8_e4m3fn), torch.rand(sizes)
    blocks, groups = (*sizes, 1, 1)[:2]
    spread = torch.kron(scale.reshape(blocks, groups), torch.ones(6 // blocks, 8 // groups))
    assert torch.equal(pack_weight(codes, scale).dequantize(), codes.float() * spread)


@pytest.mark.parametrize("sizes", [(0, 8), (5, 0)])
def test_an_empty_matrix_is_packed(sizes):
    packed = pack_weight(torch.zeros(sizes, dtype=torch.int8), torch.ones(sizes[0]), bits=4)
    assert packed.dequantize().shape == sizes


def test_little_is_stored():
    def stored(packed):
        return sum(tensor.nbytes for tensor in packed[:3] if tensor is not None)

    assert stored(pack_weight(*quantized(1024, 1024, 32, bits=4), bits=4)) == 688_128
    codes, scale, zeros = quantized(1024, 1024, 1, bits=8)
    assert stored(pack_weight(codes, scale, zeros * 0)) == 1_052_672


CODES, SCALE = torch.full((4, 6), 8, dtype=torch.int8), torch.ones(4, 2)


@pytest.mark.parametrize(
    ("arguments", "bits", "message"),
    [
        ((CODES, SCALE), 4, "codes: expected values from -8 to 7, found 8"),
        ((CODES, SCALE), 3, "bits: expected 4 or 8, found 3"),
        ((CODES[0], SCALE), 8, "codes: expected a matrix"),
        ((CODES.int(), SCALE), 8, "codes: expected int8, uint8 or float8"),
        ((CODES, torch.ones(4, 4)), 8, r"scale: expected sizes that divide \[4, 6\]"),
        ((CODES, SCALE, torch.ones(4, 3)), 8, "zero_point: expected sizes"),
        ((CODES, SCALE, SCALE / 2), 8, "zero_point: expected whole numbers"),
        ((CODES, SCALE, SCALE * 200), 8, "zero_point: expected values from -128 to 127, found 200"),
        ((CODES.to(torch.float8_e5m2), SCALE, SCALE), 8, "no zero points"),
    ],
)
def test_what_cannot_be_packed_is_refused(arguments, bits, message):
    with pytest.raises(ValueError, match=message):
        pack_weight(*arguments, bits=bits)
