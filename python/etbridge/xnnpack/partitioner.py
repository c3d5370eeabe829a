"""XNNPACK's partitioner, made to take only what the delegate is known to compute rightly."""

import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from executorch.backends.xnnpack.partition.config import ALL_PARTITIONER_CONFIGS, LinearConfig
from executorch.backends.xnnpack.partition.config.quant_affine_configs import QDQAffineConfigs
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.utils.quant_utils import (
    IS_IMPLICIT_Q_DQ_TAG,
    is_dequant,
    is_dynamic_qdq,
    is_qparam,
    is_quant,
)
from executorch.backends.xnnpack.utils.utils import is_param_node
from executorch.exir.backend.partitioner import Partitioner, PartitionResult
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.infra.partitioner import Partition

from ..graph.constants import updated_tensors
from ..graph.nodes import operator_of, touches_float8, value
from ..passes.padding import ATEN_PADS
from .forms import BATCH_NORM, CLONES, PRODUCTS, is_listed
from .linears import disown_altered_linears
from .partitions import misplaced
from .quantized import is_misread, mark_misread_weights
from .static import CONVERTERS, is_served_converter, runs_in_int8

aten = torch.ops.aten


def xnnpack_partitioner(**options: Any) -> Partitioner:
    """An `XnnpackPartitioner(**options)` that keeps padding whole, and takes an operator only in
    the forms that the delegate is known to compute rightly."""
    return partitioner_beside((), **options)


def partitioner_beside(state: Collection[str], **options: Any) -> Partitioner:
    """The same, for a method that may read buffers that another method updates."""
    configs = options.pop("configs", None) or ALL_PARTITIONER_CONFIGS
    return _Partitioner(configs=[_guarded(config, state) for config in configs], **options)


def delegate_takes(product: Any, program: ExportedProgram) -> bool:
    """Whether that partitioner would take this ATen node, as one quantized linear layer."""
    if product.target == aten.linear.default:
        return bool(_guarded(LinearConfig)().check_constraints(product, program))
    if product.target not in (aten.addmm.default, aten.mm.default):
        return False
    # It is decomposed already. The partitioner will rebuild it, if both operands are dequantized.
    rows, transposed = product.args[-2:]
    while rows.target == aten.view.default:
        rows = rows.args[0]
    return transposed.target == aten.permute.default and all(
        is_dequant(each) and not is_misread(each, product, program)
        for each in (rows, transposed.args[0])
    )


def _guarded(config: type, state: Collection[str] = ()) -> Any:
    return type(config.__name__, (_Guard, config), {"state": state})


class _Guard:
    """A mixin for a partitioner config, which narrows it to the listed forms. A config takes a
    call along with its weights, its converters and its activation, so those are checked too."""

    state: Collection[str]
    withheld: Collection[Node] = ()

    def check_constraints(self, node: Node, program: ExportedProgram) -> bool:
        if isinstance(self, QDQAffineConfigs):
            return not touches_float8(node)  # These take nothing. They keep an operator whole.
        return self._accepts(node, program) and (
            operator_of(node) in CONVERTERS
            or self._hides_nothing(node, self.get_node_and_deps(node, program), program)
        )

    def get_node_and_deps(self, node: Node, program: ExportedProgram) -> list[Node]:
        taken = self._offer(node, program)
        if operator_of(node) in PRODUCTS and not any(map(is_dequant, taken)):
            # A float layer does as well without its activation.
            return [each for each in taken if not _is_activation(each) or self._is_free(each)]
        if operator_of(node) in PRODUCTS or not any(map(is_dequant, taken)):
            return taken
        in_int8 = self._is_right(node, taken, program) and self._hides_nothing(node, taken, program)
        return taken if in_int8 else [node]

    def _offer(self, node: Node, program: ExportedProgram) -> list[Node]:
        return list(super().get_node_and_deps(node, program))  # type: ignore[misc]

    def _is_free(self, node: Node) -> bool:
        return node not in self.withheld and is_listed(node)

    def _accepts(self, node: Node, program: ExportedProgram) -> bool:
        if operator_of(node) in CONVERTERS:
            is_right = is_served_converter(node) and not _widens_a_weight(node, program)
            return is_right and node not in self.withheld and self._stock_accepts(node, program)
        if not self._stock_accepts(node, program) or not self._is_free(node):
            return False
        taken = self.get_node_and_deps(node, program)
        return self._is_right(node, taken, program) and not _mistakes_a_converter(node, taken)

    def _stock_accepts(self, node: Node, program: ExportedProgram) -> bool:
        return bool(super().check_constraints(node, program))  # type: ignore[misc]

    def _is_right(self, node: Node, taken: list[Node], program: ExportedProgram) -> bool:
        converters = [each for each in taken if is_quant(each) or is_dequant(each)]
        others = [each for each in taken if not _is_plumbing(each)]
        if (
            not all(map(self._is_free, others))
            or any(each in self.withheld or touches_float8(each) for each in taken)
            or _freezes(self.state, taken, program)
        ):
            return False
        if not converters:
            return True
        if operator_of(node) in PRODUCTS and any(is_misread(n, node, program) for n in converters):
            return False
        return any(map(is_dynamic_qdq, converters)) or runs_in_int8(node, converters, program)

    def _hides_nothing(self, node: Node, taken: list[Node], program: ExportedProgram) -> bool:
        """A folded dequantizer's result exists nowhere, nor do scales that the delegate chooses.
        So all their readers must fold them."""
        readers = {user for n in taken if is_dequant(n) or is_qparam(n) for user in _readers(n)}
        return all(
            each in taken
            or each.target == aten._assert_tensor_metadata.default
            or (
                (each.target == node.target and operator_of(node) in PRODUCTS)
                and self._accepts(each, program)
                and any(map(is_dequant, self._offer(each, program)))
            )
            for each in readers
        )


class _Partitioner(XnnpackPartitioner):
    def ops_to_not_decompose(
        self, program: ExportedProgram
    ) -> tuple[list[OpOverload], Callable[[Node], bool]]:
        mark_misread_weights(program)  # `partition` is shown no weight's data.
        # With a partitioner, ExecuTorch ignores `preserve_ops` and asks here. It asks again about
        # Edge operators, to see that they were delegated. That is left to `check`.
        operators, is_supported = super().ops_to_not_decompose(program)
        # They are chosen now, since ExecuTorch renames each as it goes. No branch is partitioned.
        kept = {n for n in program.graph.nodes if n.target in operators and is_supported(n)}
        return [*operators, *ATEN_PADS], lambda node: node.target in ATEN_PADS or node in kept

    def partition(self, program: ExportedProgram) -> PartitionResult:
        disown_altered_linears(program)
        return super().partition(program)

    def generate_partitions(self, program: ExportedProgram) -> list[Partition]:
        """Withholding a call moves the edges of its partition, so this repeats until none is."""
        withheld: set[Node] = set()
        for config in self.target_partitioner_configs.values():
            config.withheld = withheld
        while True:
            partitions: list[Partition] = super().generate_partitions(program)
            found = {node for each in partitions for node in misplaced(each.nodes, program)}
            if not found:
                withheld.clear()
                return partitions
            withheld |= {n.all_input_nodes[0] if n.target is operator.getitem else n for n in found}
            for node in program.graph.nodes:
                node.meta.pop(IS_IMPLICIT_Q_DQ_TAG, None)


def _is_activation(node: Node) -> bool:
    return operator_of(node) in (aten.relu.default, aten.hardtanh.default)


def _is_plumbing(node: Node) -> bool:
    """Whether it is a weight, a part of a result, or a step of quantization."""
    is_a_part = operator_of(node) in (None, operator.getitem)
    return is_a_part or is_quant(node) or is_dequant(node) or is_qparam(node)


def _readers(node: Node) -> Iterator[Node]:
    """The first calls after `node` that are no part of its rounding."""
    for user in node.users:
        if not is_dequant(node) and user.op == "call_function" and _is_plumbing(user):
            yield from _readers(user)
        else:
            yield user


def _freezes(state: Collection[str], taken: list[Node], program: ExportedProgram) -> bool:
    """The delegate keeps its own copy of each stored tensor that it takes along."""
    signature = program.graph_signature
    stored = [each for each in taken if each.op == "placeholder"]
    if not stored:
        return False
    names = {**signature.inputs_to_buffers, **signature.inputs_to_parameters}
    changing = updated_tensors(program) | set(state)
    return any(not is_param_node(program, n) or names.get(n.name) in changing for n in stored)


def _widens_a_weight(node: Any, program: ExportedProgram) -> bool:
    """Alone in the delegate, a weight's dequantizer is as slow, and hidden from the warning."""
    return (
        is_dequant(node)
        and is_param_node(program, node.args[0])
        and any(operator_of(user) == aten.convolution.default for user in node.users)
    )


def _mistakes_a_converter(node: Node, taken: list[Node]) -> bool:
    """The delegate rewrites these calls as if they were in int8 whenever a converter is near."""
    target = operator_of(node)
    if any(map(is_dequant, taken)):
        return False
    is_rewritten = (
        target == aten.constant_pad_nd.default
        or (target == aten.convolution.default and value(node).dim() == 3)
        or (target == aten.cat.default and len(node.args[0]) > 5)  # type: ignore[arg-type]
    )
    return is_rewritten and (any(map(is_dequant, node.all_input_nodes)) or _is_quantized_next(node))


def _is_quantized_next(node: Node) -> bool:
    folded = (*CLONES, BATCH_NORM, operator.getitem)
    return any(
        is_quant(user)
        or ((_is_activation(user) or operator_of(user) in folded) and _is_quantized_next(user))
        for user in node.users
    )
