"""Holds the Rust table against the schemas by which ExecuTorch lays out a call."""

import re
from pathlib import Path

import executorch.kernels.quantized  # noqa: F401
import pytest
import torch

import etbridge  # noqa: F401

TABLE = Path(__file__).parents[2] / "src/executorch/operators"
ROWS = [
    torch._C.parse_schema(row)
    for family in sorted(TABLE.rglob("*.rs"))
    for row in re.findall(r'"(\w+::[^"]+)"\s*=>', family.read_text())
]
OUR_NAMESPACES = ("etbridge", "torchao")


def full_name(schema):
    return f"{schema.name}.{schema.overload_name}"


def declared(row):
    namespace, name = row.name.split("::")
    return getattr(getattr(getattr(torch.ops, namespace), name), row.overload_name)._schema


def layout(schema):
    return [(str(each.real_type), each.is_out) for each in schema.arguments]


@pytest.mark.parametrize("row", ROWS, ids=full_name)
def test_a_row_has_the_arguments_that_export_passes(row):
    assert layout(row) == layout(declared(row))


def test_python_declares_exactly_the_rows_that_are_ours():
    in_rust = {str(row) for row in ROWS if row.name.startswith(OUR_NAMESPACES)}
    in_python = {
        str(schema)
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith(OUR_NAMESPACES) and schema.overload_name == "out"
    }
    assert len(in_rust) >= 20
    assert in_rust == in_python
