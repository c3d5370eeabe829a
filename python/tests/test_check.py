import pytest
import torch
import torch.nn.functional as F
from graphs import instructions
from layers import assert_runs_as_pytorch
from models import (
    Function,
)
from torch.export import Dim, export

import etbridge
from etbridge.ops.kernels import our_kernels


@torch.library.custom_op("tests::undeclared", mutates_args=())
def undeclared(x: torch.Tensor) -> torch.Tensor:
    return x + 1


undeclared.register_fake(torch.empty_like)


@pytest.mark.parametrize(
    ("function", "dtype", "message"),
    [
        (lambda x: torch.flip(x, [0]), torch.float8_e5m2, "'aten_flip_default'.*on float8"),
        (
            lambda x: torch.linalg.qr(x)[0],
            torch.float32,
            "'aten_linalg_qr_default'.*has aten::linalg_qr.out",
        ),
        (lambda x: x.kthvalue(1)[0], torch.float32, "has aten::kthvalue.values"),
        (lambda x: x.view(torch.int32), torch.float32, "has aten::view_copy.dtype_out"),
        (lambda x: x.tanh(), torch.complex64, "'aten_tanh_default'.*self: torch.complex64"),
        (lambda x: undeclared(x), torch.float32, "'tests_undeclared_default'.*no out variant"),
    ],
)
def test_an_error_names_the_node_and_its_source(function, dtype, message):
    program = export(Function(function), (torch.ones(2, 2).to(dtype),))
    with pytest.raises(etbridge.LoweringError, match=message) as raised:
        etbridge.lower(program)
    assert "self.function(" in str(raised.value)


def test_a_kernel_that_the_host_has_can_be_named():
    program = export(Function(lambda x: x.kthvalue(1)[0]), (torch.ones(2, 2),))
    lowered = etbridge.lower(program, kernels=["aten::kthvalue.values"])
    assert instructions(lowered) == ["aten::kthvalue.values"]


def test_arithmetic_on_sizes_that_the_runtime_lacks_is_refused():
    model, sizes = Function(lambda x: x * x.shape[0] ** 0.5), [({0: Dim("n", max=9)},)]
    with pytest.raises(etbridge.LoweringError, match=r"pow.* on sizes"):
        etbridge.lower(export(model, (torch.ones(3),), dynamic_shapes=sizes))


def test_what_has_a_kernel_passes_and_runs():
    def spectra(x, edges):
        z = torch.stft(x, 8, window=torch.ones(8), return_complex=True)
        mixed = (z * z + z - z / 2).flip(0)[1:].sum(1)
        rows = x.view(4, 8)
        return (
            z.abs(),
            torch.view_as_real(mixed),
            torch.fft.irfft(torch.fft.rfft(rows)),
            torch.view_as_real(torch.fft.rfft2(rows)),
            torch.fft.rfft(rows, dim=0).abs(),
            torch.bucketize(x, edges),
        )

    model, x = Function(spectra, edges=torch.tensor([-1.0, 0, 1])), torch.randn(32)
    assert_runs_as_pytorch(etbridge.lower(export(model, (x,))), model, (x,))


def test_small_operators_need_no_stock_kernel():
    def small(x, rows, table):
        starts = torch.arange(0, rows.shape[0], 3)
        numbers = torch.view_as_complex(x.reshape(-1, 2)) * 2
        return (
            *(F.embedding_bag(rows, table, starts, mode=mode) for mode in ("sum", "mean", "max")),
            F.embedding_bag(rows, table.bfloat16(), starts, mode="sum"),
            F.embedding_bag(rows, table * x[0, 0], starts, include_last_offset=True),
            torch.view_as_real(numbers),
            (rows // 2) % 3,
            2**x + F.elu(x).floor() + x.clamp(max=x.flip(0)),
            x.roll(1, 0).unsqueeze(1),
            x.scatter(1, rows[None, :2], 1.5).slice_scatter(x[:, :1], 1, 3),
        )

    model, n = Function(small, table=torch.randn(4, 3)), Dim.DYNAMIC(min=4, max=20)
    calls = [(torch.randn(size, 4), torch.randint(4, (size,))) for size in (7, 10)]
    lowered = etbridge.lower(export(model, calls[0], dynamic_shapes=[({0: n}, {0: n})]))
    assert {
        name for name in instructions(lowered) if "aten::sym_" not in name and "_prim::" not in name
    } <= our_kernels()
    assert_runs_as_pytorch(lowered, model, *calls)


def test_the_names_that_are_read_from_the_sources_are_the_librarys():
    registration = etbridge.register_kernels()
    assert our_kernels() == registration.ours | registration.stock
