"""Finds the first layer whose result in the runtime is not PyTorch's.

Lowering fuses, splits and transposes, so nodes have no counterparts. But each keeps the place in
the model that it came from, and a result that is right has PyTorch's values in some order.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from executorch.exir import ExecutorchProgramManager
from executorch.exir.delegate import executorch_call_delegate
from executorch.exir.tensor import get_scalar_type
from torch.fx import Node

from ..graph.nodes import calls, module_of, operator_of
from .reference import errors

# A fused call can hold the result of a node that comes this many after its own.
_FUSED = 8


def first_difference(
    program: ExecutorchProgramManager,
    method: str,
    folder: Path,
    expected: Mapping[Node, Any],
    tolerance: float,
) -> Node | None:
    """The first of PyTorch's nodes whose result the runtime had wrong in the last call that
    `folder` has a trace of. A node before one that is right is not blamed."""
    seen = defaultdict(list)
    for places, tensor in _results(program, method, folder):
        for place in places:
            seen[place].append(tensor)
    nodes = [n for n, each in expected.items() if operator_of(n) and isinstance(each, torch.Tensor)]
    right, suspects = set(), {}
    for index, node in enumerate(nodes):
        found = [each for each in seen[_place(node)] if each.numel() == expected[node].numel()]
        for other in nodes[index : index + _FUSED]:
            if any(_agree(each, expected[other], tolerance) for each in found):
                right.add(other)
                break
        if found:
            suspects[_place(node)] = node  # The others of its place may never be computed.
    for node in reversed(list(expected)):
        if node in right:
            right.update(node.all_input_nodes)
    return min(set(suspects.values()) - right, default=None)


def describe(node: Node) -> str:
    path, kind = module_of(node)
    layer = f"{path!r} ({str(kind).rpartition('.')[2]})" if path else "the model's own forward"
    return f"{layer}, at {operator_of(node)}"


def _place(node: Node) -> object:
    return module_of(node)[0], node.stack_trace


def _agree(result: torch.Tensor, expected: torch.Tensor, tolerance: float) -> bool:
    if result.numel() != expected.numel() or not expected.numel():
        return False
    ordered = (
        (each.abs() if each.is_complex() else each).double().flatten().sort().values
        for each in (result, expected)
    )
    return bool(errors(*ordered).max() <= tolerance)


def _results(
    program: ExecutorchProgramManager, method: str, folder: Path
) -> Iterator[tuple[set[object], torch.Tensor]]:
    """What each instruction wrote, with the places in the model that it may stand for."""
    # This takes a second to import.
    from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc

    # Saving a program leaves each node the number of its instruction.
    lowered = calls(program.exported_program(method))
    places = {node.meta.get("debug_handle"): set(map(_place, _ends(node))) for node in lowered}
    data = torch.frombuffer(bytearray((folder / "debug").read_bytes()), dtype=torch.uint8)
    dump = deserialize_from_etdump_flatcc((folder / "etdump").read_bytes())
    for event in dump.run_data[-1].events:
        if (entry := event.debug_event) is None or entry.instruction_id not in places:
            continue
        logged = entry.debug_entry
        for each in logged.tensor_list.tensors if logged.tensor_list else [logged.tensor]:
            if each is not None and each.offset is not None:
                dtype = get_scalar_type(each.scalar_type)
                size = torch.Size(each.sizes).numel() * dtype.itemsize
                tensor = data[each.offset : each.offset + size].clone().view(dtype)
                yield places[entry.instruction_id], tensor


def _ends(node: Node) -> list[Node]:
    """The calls whose results are the node's: the last ones of a delegate, or else itself."""
    if node.target is not executorch_call_delegate:
        return [node]
    delegate = getattr(node.graph.owning_module, str(node.all_input_nodes[0].target))
    return list(delegate.original_module.graph.output_node().all_input_nodes)
