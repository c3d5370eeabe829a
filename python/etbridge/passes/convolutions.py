"""Packs the weights of convolutions, so that no call has to."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import size_in_bytes, stored_bytes
from ..graph.nodes import calls, value
from ..graph.patterns import Editor, Rule
from ..graph.rewrite import functional
from ..weights.convolutions import CONVOLUTION, Convolution, convolution_of
from ..weights.growth import Offer, affordable

# The bytes that narrow groups may add to a file, or this share of its weights if that is more.
_SPARE, _SPARE_SHARE = 2_000_000, 1 / 8


def pack_convolutions(
    program: ExportedProgram, xnnpack: bool = False, state: Collection[str] = (), methods: int = 1
) -> ExportedProgram:
    """Returns `program` with each convolution on a stored weight of f32, f16 or bf16, and the
    padding before it, as one `etbridge::convolution_packed`.

    It leaves those that would be slower, or make the file much larger.

    Args:
        xnnpack: whether to leave that delegate all but large depthwise windows.
        state: as for `fold_constants`, which should come first.
        methods: how many methods the file will have. Each may make it larger by its share.
    """
    program = functional(program)
    if set(CONVOLUTION.operators).isdisjoint(node.target for node in calls(program)):
        return program
    edit = Editor(program, state)
    by_weight: dict[Node, list[Convolution]] = defaultdict(list)
    for node in edit.program.graph.nodes:
        found = convolution_of(node, edit.constants)
        if found and not found.pads_too_much() and (not xnnpack or found.is_slow_in_xnnpack()):
            by_weight[found.stored].append(found)
    spare = max(_SPARE, _SPARE_SHARE * stored_bytes(edit.program)) / methods
    chosen = affordable(_offers(by_weight), int(spare))
    nodes = {each.node for stored in by_weight.keys() & chosen for each in by_weight[stored]}
    edit.apply([Rule(CONVOLUTION, lambda edit, node: _pack(edit, node) if node in nodes else None)])
    return edit.finish()


def _offers(by_weight: dict[Node, list[Convolution]]) -> Iterator[Offer]:
    for stored, found in by_weight.items():
        dtype, size = value(stored).dtype, size_in_bytes(stored)
        forms = {_form(each): each.filters.packed_bytes(each.inputs, dtype) for each in found}
        readers = {each.node for each in found}
        casts = {x for node in readers for x in node.all_input_nodes if x in stored.users}
        is_freed = all(user in readers | casts for x in (stored, *casts) for user in x.users)
        yield Offer(stored, size, sum(forms.values()) - size * is_freed)


def _form(conv: Convolution) -> tuple[object, ...]:
    """All that the packed weight depends on, besides its values."""
    weight = value(conv.stored)
    return conv.filters.algorithm, conv.filters.groups, weight.dtype, weight.shape


def _pack(edit: Editor, node: Node) -> Node | None:
    # Its input may have been replaced since it was read.
    if (conv := convolution_of(node, edit.constants)) is None:
        return None
    weight = edit.constants.get(conv.stored)
    panels = edit.constants.derive(
        "filters", [conv.stored], lambda: conv.filters.pack(weight), _form(conv)
    )
    return conv.packed_call([panels])
