"""Says what a lowered program is made of."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from executorch.exir import ExecutorchProgramManager
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from executorch.exir.schema import DelegateCall, ExecutionPlan, KernelCall
from torch._ops import OpOverload
from torch.export import ExportedProgram

from ..graph.nodes import calls, operator_of
from ..ops.kernels import is_built_in, our_kernels, stock_kernels, stock_library
from ..weights.widening import widened_weights

# ExecuTorch has kernels of its own for these namespaces.
_STOCK = ("aten", "dim_order_ops", "executorch_prim", "quantized_decomposed")
_KINDS = ("partitions", "delegated", "fused", "stock", "custom", "ours", "needs_stock")


@dataclass(frozen=True)
class MethodReport:
    """The calls of one method, counted by operator, and its memory.

    Attributes:
        partitions: the calls of each backend.
        delegated: the operators inside those.
        fused: the `etbridge::` operators.
        stock: ExecuTorch's own operators, whoever runs them.
        custom: any others, such as torchao's and your own.
        ours: of those three kinds, the calls that etbridge's kernels run.
        needs_stock: those that only ExecuTorch's libraries of kernels run.
        widened: the quantized weights that each call turns into floats, with the reason.
        arena_bytes: the planned memory, for inputs, results and state. Delegates add their own.
    """

    partitions: Mapping[str, int]
    delegated: Mapping[str, int]
    fused: Mapping[str, int]
    stock: Mapping[str, int]
    custom: Mapping[str, int]
    ours: Mapping[str, int]
    needs_stock: Mapping[str, int]
    widened: Mapping[str, str]
    arena_bytes: int

    def __str__(self) -> str:
        lines = [f"arena: {self.arena_bytes:,} bytes"]
        left = Counter({**self.fused, **self.stock, **self.custom})
        left -= Counter(self.ours) + Counter(self.needs_stock)
        groups = {
            "partitions": self.partitions,
            "delegated": self.delegated,
            "run by etbridge": self.ours,
            "run by the runtime": {name: n for name, n in left.items() if is_built_in(name)},
            "need stock's kernels": self.needs_stock,
            "need other kernels": {name: n for name, n in left.items() if not is_built_in(name)},
        }
        for title, group in groups.items():
            if counts := Counter(group):
                lines.append(f"{title}: {counts.total()}")
                lines += [f"{count:6} {_printable(name)}" for name, count in counts.most_common()]
        lines += [f"widened: {name!r}: {reason}" for name, reason in self.widened.items()]
        return "\n".join(lines)


@dataclass(frozen=True)
class Report:
    """What `report` returns. Print it for a summary.

    Attributes:
        methods: by name.
        weight_bytes: the constants of all methods, the delegates' among them, each counted once.
        file_bytes: the size of the `.pte`.
    """

    methods: Mapping[str, MethodReport]
    weight_bytes: int
    file_bytes: int

    @property
    def libraries(self) -> list[str]:
        """What an app must link, by the CMake targets of etbridge and of ExecuTorch's wheel."""
        found = {"executorch::runtime"}
        for method in self.methods.values():
            found |= {"etbridge::kernels" for _ in method.ours}
            found |= set(map(stock_library, method.needs_stock))
            backends = (name.removesuffix("Backend").lower() for name in method.partitions)
            found |= {f"executorch::backend_{name}" for name in backends}
        return sorted(found)

    def __str__(self) -> str:
        lines = [f"file: {self.file_bytes:,} bytes", f"weights: {self.weight_bytes:,} bytes"]
        lines.append(f"an app must link: {' '.join(map(_printable, self.libraries))}")
        for name, method in self.methods.items():
            lines += [f"method {name!r}", *(f"  {line}" for line in str(method).splitlines())]
        return "\n".join(lines)


def report(program: ExecutorchProgramManager | str | os.PathLike[str]) -> Report:
    """Who runs each call of a lowered program, what an app must link, and the memory it takes.

    It also takes the path of any `.pte`, which does not tell what is `delegated` or `widened`.
    """
    if isinstance(program, str | os.PathLike):
        return _file_report(Path(program))
    if not isinstance(program, ExecutorchProgramManager):
        found = type(program).__name__
        raise TypeError(f"program: expected the result of etbridge.lower or a path, got {found}")
    methods = {
        plan.name: _with_graph(_method_report(plan), program.exported_program(plan.name))
        for plan in program.executorch_program.execution_plan
        if plan.name in program.methods
    }
    return Report(methods, sum(_weight_sizes(program)), len(program._pte_data))


def _file_report(path: Path) -> Report:
    with path.open("rb") as file:
        if not re.fullmatch(rb"ET\d\d", (head := file.read(8))[4:]):
            raise ValueError(f"{str(path)!r} is not an ExecuTorch program")
        data = head + file.read()
    try:
        parts = deserialize_pte_binary(data)
        # A constant method has no instructions.
        plans = (p for p in parts.program.execution_plan if any(c.instructions for c in p.chains))
        methods = {plan.name: _method_report(plan) for plan in plans}
    except Exception as error:  # The reader checks nothing, and fails wherever it is led.
        raise ValueError(f"{str(path)!r} is damaged or cut short") from error
    weights = [
        each.storage for each in (*parts.program.constant_buffer, *(parts.mutable_data or ()))
    ]
    weights += parts.named_data.buffers if parts.named_data else ()
    return Report(methods, sum(map(len, weights)), len(data))


def _method_report(plan: ExecutionPlan) -> MethodReport:
    counts: dict[str, Counter[str]] = {kind: Counter() for kind in _KINDS}
    for chain in plan.chains:
        for instruction in chain.instructions:
            if isinstance(call := instruction.instr_args, KernelCall):
                operator = plan.operators[call.op_index]
                name, kernel = operator.name, f"{operator.name}.{operator.overload}".rstrip(".")
                space = name.partition("::")[0]
                kind = "fused" if space == "etbridge" else "stock" if space in _STOCK else "custom"
                counts[kind][name] += 1
                if kernel in our_kernels():
                    counts["ours"][name] += 1
                elif kernel in stock_kernels():
                    counts["needs_stock"][name] += 1
            elif isinstance(call, DelegateCall):
                counts["partitions"][plan.delegates[call.delegate_index].id] += 1
    return MethodReport(
        **{kind: dict(each) for kind, each in counts.items()},
        widened={},
        arena_bytes=sum(plan.non_const_buffer_sizes),
    )


def _with_graph(method: MethodReport, program: ExportedProgram) -> MethodReport:
    delegates = get_lowered_backend_modules(program.graph_module)
    inner = (operator_of(node) for each in delegates for node in calls(each.original_module))
    delegated = Counter(op._schema.name for op in inner if isinstance(op, OpOverload))
    return replace(method, delegated=dict(delegated), widened=widened_weights(program))


def _printable(name: str) -> str:
    """A file may hold any name, and a terminal would obey its control characters."""
    return name if name.isprintable() else repr(name)


def _weight_sizes(program: ExecutorchProgramManager) -> Iterator[int]:
    emitted = program._emitter_output
    for buffer in (*emitted.program.constant_buffer, *(emitted.mutable_data or ())):
        yield len(buffer.storage)
    yield from map(len, emitted.external_constant_buffer)
    if program._named_data is not None:
        yield from map(len, program._named_data.buffers)
