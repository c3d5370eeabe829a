"""Makes etbridge's kernels available to `executorch.runtime`."""

import ctypes
import functools
import os
import warnings
from dataclasses import dataclass
from pathlib import Path

from ..ops.kernels import registered_kernels
from .build import crate_library, native_library


@dataclass(frozen=True)
class Registration:
    """Who runs each of etbridge's operators, which go by names such as `aten::amax.out`."""

    ours: frozenset[str]
    stock: frozenset[str]


def register_kernels(
    crate: str | os.PathLike[str] | None = None, *, replace_stock: bool = True
) -> Registration:
    """Has the methods that `executorch.runtime` loads from now on call etbridge's kernels.

    They replace stock's, as with `replace_kernels()` in C++, and a warning lists any that could
    not. Without `replace_stock` only the operators that have no kernel are added.

    `crate` is the folder or the Cargo.toml of a crate that calls `export_operators!`. The kernels
    are then its own, and those of the families that it chose. Each call builds what has changed.

    Unless they came in a platform wheel, the first call on a machine compiles them, with cargo,
    CMake and a C++ compiler.
    """
    library = _load_ours() if crate is None else _load_crate(Path(crate))
    if error := library.etbridge_python_register(replace_stock):
        raise RuntimeError(f"ExecuTorch refused etbridge's kernels with error {error:#x}")
    in_charge = {
        library.etbridge_python_name(index).decode(): library.etbridge_python_in_charge(index)
        for index in range(library.etbridge_python_count())
    }
    ours = frozenset(name for name in in_charge if in_charge[name])
    stock = frozenset(in_charge) - ours
    if stock and replace_stock:
        warnings.warn(f"another kernel stays in charge of {', '.join(sorted(stock))}", stacklevel=2)
    return Registration(ours, stock)


@functools.cache
def _load_ours() -> ctypes.PyDLL:
    return _load(native_library())


def _load_crate(crate: Path) -> ctypes.PyDLL:
    path = crate_library(crate)
    try:
        return _load(path)
    except OSError as error:
        raise RuntimeError(
            f"cannot load {crate}: expected a crate that calls `export_operators!`, and depends on"
            f" this version of etbridge with the feature `executorch` ({error})"
        ) from error


def _load(path: Path) -> ctypes.PyDLL:
    registered_kernels()  # This loads those of stock, which must come first.
    # PyDLL keeps the GIL, so that no other Python thread loads a method halfway through.
    library = ctypes.PyDLL(str(path))
    for name, result, arguments in [
        ("register", ctypes.c_int, [ctypes.c_bool]),
        ("count", ctypes.c_size_t, []),
        ("name", ctypes.c_char_p, [ctypes.c_size_t]),
        ("in_charge", ctypes.c_bool, [ctypes.c_size_t]),
    ]:
        function = getattr(library, f"etbridge_python_{name}")
        function.restype, function.argtypes = result, arguments
    return library
