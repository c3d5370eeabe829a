"""Seeded models of an operator or a few, with odd arguments, values, layouts and neighbours."""

import math
import random
from dataclasses import dataclass

import torch
from torch import nn
from xnnpack_operators import GENERATORS, RANKS, call

decomposed = torch.ops.quantized_decomposed

# `dynamic` has a size that varies, `stateful` updates its stored tensors, `int8` has converters
# around each call, and `pt2e` gets them from XNNPACK's quantizer.
KINDS = ("f32", "special", "f16", "dynamic", "stateful", "int8", "pt2e")
SPECIAL = (math.nan, math.inf, -math.inf, 0.0, -0.0, -100.0, 100.0, 1e6)
BY_CHANNEL = {"is_per_channel": True}
FORMATS = (torch.contiguous_format, torch.channels_last)


class UnfitError(Exception):
    pass


@dataclass
class Operand:
    """An input of the model, a `parameter`, a `buffer`, or an `earlier` result by its index."""

    role: str
    tensor: torch.Tensor
    index: int = 0
    decode: object = None


def round_trip(x, *grid):
    return decomposed.dequantize_per_tensor(decomposed.quantize_per_tensor(x, *grid), *grid)


class Draw:
    """The choices that a generator makes."""

    def __init__(self, seed, kind):
        self._random = random.Random(seed)
        torch.manual_seed(self._random.getrandbits(32))
        self.kind = kind
        self.dtype = torch.float16 if kind == "f16" else torch.float32
        self.results = []
        self.rounds = kind == "pt2e"
        self._grid = None

    def pick(self, *choices):
        return self._random.choice(choices)

    def chance(self, share):
        return self._random.random() < share

    def rarely(self, odd, usual):
        return odd if self.chance(0.15) else usual

    def shuffled(self, items):
        return self._random.sample(list(items), len(items))

    def size(self):
        return self.pick(1, 2, 3, 4, 4, 5, 6, 7, 9, 17)

    def axis(self, x):
        return self._random.randrange(-max(x.dim(), 1), max(x.dim(), 1))

    def window(self, axes, *sizes):
        return self.pick(self.pick(*sizes), [self.pick(*sizes) for _ in range(axes)])

    def layout(self):
        return self.pick(*FORMATS)

    def require(self, condition):
        if not condition:
            raise UnfitError

    def require_finite(self, x):
        self.require(x.isfinite().all())

    def rounding(self):
        """Often that of the call before, since some operators must keep it."""
        self.rounds = True
        if self._grid is None or self.chance(0.4):
            odd = self.pick((0, 255, torch.uint8), (-20, 20, torch.int8), (-127, 127, torch.int8))
            scale = self.pick(1e-5, 20.0) if self.chance(0.04) else self.pick(0.01, 0.02, 0.03)
            span = odd if self.chance(0.06) else (-128, 127, torch.int8)
            self._grid = (scale, self.pick(0, 7, 15), *span)
        return call(round_trip, *self._grid)

    def tensor(self, *sizes):
        x = torch.randn(sizes)
        if self.kind == "special":
            values = torch.tensor([self.pick(*SPECIAL) for _ in range(3)])
            x = torch.where(torch.rand(sizes) < 0.15, values[torch.randint(3, sizes)], x)
        return self._laid_out(x.to(self.dtype), 0.35)

    def stored(self, tensor):
        tensor = tensor.to(self.dtype) if tensor.is_floating_point() else tensor
        is_parameter = tensor.is_floating_point() and self.kind != "stateful" and self.chance(0.6)
        return Operand("parameter" if is_parameter else "buffer", tensor)

    def bias(self, *sizes):
        return self.stored(torch.randn(sizes))

    def weight(self, *sizes, summed=()):
        weight = torch.randn(sizes) / math.sqrt(math.prod(sizes[axis] for axis in summed))
        weight = self._laid_out(weight, 0.2)
        if self.kind == "int8" and summed and self.chance(0.9):
            return self._quantized(weight, self.rarely(summed[0], 1 - summed[0]))
        return Operand("input", weight.to(self.dtype)) if self.chance(0.05) else self.stored(weight)

    def operand(self, *sizes):
        alike = [index for index, each in enumerate(self.results) if each.shape == sizes]
        if alike and self.chance(0.4):
            index = self.pick(*alike)
            return Operand("earlier", self.results[index], index)
        tensor = self.tensor(*sizes)
        operand = Operand("input", tensor) if self.chance(0.6) else self.stored(tensor)
        operand.decode = self.rounding() if self.kind == "int8" and self.chance(0.9) else None
        return operand

    def partner(self, x):
        """An operand that broadcasts with `x`."""
        sizes = [self.pick(size, size, 1) if size > 1 else self.pick(1, 3) for size in x.shape]
        return self.operand(*self.pick(x.shape, x.shape, sizes, sizes[1:], sizes[-1:], [2, *sizes]))

    def _laid_out(self, x, share):
        if x.dim() == 4 and self.chance(share):
            return x.clone(memory_format=torch.channels_last)
        return x

    def _quantized(self, weight, axis):
        most = self.pick(127, 127, 127, 7)
        scale = weight.abs().max().item() / most
        operand = self.stored((weight / scale).round().to(torch.int8))
        if self.chance(0.4):
            grid = scale, self.rarely(3, 0), -most - 1, most, torch.int8
            operand.decode = call(decomposed.dequantize_per_tensor, *grid)
        else:
            count = weight.shape[axis]
            tables = (torch.rand(count) / 2 + 0.5) * scale, torch.zeros(count, dtype=torch.long)
            operand.decode = ByChannel(*tables, axis, most)
        return operand


class ByChannel(nn.Module):
    def __init__(self, scales, zeros, axis, most):
        super().__init__()
        self.scales, self.zeros = nn.Buffer(scales), nn.Buffer(zeros)
        self.form = axis, -most - 1, most, torch.int8

    def forward(self, codes):
        return decomposed.dequantize_per_channel(codes, self.scales, self.zeros, *self.form)


class Case(nn.Module):
    """The calls of `names`, one after the other. `inputs` is an example for `forward`."""

    def __init__(self, names, kind, seed):
        super().__init__()
        d = Draw(seed, kind)
        sizes = [d.size() for _ in range(d.pick(*RANKS[d.pick(names[0], *names)]))]
        d.require(math.prod(sizes) <= 3000)
        self.kind, self.inputs, self.steps, self.updated = kind, [d.tensor(*sizes)], [], []
        d.results.append(self.inputs[0])
        for name in names:
            if kind == "int8" and d.chance(0.9 if name == names[0] else 0.6):
                self._add(d, d.rounding())
            step = GENERATORS[name](d, d.results[-1])
            self._add(d, *step)
            if d.chance(0.06):  # The same weights, twice.
                self._add(d, *step)
            d.require(kind != "pt2e" or d.results[-1].isfinite().all())
            d.require(0 < d.results[-1].numel() <= 6000)
        if kind == "int8" and d.chance(0.9):
            self._add(d, d.rounding())
        self.returned = [-1, *(i for i in range(1, len(self.steps)) if d.chance(0.15))]
        self.varies = d.axis(d.results[0]) % len(sizes) if kind == "dynamic" else None
        self.tolerance = 6e-2 if d.rounds else 2e-2 if kind == "f16" else 1e-4
        d.require(self._is_steady())
        self.name = seed
        self.recipe = d.pick({}, BY_CHANNEL, BY_CHANNEL | {"is_dynamic": True})
        if kind == "stateful":
            self.last = nn.Buffer(torch.zeros(d.results[-1].shape))

    def forward(self, *inputs, disturb=lambda function, y: y):
        results = [disturb(torch.clone, inputs[0]) if self.kind == "pt2e" else inputs[0]]
        for function, operands in self.steps:
            y = function(results[-1], *(self._read(each, inputs, results) for each in operands))
            results.append(disturb(function, y))
        for name in self.updated:
            getattr(self, name).mul_(1.25)
        if hasattr(self, "last"):
            results.append(results[-1] - self.last / 2)
            self.last.copy_(results[-2])
        return [results[index] for index in self.returned]

    def __str__(self):
        def show(tensor):
            return f"{list(tensor.shape)}{'' if is_default(tensor) else tensor.stride()}"

        def is_default(tensor):
            return tensor.stride() == torch.empty(tensor.shape).stride()

        steps = [
            f"{function.__name__}({', '.join(f'{o.role} {show(o.tensor)}' for o in operands)})"
            for function, operands in self.steps
        ]
        return f"{self.name}: {show(self.inputs[0])} > {' > '.join(steps)}, gives {self.returned}"

    def differs(self, result, expected, share=1):
        """The elements that are out of tolerance."""
        finite = expected[expected.isfinite()].abs()
        usual = min(max(finite.max().item() if len(finite) else 0, 0.1), 10)
        tolerance = self.tolerance * share
        close = torch.isclose(result.float(), expected.float(), tolerance, tolerance * usual, True)
        return ~close

    def _add(self, d, function, *operands):
        for each in operands:
            if each.role == "input" and not each.index:
                each.index = len(self.inputs)
                self.inputs.append(each.tensor)
            elif each.role in ("parameter", "buffer") and not each.index:
                each.index = f"stored{len(self.state_dict(keep_vars=True))}_{len(self._buffers)}"
                self._store(d, each)
        if function.__name__.startswith("round_trip"):
            d.require_finite(d.results[-1])  # PyTorch leaves the rest undefined.
        self.steps.append((function, operands))
        values = (self._read(each, self.inputs, d.results) for each in operands)
        d.results.append(function(d.results[-1], *values))

    def _store(self, d, operand):
        if isinstance(operand.decode, nn.Module):
            self.add_module(f"{operand.index}_decoder", operand.decode)
        if operand.role == "parameter":
            self.register_parameter(operand.index, nn.Parameter(operand.tensor, False))
            return
        self.register_buffer(operand.index, operand.tensor, persistent=d.chance(0.7))
        if self.kind == "stateful" and operand.tensor.is_floating_point() and d.chance(0.6):
            self.updated.append(operand.index)

    def _read(self, operand, inputs, results):
        if operand.role == "earlier":
            return results[operand.index]
        is_input = operand.role == "input"
        tensor = inputs[operand.index] if is_input else getattr(self, operand.index)
        return operand.decode(tensor) if operand.decode else tensor

    def _is_steady(self):
        """Whether rounding between the calls leaves the result well within the tolerance."""

        def disturb(function, y):
            noise = torch.randn(y.shape).sign().to(y.dtype)
            if function.__name__.startswith("round_trip") and function is not self.steps[0][0]:
                return y + noise * function.args[0]
            if self.kind == "pt2e":
                return y + noise * y.abs().max() / 200
            return y * (1 + noise * min(self.tolerance / 16, 4e-3))

        updated, self.updated = self.updated, []
        plain = self(*self.inputs)
        trials = [self(*self.inputs, disturb=disturb) for _ in range(4)]
        self.updated = updated
        pairs = (pair for trial in trials for pair in zip(trial, plain, strict=True))
        return not any(self.differs(*pair, share=0.6).any() for pair in pairs)


def draw_case(names, kind, seed):
    """The first case that PyTorch runs, or None if these operators do not go together."""
    for attempt in range(60):
        try:
            return Case(names, kind, f"{seed} {attempt} {names} {kind}")
        except (UnfitError, RuntimeError, IndexError, ValueError, ZeroDivisionError):
            continue
    return None
