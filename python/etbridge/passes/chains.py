"""Makes one operator of each chain of arithmetic, so that its steps do not each go to memory."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from executorch.exir.dialects._ops import ops
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, calls, is_tensor, operator_of, same_sizes, value
from ..graph.numbers import is_float32, number_of
from ..graph.orders import dim_order
from ..graph.patterns import Editor
from ..graph.rewrite import insert
from ..ops.chains import MOST_INPUTS, MOST_NUMBERS, MOST_STEPS, STEPS

aten = torch.ops.aten

# The name of an operation and its operands, among which None is the result of the step before.
_Step = tuple[Any, ...]

_WITH_NUMBERS = ("add", "sub", "mul", "div")
_NAMES = {
    **{getattr(aten, n).Tensor: n for n in _WITH_NUMBERS},
    **{getattr(aten, n).Scalar: n for n in _WITH_NUMBERS},
    **{getattr(aten, n).default: n for n in STEPS if n not in (*_WITH_NUMBERS, "gelu_tanh")},
}
_BOUNDS = (aten.relu.default, aten.hardtanh.default, aten.clamp.default)
_ROOTS = {0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}


class _Program(NamedTuple):
    """The arguments of `etbridge::elementwise`."""

    inputs: list[Node]
    numbers: list[float]
    steps: list[int]


def fuse_chains(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns the Edge `program` with one `etbridge::elementwise` for each chain of arithmetic in
    f32 whose steps have one shape, and are read by nothing else. The bits stay the same.

    It must come after partitioning. `state` is as for `fold_constants`.
    """
    if not any(_spell(node) and any(map(_spell, node.all_input_nodes)) for node in calls(program)):
        return program
    edit = Editor(program, state)
    # From the end, each chain is met at its last call, and is then as long as it can be.
    for node in reversed(list(calls(edit.program))):
        if not node._erased and _spell(node):
            _fuse(edit, node)
    return edit.finish()


def _fuse(edit: Editor, last: Node) -> None:
    chain, fused = [last], None
    while longer := _lengthen(edit, chain):
        chain, fused = longer
    if fused is None:
        return
    result = insert(last, ops.edge.etbridge.elementwise.default, *fused)
    if dim_order(value(result)) != dim_order(value(last)):
        last.graph.erase_node(result)
        return
    edit.replace(last, result)
    for node in reversed(chain[:-1]):
        node.graph.erase_node(node)


def _lengthen(edit: Editor, chain: list[Node]) -> tuple[list[Node], _Program] | None:
    """`chain` with one more call, and its program. A call that is broadcast stays out, as it would
    be computed again for each element of the result."""
    before = {each for node in chain for each in node.all_input_nodes}.difference(chain)
    for node in sorted(before, reverse=True):
        is_private = all(user in chain for user in node.users)
        if is_private and _spell(node) and same_sizes(value(node).shape, value(chain[-1]).shape):
            longer = sorted([node, *chain])
            if program := _compile(edit, longer):
                return longer, program
    return None


def _compile(edit: Editor, chain: list[Node]) -> _Program | None:
    """The program of the calls in `chain`, if the operator can run it."""
    spelled = {node: _spell(node) for node in chain}
    operands = [x for steps in spelled.values() for _, *given in steps for x in given]
    outside = {
        _key(x): x if (number := number_of(x, edit.constants)) is None else number.hex()
        for x in operands
        if x is not None and x not in spelled
    }
    distinct = dict.fromkeys(outside.values())
    inputs = [x for x in distinct if not isinstance(x, str)]
    numbers = [x for x in distinct if isinstance(x, str)]
    if not (0 < len(inputs) <= MOST_INPUTS and len(numbers) <= MOST_NUMBERS):
        return None
    if not all(map(is_float32, inputs)) or sum(map(len, spelled.values())) > MOST_STEPS:
        return None
    given = [*inputs, *numbers]
    places = {key: given.index(x) for key, x in outside.items()}
    codes: list[int] = []
    for node, steps in spelled.items():
        for name, *own in steps:
            read = [places[_key(x)] for x in own]
            places[None] = places[node] = len(given) + len(codes) // 3
            codes += [list(STEPS).index(name), read[0], read[-1]]
    return _Program(inputs, [*map(float.fromhex, numbers)], codes)


def _key(operand: Any) -> Any:
    """A number is known by its text, in which -0 is not 0."""
    return repr(operand) if isinstance(operand, int | float) else operand


def _spell(node: Node) -> list[_Step]:
    """The steps that compute the call with its own kernel's bits, if any do."""
    target = operator_of(node)
    if not (target in _NAMES or target in (*_BOUNDS, aten.pow.Tensor_Scalar)):
        return []
    x, *rest = arguments(node).values()
    if not is_float32(node) or not is_tensor(x):
        return []
    if target == aten.gelu.default:
        return [("gelu_tanh" if rest == ["tanh"] else "gelu", x)]
    if target in _NAMES:
        return [(_NAMES[target], x, *rest[:1])] if rest[1:] in ([], [1]) else []
    if target in _BOUNDS:
        least, most = rest or (0, None)
        bounds = [("maximum", least, -math.inf), ("minimum", most, math.inf)]
        steps = [(name, bound) for name, bound, absent in bounds if bound not in (None, absent)]
        return [(name, None if at else x, bound) for at, (name, bound) in enumerate(steps)]
    if rest in ([2], [3]):
        return [("mul", x, x), ("mul", None, x)][: int(rest[0]) - 1]
    return [(_ROOTS[rest[0]], x)] if rest[0] in _ROOTS else []
