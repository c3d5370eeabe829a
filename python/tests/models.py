"""Small models, shared by the tests that lower them and the tests that run them."""

import torch
import torch.nn.functional as F
from torch import nn
from torchao.quantization import (
    Float8WeightOnlyConfig,
    Int8DynamicActivationIntxWeightConfig,
    PerGroup,
    quantize_,
)

FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]


class Function(nn.Module):
    """A module that calls `function(*inputs, **buffers)`."""

    def __init__(self, function, **buffers):
        super().__init__()
        self.function = function
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)

    def forward(self, *inputs):
        return self.function(*inputs, **dict(self.named_buffers()))


def float8(*shape, dtype=torch.float8_e4m3fn):
    return torch.randn(shape).to(dtype)


def scales(*shape):
    return torch.rand(shape) + 2


def torchao_float8(inputs, outputs, dtype=torch.float32, bias=True, **options):
    model = nn.Sequential(nn.Linear(inputs, outputs, bias=bias, dtype=dtype), nn.ReLU())
    quantize_(model, Float8WeightOnlyConfig(**options))
    return model


def torchao_4bit():
    model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 8, bias=False))
    config = Int8DynamicActivationIntxWeightConfig(torch.int4, weight_granularity=PerGroup(32))
    quantize_(model, config)
    return model


def padded_convolution(mode):
    return nn.Sequential(nn.Conv2d(3, 4, 3, padding=(1, 2), padding_mode=mode), nn.ReLU())


def _dequantize(w, s):
    return torch.ops.torchao.dequantize_affine_float8_non_decomposed(w, s)


# name: (a function of x [3, 8], a float8 w [8, 8], a scale s and a bias b [8]; the shape of s).
# The weight is square so that a scale along the wrong dimension has the right size.
FUSIBLE = {
    "per row": (lambda x, w, s, b: F.linear(x, w.to(x.dtype) * s, b), (8, 1)),
    "per tensor, scale first": (lambda x, w, s, b: F.linear(x, s * w.float()), ()),
    "number": (lambda x, w, s, b: F.linear(x, w.float() * 0.3, bias=b), ()),
    "no scale": (lambda x, w, s, b: F.linear(x, w.float()), ()),
    "matmul and add": (lambda x, w, s, b: b + x @ (w.float() * s).T, (8, 1)),
    "stored transposed": (lambda x, w, s, b: x @ (w.float() * s), (1, 8)),
    "addmm": (lambda x, w, s, b: torch.addmm(b, x, w.t().float() * s), (8,)),
    "torchao's operator": (lambda x, w, s, b: F.linear(x, _dequantize(w, s), b), (8, 1)),
    "product used twice": (lambda x, w, s, b: ((y := x @ (w.float() * s).T) + b) * y, (8, 1)),
    "subtracted bias": (lambda x, w, s, b: torch.add(x @ w.float().T, b, alpha=-1), ()),
}
UNFUSIBLE = {
    "per column": (lambda x, w, s, b: F.linear(x, w.float() * s, b), (8,)),
    "per element": (lambda x, w, s, b: F.linear(x, w.float() * s, b), (8, 8)),
    "per block": (lambda x, w, s, b: F.linear(x, _dequantize(w, s), b), (2, 1)),
    "two scales": (lambda x, w, s, b: F.linear(x, w.float() * s * 3), (8, 1)),
    "coarser rounding": (lambda x, w, s, b: F.linear(x, (w.float() * s).bfloat16().float()), ()),
    "scaled addmm": (lambda x, w, s, b: torch.addmm(b, x, w.float() * s, beta=2), ()),
}


def hand_written(name):
    function, scale_shape = (FUSIBLE | UNFUSIBLE)[name]
    return Function(function, w=float8(8, 8), s=scales(*scale_shape), b=torch.randn(8))
