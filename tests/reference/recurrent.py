"""LSTM and GRU on packed weights."""

from typing import Any

import torch
from casefile import CaseFile, NoTensors, Stored, Tolerance, tiled
from torch import nn


def fill(parameter: torch.Tensor, dtype: torch.dtype, scale: float) -> torch.Tensor:
    """Sets a bias or a matrix, and returns it as the operators take it."""
    # A short period keeps the file small, and a prime one keeps the rows apart.
    period, rows = (torch.randn(37) * scale).to(dtype), len(parameter)
    if parameter.dim() == 1:
        return parameter.copy_(tiled(period, rows)).to(dtype)
    panels = tiled(period, -(-rows // 16), parameter.shape[1], 16)
    parameter.copy_(panels.mT.flatten(0, 1)[:rows])
    return panels


def call(
    kind: Any,
    sizes: tuple[int, int, int],
    units: int,
    dtype: torch.dtype = torch.float32,
    has_state: bool = True,
    **options: Any,
) -> tuple[str, list[Any], list[torch.Tensor]]:
    """The operator, its arguments and its outs, for an input of these `sizes`."""
    layer, is_lstm = kind(sizes[2], units, dtype=torch.float64, **options), kind is nn.LSTM
    layer.requires_grad_(False)
    stored = [fill(each, dtype, units**-0.5) for each in layer.parameters()]
    x = torch.randn(sizes).to(dtype)
    last = layer(x.double())[1]
    first = [torch.randn(each.shape).to(dtype) for each in (last if is_lstm else [last])]
    given = [each.double() * has_state for each in first]
    out, last = layer(x.double(), tuple(given) if is_lstm else given[0])

    steps, batch = sizes[layer.batch_first], sizes[not layer.batch_first]
    gates, between = 4 if is_lstm else 3, min(layer.num_layers - 1, 2) * out.shape[2]
    floats = steps * (gates * units + between) + (gates + 2) * units + layer.proj_size
    arguments = [
        x,
        *(each if has_state else None for each in first),
        [each for each in stored if each.dim() == 3],
        [each for each in stored if each.dim() == 1] or NoTensors(),
        *([units, layer.proj_size] if is_lstm else [units]),
        layer.bidirectional,
        layer.batch_first,
    ]
    outs = [each.to(dtype).contiguous() for each in (out, *(last if is_lstm else [last]))]
    name = f"etbridge::{kind.__name__.lower()}.out"
    return name, arguments, [*outs, torch.zeros(16 + (gates + 1) * units + batch * floats)]


def add(*arguments: Any, **options: Any) -> None:
    name, given, outs = call(*arguments, **options)
    cases.add(name, given, outs, Tolerance(torch.finfo(outs[0].dtype).eps, 2e-6))


def networks(kind: Any) -> None:
    cases.section(kind.__name__)
    add(kind, (3, 2, 5), 7)
    add(kind, (4, 1, 6), 16, has_state=False, bias=False)
    add(kind, (2, 3, 5), 19, num_layers=2, batch_first=True)
    add(kind, (3, 2, 1), 4, num_layers=4, bidirectional=True)
    add(kind, (1, 7, 9), 1, bidirectional=True, has_state=False)
    add(kind, (3, 1, 2), 130)
    add(kind, (5, 1, 3), 48, bidirectional=True)
    add(kind, (3, 2, 8), 8, torch.float16, num_layers=2)
    add(kind, (2, 3, 5), 9, torch.bfloat16, bidirectional=True, batch_first=True)

    name, (x, hidden, *rest), outs = call(kind, (3, 2, 5), 7, bidirectional=True)
    given = [Stored(x, (2, 0, 1)), Stored(hidden, (1, 2, 0)), *rest]
    turned = [*(Stored(each, (2, 1, 0)) for each in outs[:-1]), outs[-1]]
    cases.add(name, given, turned, Tolerance(0, 2e-6))


def projections() -> None:
    cases.section("Projections")
    add(nn.LSTM, (3, 2, 5), 7, proj_size=3)
    add(nn.LSTM, (2, 3, 4), 18, proj_size=17, num_layers=2, bidirectional=True, batch_first=True)
    add(nn.LSTM, (3, 2, 5), 8, torch.float16, False, proj_size=1, bias=False)


def refusals() -> None:
    cases.section("Refusals")
    name, good, outs = call(nn.LSTM, (3, 2, 5), 7)
    x, hidden, cell, weights, biases, *_ = good
    for index, wrong, blamed in [
        (0, x[0], "input"),
        (0, x.double(), "input"),
        (0, x[..., :4].contiguous(), "weights"),
        (1, hidden[:, :1], "hidden"),
        (2, cell.half(), "cell"),
        (3, weights[:1], "weights"),
        (3, weights[::-1], "weights"),
        (3, [weights[0], Stored(weights[1], (0, 2, 1))], "weights"),
        (3, [weights[0], weights[1].to(torch.int8)], "weights"),
        (4, biases[:1], "biases"),
        (4, [biases[0], biases[1][1:]], "biases"),
        (5, 0, "hidden_size"),
        (6, -1, "proj_size"),
        (7, True, "weights"),
    ]:
        cases.refused(name, [*good[:index], wrong, *good[index + 1 :]], outs, blamed)
    cases.refused(name, good, [*outs[:3], outs[3][1:]], "workspace")
    cases.refused(name, good, [*outs[:3], outs[3].half()], "workspace")
    cases.refused(name, good, [*outs[:2], outs[2].half(), outs[3]], "last_cell")


with CaseFile(__file__) as cases:
    networks(nn.LSTM)
    networks(nn.GRU)
    projections()
    refusals()
