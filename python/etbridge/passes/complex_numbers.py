"""Spells out, in real arithmetic, what no kernel does with complex numbers."""

import operator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import is_tensor, same_sizes, value
from ..graph.patterns import ANY, Call, Editor, Rule, apply_rules, named
from ..graph.rewrite import insert

aten = torch.ops.aten


def split_complex(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` without `complex`, `polar`, `angle`, `conj`, the `exp` of complex tensors
    and Python's complex numbers, which a file cannot hold. `program` is not changed."""
    return apply_rules(program, _RULES)


def _parts(node: Node, z: Node) -> list[Node]:
    pairs = insert(node, aten.view_as_real.default, z)
    return [insert(node, aten.select.int, pairs, -1, part) for part in range(2)]


def _joined(edit: Editor, node: Node, real: Node, imaginary: Node) -> Node:
    parts = [real, imaginary]
    if not same_sizes(value(real).shape, value(imaginary).shape):
        both = insert(node, aten.broadcast_tensors.default, parts)
        parts = [insert(node, operator.getitem, both, part) for part in range(2)]
    pairs = insert(node, aten.stack.default, parts, -1)
    return insert(node, aten.view_as_complex.default, insert(node, aten.contiguous.default, pairs))


def _polar(edit: Editor, node: Node, size: Node, angle: Node) -> Node:
    waves = (insert(node, wave, angle) for wave in (aten.cos.default, aten.sin.default))
    return _joined(edit, node, *(insert(node, aten.mul.Tensor, size, wave) for wave in waves))


def _exp(edit: Editor, node: Node, z: Node) -> Node:
    real, imaginary = _parts(node, z)
    return _polar(edit, node, insert(node, aten.exp.default, real), imaginary)


def _angle(edit: Editor, node: Node, z: Node) -> Node:
    return insert(node, aten.atan2.default, *reversed(_parts(node, z)))


def _conjugate(edit: Editor, node: Node, z: Node) -> Node:
    real, imaginary = _parts(node, z)
    return _joined(edit, node, real, insert(node, aten.neg.default, imaginary))


def _number_as_tensor(edit: Editor, node: Node, number: complex) -> Node:
    dtype = value(node).dtype.to_real()
    parts = (
        insert(node, aten.scalar_tensor.default, part, dtype=dtype)
        for part in (number.real, number.imag)
    )
    node.update_arg(1, _joined(edit, node, *parts))
    return node


def _is_complex(argument: Any) -> bool:
    return is_tensor(argument) and value(argument).is_complex()


_Z = named("z").where(_is_complex)
_ARITHMETIC = (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor)
_NUMBER = named("number").where(lambda each: isinstance(each, complex))
_RULES = (
    Rule(Call(aten.complex.default, named("real"), named("imaginary")), _joined),
    Rule(Call(aten.polar.default, named("size"), named("angle")), _polar),
    Rule(Call(aten.exp.default, _Z), _exp),
    Rule(Call(aten.angle.default, _Z), _angle),
    Rule(Call((aten._conj.default, aten._conj_physical.default), _Z), _conjugate),
    Rule(Call(_ARITHMETIC, ANY, _NUMBER), _number_as_tensor),
)
