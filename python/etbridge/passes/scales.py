"""Folds what scales and shifts each output of a layer into the layer's weight and bias."""

from collections.abc import Collection

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import Constants
from ..graph.nodes import arguments, value
from ..graph.patterns import Editor, Rule, apply_rules
from ..graph.rewrite import insert
from ..weights.convolutions import CONVOLUTION, convolution_of
from ..weights.layers import PRODUCT, is_bias, layer_of
from ..weights.steps import Steps, steps_after
from ..weights.uses import Role, Roles, identity

aten = torch.ops.aten


def fold_scales(
    program: ExportedProgram,
    xnnpack: bool = False,
    state: Collection[str] = (),
    roles: Roles | None = None,
) -> ExportedProgram:
    """Returns `program` with the batch norms, and the constant scales and shifts of each channel,
    that follow a linear layer or a convolution in f32 folded into it. In 16 bits the new weights
    would be too coarse.

    The arguments are as for `pack_convolutions` and `pack_linear_layers`.
    """

    def is_private(weight: Node, constants: Constants) -> bool:
        """Whether a scaled weight would take the place of this one."""
        if weight.op != "placeholder" or weight not in constants.sources or len(weight.users) > 1:
            return False
        if not roles or value(weight).dim() != 2:
            return True
        # `fold_constants` may have transposed it.
        data, is_external = constants.get(weight), constants.is_external(weight)
        others = (roles.get(identity(each, is_external), ()) for each in (data, data.T))
        return all(map({Role.TABLE, Role.PLAIN}.isdisjoint, others))

    def fold_linear(edit: Editor, node: Node) -> Node | None:
        layer = layer_of(node, edit.constants.sources)
        if not layer or layer.mirrored or not (layer.bias is None or is_bias(layer.bias, node)):
            return None
        may_scale = is_private(layer.matrix, edit.constants)
        steps = steps_after(node, value(node).dim() - 1, layer.bias, may_scale, edit.constants)
        if steps is None:
            return None
        scale = steps.scale[:, None] if layer.by_output else steps.scale
        matrix, bias = _fold(edit, steps, layer.matrix, layer.bias, scale)
        if layer.by_output:
            return insert(node, aten.linear.default, layer.x, matrix, bias)
        return insert(
            node, aten.add.Tensor, insert(node, aten.matmul.default, layer.x, matrix), bias
        )

    def fold_convolution(edit: Editor, node: Node) -> Node | None:
        conv = convolution_of(node, edit.constants)
        if not conv or (xnnpack and not conv.is_slow_in_xnnpack()):
            return None
        weight = arguments(node)["weight"]
        may_scale = is_private(weight, edit.constants)
        steps = steps_after(node, conv.channel_dim, conv.bias, may_scale, edit.constants)
        if steps is None:
            return None
        scale, groups = steps.scale[:, None], conv.filters.groups
        if conv.filters.is_transposed:
            scale = scale.view(groups, -1).repeat_interleave(conv.inputs // groups, 0)
        scale = scale.view(*scale.shape, *[1] * len(conv.filters.kernel_size))
        x = conv.ordered_input()
        weight, bias = _fold(edit, steps, weight, conv.bias, scale)
        given = arguments(node) | {"input": x, "weight": weight, "bias": bias}
        return insert(node, node.target, *given.values())

    rules = [Rule(CONVOLUTION, fold_convolution)]
    return apply_rules(program, rules if xnnpack else [*rules, Rule(PRODUCT, fold_linear)], state)


def _fold(
    edit: Editor, steps: Steps, weight: Node, bias: Node | None, scale: torch.Tensor
) -> tuple[Node, Node]:
    """Removes `steps`, and returns the new weight and bias. `scale` is spread to fit the weight."""
    get, derive = edit.constants.get, edit.constants.derive
    bias = steps.bias(bias, edit.constants)
    if steps.scales:
        data, details = get(weight), (steps.details, scale.shape)
        weight = derive("scaled", [weight, *steps.sources], lambda: (data * scale).float(), details)
    steps.remove(edit)
    return weight, bias
