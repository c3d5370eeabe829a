"""Which operators have a kernel: in etbridge, and in ExecuTorch's own libraries."""

import functools
import importlib
import re
from pathlib import Path
from typing import Any

from executorch.exir.dialects.edge._ops import EdgeOpOverload

# An installed package carries the crate, and one in a checkout lies inside it.
_CRATES = Path(__file__).parents[1] / "native/crate", Path(__file__).parents[3]


@functools.cache
def our_kernels() -> frozenset[str]:
    """The names in the Rust table, such as `aten::amax.out`. Reading them compiles nothing."""
    table = next(filter(Path.is_dir, (crate / "src/executorch/operators" for crate in _CRATES)))
    rows = "".join(family.read_text(encoding="utf-8") for family in table.rglob("*.rs"))
    return frozenset(re.findall(r'"(\w+::[\w.]+)\(.*"#?\s*=>', rows))


def registered_kernels() -> set[str]:
    """Those that this process's runtime has: stock's, and any that were registered since."""
    from executorch.runtime import Runtime

    registry = Runtime.get().operator_registry
    # A stock library aborts the process if it finds a name taken, so none may load after ours.
    if not any(name.startswith("quantized_decomposed::") for name in registry.operator_names):
        importlib.import_module("executorch.kernels.quantized")
    return set(registry.operator_names)


@functools.cache
def stock_kernels() -> frozenset[str]:
    """Those of ExecuTorch's libraries of kernels, and any of their namespaces registered since."""
    spaces = ("aten::", "dim_order_ops::", "et_copy::", "quantized_decomposed::")
    names = (name for name in registered_kernels() if name.startswith(spaces))
    return frozenset(name for name in names if not is_built_in(name))


def stock_library(name: str) -> str:
    """The CMake target that has stock's kernel of an operator."""
    is_quantized = name.startswith("quantized_decomposed::")
    return f"executorch::kernels_{'quantized' if is_quantized else 'optimized'}"


def is_built_in(name: str) -> bool:
    """Whether the runtime itself has an operator, as it does those of sizes and numbers."""
    return name.startswith(("executorch_prim::", "aten::sym_", "aten::_local_scalar_dense"))


def kernel_of(target: Any) -> str | None:
    """The name of the kernel that runs an Edge operator. None if it has no out variant."""
    if not isinstance(target, EdgeOpOverload):
        return None
    try:
        schema = (target if target._schema.is_mutable else target.to_out_variant())._schema
    except RuntimeError:
        return None
    return f"{schema.name}.{schema.overload_name}".rstrip(".")
