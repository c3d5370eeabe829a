"""Declares an ExecuTorch operator to PyTorch, so that it survives export."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch._ops import OpOverload
from torchgen.model import FunctionSchema, OperatorName, Return, SchemaKind


def declare_operator(
    schema: str, *, fake: Callable[..., Any] | None = None
) -> Callable[[Callable[..., Any]], OpOverload]:
    """Turns a PyTorch function into an operator that is exported as one call of a kernel.

    `schema` is the kernel's own, with its outs. The function takes the other arguments, with the
    same defaults, and returns the outs as new tensors:

        @etbridge.declare_operator("my::swish.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
        def swish(x):
            return x * torch.sigmoid(x)

    It may update an argument that the schema marks, as in `Tensor(b!) cache`, and returns a list
    for a `Tensor(a!)[] out`.

    Export runs it on tensors without data to learn the shapes. If it needs the data, pass as
    `fake` a function of the same arguments that returns empty results.
    """
    out = _parse_out_schema(schema)
    namespace, _, name = str(out.name.name).rpartition("::")
    overload = out.name.overload_name.removesuffix("out").removesuffix("_")
    functional_name = f"{name}.{overload}" if overload else name
    functional = _without_outs(out).with_name(OperatorName.parse(functional_name))

    def declare(function: Callable[..., Any]) -> OpOverload:
        qualified = f"{namespace}::{functional_name}"
        torch.library.define(qualified, _without_name(str(functional)))
        torch.library.impl(qualified, "default", function)
        torch.library.register_fake(qualified, fake or function)
        declare_out_variant(schema)
        packet = getattr(getattr(torch.ops, namespace), name)
        operator: OpOverload = getattr(packet, overload or "default")
        return operator

    return declare


def declare_out_variant(schema: str) -> None:
    """Defines the overload that a program calls. PyTorch never runs it."""
    torch.library.define(schema.partition("(")[0].strip(), _without_name(schema))


def _without_outs(schema: FunctionSchema) -> FunctionSchema:
    """The operator that returns its outs, and still says which arguments it updates."""
    outs = schema.arguments.out
    returns = tuple(Return(name=None, type=each.type, annotation=None) for each in outs)
    if any(each.is_write for each in schema.arguments.flat_non_out):
        return replace(schema, arguments=replace(schema.arguments, out=()), returns=returns)
    return schema.signature()


def _without_name(schema: str) -> str:
    return schema[schema.index("(") :]


def _parse_out_schema(schema: str) -> FunctionSchema:
    expected = 'expected "space::name.out(..., *, Tensor(a!) out) -> Tensor(a!)"'
    try:
        # PyTorch's parser is the lenient one, and prints what torchgen's can read.
        parsed = FunctionSchema.parse(str(torch._C.parse_schema(schema)))
    except (AssertionError, RuntimeError, ValueError) as error:
        raise ValueError(f"cannot parse {schema!r}: {expected}") from error
    overload = parsed.name.overload_name
    named_out = overload == "out" or overload.endswith("_out")
    if "::" not in str(parsed.name) or not named_out or parsed.kind() != SchemaKind.out:
        raise ValueError(f"{schema!r} is not an out schema: {expected}")
    return parsed
