"""Makes attention one `etbridge::attention`, whose matrix of scores never exists."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..graph.constants import Constants
from ..graph.heads import Operand
from ..graph.nodes import VIEWS, arguments, is_tensor, same_sizes, skip_copies, value
from ..graph.patterns import ANY, Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert
from ..ops.packed import FLOATS
from ..ops.schemas import attention

aten = torch.ops.aten

_PRODUCTS = (aten.matmul.default, aten.bmm.default)
_MULTIPLY = (aten.mul.Tensor, aten.mul.Scalar)
_DIVIDE = (aten.div.Tensor, aten.div.Scalar)
# Each element of what these give is an element of an argument.
_SELECTIONS = (
    *VIEWS,
    aten.alias.default,
    aten.clone.default,
    aten.expand.default,
    aten.masked_fill.Scalar,
    aten.slice.Tensor,
    aten.unsqueeze.default,
    aten.where.Scalar,
    aten.where.ScalarOther,
    aten.where.ScalarSelf,
    aten.where.self,
)


@dataclass(frozen=True)
class _Attention:
    query: Node
    key: Operand
    value: Operand
    mask: Node | None = None
    # Whether `mask` is true where a key is hidden, as `masked_fill` has it.
    mask_hides: bool = False
    is_causal: bool = False
    scale: float | None = None
    # Whether a query may see no key and then gives NaN, as a softmax does. The kernel gives zeros.
    gives_nan: bool = False


def fuse_attention(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with each attention in f32, f16 or bf16 as one `etbridge::attention`.

    That is `scaled_dot_product_attention` without dropout, or two products around a softmax. It
    must come before any decomposition. `state` is as for `fold_constants`.
    """
    return apply_rules(program, _RULES, state)


def _fuse_operator(edit: Editor, node: Node, is_causal: bool, scale: float | None) -> Node | None:
    query, key, values, mask, *_ = arguments(node).values()
    operands = query, Operand.of(key), Operand.of(values)
    return _fuse(edit, node, _Attention(*operands, mask, is_causal=is_causal, scale=scale))


def _fuse_products(
    edit: Editor,
    node: Node,
    softmax: Node,
    scores: Node,
    values: Node,
    added: Node | None = None,
    hidden: Node | None = None,
) -> Node | None:
    """Takes `softmax(scores) @ values`, where `scores` is a product times any numbers."""
    product: Node | None = scores
    scale = 1.0
    while product is not None and (step := _SCALING.first(product)):
        scale *= step["number"] if product.target in _MULTIPLY else 1 / step["number"]
        product = _only_for(step["scores"], node)
    mask = added or hidden
    found = _PRODUCT.first(product)
    if found is None and mask is None and product is scores:
        found = _PRODUCT_PLUS_MASK.first(product)
    if found is None or not same_sizes(value(scores).shape, value(softmax).shape):
        return None
    query, key, mask = found["query"], found["key"], found.get("mask", mask)
    if value(query).dtype != value(node).dtype or same_sizes(value(softmax).shape[-1:], [0]):
        return None
    operands = query, Operand.of(key).transposed(), Operand.of(values)
    by_hand = _Attention(*operands, mask, hidden is not None, scale=scale, gives_nan=True)
    return _fuse(edit, node, by_hand)


def _only_for(node: Node, result: Node) -> Node | None:
    """`node` without the copies and the casts between `result`'s dtype and f32 that end it, or
    None if something else reads one of them."""
    dtypes = value(result).dtype, torch.float32
    while is_tensor(node) and len(node.users) == 1 and value(node).dtype in dtypes:
        if node.target not in (aten.clone.default, aten.alias.default, aten._to_copy.default):
            return node
        node = arguments(node)["self"]
    return None


def _is_over_keys(softmax: Node) -> bool:
    return arguments(softmax)["dim"] in (-1, value(softmax).dim() - 1)


_KNOWN = ANY.where(lambda argument: not isinstance(argument, Node))
_NUMBER = ANY.where(lambda number: isinstance(number, int | float) and 0 < abs(number) < math.inf)
_MATRICES = ANY.where(lambda node: value(node).dim() > 1)
_OF_FLOATS = ANY.where(lambda node: is_tensor(node) and value(node).dtype in FLOATS)

_SCALING = Call((*_MULTIPLY, *_DIVIDE), named("scores"), _NUMBER.named("number"))
_PRODUCT = Call(_PRODUCTS, _MATRICES.named("query"), _MATRICES.named("key"))
_PRODUCT_PLUS_MASK = Call(aten.baddbmm.default, named("mask"), named("query"), named("key"), 1, 1)
_SCORES = named("scores").behind(_only_for)
_MASKED = (
    Call(aten.add.Tensor, _SCORES, _OF_FLOATS.named("added"), alpha=1, commutes=True)
    | Call(aten.masked_fill.Scalar, _SCORES, named("hidden"), -math.inf)
    | _SCORES
).behind(_only_for)
_SOFTMAX = Call((aten.softmax.int, aten._softmax.default), _MASKED).where(_is_over_keys)

_RULES = (
    Rule(
        Call(
            aten.scaled_dot_product_attention.default,
            dropout_p=0,
            is_causal=_KNOWN.named("is_causal"),
            scale=_KNOWN.named("scale"),
        ),
        _fuse_operator,
    ),
    Rule(
        Call(_PRODUCTS, _SOFTMAX.named("softmax").behind(_only_for), _MATRICES.named("values")),
        _fuse_products,
    ),
)


def _simplify_mask(found: _Attention, constants: Constants) -> _Attention:
    """Drops a mask that is known to hide nothing or to be causal, leaves the broadcasting of any
    other to the kernel, and learns what it can of whether each query sees a key."""
    if found.mask is None:
        return found
    mask = skip_copies(found.mask)
    while mask.target == aten.expand.default:
        mask = skip_copies(arguments(mask)["self"])
    if (data := _known(mask, constants)) is None:
        may_hide = found.gives_nan and (found.mask_hides or not _is_finite(mask, constants))
        return replace(found, mask=mask, gives_nan=may_hide)
    if data.dtype == torch.bool:
        seen, hidden = data != found.mask_hides, data == found.mask_hides
    else:
        seen, hidden = data == 0, data == -math.inf
    if seen.all():
        return replace(found, mask=None)
    lengths = value(found.query).shape[-2], found.key.shape[-2]
    if same_sizes(data.shape[-2:], lengths):
        causal = torch.ones(data.shape[-2:], dtype=torch.bool).tril()
        if torch.where(causal, seen, hidden).all():
            return replace(found, mask=None, is_causal=True)
    return replace(found, mask=mask, gives_nan=found.gives_nan and bool(hidden.all(-1).any()))


def _known(node: Node, constants: Constants) -> Any:
    is_known = node in constants.sources and not constants.is_external(node)
    return constants.get(node) if is_known else None


def _is_finite(mask: Any, constants: Constants) -> bool:
    """Whether a mask is only a choice among finite numbers, as most models make theirs."""
    if not isinstance(mask, Node):
        return not isinstance(mask, float) or math.isfinite(mask)
    if not is_tensor(mask) or not value(mask).is_floating_point():
        return True
    if (data := _known(mask, constants)) is not None:
        return bool(data.float().isfinite().all())
    most = torch.finfo(value(mask).dtype).max
    return mask.target in _SELECTIONS and all(
        abs(each) <= most if isinstance(each, float) else _is_finite(each, constants)
        for each in arguments(mask).values()
    )


def _fuse(edit: Editor, node: Node, found: _Attention) -> Node | None:
    query = value(found.query)
    ranks = {query.dim(), len(found.key.shape), len(found.value.shape)}
    broadcasts_heads = not same_sizes(query.shape[-3:-1], value(node).shape[-3:-1])
    if query.dtype not in FLOATS or len(ranks) > 1 or broadcasts_heads:
        return None
    # The stored forms come first, as they have the fewest heads.
    for key in found.key.forms():
        for values in found.value.forms():
            if _heads_fit(query.shape, key.shape, values.shape):
                chosen = replace(found, key=key, value=values)
                return _build(node, _simplify_mask(chosen, edit.constants))
    return None


def _build(node: Node, found: _Attention) -> Node:
    mask = found.mask
    if mask is not None and found.mask_hides:
        mask = insert(node, aten.logical_not.default, mask)
    operands = found.query, found.key.build(node), found.value.build(node), mask
    fused = insert(node, attention, *operands, found.is_causal, found.scale)
    if mask is None or not found.gives_nan:
        return fused
    if found.mask_hides:
        blind = insert(node, aten.logical_not.default, insert(node, aten.any.dim, mask, -1, True))
    else:
        most = insert(node, aten.amax.default, mask, [-1], True)
        blind = insert(node, aten.eq.Scalar, most, -math.inf)
    return insert(node, aten.masked_fill.Scalar, fused, blind, math.nan)


def _heads_fit(query: Any, key: Any, values: Any) -> bool:
    return len(query) == 2 or (
        same_sizes([key[-3]], [values[-3]])
        and (same_sizes([query[-3]], [key[-3]]) or statically_known_true(query[-3] % key[-3] == 0))
    )
