"""Makes one operator of an RMS norm, and of any norm with the activation that follows it."""

import operator
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, operator_of, same_sizes, value
from ..graph.numbers import is_float32, number_of
from ..graph.orders import dim_order, is_default
from ..graph.patterns import Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..ops.chains import normalize
from .epilogues import ACTIVATIONS, activation_of

aten = torch.ops.aten


class _Norm(NamedTuple):
    """The arguments of `etbridge::normalize`, up to its activation."""

    x: Node
    kind: str
    amount: int
    weight: Node | None
    bias: Node | None
    eps: float


def fuse_norms(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with one `etbridge::normalize` for each RMS norm in f32, and for
    each layer, group or instance norm in f32 whose result only an activation reads.

    It must come after partitioning, or with no backend, after `fuse_epilogues`. `state` is as for
    `fold_constants`.
    """
    return apply_rules(program, _RULES, state)


def _replace(edit: Editor, node: Node, norm: _Norm, *activation: Any) -> Node | None:
    result = insert(node, normalize, *norm, *(activation or ("none", [])))
    if dim_order(value(result)) == dim_order(value(node)):
        return result
    node.graph.erase_node(result)
    return None


def _norm_of(result: Node, readers: int = 1) -> _Norm | None:
    """The norm with no activation that gives `result` to so many calls, and nothing else."""
    if not is_float32(result) or len(result.users) != readers:
        return None
    if operator_of(result) == normalize:
        *given, activation, _ = arguments(result).values()
        return _Norm(*given) if activation == "none" else None
    if result.target is not operator.getitem or result.args[1] != 0:
        return None
    call = result.all_input_nodes[0]
    if any(user.users for user in call.users if user is not result):
        return None
    kind: str
    if operator_of(call) == aten.native_layer_norm.default:
        kind, amount = "layer", len(arguments(call)["normalized_shape"])
    elif operator_of(call) == aten.native_group_norm.default:
        kind, amount = "group", arguments(call)["group"]
    elif operator_of(call) == aten._native_batch_norm_legit.no_stats:
        # With one item that is instance norm, unless there is neither an eps nor a variance.
        items, amount = value(result).shape[:2]
        if not (same_sizes([items], [1]) and arguments(call)["eps"] > 0):
            return None
        kind = "group"
    else:
        return None
    x, weight, bias, eps = map(arguments(call).__getitem__, ("input", "weight", "bias", "eps"))
    return _Norm(x, kind, amount, weight, bias, eps) if isinstance(amount, int) and amount else None


def _fuse_rms(
    edit: Editor, node: Node, x: Node, dims: list[int] | None, eps: Any, root: Node
) -> Node | None:
    rank, number = value(x).dim(), number_of(eps, edit.constants)
    if not (dims and rank and is_float32(node) and is_default(value(x))) or number is None:
        return None
    is_last = sorted(dim % rank for dim in dims) == list(range(rank - len(dims), rank))
    if not is_last or len(root.users) > 1 or not is_float32(root):
        return None
    return _replace(edit, node, _Norm(x, "rms", len(dims), None, None, number))


def _take_parameter(edit: Editor, node: Node, x: Node, other: Node) -> Node | None:
    """Makes a factor the weight of an RMS norm, or a term its bias."""
    norm = _norm_of(x)
    if not norm or norm.kind != "rms" or norm.bias or other is x:
        return None
    if not same_sizes(value(other).shape, value(x).shape[-norm.amount :]):
        return None
    if operator_of(node) == aten.add.Tensor:
        return _replace(edit, node, norm._replace(bias=other))
    return None if norm.weight else _replace(edit, node, norm._replace(weight=other))


def _activate(edit: Editor, node: Node, x: Node) -> Node | None:
    norm = _norm_of(x)
    activation = activation_of(node) if norm else None
    return _replace(edit, node, norm, *activation) if norm and activation else None


def _activate_silu(edit: Editor, node: Node, x: Node, gate: Node) -> Node | None:
    norm = _norm_of(x, readers=2)
    return _replace(edit, node, norm, "silu", []) if norm and len(gate.users) == 1 else None


_X, _OTHER = named("x").where(is_float32), named("other").where(is_float32)
_SQUARE = Call(aten.pow.Tensor_Scalar, _X, 2) | Call(aten.mul.Tensor, _X, _X)
_MEAN = Call(aten.mean.dim, _SQUARE, named("dims"), keepdim=True, dtype=None)
_SPREAD = Call((aten.add.Tensor, aten.add.Scalar), _MEAN, named("eps"), alpha=1, commutes=True)
_RSTD = Call(aten.rsqrt.default, _SPREAD) | Call(aten.pow.Tensor_Scalar, _SPREAD, -0.5)
_GATE = Call(aten.sigmoid.default, _X).named("gate")
_RULES = (
    Rule(Call(aten.mul.Tensor, _X, _RSTD.named("root"), commutes=True), _fuse_rms),
    Rule(Call(aten.div.Tensor, _X, Call(aten.sqrt.default, _SPREAD).named("root")), _fuse_rms),
    Rule(Call(aten.mul.Tensor, _X, _GATE, commutes=True), _activate_silu),
    Rule(Call(aten.mul.Tensor, _X, _OTHER, commutes=True), _take_parameter),
    Rule(Call(aten.add.Tensor, _X, _OTHER, alpha=1, commutes=True), _take_parameter),
    Rule(Call(tuple(ACTIVATIONS), _X), _activate),
)
