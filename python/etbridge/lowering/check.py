"""Finds, before a program is saved, the node that would fail or go wrong on a device.

It stands in for ExecuTorch's verifier, which goes by a list of operators and not by the kernels
that exist. It borrows that verifier's dtypes for the kernels that only stock has.
"""

import operator
from collections.abc import Collection
from typing import Any

import torch
from executorch.exir import EdgeProgramManager
from executorch.exir.dialects.edge._ops import EdgeOpOverload
from executorch.exir.passes import to_out_var_skiplist
from executorch.exir.passes.executorch_prim_ops_registry import is_sym_op
from torch._ops import HigherOrderOperator
from torch.export import ExportedProgram
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from ..graph.nodes import arguments, graph_modules, operator_of, touches_float8
from ..ops.kernels import kernel_of, our_kernels, registered_kernels
from ..passes.padding import ATEN_PADS
from .errors import LoweringError, node_error

aten = torch.ops.aten

# etbridge runs these on every dtype.
_OURS = {*ATEN_PADS, aten._to_copy.default, aten.permute_copy.default, aten.constant_pad_nd.default}

# The kernels of these, ours or stock's, copy bytes whatever the dtype.
_COPIES = {
    aten.alias_copy.default,
    aten.as_strided_copy.default,
    aten.cat.default,
    aten.copy.default,
    aten.embedding.default,
    aten.expand_copy.default,
    aten.gather.default,
    aten.index.Tensor,
    aten.index_put.default,
    aten.index_select.default,
    aten.repeat.default,
    aten.scatter.src,
    aten.scatter.value,
    aten.select_copy.int,
    aten.select_scatter.default,
    aten.slice_copy.Tensor,
    aten.slice_scatter.default,
    aten.split_copy.Tensor,
    aten.split_with_sizes_copy.default,
    aten.squeeze_copy.dim,
    aten.squeeze_copy.dims,
    aten.unfold_copy.default,
    aten.unsqueeze_copy.default,
    aten.view_copy.default,
}

# The kernels of these take complex numbers too.
_COMPLEX = {
    *_COPIES,
    aten._conj_physical.default,
    aten._fft_c2c.default,
    aten._fft_c2r.default,
    aten._fft_r2c.default,
    aten.abs.default,
    aten.add.Scalar,
    aten.add.Tensor,
    aten.any.default,
    aten.any.dim,
    aten.any.dims,
    aten.bmm.default,
    aten.diagonal_copy.default,
    aten.div.Scalar,
    aten.div.Tensor,
    aten.flip.default,
    aten.isinf.default,
    aten.isnan.default,
    aten.logical_and.default,
    aten.logical_not.default,
    aten.logical_or.default,
    aten.mean.default,
    aten.mean.dim,
    aten.mul.Scalar,
    aten.mul.Tensor,
    aten.nonzero.default,
    aten.scalar_tensor.default,
    aten.scatter_add.default,
    aten.sub.Scalar,
    aten.sub.Tensor,
    aten.sum.dim_IntList,
    aten.view_as_complex_copy.default,
    aten.view_as_real_copy.default,
}

# PyTorch declares operators here that nothing runs. Elsewhere, an out variant stands for a kernel.
_KNOWN_NAMESPACES = ("aten", "dim_order_ops", "quantized_decomposed")

_MX = (
    "MX formats (MXFP8, MXFP4, NVFP4) are unsupported; quantize with Float8WeightOnlyConfig or"
    " IntxWeightOnlyConfig instead"
)
_MX_DTYPES = (torch.float8_e8m0fnu, torch.float4_e2m1fn_x2)


def check(edge: EdgeProgramManager, kernels: Collection[str] = ()) -> None:
    """Raises `LoweringError` for the first node outside a delegate that cannot run.

    `kernels` names those of PyTorch's operators that the host has kernels of its own for, such as
    "aten::sort.values".
    """
    if isinstance(kernels, str):
        raise TypeError(f"kernels: expected a list of names, got the string {kernels!r}")
    known = registered_kernels() | our_kernels()
    for method in sorted(edge.methods):
        program = edge.exported_program(method)
        check_formats(program, method)
        for module in graph_modules(program):
            for node in _running(module.graph):
                if kernel_of(node.target) not in kernels and (fault := _fault(node, known)):
                    raise node_error(node, method, fault)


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
                    raise node_error(node, method, fault)


def _running(graph: Graph) -> list[Node]:
    """The calls that reach the file. ExecuTorch drops assertions, and what only they need."""
    needed = set()
    for node in reversed(graph.nodes):
        writes = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
        if node.op == "output" or writes or node in needed:
            needed.update([node, *node.all_input_nodes])
    return [node for node in graph.nodes if node in needed and node.op == "call_function"]


def _format_fault(tensor: object) -> str | None:
    if not isinstance(tensor, torch.Tensor):
        return None
    return _MX if tensor.dtype in _MX_DTYPES or ".mx_formats." in type(tensor).__module__ else None


def _fault(node: Node, known: Collection[str]) -> str | None:
    target: Any = node.target
    if not isinstance(target, EdgeOpOverload):
        is_built_in = target in (operator.getitem, *to_out_var_skiplist) or is_sym_op(target)
        if is_built_in or isinstance(target, HigherOrderOperator) or hasattr(target, "_schema"):
            return None
        return "ExecuTorch does not compute that on sizes or numbers; make them a tensor first"
    if target in to_out_var_skiplist or target._op in to_out_var_skiplist:
        return None
    kernel = kernel_of(target)
    if target.namespace not in _KNOWN_NAMESPACES:
        if kernel is not None:
            return None
        return (
            "it has no out variant, so no kernel runs it; if it is an operator of your own,"
            " declare it with etbridge.declare_operator"
        )
    if kernel not in known:
        missing = (
            f"neither etbridge nor ExecuTorch has {kernel}" if kernel else "it has no out variant"
        )
        return f"{missing}, so no kernel runs it{_instead(target)}"
    if target.namespace != "aten" or target._op in _OURS:
        return None
    return _dtype_fault(node, target, kernel in our_kernels())


def _instead(target: EdgeOpOverload) -> str:
    """What to write for an operator that draws random numbers."""
    if torch.Tag.nondeterministic_seeded not in target._op.tags:
        return ""
    advice = "; draw the random numbers in the host, and give them to the model as an input"
    if target._op != aten.multinomial.default:
        return advice
    return (
        f"{advice}. With `u` from 0 to below 1 and `sums = odds.cumsum(-1)`, a sample is"
        " `(sums <= u * sums[..., -1:]).sum(-1, keepdim=True)`"
    )


def _dtype_fault(node: Node, target: EdgeOpOverload, is_ours: bool) -> str | None:
    if touches_float8(node):
        copies = target._op in _COPIES and not arguments(node).get("accumulate")
        return None if copies else "no kernel runs it on float8; cast to a wider float first"
    dtypes = _dtypes(node, operator_of(node)._schema)
    if any(each.is_complex for each in dtypes.values()):
        runs = target._op in _COMPLEX
    else:
        runs = is_ours or target._op in _COPIES or target._schema.dtype_constraint.validate(dtypes)
    listed = (f"{name.replace('__ret_', 'result ')}: {dtype}" for name, dtype in dtypes.items())
    return None if runs else f"no kernel runs it on these dtypes ({', '.join(listed)})"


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
