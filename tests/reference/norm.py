"""PyTorch's answers for softmax and the norms."""

import itertools
import math

import torch
import torch.nn.functional as F
from casefile import CHANNELS_LAST, CaseFile, Stored, Tolerance, tiled

aten = torch.ops.aten
SOFTMAXES = {"aten::_softmax.out": aten._softmax, "aten::_log_softmax.out": aten._log_softmax}
LAYER, GROUP = "aten::native_layer_norm.out", "aten::native_group_norm.out"
BATCH = "aten::_native_batch_norm_legit.no_stats_out"
RUNNING = "aten::_native_batch_norm_legit_no_training.out"
NORMS = {
    LAYER: aten.native_layer_norm,
    GROUP: aten.native_group_norm,
    BATCH: aten._native_batch_norm_legit.no_stats,
    RUNNING: aten._native_batch_norm_legit_no_training,
}
TOLERANCES = {
    torch.float32: Tolerance(2e-6, 2e-6),
    torch.float64: Tolerance(1e-13, 1e-13),
    torch.float16: Tolerance(1e-3, 1e-3),
    torch.bfloat16: Tolerance(8e-3, 8e-3),
}
ORDERS = (None, CHANNELS_LAST)


def norm_calls(x: torch.Tensor, dtype: torch.dtype | None) -> dict[str, list]:  # type: ignore[type-arg]
    """The arguments of each norm after its input, with parameters of `dtype` or with none."""

    def affine(*sizes: int) -> list[torch.Tensor | None]:
        return [torch.randn(sizes).to(dtype) if dtype else None for _ in range(2)]

    items, channels, *rest = x.shape
    mean, var = torch.rand(2, channels).to(dtype or x.dtype) + 0.5
    return {
        LAYER: [list(x.shape[-2:]), *affine(*x.shape[-2:]), 1e-5],
        GROUP: [*affine(channels), items, channels, math.prod(rest), 2, 1e-5],
        BATCH: [*affine(channels), True, 0.1, 1e-5],
        RUNNING: [*affine(channels), mean, var, 0.1, 1e-5],
    }


def add_softmax(cases: CaseFile) -> None:
    cases.section("Softmax in each dtype, along each dimension, in each dim order")
    for (op, function), (dtype, tolerance) in itertools.product(
        SOFTMAXES.items(), TOLERANCES.items()
    ):
        x = (torch.randn(2, 3, 2, 19) * 3).to(dtype)
        for dim, source, target in zip(
            (-1, 1, 0, 3), ORDERS * 2, sorted(ORDERS * 2, key=bool), strict=True
        ):
            out = function(x, dim, False)
            cases.add(op, [Stored(x, source), dim, False], Stored(out, target), tolerance)
    cases.section("Softmax of special values, of one element and of none")
    inf, nan = math.inf, math.nan
    special = torch.tensor([[-inf, -inf], [-inf, 1], [inf, 1], [nan, 1], [1, nan], [3e38, -3e38]])
    for op, function in SOFTMAXES.items():
        for x in (special, torch.tensor(2.0), torch.ones(0, 3), torch.ones(3, 0)):
            cases.add(op, [x, -1, False], function(x, -1, False))
        cases.refused(op, [special, 2, False], special, "dim")
        cases.refused(op, [special, 0, True], special, "half_to_float")
        cases.refused(op, [special.int(), 0, False], special.int(), "self")
        cases.refused(op, [special, 0, False], special.double(), "out")


def add_norms(cases: CaseFile) -> None:
    cases.section("Norms in each dtype and dim order, with and without parameters")
    for (dtype, tolerance), order in itertools.product(TOLERANCES.items(), ORDERS):
        x = torch.randn(2, 4, 3, 7).to(dtype)
        for op, rest in norm_calls(x, None if order else dtype).items():
            # PyTorch's own 16-bit kernels round the statistics before they use them.
            wide = [each.double() if isinstance(each, torch.Tensor) else each for each in rest]
            out, *stats = (each.to(dtype) for each in NORMS[op](x.double(), *wide))
            cases.add(op, [Stored(x, order), *rest], [Stored(out, order), *stats], tolerance)
    cases.section("Parameters and statistics in f32, beside 16 bits")
    for dtype in (torch.float16, torch.bfloat16):
        x = torch.randn(3, 2, 5).to(dtype)
        for op, rest in norm_calls(x, torch.float32).items():
            cases.add(op, [x, *rest], NORMS[op](x, *rest), TOLERANCES[dtype])
    cases.section("A mean far from zero, against PyTorch in f64")
    x = 1e4 + tiled(torch.randn(101), 1, 2, 2, 300)
    for op in (LAYER, GROUP, BATCH):
        rest = norm_calls(x, None)[op]
        exact = [each.float() for each in NORMS[op](x.double(), *rest)]
        cases.add(op, [x, *rest], exact, TOLERANCES[torch.float32])
    cases.section("No elements, and no variance")
    for x in (torch.ones(2, 0), torch.ones(0, 2)):
        rest = [[x.shape[1]], None, None, 1e-5]
        cases.add(LAYER, [x, *rest], NORMS[LAYER](x, *rest))
    x, rest = torch.ones(2, 3), [None, None, True, 0.1, 0.0]
    cases.add(BATCH, [x, *rest], NORMS[BATCH](x, *rest))


def add_normalize(cases: CaseFile) -> None:
    cases.section("Norms with an activation")
    op, tolerance = "etbridge::normalize.out", TOLERANCES[torch.float32]
    x, row, each = torch.randn(2, 4, 2, 5), torch.randn(2, 5), torch.randn(4)
    grouped, rms = F.group_norm(x, 2, each, each, 0.1), F.rms_norm(x, [2, 5], row, 0.1)
    for order in ORDERS:
        for rest, out in (
            (["group", 2, each, each, 0.1, "silu", []], F.silu(grouped)),
            (["rms", 2, row, row, 0.1, "clamp", [0.0, 1.5]], (rms + row).clamp(0, 1.5)),
            (["layer", 1, None, None, 1e-5, "gelu", []], F.gelu(F.layer_norm(x, [5]))),
        ):
            cases.add(op, [Stored(x, order), *rest], Stored(out, order), tolerance)
    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        narrow = x[0].to(dtype)
        out = F.rms_norm(narrow.double(), [5], None, 0.1).to(dtype)
        cases.add(op, [narrow, "rms", 1, None, None, 0.1, "none", []], out, TOLERANCES[dtype])
        cases.refused(op, [narrow, "rms", 1, None, None, 0.1, "tanh", []], out, "input")
    for kind, count, weight, activation, name in (
        ("batch", 1, None, "none", "kind"),
        ("rms", 0, None, "none", "count"),
        ("layer", 5, None, "none", "count"),
        ("group", 3, None, "none", "count"),
        ("group", -2, None, "none", "count"),
        ("rms", 1, each, "none", "weight"),
        ("rms", 1, None, "mish", "activation"),
        ("rms", 1, None, "clamp", "parameters"),
    ):
        cases.refused(op, [x, kind, count, weight, None, 0.1, activation, []], x, name)


def add_refusals(cases: CaseFile) -> None:
    cases.section("Refusals")
    x = torch.randn(2, 4, 3)
    calls = norm_calls(x, torch.float32)
    for op, index, value, name in (
        (LAYER, 0, [4, 2], "normalized_shape"),
        (LAYER, 0, [], "normalized_shape"),
        (LAYER, 0, [1, 2, 4, 3], "normalized_shape"),
        (LAYER, 1, torch.ones(12), "weight"),
        (LAYER, 2, torch.ones(4, 3).double(), "bias"),
        (GROUP, 2, 3, "N"),
        (GROUP, 3, 2, "C"),
        (GROUP, 4, 1, "HxW"),
        (GROUP, 5, 3, "group"),
        (GROUP, 5, 0, "group"),
        (GROUP, 5, -2, "group"),
        (BATCH, 0, torch.ones(3), "weight"),
        (RUNNING, 2, torch.ones(5), "running_mean"),
        (RUNNING, 3, torch.ones(4).half(), "running_var"),
    ):
        wrong = [value if place == index else each for place, each in enumerate(calls[op])]
        cases.refused(op, [x, *wrong], NORMS[op](x, *calls[op]), name)


with CaseFile(__file__) as file:
    for add_section in (add_softmax, add_norms, add_normalize, add_refusals):
        add_section(file)
