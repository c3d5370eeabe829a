"""Frames, and Fourier transforms, whose answers are made in f64."""

import math

import torch
from casefile import CHANNELS_LAST, CaseFile, Stored, Tolerance, tiled

aten = torch.ops.aten
Order = tuple[int, ...] | None


def noise(*sizes: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Long ones repeat, to keep the file small."""
    wide = torch.complex128 if dtype.is_complex else torch.float64
    return tiled(torch.randn(min(math.prod(sizes) + 1, 41), dtype=wide), *sizes).to(dtype)


def add(
    name: str, x: torch.Tensor, dims: list[int], scaling: int, last: int, order: Order = None
) -> None:
    """`last` is `onesided`, `forward` or `last_dim_size`. Ours gets only the smaller cases."""
    operator = getattr(aten, f"_fft_{name}")
    exact = operator(x.cdouble() if x.is_complex() else x.double(), dims, scaling, last)
    part = x.real.dtype
    result = exact.to(part if name == "c2r" else part.to_complex()).contiguous()
    largest = exact.abs().max().item() if exact.numel() else 0
    tolerance = Tolerance(0, 6 * torch.finfo(part).eps * largest)
    out = Stored(result, order)
    cases.add(f"aten::_fft_{name}.out", [x, dims, scaling, last], out, tolerance)
    if result.nbytes < 1000:
        kinds = {"r2c": ("forward", "from_real"), "c2c": ("inverse", "forward")}
        kind = kinds[name][last] if name in kinds else "to_real"
        workspace = torch.zeros(8000, dtype=torch.uint8)
        arguments = [x, dims, scaling, kind, last * (name == "c2r"), workspace.numel()]
        cases.add("etbridge::fft.out", arguments, [out, workspace], tolerance)


def both_ways(*sizes: int, dtype: torch.dtype = torch.float32, scaling: int = 0) -> None:
    add("r2c", noise(*sizes, dtype=dtype), [len(sizes) - 1], scaling, True)
    spectrum = noise(*sizes[:-1], sizes[-1] // 2 + 1, dtype=dtype.to_complex())
    add("c2r", spectrum, [len(sizes) - 1], 2 - scaling, sizes[-1])


with CaseFile(__file__) as cases:
    cases.section("Short lines, of each radix")
    for number, length in enumerate((16, 1, 2, 3, 20, 14, 45, 62)):
        both_ways(2, length, scaling=number % 3)
        add("c2c", noise(length, dtype=torch.complex64), [0], number % 3, number % 2 == 0)
    both_ways(19, 6)
    both_ways(400)
    both_ways(512)

    cases.section("Long lines, and large primes")
    for length in (37, 74, 315, 1024, 502):
        both_ways(length)
    add("c2c", noise(2, 41, dtype=torch.complex64), [1], 1, False)

    cases.section("Lines that the stack cannot hold")
    add("r2c", noise(4096), [0], 0, True)
    both_ways(1031)

    cases.section("Other dtypes")
    for length in (12, 37):
        both_ways(2, length, dtype=torch.float64)

    cases.section("Other dimensions, several, and layouts")
    images = noise(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    spectra = noise(2, 3, 4, 5, dtype=torch.complex64).contiguous(memory_format=torch.channels_last)
    for dims, order in (([1], None), ([2], CHANNELS_LAST), ([2, 3], None), ([3, 0, 2], None)):
        add("r2c", images, dims, 1, True, order)
        add("c2c", spectra, dims, 2, False, order)
        add("c2r", spectra, dims, 2, 2 * spectra.shape[dims[-1]] - 1 - len(dims) % 2, order)
    add("r2c", images[0].contiguous(), [0, 2], 0, False)

    cases.section("Frames")
    counting = torch.arange(48, dtype=torch.int16).reshape(1, 2, 3, 8)
    for x, *frames in (
        (counting, -1, 4, 2),
        (counting.contiguous(memory_format=torch.channels_last), 2, 2, 1),
        (counting, 3, 3, 2**40),
        (counting, 1, 0, 1),
        (counting > 9, 0, 1, 1),
        (torch.tensor(1j), 0, 1, 1),
    ):
        cases.add("aten::unfold_copy.out", [x, *frames], x.unfold(*frames).contiguous())

    cases.section("Refused")
    for size, step, name in ((9, 1, "size"), (-1, 1, "size"), (2, 0, "step")):
        cases.refused("aten::unfold_copy.out", [counting, 3, size, step], counting[None], name)
    x, z = noise(2, 4), noise(2, 3, dtype=torch.complex64)
    for dims in ([], [2], [1, -1]):
        cases.refused("aten::_fft_r2c.out", [x, dims, 0, True], z, "dim")
    cases.refused("aten::_fft_r2c.out", [x, [1], 3, True], z, "normalization")
    cases.refused("aten::_fft_r2c.out", [x.int(), [1], 0, True], z, "self")
    cases.refused("aten::_fft_r2c.out", [z, [1], 0, True], z, "self")
    cases.refused("aten::_fft_r2c.out", [x[:, :0], [1], 0, True], z, "self")
    cases.refused("aten::_fft_r2c.out", [x, [1], 0, True], z.cdouble(), "out")
    cases.refused("aten::_fft_c2r.out", [z, [1], 0, 6], noise(2, 6), "self")
    cases.refused("aten::_fft_c2r.out", [z, [1], 0, -4], x, "last_dim_size")
    room = torch.zeros(8, dtype=torch.uint8)
    cases.refused("etbridge::fft.out", [x, [1], 0, "cosine", 0, 8], [z, room], "kind")
    cases.refused("etbridge::fft.out", [x, [1], 0, "from_real", 0, 9], [z, room], "workspace")
