"""What the methods of a program do with each float weight, so that it is stored in one form."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import Constants, as_bytes, stored_inputs
from ..graph.nodes import arguments, is_tensor, permutation, same_sizes, value
from ..graph.views import viewed
from ..ops.packed import FLOATS
from .layers import layer_of

aten = torch.ops.aten


class Role(Enum):
    ROWS = auto()  # A layer has an output for each of its rows.
    COLUMNS = auto()  # A layer has an output for each of its columns.
    TABLE = auto()  # Its rows are looked up.
    PLAIN = auto()  # Anything else.


# The roles of weights in other methods, by `identity`.
Roles = Mapping[Hashable, Collection[Role]]


class Use(NamedTuple):
    """A call that reads a stored matrix, through a `path` of transposes, copies and casts."""

    reader: Node
    role: Role
    path: list[Node]


def uses(program: ExportedProgram, constants: Constants) -> dict[Node, list[Use]]:
    """The uses of each stored matrix of floats."""
    found: dict[Node, list[Use]] = {
        node: []
        for node in stored_inputs(program)
        if node in constants.sources and node.users and _is_matrix(node)
    }
    for node in program.graph.nodes:
        if lookup := lookup_of(node):
            stored, is_flipped, path = _trace(lookup[0])
            if stored in found and not is_flipped:
                found[stored].append(Use(node, Role.TABLE, path))
        elif (layer := layer_of(node, constants.sources)) and value(node).dtype in FLOATS:
            stored, is_flipped, _ = _trace(layer.matrix)
            if stored in found:
                # The product may read the matrix through a batch of copies.
                traces = map(_trace, node.all_input_nodes)
                path = [step for source, _, steps in traces if source is stored for step in steps]
                role = Role.COLUMNS if layer.by_output == is_flipped else Role.ROWS
                found[stored].append(Use(node, role, path))
    for stored, known in found.items():
        steps = {stored, *(step for use in known for step in use.path)}
        others = {user for step in steps for user in step.users} - steps
        known += [Use(user, Role.PLAIN, []) for user in others - {use.reader for use in known}]
    return found


def shared_roles(programs: Collection[ExportedProgram], state: Collection[str]) -> Roles:
    """The roles of each matrix that more than one of `programs` stores."""
    if len(programs) < 2:
        return {}
    found: dict[Hashable, list[set[Role]]] = defaultdict(list)
    for program in programs:
        constants = Constants(program, state)
        for key, roles in roles_of(uses(program, constants).items(), constants)[1].items():
            found[key].append(roles)
    return {key: set().union(*roles) for key, roles in found.items() if len(roles) > 1}


def roles_of(
    found: Iterable[tuple[Node, list[Use]]], constants: Constants
) -> tuple[dict[Node, Hashable], dict[Hashable, set[Role]]]:
    """The `identity` of each matrix, and the roles of each identity."""
    keys = {}
    roles: dict[Hashable, set[Role]] = defaultdict(set)
    for stored, known in found:
        keys[stored] = identity(constants.get(stored), constants.is_external(stored))
        roles[keys[stored]] |= {use.role for use in known}
    return keys, roles


def identity(tensor: torch.Tensor, is_external: bool) -> Hashable:
    """Equal for weights that ExecuTorch stores once. The value of one that another file may
    replace proves nothing."""
    if is_external:
        return tensor.data_ptr(), tensor.shape, tensor.stride()
    return hashlib.sha256(as_bytes(tensor).numpy().data).digest(), tensor.shape, tensor.dtype


def lookup_of(node: Node) -> Any:
    """The table and the indices, if `node` takes rows of a matrix."""
    if node.target == aten.embedding.default:
        return node.args[:2]
    if node.target == aten.index_select.default:
        table, dim, indices = arguments(node).values()
        if value(table).dim() == 2 and dim in (0, -2) and value(indices).dim() == 1:
            return table, indices
    return None


def before_widening(node: Node) -> Node:
    """The tensor of 16-bit floats that `node` is a cast of, or else `node`."""
    if node.target != aten._to_copy.default or value(node).dtype != torch.float32:
        return node
    source = node.all_input_nodes[0]
    return source if value(source).dtype in FLOATS else node


def _is_matrix(node: Node) -> bool:
    return is_tensor(node) and value(node).dim() == 2 and value(node).dtype in FLOATS


def _trace(node: Node) -> tuple[Node, bool, list[Node]]:
    """The matrix behind `node`, whether it is transposed on the way, and the calls between."""
    is_flipped, path = False, []
    while is_tensor(node):
        expands = node.target == aten.expand.default
        source = node.all_input_nodes[0] if expands else viewed(node) or before_widening(node)
        order = permutation(node) if viewed(node) else None
        keeps_matrix = same_sizes(value(source).shape[-2:], value(node).shape[-2:])
        if order == [1, 0]:
            is_flipped = not is_flipped
        elif source is node or order not in (None, [0, 1]) or not keeps_matrix:
            break
        path.append(node)
        node = source
    return node, is_flipped, path
