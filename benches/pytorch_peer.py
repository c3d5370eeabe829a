"""PyTorch as a contender, over the very memory that the others use."""

import ctypes
import math
import time
import warnings
from typing import Any

import torch
from casefile import DTYPES

# Notes on deprecation and lost imaginary parts would break up the table.
warnings.simplefilter("ignore", UserWarning)


def _tensor(address: int, dtype: str, sizes: list[int], strides: list[int]) -> torch.Tensor:
    if 0 in sizes:
        return torch.empty(sizes, dtype=DTYPES[dtype])
    memory = (ctypes.c_char * (math.prod(sizes) * DTYPES[dtype].itemsize)).from_address(address)
    return torch.frombuffer(memory, dtype=DTYPES[dtype]).as_strided(sizes, strides)


class Peer:
    """Runs the statements that the driver makes of a case, which define `contender` and `outs`."""

    def __init__(self, source: str) -> None:
        self._names: dict[str, Any] = {"torch": torch, "tensor": _tensor}
        self._names.update(none=None, true=True, false=False, inf=math.inf, nan=math.nan)
        exec(source, self._names)

    def time(self, repeats: int) -> float:
        contender = self._names["contender"]
        start = time.perf_counter()
        for _ in range(repeats):
            contender()
        return (time.perf_counter() - start) / repeats

    def fill_outs(self) -> None:
        results = self._names["contender"]()
        results = results if isinstance(results, tuple | list) else (results,)
        for out, result in zip(self._names["outs"], results, strict=True):
            plain = result.int_repr() if result.is_quantized else result.clone()
            out.copy_(plain.reshape(out.shape))
