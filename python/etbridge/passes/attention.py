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
from ..graph.nodes import arguments, calls, is_tensor, same_sizes, value
from ..graph.rewrite import allow_any_strides, editable, insert, tidy
from ..ops.schemas import attention
from .heads import Operand, skip_copies

aten = torch.ops.aten

_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_PRODUCTS = (aten.matmul.default, aten.bmm.default)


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


def fuse_attention(program: ExportedProgram, state: Collection[str] = ()) -> ExportedProgram:
    """Returns `program` with each attention in f32, f16 or bf16 as one `etbridge::attention`.

    That is `scaled_dot_product_attention` without dropout, or two products around a softmax. It
    must come before any decomposition. `state` is as for `fold_constants`.
    """
    program = editable(program)
    constants = Constants(program, state)
    changed = set()
    for node in list(calls(program)):
        found = _match_operator(node) or _match_products(node)
        if found and _fuse(node, _simplify_mask(found, constants)):
            changed.add(node.graph)
    for graph in changed:
        allow_any_strides(graph)
    return tidy(program)


def _match_operator(node: Node) -> _Attention | None:
    if node.target != aten.scaled_dot_product_attention.default:
        return None
    given = arguments(node)
    if given["dropout_p"] != 0 or any(isinstance(given[x], Node) for x in ("is_causal", "scale")):
        return None
    return _Attention(
        given["query"],
        Operand.of(given["key"]),
        Operand.of(given["value"]),
        given["attn_mask"],
        is_causal=given["is_causal"],
        scale=given["scale"],
    )


def _match_products(node: Node) -> _Attention | None:
    """Reads `softmax(scores) @ value`, where nothing else needs the softmax."""
    if node.target not in _PRODUCTS:
        return None
    weights, values = arguments(node).values()
    softmax = _only_for(weights, value(node).dtype)
    if softmax is None or softmax.target not in (aten.softmax.int, aten._softmax.default):
        return None
    scores, dim, _ = arguments(softmax).values()
    if dim not in (-1, value(softmax).dim() - 1) or value(values).dim() < 2:
        return None
    return _match_scores(scores, Operand.of(values), value(node).dtype)


def _match_scores(node: Node, values: Operand, dtype: torch.dtype) -> _Attention | None:
    """Reads `query @ key.T`, times any numbers, and then at most one mask."""
    scores = _only_for(node, dtype)
    if scores is None or scores.op != "call_function" or not hasattr(scores.target, "_schema"):
        return None
    given = arguments(scores)

    def unmasked(part: Any) -> _Attention | None:
        fits = is_tensor(part) and same_sizes(value(part).shape, value(scores).shape)
        found = _match_scores(part, values, dtype) if fits else None
        return found if found and found.mask is None else None

    def product(query: Node, transposed_key: Node) -> _Attention | None:
        if min(value(query).dim(), value(transposed_key).dim()) < 2 or value(query).dtype != dtype:
            return None
        return _Attention(query, Operand.of(transposed_key).transposed(), values, scale=1.0)

    if scores.target in _PRODUCTS:
        return product(*given.values())
    if scores.target == aten.baddbmm.default and given["beta"] == given["alpha"] == 1:
        found = product(given["batch1"], given["batch2"])
        return found and replace(found, mask=given["self"])
    if scores.target in (aten.mul.Tensor, aten.mul.Scalar, aten.div.Tensor, aten.div.Scalar):
        number = given["other"]
        if isinstance(number, int | float) and number and (found := unmasked(given["self"])):
            power = 1 if scores.target in (aten.mul.Tensor, aten.mul.Scalar) else -1
            return replace(found, scale=found.scale * number**power)  # type: ignore[operator]
    if scores.target == aten.add.Tensor and given["alpha"] == 1:
        for part, mask in (given["self"], given["other"]), (given["other"], given["self"]):
            if is_tensor(mask) and value(mask).dtype in _DTYPES and (found := unmasked(part)):
                return replace(found, mask=mask)
    if scores.target == aten.masked_fill.Scalar and given["value"] == -math.inf:
        found = unmasked(given["self"])
        return found and replace(found, mask=given["mask"], mask_hides=True)
    return None


def _only_for(node: Node, dtype: torch.dtype) -> Node | None:
    """`node` without the copies and the casts between `dtype` and f32 that end it, or None if
    something else reads one of them."""
    while len(node.users) == 1 and value(node).dtype in (dtype, torch.float32):
        if node.target not in (aten.clone.default, aten.alias.default, aten._to_copy.default):
            return node
        node = arguments(node)["self"]
    return None


def _simplify_mask(found: _Attention, constants: Constants) -> _Attention:
    """Drops a mask that is known to hide nothing or to be causal, and leaves the broadcasting of
    any other to the kernel."""
    if found.mask is None:
        return found
    mask = skip_copies(found.mask)
    while mask.target == aten.expand.default:
        mask = skip_copies(arguments(mask)["self"])
    if (data := constants.get(mask)) is not None:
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
    return replace(found, mask=mask)


def _fuse(node: Node, found: _Attention) -> bool:
    query = value(found.query)
    ranks = {query.dim(), len(found.key.shape), len(found.value.shape)}
    broadcasts_heads = not same_sizes(query.shape[-3:-1], value(node).shape[-3:-1])
    if query.dtype not in _DTYPES or len(ranks) > 1 or broadcasts_heads:
        return False
    # The stored forms come first, as they have the fewest heads.
    for key in found.key.forms():
        for values in found.value.forms():
            if _heads_fit(query.shape, key.shape, values.shape):
                mask = found.mask
                if mask is not None and found.mask_hides:
                    mask = insert(node, aten.logical_not.default, mask)
                operands = found.query, key.build(node), values.build(node), mask
                fused = insert(node, attention, *operands, found.is_causal, found.scale)
                node.replace_all_uses_with(fused)
                node.graph.erase_node(node)  # Its dropout would keep it from counting as dead.
                return True
    return False


def _heads_fit(query: Any, key: Any, values: Any) -> bool:
    return len(query) == 2 or (
        same_sizes([key[-3]], [values[-3]])
        and (same_sizes([query[-3]], [key[-3]]) or statically_known_true(query[-3] % key[-3] == 0))
    )
