"""Writes the case files that the C++ tests and the demo read. docs/testing.md has the format."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import torch

# ExecuTorch's dtypes in the order of their codes: the name in a case file, and PyTorch's.
DTYPES = {
    "u8": torch.uint8, "i8": torch.int8, "i16": torch.int16, "i32": torch.int32,
    "i64": torch.int64, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64,
    "c32": torch.complex32, "c64": torch.complex64, "c128": torch.complex128, "bool": torch.bool,
    "qint8": torch.qint8, "quint8": torch.quint8, "qint32": torch.qint32, "bf16": torch.bfloat16,
    "quint4x2": torch.quint4x2, "quint2x4": torch.quint2x4, "bits1x8": torch.bits1x8,
    "bits2x4": torch.bits2x4, "bits4x2": torch.bits4x2, "bits8": torch.bits8,
    "bits16": torch.bits16, "e5m2": torch.float8_e5m2, "e4m3fn": torch.float8_e4m3fn,
    "e5m2fnuz": torch.float8_e5m2fnuz, "e4m3fnuz": torch.float8_e4m3fnuz, "u16": torch.uint16,
    "u32": torch.uint32, "u64": torch.uint64,
}  # fmt: skip
_NAME = {dtype: name for name, dtype in DTYPES.items()}
_CODE = {dtype: code for code, dtype in enumerate(DTYPES.values())}

FLOAT8 = (torch.float8_e5m2, torch.float8_e4m3fn, torch.float8_e5m2fnuz, torch.float8_e4m3fnuz)
CHANNELS_LAST = (0, 2, 3, 1)

_LARGEST_FILE = 150_000
_LONGEST_PERIOD = 1024  # elements
_DIGEST_ABOVE = 256  # bytes


@dataclass(frozen=True)
class Stored:
    """A tensor as ExecuTorch is to hold it, where that is not how PyTorch does."""

    tensor: torch.Tensor
    order: Sequence[int] | None = None
    """A dim order, outermost first. By default it is read from the strides."""
    dtype: torch.dtype | None = None
    """Another dtype for the same bytes, such as `torch.bits16`."""


@dataclass(frozen=True)
class Tolerance:
    """Floats may be `absolute + relative * abs(expected)` off. Integers are always exact."""

    relative: float = 0.0
    absolute: float = 0.0


AnyTensor: TypeAlias = torch.Tensor | Stored


@dataclass(frozen=True)
class OptionalTensors:
    """A `Tensor?[]`. A plain list of tensors is a `Tensor[]`, and one of floats a `float[]`."""

    items: Sequence[AnyTensor | None]


class NoTensors:
    """An empty `Tensor[]`. A plain list with nothing in it is an `int[]`."""


List: TypeAlias = (
    Sequence[int] | Sequence[float] | Sequence[AnyTensor] | OptionalTensors | NoTensors
)
Arg: TypeAlias = bool | int | float | str | torch.dtype | List | AnyTensor | None
Outs: TypeAlias = AnyTensor | Sequence[AnyTensor]


def tiled(values: torch.Tensor, *sizes: int) -> torch.Tensor:
    """Repeats up to 1024 values over a large tensor, which then costs the file only those."""
    count = torch.Size(sizes).numel()
    return values.flatten().repeat(count // values.numel() + 1)[:count].reshape(sizes)


def every_value(dtype: torch.dtype) -> torch.Tensor:
    """All bit patterns of an 8- or 16-bit dtype, in order, which cost the file nothing."""
    storage = {1: torch.uint8, 2: torch.uint16}[dtype.itemsize]
    return torch.arange(256**dtype.itemsize).to(storage).view(dtype)


class CaseFile:
    """Collects cases, and writes them at the end of a `with` block."""

    def __init__(self, script: str | Path, path: Path | None = None) -> None:
        """`script` is the generator's `__file__`; the cases go beside it unless `path` is given."""
        self._path = path or Path(script).with_suffix(".cases")
        version = torch.__version__.partition("+")[0]
        self._lines = [f"# Written by {Path(script).name} with PyTorch {version}. Do not edit."]
        self._shared: dict[bytes, str] = {}
        torch.manual_seed(0)

    def __enter__(self) -> "CaseFile":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            return
        text = "\n".join(self._lines) + "\n"
        if len(text) > _LARGEST_FILE:
            raise ValueError(f"{self._path} would have {len(text)} bytes, over {_LARGEST_FILE}")
        self._path.write_text(text)
        print(f"{self._path.name}: {len(text)} bytes")

    def section(self, title: str) -> None:
        """Heads the cases that follow with a comment."""
        self._lines += ["", f"# {title}"]

    def add(
        self, op: str, args: Sequence[Arg], outs: Outs, tolerance: Tolerance | None = None
    ) -> None:
        """`op` on `args` gives `outs`: bit for bit, NaNs aside, unless there is a tolerance."""
        words = [op, *map(self._arg, args), "->"]
        for out in _as_list(outs):
            if tolerance is None and len(_shortest(out.tensor)) > _DIGEST_ABOVE:
                words.append(f"{_describe(out)}#{_digest(out.tensor):08x}")
            else:
                words.append(_describe(out) + self._data(out.tensor, share=False))
        if tolerance is not None:
            words += ["within", repr(tolerance.relative), repr(tolerance.absolute)]
        self._lines.append(" ".join(words))

    def refused(self, op: str, args: Sequence[Arg], outs: Outs, argument: str = "") -> None:
        """`op` refuses the call as InvalidArgument, and blames `argument` if that is given."""
        described = map(_describe, _as_list(outs))
        words = [op, *map(self._arg, args), "->", *described, "refused", argument]
        self._lines.append(" ".join(words).rstrip())

    def _arg(self, arg: Arg) -> str:
        if arg is None or isinstance(arg, bool):
            return str(arg).lower()
        if isinstance(arg, int | float):
            return repr(arg)
        if isinstance(arg, str):
            if len(arg.split()) > 1:
                raise ValueError(f"a string in a case file has no spaces: {arg!r}")
            return f'"{arg}"'
        if isinstance(arg, torch.dtype):
            return str(_CODE[arg])
        if isinstance(arg, torch.Tensor | Stored):
            (stored,) = _as_list(arg)
            return _describe(stored) + self._data(stored.tensor, share=True)
        if isinstance(arg, NoTensors):
            return "()"
        if isinstance(arg, OptionalTensors):
            return f"?({';'.join(map(self._arg, arg.items))})"
        items: Sequence[Arg] = arg
        if any(isinstance(item, torch.Tensor | Stored) for item in items):
            return f"({';'.join(map(self._arg, items))})"
        return f"[{','.join(self._arg(int(x) if isinstance(x, bool) else x) for x in items)}]"

    def _data(self, tensor: torch.Tensor, share: bool) -> str:
        data = _shortest(tensor)
        if not data:
            return ""
        if tensor.element_size() <= 2 and data == _counting(tensor):
            return ":*"
        text = base64.b64encode(data).decode().rstrip("=")
        if share and len(text) > 12 and data not in self._shared:
            self._shared[data] = f"${len(self._shared)}"
            self._lines.append(f"{self._shared[data]} {text}")
        return ":" + self._shared.get(data, text)


def _as_list(tensors: Outs) -> list[Stored]:
    items = [tensors] if isinstance(tensors, torch.Tensor | Stored) else tensors
    return [item if isinstance(item, Stored) else Stored(item) for item in items]


def _commas(items: Sequence[int]) -> str:
    return ",".join(str(int(item)) for item in items)


def _describe(stored: Stored) -> str:
    tensor, order = stored.tensor, stored.order
    if order is None:
        order = range(tensor.dim()) if tensor.is_contiguous() else tensor.dim_order()
    text = f"{_NAME[stored.dtype or tensor.dtype]}[{_commas(tensor.shape)}]"
    return text if list(order) == list(range(tensor.dim())) else f"{text}@{_commas(order)}"


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().reshape(-1).clone(memory_format=torch.contiguous_format)


def _bytes(tensor: torch.Tensor) -> bytes:
    return bytes(_flat(tensor).view(torch.uint8).numpy()) if tensor.numel() else b""


def _counting(tensor: torch.Tensor) -> bytes:
    width = tensor.element_size()
    return b"".join((i % 256**width).to_bytes(width, "little") for i in range(tensor.numel()))


def _shortest(tensor: torch.Tensor) -> bytes:
    """The shortest run of elements that gives the tensor's when it is repeated."""
    data, width = _bytes(tensor), tensor.element_size()
    periods = range(width, min(len(data), (_LONGEST_PERIOD + 1) * width), width)
    return next((data[:n] for n in periods if data.startswith(data[n:])), data)


def _digest(tensor: torch.Tensor) -> int:
    parts = _flat(torch.view_as_real(tensor) if tensor.is_complex() else tensor)
    if parts.is_floating_point():
        parts.view(torch.uint8).reshape(len(parts), -1)[parts.double().isnan()] = 0xFF
    return zlib.crc32(_bytes(parts))
