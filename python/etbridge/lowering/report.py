"""Says what a lowered program is made of."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from executorch.exir import ExecutorchProgramManager
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from executorch.exir.schema import ExecutionPlan, KernelCall
from torch._ops import OpOverload
from torch.export import ExportedProgram

from ..graph.nodes import calls, operator_of
from ..weights.widening import widened_weights

# ExecuTorch has kernels of its own for these namespaces.
_STOCK = ("aten", "dim_order_ops", "executorch_prim", "quantized_decomposed")


@dataclass(frozen=True)
class MethodReport:
    """The calls of one method, counted by operator, and its memory.

    Attributes:
        partitions: the calls of each backend.
        delegated: the operators inside those.
        fused: the `etbridge::` operators.
        stock: ExecuTorch's own operators. etbridge's kernels run those that they replace.
        custom: any others, such as torchao's and your own.
        widened: the quantized weights that each call turns into floats, with the reason.
        arena_bytes: the planned memory, for inputs, results and state. Delegates add their own.
    """

    partitions: Mapping[str, int]
    delegated: Mapping[str, int]
    fused: Mapping[str, int]
    stock: Mapping[str, int]
    custom: Mapping[str, int]
    widened: Mapping[str, str]
    arena_bytes: int

    def __str__(self) -> str:
        lines = [f"arena: {self.arena_bytes:,} bytes"]
        for kind in ("partitions", "delegated", "fused", "stock", "custom"):
            if counts := Counter(getattr(self, kind)):
                lines.append(f"{kind}: {counts.total()}")
                lines += [f"{count:6} {name}" for name, count in counts.most_common()]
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

    def __str__(self) -> str:
        lines = [f"file: {self.file_bytes:,} bytes", f"weights: {self.weight_bytes:,} bytes"]
        for name, method in self.methods.items():
            lines += [f"method {name!r}", *(f"  {line}" for line in str(method).splitlines())]
        return "\n".join(lines)


def report(program: ExecutorchProgramManager) -> Report:
    """What `lower` delegated, fused or left to stock, and the memory that the result takes."""
    if not isinstance(program, ExecutorchProgramManager):
        found = type(program).__name__
        raise TypeError(f"program: expected the result of etbridge.lower, got {found}")
    methods = {
        plan.name: _method_report(plan, program.exported_program(plan.name))
        for plan in program.executorch_program.execution_plan
        if plan.name in program.methods
    }
    return Report(methods, sum(_weight_sizes(program)), len(program._pte_data))


def _method_report(plan: ExecutionPlan, program: ExportedProgram) -> MethodReport:
    kernels: dict[str, Counter[str]] = {kind: Counter() for kind in ("fused", "stock", "custom")}
    for chain in plan.chains:
        for instruction in chain.instructions:
            if isinstance(call := instruction.instr_args, KernelCall):
                name = plan.operators[call.op_index].name
                space = name.partition("::")[0]
                kind = "fused" if space == "etbridge" else "stock" if space in _STOCK else "custom"
                kernels[kind][name] += 1
    delegates = get_lowered_backend_modules(program.graph_module)
    inner = (operator_of(node) for each in delegates for node in calls(each.original_module))
    return MethodReport(
        partitions=dict(Counter(each.backend_id for each in delegates)),
        delegated=dict(Counter(op._schema.name for op in inner if isinstance(op, OpOverload))),
        **{kind: dict(counts) for kind, counts in kernels.items()},
        widened=widened_weights(program),
        arena_bytes=sum(plan.non_const_buffer_sizes),
    )


def _weight_sizes(program: ExecutorchProgramManager) -> Iterator[int]:
    emitted = program._emitter_output
    for buffer in (*emitted.program.constant_buffer, *(emitted.mutable_data or ())):
        yield len(buffer.storage)
    yield from map(len, emitted.external_constant_buffer)
    if program._named_data is not None:
        yield from map(len, program._named_data.buffers)
