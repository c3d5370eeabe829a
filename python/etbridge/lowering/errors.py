"""What `lower` raises and warns of."""

from torch.fx import Node

from ..graph.nodes import operator_of


class LoweringError(Exception):
    """A program that could not run, or would be wrong. The message says which part, and why."""


class SharedStateWarning(UserWarning):
    """Methods share a buffer, so a host must give them the same arenas."""


def node_error(node: Node, method: str, fault: str) -> LoweringError:
    return LoweringError(
        f"cannot lower node {node.name!r} ({operator_of(node) or 'an input'}) of method "
        f"{method!r}: {fault}\n{node.stack_trace or ''}".rstrip()
    )
