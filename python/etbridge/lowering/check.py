"""Finds, before a program is saved, the node that would fail or go wrong on a device.

It stands in for ExecuTorch's verifier, which refuses all float8, and borrows that verifier's rules
for the operators that stock kernels run.
"""

from typing import Any

import torch
from executorch.exir import EdgeProgramManager
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from executorch.exir.passes import to_out_var_skiplist
from executorch.exir.verification.verifier import EXIRATenDialectVerifier
from torch._export.verifier import SpecViolationError
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from ..graph.nodes import arguments, calls, graph_modules, operator_of, touches_float8
from ..passes.padding import ATEN_PADS

aten = torch.ops.aten

# etbridge runs these on every dtype.
_OURS = {*ATEN_PADS, aten._to_copy.default, aten.permute_copy.default, aten.constant_pad_nd.default}

# The kernels of these, ours or stock's, copy bytes whatever the dtype.
_COPIES = {
    aten.alias_copy.default,
    aten.cat.default,
    aten.embedding.default,
    aten.expand_copy.default,
    aten.gather.default,
    aten.index.Tensor,
    aten.index_put.default,
    aten.index_select.default,
    aten.repeat.default,
    aten.select_copy.int,
    aten.slice_copy.Tensor,
    aten.split_with_sizes_copy.default,
    aten.squeeze_copy.dim,
    aten.squeeze_copy.dims,
    aten.unsqueeze_copy.default,
    aten.view_copy.default,
}

_CORE_ATEN = EXIRATenDialectVerifier(
    core_aten_ops_exception_list=[
        aten.adaptive_max_pool2d.default,
        aten.adaptive_max_pool3d.default,
        aten.var_mean.correction,
    ]
)


_MX = (
    "MX formats (MXFP8, MXFP4, NVFP4) are unsupported; quantize with Float8WeightOnlyConfig or"
    " IntxWeightOnlyConfig instead"
)
_MX_DTYPES = (torch.float8_e8m0fnu, torch.float4_e2m1fn_x2)


class LoweringError(Exception):
    """A node that no kernel can run. The message names it and the line that it came from."""


def check(edge: EdgeProgramManager) -> None:
    """Raises `LoweringError` for the first node outside a delegate that cannot run."""
    for method in sorted(edge.methods):
        program = edge.exported_program(method)
        check_formats(program, method)
        for node in calls(program):
            if isinstance(node.target, EdgeOpOverload) and (fault := _fault(node, node.target)):
                raise _error(node, method, fault)


def check_formats(program: ExportedProgram, method: str) -> None:
    """Raises `LoweringError` for a tensor that a program cannot hold.

    ExecuTorch fails on those in ways that explain nothing, so this also comes before all passes.
    """
    for name, tensor in (*program.state_dict.items(), *program.constants.items()):
        if fault := _format_fault(tensor):
            raise LoweringError(f"cannot lower {name!r} of method {method!r}: {fault}")
    for module in graph_modules(program):
        for node in module.graph.nodes:
            for result in tree_leaves(node.meta.get("val")):
                if fault := _format_fault(result):
                    raise _error(node, method, fault)


def _error(node: Node, method: str, fault: str) -> LoweringError:
    return LoweringError(
        f"cannot lower node {node.name!r} ({operator_of(node) or 'an input'}) of method "
        f"{method!r}: {fault}\n{node.stack_trace or ''}".rstrip()
    )


def _format_fault(tensor: object) -> str | None:
    if not isinstance(tensor, torch.Tensor):
        return None
    return _MX if tensor.dtype in _MX_DTYPES or ".mx_formats." in type(tensor).__module__ else None


def _fault(node: Node, target: EdgeOpOverload) -> str | None:
    operator = target._op
    if operator in _OURS:
        return None
    if operator.namespace == "aten":
        if touches_float8(node):
            copies = operator in _COPIES and not arguments(node).get("accumulate")
            return None if copies else "no kernel runs it on float8; cast to a wider float first"
        try:
            _CORE_ATEN.check_valid_op(operator)
        except SpecViolationError:
            return "it is not a Core ATen operator and has no decomposition, so no kernel runs it"
        dtypes = _dtypes(node, operator._schema)
        if not target._schema.dtype_constraint.validate(dtypes):
            listed = ", ".join(
                f"{name.replace('__ret_', 'result ')}: {dtype}" for name, dtype in dtypes.items()
            )
            return f"ExecuTorch does not run it on these dtypes ({listed})"
    if not (operator._schema.is_mutable or target in to_out_var_skiplist):
        try:
            target.to_out_variant()
        except RuntimeError:
            return (
                "it has no out variant, so no kernel runs it; if it is an operator of your own,"
                " declare it with etbridge.declare_operator"
            )
    return None


def _dtypes(node: Node, schema: torch.FunctionSchema) -> dict[str, torch.dtype]:
    """The dtypes of a call's tensors, under the names that Edge's constraints use."""
    values: dict[str, Any] = {
        name: torch.fx.map_arg(argument, lambda each: each.meta.get("val"))
        for name, argument in arguments(node).items()
    }
    results = node.meta["val"] if len(schema.returns) > 1 else [node.meta.get("val")]
    for index, (returned, result) in enumerate(zip(schema.returns, results, strict=False)):
        values[returned.name or f"__ret_{index}"] = result
    return {
        name: leaf.dtype
        for name, tree in values.items()
        for leaf in tree_leaves(tree)[:1]
        if isinstance(leaf, torch.Tensor)
    }
