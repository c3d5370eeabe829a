"""Spends a share of the file on the convolutions that Winograd's algorithm speeds up most."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import size_in_bytes, stored_bytes
from ..graph.nodes import arguments, example_sizes, value
from ..graph.patterns import Editor
from ..graph.rewrite import insert
from ..ops.convolution import SIDES, Filters, convolution_packed
from ..ops.packed import PANEL, linear_fused

# A file may grow by this share, or by so many bytes if that is more.
_SHARE, _BYTES = 1 / 3, 4_000_000
# Of those, each packed weight needs so many for its alignment and its call's arguments.
_OVERHEAD = 1024
# Transforming one point of one channel takes as long as so many multiply-adds of a product.
_TRANSFORM_COST = {"direct": 0, "winograd2": 11, "winograd4": 18}
# A product with fewer rows waits for its weights to come from memory.
_FEWEST_ROWS = 12
# The estimates are too rough to choose by a smaller saving.
_LEAST_SAVING = 0.15
# The bytes of workspace that any convolution may have, however small the model's tensors are.
_SMALL_WORKSPACE = 2 << 20


class _Option(NamedTuple):
    algorithm: str
    time: float
    size: int


def use_winograd(
    program: ExportedProgram, state: Collection[str] = (), methods: int = 1
) -> ExportedProgram:
    """Returns `program` with Winograd's algorithm for the packed 3x3 convolutions that save the
    most time for each byte, until all packing has made the file a third or 4 MB larger.

    Dynamic sizes count as the example's. The arguments are as for `pack_convolutions`.
    """
    if not _calls(program, convolution_packed):
        return program
    edit = Editor(program, state)
    layers = _calls(edit.program, convolution_packed)
    largest = max(
        _bytes(arguments(node)["input"]) + _bytes(next(iter(node.users))) for node in layers
    )
    options = {
        weight: list(_options(weight, max(_SMALL_WORKSPACE, largest), methods == 1))
        for weight in dict.fromkeys(arguments(node)["weight"][0] for node in layers)
        if weight in edit.constants.sources and all(map(_suits, weight.users))
    }
    padding = _padding(edit.program)
    allowed = max(_BYTES, _SHARE * (stored_bytes(edit.program) - padding)) / methods
    for weight, option in _choose(options, allowed - padding).items():
        if option.algorithm != "direct":
            _transform(edit, weight, option.algorithm)
    return edit.finish()


def _calls(program: ExportedProgram, target: object) -> list[Node]:
    return list(program.graph.find_nodes(op="call_function", target=target))


def _filters(node: Node) -> Filters:
    return Filters(*map(arguments(node).__getitem__, Filters._fields))


def _bytes(node: Node) -> int:
    return math.prod(example_sizes(node)) * value(node).element_size()


def _suits(node: Node) -> bool:
    if node.target != convolution_packed:
        return False
    filters, inputs = _filters(node), value(arguments(node)["input"]).shape[1]
    window = filters.kernel_size, filters.stride, filters.dilation, filters.groups
    is_plain = window == ([3, 3], [1, 1], [1, 1], 1) and filters.algorithm == "direct"
    is_served = filters.padding_mode != "skipped" and len(arguments(node)["weight"]) == 1
    return is_plain and is_served and inputs >= PANEL


def _padding(program: ExportedProgram) -> int:
    """The bytes that packing has added so far."""
    added = {}
    for node in _calls(program, linear_fused):
        given = arguments(node)
        added[given["weight"]] = -given["rows"] % PANEL * given["columns"] * given["bits"] // 8
    for node in _calls(program, convolution_packed):
        given = arguments(node)
        x, (weight, *scales) = value(given["input"]), given["weight"]
        if scales:
            continue
        size = min(x.element_size(), value(weight).element_size())
        added[weight] = size_in_bytes(weight) - size * math.prod(
            _filters(node).matrices(x.shape[1])
        )
    return sum(added.values()) + _OVERHEAD * len(added)


def _options(weight: Node, most_workspace: int, is_private: bool) -> Iterator[_Option]:
    """The direct algorithm, and each that is worth having, for all the calls that read `weight`."""
    calls = [(_filters(node), example_sizes(arguments(node)["input"])) for node in weight.users]
    direct = sum(_time(*each) for each in calls)
    # Another method may keep the direct weights in the file.
    yield _Option("direct", direct, size_in_bytes(weight) * is_private)
    for algorithm in SIDES:
        calls = [(filters._replace(algorithm=algorithm), sizes) for filters, sizes in calls]
        time = sum(_time(*each) for each in calls)
        floats = max(filters.workspace(sizes, torch.float32) for filters, sizes in calls)
        if time < (1 - _LEAST_SAVING) * direct and 4 * floats <= most_workspace:
            filters, sizes = calls[0]
            yield _Option(algorithm, time, filters.packed_bytes(sizes[1], torch.float32))


def _time(filters: Filters, sizes: list[int]) -> float:
    """An estimate for one call, in multiply-adds."""
    side = SIDES.get(filters.algorithm, 1)
    tiles = math.prod(-(-size // side) for size in filters.result_sizes(sizes)[2:])
    sets, rows, depth = filters.matrices(sizes[1])
    rows += -rows % PANEL
    transforms = _TRANSFORM_COST[filters.algorithm] * (rows + depth + -depth % PANEL)
    return float(sizes[0] * sets * (max(tiles, _FEWEST_ROWS) * rows * depth + tiles * transforms))


def _choose(options: dict[Node, list[_Option]], spare: float) -> dict[Node, _Option]:
    """Takes the step with the best gain for each byte while one fits. A step goes from the direct
    algorithm to a tile, or from the small tile to the large."""
    chosen = {weight: each[0] for weight, each in options.items()}
    while steps := [
        ((now.time - option.time) / (option.size - now.size), weight, option)
        for weight, now in chosen.items()
        for option in options[weight]
        if option.time < now.time and 0 < option.size - now.size <= spare
    ]:
        _, weight, option = max(steps, key=lambda step: step[0])
        spare -= option.size - chosen[weight].size
        chosen[weight] = option
    return chosen


def _transform(edit: Editor, weight: Node, algorithm: str) -> None:
    readers = list(weight.users)
    direct, inputs = _filters(readers[0]), value(arguments(readers[0])["input"]).shape[1]
    data = direct.unpack(edit.constants.get(weight), inputs)
    points = direct._replace(algorithm=algorithm)
    panels = edit.constants.derive(algorithm, [weight], lambda: points.pack(data))
    for node in readers:
        given = arguments(node) | {"weight": [panels], "algorithm": algorithm}
        new = insert(node, convolution_packed, *given.values())
        node.replace_all_uses_with(new)
