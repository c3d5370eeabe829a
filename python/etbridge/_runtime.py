"""Makes etbridge's kernels available to `executorch.runtime`."""

import ctypes
import functools
import importlib
import warnings
from dataclasses import dataclass

from ._build import native_library


@dataclass(frozen=True)
class Registration:
    """Who runs each of etbridge's operators, which go by names such as `aten::amax.out`."""

    ours: frozenset[str]
    stock: frozenset[str]


def register_kernels(*, replace_stock: bool = True) -> Registration:
    """Has the methods that `executorch.runtime` loads from now on call etbridge's kernels.

    They replace stock's, as with `kernels_over_stock()` in C++, and a warning lists any that could
    not. Without `replace_stock` only the operators that have no kernel are added.

    The first call on a machine compiles them, with cargo, CMake and a C++ compiler.
    """
    library = _load()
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
def _load() -> ctypes.PyDLL:
    path = native_library()
    _load_stock_kernels()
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


def _load_stock_kernels() -> None:
    """A stock library aborts the process if it finds a name taken, so none may load after us."""
    from executorch.runtime import Runtime

    registered = Runtime.get().operator_registry.operator_names
    if not any(name.startswith("quantized_decomposed::") for name in registered):
        importlib.import_module("executorch.kernels.quantized")
