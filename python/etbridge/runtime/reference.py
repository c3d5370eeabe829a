"""What PyTorch gives for a series of calls, and how far another result is from that."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Interpreter, Node

from ..graph.methods import states
from ..graph.nodes import calls, is_tensor, operator_of, value

# A result from this size up stands for a mask, and says nothing of the scale of the others.
_MASKED = 1e9
_F32_TOLERANCE = 1e-3
_NARROW_TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2}
# Where activations are quantized, the last bit of a float can move one by a whole step.
_QUANTIZED_TOLERANCE = 5e-2


class _Eager(Interpreter):
    """torchvision has export assume that `nms` keeps at least two boxes. The model does not."""

    def run_node(self, node: Node) -> Any:
        if node.target == torch.ops.aten._assert_scalar.default:
            sizes = (each for test in node.all_input_nodes for each in test.all_input_nodes)
            sources = {str(each.target) for size in sizes for each in size.all_input_nodes}
            if sources == {"torchvision.nms.default"}:
                return None
        return super().run_node(node)


class Reference:
    """Runs functional programs on a state of its own, so that the model's stays as it is."""

    def __init__(self, programs: Mapping[str, ExportedProgram]) -> None:
        self._programs = programs
        groups = states(programs)
        self._state = [group[0].tensor for group in groups]
        self._slots = {(use.method, use.name): i for i, group in enumerate(groups) for use in group}

    @property
    def has_state(self) -> bool:
        return bool(self._state)

    def call(self, method: str, inputs: Sequence[Any]) -> dict[str, Any]:
        """What the runtime should return, in its order, by a description of each."""
        return self._run(method, inputs, keep=False)[0]

    def trace(self, method: str, inputs: Sequence[Any]) -> dict[Node, Any]:
        """The same call, for the value of each node."""
        return self._run(method, inputs, keep=True)[1]

    def _run(
        self, method: str, inputs: Sequence[Any], keep: bool
    ) -> tuple[dict[str, Any], dict[Node, Any]]:
        program = self._programs[method]
        tensors: dict[Any, Any] = program.state_dict | program.constants
        tensors |= {name: self._state[i] for (m, name), i in self._slots.items() if m == method}
        given = iter(inputs)
        operands = [
            next(given) if spec.kind == InputKind.USER_INPUT else tensors[spec.target]
            for spec in program.graph_signature.input_specs
        ]
        interpreter = _Eager(program.graph_module, garbage_collect_values=not keep)
        with torch.no_grad():
            results = interpreter.run(*operands)
        updated: dict[str, Any] = {}
        returned: dict[str, Any] = {}
        for spec, result in zip(program.graph_signature.output_specs, results, strict=True):
            if (slot := self._slots.get((method, str(spec.target)))) is not None:
                self._state[slot] = torch.empty_like(self._state[slot]).copy_(result)
            elif spec.kind == OutputKind.USER_INPUT_MUTATION:
                updated[f"the updated input {spec.target!r}"] = result
            else:
                returned[f"output {len(returned)}"] = result
        return updated | returned, interpreter.env


def default_tolerance(program: ExportedProgram) -> float:
    """The error that rounding can explain, by the coarsest arithmetic in the program."""
    tolerances = [_F32_TOLERANCE]
    for node in filter(is_tensor, calls(program)):
        tolerances.append(_NARROW_TOLERANCES.get(value(node).dtype, 0))
        rounds = "quantize_" in (name := str(operator_of(node))) and "dequantize_" not in name
        if rounds or "_int_mm" in name:
            tolerances.append(_QUANTIZED_TOLERANCE)
    return max(tolerances)


def errors(result: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """Each element's distance from PyTorch's, over PyTorch's largest. A NaN or an infinity is
    equal to its like, and infinitely far from all else."""
    if not (expected.is_floating_point() or expected.is_complex()):
        # As floats, large integers that differ could be equal.
        distances = (result.double() - expected.double()).abs().clamp(min=1)
        return (result != expected) * distances / expected.double().abs().max().clamp(min=1)
    wide = torch.complex128 if expected.is_complex() else torch.float64
    result, expected = result.to(wide), expected.to(wide)
    sizes = expected.abs()
    scale = sizes.where(sizes < _MASKED, 0).max().item() or 1.0
    found = ((result - expected).abs() / sizes.clamp(min=scale)).nan_to_num(math.inf, math.inf)
    return found.masked_fill((result == expected) | (result.isnan() & expected.isnan()), 0)
