"""Many small layers side by side in one model, since lowering costs seconds whatever its size."""

import copy
import warnings

import torch
from executorch.runtime import Runtime
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves
from torchao.quantization import quantize_

import etbridge


def quantized(config, layer=None, dtype=torch.float32):
    layer = (nn.Linear(64, 32) if layer is None else layer).to(dtype)
    quantize_(layer, config, lambda each, _: isinstance(each, nn.Linear | nn.Embedding | nn.Conv2d))
    return layer


class SideBySide(nn.Module):
    """Gives each layer its own input. `cases` maps a name to a layer and that input."""

    def __init__(self, cases):
        super().__init__()
        self.layers = nn.ModuleDict({name: layer for name, (layer, _) in cases.items()})
        self.inputs = tuple(x for _, x in cases.values())

    def forward(self, *inputs):
        return [layer(x) for layer, x in zip(self.layers.values(), inputs, strict=True)]

    def export(self, **options):
        with torch.no_grad(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The tensor attribute")  # Pruning assigns one.
            return torch.export.export(self, self.inputs, **options)

    def errors(self, results):
        """By layer, the largest difference from PyTorch, over PyTorch's largest value."""
        with torch.no_grad():
            return dict(zip(self.layers, map(error, results, self(*self.inputs)), strict=True))


def error(result, expected):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    # torchao makes NaN of a float8 row of zeros, such as that of a `padding_idx`.
    known = ~expected.isnan()
    assert result[~known].isnan().all()
    result, expected = result[known].double(), expected[known].double()
    return ((result - expected).abs().max() / expected.abs().max()).item()


def assert_runs_as_pytorch(lowered, model, *calls, method="forward"):
    """Each call in turn, on one loaded program. Unlike `verify`, it starts no process."""
    etbridge.register_kernels()
    loaded = Runtime.get().load_program(lowered.buffer).load_method(method)
    for inputs in calls:
        found = loaded.execute(tree_leaves(copy.deepcopy(inputs)))
        with torch.no_grad():
            expected = tree_leaves(model(*inputs))
        assert_close(found[-len(expected) :], expected, atol=1e-4, rtol=1e-4, equal_nan=True)


def run(lowered, *inputs, method="forward"):
    etbridge.register_kernels()
    return Runtime.get().load_program(lowered.buffer).load_method(method).execute(inputs)
