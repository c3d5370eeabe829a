"""A generator of calls for each operator that XNNPACK's partitioner knows, by the name that it has
there.

A generator gets a `Draw` and the tensor to work on. It returns a function of that tensor, and the
function's other operands. It need not fit its call to the tensor: one that PyTorch refuses is
drawn again.
"""

import math

import torch
import torch.nn.functional as F
from torchao.quantization import quant_primitives as affine

GENERATORS = {}
# The ranks of the tensors that are worth starting a generator on.
RANKS = {}


def generates(*names, ranks=(0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 5, 6, 7)):
    def register(generator):
        GENERATORS.update(dict.fromkeys(names, generator))
        RANKS.update(dict.fromkeys(names, ranks))
        return generator

    return register


def call(function, *args, **kwargs):
    """`function`, with these arguments after its tensors."""

    def bound(*tensors):
        return function(*tensors, *args, **kwargs)

    bound.__name__, bound.args = f"{function.__name__}{[*args, *kwargs.items()]}", args
    return bound


for _name in ("abs", "ceil", "floor", "neg", "relu", "sigmoid", "tanh"):
    generates(f"{_name}.default")(lambda d, x, name=_name: [getattr(torch, name)])
for _name in ("cos", "exp", "log", "rsqrt", "sin", "sqrt"):
    generates(f"{_name}.default")(lambda d, x, name=_name: [getattr(torch, name)])
for _name in ("hardswish", "silu"):
    generates(f"{_name}.default")(lambda d, x, name=_name: [getattr(F, name)])
for _name in ("maximum", "minimum"):
    generates(f"{_name}.default")(lambda d, x, name=_name: [getattr(torch, name), d.partner(x)])


def arithmetic(function, d, x):
    options = d.rarely({"alpha": 2.5}, {}) if function in (torch.add, torch.sub) else {}
    if d.chance(0.2):
        return [call(function, d.pick(2, -0.5, 1, 0, 1.0), **options)]
    if d.chance(0.3):
        return [call(swapped, function, **options), d.partner(x)]
    return [call(function, **options), d.partner(x)]


def swapped(x, y, function, **options):
    return function(y, x, **options)


for _name in ("add", "div", "mul", "sub"):
    generates(f"{_name}.Tensor")(lambda d, x, name=_name: arithmetic(getattr(torch, name), d, x))


@generates("gelu.default")
def gelu(d, x):
    d.require(not x.isinf().any())  # PyTorch's own answer depends on the length of the tensor.
    return [call(F.gelu, approximate=d.pick("none", "tanh"))]


@generates("elu.default")
def elu(d, x):
    return [d.pick(F.elu, F.selu, call(F.elu, d.pick(0.3, 2, 0, -1.0)), call(F.celu, 0.5))]


@generates("leaky_relu.default")
def leaky_relu(d, x):
    return [d.pick(F.leaky_relu, call(F.leaky_relu, d.pick(0.2, 0, 1, -0.5, 3)))]


@generates("hardtanh.default")
def hardtanh(d, x):
    bounds = d.pick((), (0, 6), (0.5,), (-0.5, 0.25), (1.0, 1.0), (-2, -1), (-math.inf, 0.5))
    return [call(torch.ops.aten.hardtanh, *bounds)]


@generates("clamp.default")
def clamp(d, x):
    bounds = d.pick((0,), (None, 0.5), (-1, 1), (1, -1), (0.5, 0.5), (-math.inf, math.inf))
    return [call(torch.clamp, *bounds)]


@generates("pow.Tensor_Scalar")
def power(d, x):
    return [call(torch.pow, d.pick(2, 2, 2, 2.0, 3, -2))]


@generates("prelu.default")
def prelu(d, x):
    return [F.prelu, d.weight(d.pick(1, x.shape[1] if x.dim() > 1 else 1))]


@generates("_softmax.default")
def softmax(d, x):
    return [call(torch.softmax, d.pick(-1, -1, x.dim() - 1, d.axis(x)))]


@generates("mean.dim", ranks=(3, 4, 4, 4, 4))
def mean(d, x):
    axes = d.rarely([d.axis(x)], d.pick([2, 3], [-1, -2], [3, 2]))
    return [call(torch.mean, axes, d.rarely(False, True))]


@generates("max.dim", ranks=(2, 4, 4, 4))
def largest(d, x):
    def values(x, *args):
        return x.max(*args)[0]

    return [call(values, d.axis(x), d.pick(False, True))]


@generates("permute_copy.default")
def permute(d, x):
    return [call(torch.permute, [d.pick(i, i - x.dim()) for i in d.shuffled(range(x.dim()))])]


@generates("view_copy.default")
def view(d, x):
    sizes = d.shuffled(x.shape)
    return [
        call(
            torch.reshape,
            d.pick(sizes, [-1, *sizes[1:]], [-1, *x.shape[1:]], [-1], [1, *sizes], sizes[1:]),
        )
    ]


@generates("unsqueeze_copy.default")
def unsqueeze(d, x):
    return [call(torch.unsqueeze, d.pick(-1, x.dim(), d.axis(x)))]


@generates("slice_copy.Tensor")
def cut(d, x):
    start, end = d.pick(None, 0, 1, 2, -1, -2, -99), d.pick(None, 1, 3, -1, 99)
    return [call(torch.ops.aten.slice, d.axis(x), start, end, d.rarely(2, 1))]


@generates("cat.default")
def cat(d, x):
    def joined(*parts):
        return torch.cat([parts[index] for index in order], axis)

    axis, others = d.axis(x), []
    for _ in range(d.pick(1, 1, 2, 4, 6)):
        sizes = list(x.shape)
        sizes[axis] = d.pick(sizes[axis], 1, 3)
        others.append(d.operand(*sizes))
    order = d.shuffled([*range(len(others) + 1), *d.rarely([0], [])])
    joined.__name__ = f"cat{order, axis}"
    return [joined, *others]


@generates("constant_pad_nd.default")
def pad(d, x):
    widths = [d.pick(0, 0, 1, 2) for _ in range(2 * d.pick(1, 2, x.dim()))]
    widths[-1:] = d.rarely([-1], widths[-1:])
    return [call(F.pad, widths, value=d.pick(None, 0, 1.5, -2, d.rarely(-math.inf, 0.0)))]


@generates("clone.default", "_clone_dim_order.default")
def clone(d, x):
    return [d.pick(torch.clone, call(torch.clone, memory_format=d.layout()))]


@generates("_to_dim_order_copy.default")
def convert(d, x):
    def there_and_back(x, dtype):
        return x.to(dtype).to(x.dtype)

    if d.chance(0.2):
        return [call(there_and_back, torch.float32)]
    return [call(torch.Tensor.to, memory_format=d.layout(), copy=True)]


@generates("bmm.default", ranks=[3])
def bmm(d, x):
    return [torch.bmm, d.operand(x.shape[0], x.shape[2], d.size())]


@generates("mm.default", ranks=[2])
def mm(d, x):
    return [torch.mm, d.weight(x.shape[-1], d.size(), summed=[0])]


@generates("addmm.default", ranks=[2])
def addmm(d, x):
    def product(x, weight, addend, **factors):
        return torch.addmm(addend, x, weight, **factors)

    width = d.size()
    addend = d.bias(*d.rarely(d.pick([1], [], [1, width], [x.shape[0], width]), [width]))
    factors = d.rarely(d.pick({"alpha": 2}, {"beta": 0.5}), {})
    return [call(product, **factors), d.weight(x.shape[-1], width, summed=[0]), addend]


@generates("linear.default", ranks=(1, 2, 2, 3, 3, 4, 4, 5))
def linear(d, x):
    width = d.size()
    if d.chance(0.05) and d.kind != "pt2e":  # The quantizer fails on a vector.
        return [F.linear, d.weight(x.shape[-1])]
    bias = [d.bias(*d.rarely(d.pick([1], [], [1, width]), [width]))] if d.chance(0.7) else []
    return [F.linear, d.weight(width, x.shape[-1], summed=[1]), *bias]


@generates("convolution.default", ranks=(3, 3, 4, 4, 4, 4, 4, 5))
def convolution(d, x):
    axes = d.rarely(x.dim() - 1, x.dim() - 2)
    d.require(1 <= axes <= 3)
    channels = x.shape[-axes - 1]
    groups = d.pick(1, 1, channels, 2 - channels % 2)
    outputs, window = d.pick(1, 2, 3), [d.pick(1, 1, 2, 3, 3, 5) for _ in range(axes)]
    options = {
        "stride": d.window(axes, 1, 1, 2, 3),
        "padding": d.window(axes, 0, 0, 1, 2, 3),
        "dilation": d.window(axes, 1, 1, 1, 2),
        "groups": groups,
    }
    if transposed := d.chance(0.3):
        options["output_padding"] = d.window(axes, 0, 0, 1)
        sizes = channels, outputs
    else:
        options["padding"] = d.rarely("same", options["padding"])
        sizes = outputs * groups, channels // groups
    if sizes[1] == 1:
        d.require_finite(x)
    function = getattr(F, f"conv{'_transpose' * transposed}{axes}d")
    weight = d.weight(*sizes, *window, summed=[1 - transposed, *range(2, 2 + axes)])
    return [call(function, **options), weight, *d.pick([], [d.bias(outputs * groups)])]


@generates("_native_batch_norm_legit_no_training.default", ranks=(2, 3, 4, 4, 5))
def batch_norm(d, x):
    d.require(d.kind != "pt2e")  # One that is left takes the quantizer half a minute.
    d.require_finite(x)
    channels = x.shape[1]
    statistics = d.bias(channels), d.stored(torch.rand(channels) + 0.5)
    factors = [d.bias(channels) for _ in range(d.rarely(d.pick(0, 1), 2))]
    return [call(F.batch_norm, eps=d.pick(1e-5, 0.1)), *statistics, *factors]


def pooling(d, x):
    d.require(not x.isnan().any())
    options = {"padding": d.window(2, 0, 0, 1), "ceil_mode": d.chance(0.3)}
    stride = {"stride": d.window(2, 1, 2, 2, 3)} if d.chance(0.7) else {}
    return {"kernel_size": d.window(2, 1, 2, 2, 3, 3, 4), **options, **stride}


@generates("max_pool2d.default", ranks=(3, 4, 4, 4, 4, 4))
def max_pool(d, x):
    return [call(F.max_pool2d, **pooling(d, x), dilation=d.window(2, 1, 1, 2))]


@generates("avg_pool2d.default", ranks=(3, 4, 4, 4, 4, 4))
def avg_pool(d, x):
    d.require_finite(x)
    options = {"count_include_pad": d.chance(0.4), "divisor_override": d.rarely(4, None)}
    return [call(F.avg_pool2d, **pooling(d, x), **options)]


@generates("upsample_bilinear2d.vec", ranks=[4])
def bilinear(d, x):
    d.require_finite(x)
    target = d.pick({"size": (d.size(), d.size())}, {"scale_factor": d.pick(2, 1.5, 0.5, (1, 2.3))})
    return [call(F.interpolate, mode="bilinear", align_corners=d.chance(0.5), **target)]


@generates("quantize_per_tensor.default", "dequantize_per_tensor.default")
def round_trip(d, x):
    d.require(x.dtype == torch.float32 and x.isfinite().all())
    return [d.rounding()]


@generates(
    "choose_qparams_affine.default",
    "dequantize_affine.default",
    "quantize_affine.default",
    ranks=(2, 3, 4),
)
def rounded_linear(d, x):
    """A layer as torchao makes it, with activations that are rounded token by token."""

    def layer(x, codes, scales, zeros, *bias):
        token, byte = [1] * (x.dim() - 1) + [x.shape[-1]], (torch.int8, -128, 127)
        grid = affine.choose_qparams_affine(
            x, mapping, token, *byte, torch.finfo(x.dtype).eps, torch.float32, torch.int8
        )
        x = affine.quantize_affine(x, token, *grid, *byte)
        x = affine.dequantize_affine(x, token, *grid, *byte)
        row = [1, codes.shape[1]]
        weight = affine.dequantize_affine(codes, row, scales, zeros, torch.int8, -most - 1, most)
        return F.linear(x, weight, *bias)

    d.require(x.dtype == torch.float32 and x.isfinite().all() and x.dim() > 1)
    d.rounds = True
    mapping = d.rarely(affine.MappingType.SYMMETRIC, affine.MappingType.ASYMMETRIC)
    width, most = d.size(), d.pick(7, 127)
    codes = torch.randint(-most, most, (width, x.shape[-1]), dtype=torch.int8)
    zeros = torch.full((width, 1), d.rarely(1, 0), dtype=torch.int8)
    stored = map(d.stored, (codes, (torch.rand(width, 1) + 0.5) / most / 2, zeros))
    return [layer, *stored, *d.pick([], [d.bias(width)])]
