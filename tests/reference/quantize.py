"""PyTorch's answers for the quantized_decomposed operators, and torchao's for its own."""

import itertools
import math

import executorch.exir.passes._quant_patterns_and_replacements  # noqa: F401 (the embeddings)
import torch
import torch.ao.quantization.fx._decomposed
import torchao.quantization.quant_primitives  # noqa: F401 (defines the torchao:: operators)
from casefile import CHANNELS_LAST, FLOAT8, Arg, CaseFile, Stored, Tolerance, every_value, tiled

Q, AO = torch.ops.quantized_decomposed, torch.ops.torchao
F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
U8, I8, I16, I32, I64 = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
NARROW = (F32, F16, BF16)
MAPPINGS = ("SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR", "ASYMMETRIC")
SPECIAL = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0, 1e-40, 3e38, -0.3])
BLOCKS = ((1, 1, 32), (1, 1, 96), (4, 6, 96), (4, 1, 96), (4, 6, 1), (2, 3, 8), (1, 2, 3))


def decomposed(name: str) -> str:
    return f"quantized_decomposed::{name}"


def whole_range(dtype: torch.dtype) -> list[int]:
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return [int(info.min), int(info.max)]


def values(*sizes: int) -> torch.Tensor:
    """The same few values each time, which the file then holds once."""
    return tiled(torch.randn(101, generator=torch.Generator().manual_seed(1)) * 3, *sizes)


def scales_of(*sizes: int) -> torch.Tensor:
    return tiled(torch.rand(13, generator=torch.Generator().manual_seed(2)) / 10 + 0.01, *sizes)


def zeros_of(*sizes: int) -> torch.Tensor:
    return tiled(torch.tensor([3, 0, 7, 100, 1, 20, 5]), *sizes)


def codes(dtype: torch.dtype, *sizes: int) -> torch.Tensor:
    spread = values(*sizes) * {1: 14, 2: 3000, 4: 2e8}[dtype.itemsize]
    return spread.to(dtype) if dtype.is_floating_point else spread.long().to(dtype)


def per_tensor(cases: CaseFile) -> None:
    cases.section("Per tensor")
    for real, stored in itertools.product(NARROW, (I8, U8, I16, torch.uint16, I32, *FLOAT8[:2])):
        x, rest = values(5, 67).to(real), [*whole_range(stored), stored]
        q = Q.quantize_per_tensor(x, 0.03125, 3, *rest)
        cases.add(decomposed("quantize_per_tensor.out"), [x, 0.03125, 3, *rest], q)
        # In a narrow dtype PyTorch rounds every step, and ExecuTorch only the last.
        y = Q.dequantize_per_tensor(q, 0.03, 3, *rest).to(real)
        cases.add(decomposed("dequantize_per_tensor.out"), [q, 0.03, 3, *rest, real], y)
    x, rest = values(2, 9), [torch.tensor([0.25], dtype=F64), torch.tensor([-2]), -8, 7, I8]
    q = Q.quantize_per_tensor.tensor(x, *rest)
    cases.add(decomposed("quantize_per_tensor.Tensor_out"), [x, *rest], q)
    y = Q.dequantize_per_tensor.tensor(q, *rest)
    cases.add(decomposed("dequantize_per_tensor.Tensor_out"), [q, *rest, None], y)
    for x in (torch.tensor(2.5), torch.empty(0, 3), values(*[2, 1] * 8)):
        args: list[Arg] = [x, 1.0, 1, 0, 255, U8]
        cases.add(decomposed("quantize_per_tensor.out"), args, Q.quantize_per_tensor(*args))


def per_channel(cases: CaseFile) -> None:
    cases.section("Per channel and per token, in each pair of layouts")
    x = values(2, 19, 3, 21)
    layouts = list(itertools.product((None, CHANNELS_LAST), repeat=2))
    for axis, (before, after) in itertools.product(range(4), layouts):
        scales, zeros = scales_of(x.shape[axis]), zeros_of(x.shape[axis])
        rest = [scales, zeros.int() if before else zeros, axis, -128, 127, I8]
        q = Q.quantize_per_channel(x, *rest).contiguous()
        op = decomposed("quantize_per_channel.out")
        cases.add(op, [Stored(x, before), *rest], Stored(q, after))
        q, rest[0], rest[1] = codes(I8, *x.shape), scales.double(), None if after else zeros
        y = Q.dequantize_per_channel(q, *rest).contiguous()
        op = decomposed("dequantize_per_channel.out")
        cases.add(op, [Stored(q, before), *rest, None], Stored(y, after))
    for before, after in layouts:
        rest = [scales_of(2, 19, 3, 1), zeros_of(2, 19, 3, 1), 0, 255, U8]
        stored = [Stored(rest[0], after), Stored(rest[1], before), *rest[2:]]
        q = Q.quantize_per_token(x, *rest)
        op = decomposed("quantize_per_token.out")
        cases.add(op, [Stored(x, before), *stored], Stored(q, after))
        q = codes(U8, *x.shape)
        y = Q.dequantize_per_token(q, *rest, BF16)
        op = decomposed("dequantize_per_token.out")
        cases.add(op, [Stored(q, before), *stored, BF16], Stored(y, after))


def groups(cases: CaseFile) -> None:
    cases.section("Groups: the zero point is added first, and each step has PyTorch's dtype")

    def add(name: str, *args: Arg) -> None:
        op = f"{name}_per_channel_group"
        cases.add(decomposed(f"{op}.out"), args, getattr(Q, op)(*args))

    whole = zeros_of(3, 2)
    zero_kinds = (whole.to(I8), whole.to(U8), whole.int() * 9 + 1, whole / 3, (whole / 3).to(BF16))
    for scale, zeros in itertools.product((*NARROW, F64), zero_kinds):
        scales = scales_of(3, 2).to(scale)
        for real, stored in ((F32, I8), (BF16, U8)):
            rest: list[Arg] = [scales, zeros, *whole_range(stored), stored, 101]
            add("quantize", values(3, 202).to(real), *rest)
            add("dequantize", codes(stored, 3, 202), *rest, real)
    for stored, zero in ((I16, I16), (I32, I32), (I8, I64)):
        far = (whole * (torch.iinfo(zero).max >> (7 if zero != I64 else 30))).to(zero)
        add("dequantize", codes(stored, 3, 202), scales_of(6), far, 0, 1, stored, 101, F32)
    ties, one = torch.arange(-8, 8).reshape(2, 8) / 2, torch.ones(1)
    for zeros in (one.int(), torch.tensor([[1, 2], [3, 4]]), one.double()):
        add("quantize", ties, one, zeros, -8, 4, I8, 4)
        add("dequantize", codes(I8, 2, 8), scales_of(2, 2), zeros, -8, 7, I8, 4, F16)
    add("quantize", ties, scales_of(2, 1), zeros_of(2, 1), 0, 15, U8, 128)
    add("dequantize", codes(U8, 2, 8), scales_of(2, 1), None, -999, 999, I8, 128, F32)
    add("dequantize", codes(I8, 2, 8), scales_of(4).to(BF16), None, -8, 7, I8, 4, F32)
    add("dequantize", torch.empty(0, 8, dtype=I8), torch.empty(0, 2), None, -8, 7, I8, 4, F32)


def choices(cases: CaseFile) -> None:
    cases.section("Choosing: PyTorch computes in f32 what ExecuTorch does in f64")
    x, close = values(2, 3, 2, 37), Tolerance(1e-6)
    for order in (None, CHANNELS_LAST):
        scale, zero = Q.choose_qparams.tensor(x, 0, 255, 1e-7, U8)
        args: list[Arg] = [Stored(x, order), 0, 255, 1e-7, U8]
        cases.add(decomposed("choose_qparams.Tensor_out"), args, [scale, zero], close)
        outs = Q.choose_qparams_per_token_asymmetric(x, I8)
        op = decomposed("choose_qparams_per_token_asymmetric.out")
        cases.add(op, [Stored(x, order), I8], [Stored(out, order) for out in outs], close)


def dynamic_sizes(cases: CaseFile) -> None:
    cases.section("torchao: a dynamic size that is now 1, or one block, leaves the rank as planned")
    for sizes, block, planned in (
        ((1, 4), (1, 4), ()),
        ((3, 1), (1, 1), (3,)),
        ((3, 4), (1, 4), (3, 1)),
        ((1, 3, 1), (1, 1, 1), (1, 3)),
        ((1, 3, 1), (1, 1, 1), (3, 1)),
        ((1, 1, 4), (1, 1, 4), (1,)),
    ):
        args: list[Arg] = [values(*sizes), "ASYMMETRIC", block, I8, None, None, None, None, None]
        rows = values(*sizes).reshape(math.prod(planned), -1).repeat(1, 2)
        outs = AO.choose_qparams_affine(rows, "ASYMMETRIC", (1, rows.shape[1]), I8)
        shaped = [out.reshape(planned) for out in outs]
        cases.add("torchao::choose_qparams_affine.out", [*args, False], shaped)


def embeddings(cases: CaseFile) -> None:
    cases.section("Embeddings")
    indices = torch.tensor([[4, 0, 6], [6, 1, 2]])
    kinds = (
        ("byte", I8, -128, 127),
        ("byte", U8, 0, 255),
        ("4bit", U8, -8, 7),
        ("2bit", U8, -2, 1),
    )
    for (name, dtype, low, high), groups in itertools.product(kinds, ((), (3,))):
        weight, scales = codes(dtype, 7, 24), scales_of(7, *groups)
        for zeros in (None, zeros_of(7, *groups).float() / 4):
            args: list[Arg] = [weight, scales, zeros, low, high, indices]
            y = getattr(Q, f"embedding_{name}")(*args)
            cases.add(decomposed(f"embedding_{name}.out"), args, y)
            args[-1] = indices.int()
            cases.add(decomposed(f"embedding_{name}.dtype_out"), [*args, F16], y.half())


def torchao_case(cases: CaseFile, name: str, *args: Arg) -> None:
    cases.add(f"torchao::{name}.out", args, getattr(AO, name)(*args))


def affine_blocks(cases: CaseFile) -> None:
    cases.section("torchao: block sizes")
    x, q = values(4, 6, 96), codes(I8, 4, 6, 96)
    for block in BLOCKS:
        counts = [size // part for size, part in zip(x.shape, block, strict=True)]
        rest = [block, scales_of(*counts), zeros_of(*counts).to(I8), I8]
        torchao_case(cases, "quantize_affine", x, *rest, -100, 100)
        torchao_case(cases, "dequantize_affine", q, *rest, None, None, F32)
        for keepdim in (False, True):
            rest = ["ASYMMETRIC", block, I8, -8, 7, None, F32, I8, keepdim]
            torchao_case(cases, "choose_qparams_affine", x, *rest)
    rest = [I8, None, None, None, None, None, False]
    for x, sizes in ((values(3, 1), (1, 1)), (values(2, 6), (1, -1)), (torch.tensor(2.0), ())):
        torchao_case(cases, "choose_qparams_affine", x, "ASYMMETRIC", sizes, *rest)


def affine_dtypes(cases: CaseFile) -> None:
    cases.section("torchao: each step rounds to the dtype that PyTorch gives it")
    zero_kinds = (zeros_of(6).int() * 3 + 1, (zeros_of(6) / 3).half(), zeros_of(6).double() / 3)
    for real, scale, zeros in itertools.product(NARROW, (*NARROW, F64), zero_kinds):
        x, scales = values(3, 202).to(real), scales_of(6).to(scale)
        for stored in (U8, I16):
            rest = [(1, 101), scales, zeros, stored, 0, whole_range(stored)[1]]
            torchao_case(cases, "quantize_affine", x, *rest)
            torchao_case(cases, "dequantize_affine", codes(stored, 3, 202), *rest, real)
    for real, stored in itertools.product(NARROW, (I8, *FLOAT8[:2])):
        rest = [(8,), scales_of(1).to(real), torch.tensor([3]), stored, None, None]
        torchao_case(cases, "quantize_affine", SPECIAL.to(real), *rest)
    for real in NARROW:
        rest = [(256,), scales_of(1).to(real), None, I8, None, None, real]
        torchao_case(cases, "dequantize_affine", every_value(I8), *rest)


def affine_choices(cases: CaseFile) -> None:
    cases.section("torchao: every mapping type")
    for real, mapping in itertools.product((*NARROW, F64), MAPPINGS):
        x = values(150, 5).to(real)
        for target, low, high in ((I8, None, None), (U8, 0, 15), (I16, -3001, 3001)):
            rest = [mapping, (1, 5), target, low, high, 1e-3, F32, I32, False]
            torchao_case(cases, "choose_qparams_affine", x, *rest)
        rest = [mapping, (1, 20), I8, None, None, None, None, None, False]
        x = SPECIAL.to(real)[:, None].expand(8, 20).contiguous()
        torchao_case(cases, "choose_qparams_affine", x, *rest)


def scaled_float8(cases: CaseFile) -> None:
    cases.section("torchao: scaled float8")
    up, down = "quantize_affine_float8_non_decomposed", "dequantize_affine_float8_non_decomposed"
    x = values(8, 64) * 20
    for sizes in ((), (1, 1), (8, 1), (1, 64), (2, 4), (8, 64)):
        for dtype in (F32, F64):
            scales = (scales_of(*sizes).double() / 0.7).to(dtype)
            torchao_case(cases, up, x, scales, FLOAT8[1])
            torchao_case(cases, down, codes(FLOAT8[1], 8, 64), scales, F32)
    # The result of a scale of higher rank has that rank, but was traced with the tensor's.
    for deep in ((1, 1, 1), (1, 1, 64), (8, 1, 1)):
        for name, tensor, dtype in ((up, x, FLOAT8[1]), (down, codes(FLOAT8[1], 8, 64), F32)):
            args: list[Arg] = [tensor, scales_of(*deep), dtype]
            torchao_case(cases, name, *args)
            if deep[0] == 1:
                cases.add(f"torchao::{name}.out", args, getattr(AO, name)(*args)[0])
    for real, stored in itertools.product((*NARROW, F64), FLOAT8):
        scales = scales_of(1).to(real)
        torchao_case(cases, up, x.to(real), scales, stored)
        torchao_case(cases, up, SPECIAL.to(real), scales, stored)
        torchao_case(cases, down, every_value(stored), scales, real)


def main() -> None:
    with CaseFile(__file__) as cases:
        for write in (per_tensor, per_channel, groups, choices, embeddings):
            write(cases)
        for write in (affine_blocks, affine_dtypes, affine_choices, dynamic_sizes, scaled_float8):
            write(cases)


if __name__ == "__main__":
    main()
