"""Fourier transforms: a workspace for those that outgrow the stack, and a short inverse STFT."""

import operator

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.nodes import arguments, operator_of, value
from ..graph.patterns import Call, Editor, Rule, apply_rules
from ..graph.rewrite import insert
from ..ops.fourier import fits_the_stack, istft, workspace_size

aten = torch.ops.aten

_TRANSFORMS = (aten._fft_c2c.default, aten._fft_c2r.default, aten._fft_r2c.default)
_LARGEST_WORKSPACE = 2**31 - 1


def shorten_istft(program: ExportedProgram) -> ExportedProgram:
    """Returns `program` with an inverse STFT that decomposes into a few calls. For a batch,
    PyTorch's becomes several for each sample of the window. `program` is not changed."""
    return apply_rules(program, [Rule(Call(aten.istft.default), _own_istft)])


def _own_istft(edit: Editor, node: Node) -> Node:
    return insert(node, istft, *arguments(node).values())


def plan_fourier(program: ExportedProgram) -> ExportedProgram:
    """Returns the Edge `program` with `etbridge::fft` for each transform that is long, has a large
    prime factor or a dynamic length, or is over several dimensions.

    It must come after partitioning, since no delegate knows it. `program` is not changed.
    """
    return apply_rules(program, [Rule(Call(_TRANSFORMS), _with_workspace)])


def _with_workspace(edit: Editor, node: Node) -> Node | None:
    x, dims, normalization, last = arguments(node).values()
    signal, spectrum, length = value(x), value(node), 0
    if operator_of(node) == aten._fft_c2r.default:
        kind, signal, spectrum, length = "to_real", spectrum, signal, last
    elif operator_of(node) == aten._fft_r2c.default:
        kind = "from_real" if last else "forward"
    else:
        kind = "forward" if last else "inverse"
    lengths, part = [signal.shape[dim] for dim in dims], signal.dtype.to_real()
    if not dims or (len(dims) == 1 and fits_the_stack(lengths[0], "real" in kind, part)):
        return None
    size = min(workspace_size(lengths, spectrum.shape, part), _LARGEST_WORKSPACE)
    both = insert(node, torch.ops.etbridge.fft.default, x, dims, normalization, kind, length, size)
    return insert(node, operator.getitem, both, 0)
