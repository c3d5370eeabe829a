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


def kernel_of(target: Any) -> str | None:
    """The name of the kernel that runs an Edge operator. None if it has no out variant."""
    if not isinstance(target, EdgeOpOverload):
        return None
    try:
        schema = (target if target._schema.is_mutable else target.to_out_variant())._schema
    except RuntimeError:
        return None
    return f"{schema.name}.{schema.overload_name}".rstrip(".")
