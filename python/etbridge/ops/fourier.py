"""Fourier transforms with a workspace, and an inverse STFT that decomposes well."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

from .declare import declare_operator
from .sizes import largest

aten = torch.ops.aten

_LARGEST_PRIME = 31
_POINTS_ON_THE_STACK = 1024


@declare_operator(
    "etbridge::fft.out(Tensor self, int[] dim, int normalization, str kind, SymInt last_dim_size,"
    " SymInt workspace_size, *, Tensor(a!) out, Tensor(b!) workspace) -> (Tensor(a!), Tensor(b!))"
)
def fft(
    x: torch.Tensor,
    dim: list[int],
    normalization: int,
    kind: str,
    last_dim_size: int,
    workspace_size: int,
) -> tuple[torch.Tensor, torch.Tensor]:
    if kind == "to_real":
        result = aten._fft_c2r(x, dim, normalization, last_dim_size)
    elif kind == "from_real":
        result = aten._fft_r2c(x, dim, normalization, True)
    else:
        result = aten._fft_c2c(x.to(x.dtype.to_complex()), dim, normalization, kind == "forward")
    return result.contiguous(), x.new_empty([workspace_size], dtype=torch.uint8)


torch.library.define("etbridge::istft", str(aten.istft.default._schema).removeprefix("aten::istft"))


@torch.library.impl("etbridge::istft", "CompositeImplicitAutograd")
def _istft(
    spectrum: torch.Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: torch.Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> torch.Tensor:
    """No kernel runs this: lowering decomposes it."""
    hop, width = hop_length or n_fft // 4, win_length or n_fft
    if window is None:
        window = torch.ones(width, dtype=spectrum.dtype.to_real())
    window = F.pad(window, ((n_fft - width) // 2, (n_fft - width + 1) // 2))
    inverse = torch.fft.ifft if return_complex else torch.fft.irfft
    frames = inverse(spectrum.transpose(-1, -2), n_fft, norm="ortho" if normalized else None)
    count = frames.shape[-2]
    total, start = n_fft + hop * (count - 1), n_fft // 2 if center else 0
    end = total - start if length is None else torch.sym_min(start + length, total)

    def overlapped(x: torch.Tensor) -> torch.Tensor:
        sums: torch.Tensor = aten.unfold_backward(
            x, [*x.shape[:-2], total], x.dim() - 2, n_fft, hop
        )
        return sums[..., start:end]

    signal = overlapped(frames * window) / overlapped((window * window).expand(count, n_fft))
    return signal if length is None else F.pad(signal, (0, length - (end - start)))


istft = torch.ops.etbridge.istft.default


def fits_the_stack(length: Any, is_real: bool, part: torch.dtype) -> bool:
    """Whether the kernel is known to need no workspace for lines of this length."""
    if not _is_smooth(length):
        return False
    points = length // 2 if is_real and length % 2 == 0 else length
    return bool(points <= _POINTS_ON_THE_STACK // (2 if part == torch.float64 else 1))


def workspace_size(lengths: Sequence[Any], spectrum: Sequence[Any], part: torch.dtype) -> Any:
    """The bytes that `etbridge::fft_workspace` gives in Rust, or more if a length is dynamic."""
    tables = [(8 if _is_smooth(length) else 32) * largest(length) for length in lengths]
    between = math.prod(map(largest, spectrum)) * 2 * min(len(lengths) - 1, 2) if lengths[1:] else 0
    return (between + max(tables) + 65536) * part.itemsize


def _is_smooth(length: Any) -> bool:
    if not isinstance(length, int) or length < 1:
        return False
    for factor in range(2, _LARGEST_PRIME + 1):
        while length % factor == 0:
            length //= factor
    return bool(length == 1)
