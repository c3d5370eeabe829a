"""Lowers many cases as one program, runs it in a child process, and compares with PyTorch."""

import copy
import multiprocessing
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import torch
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from executorch.exir.lowered_backend_module import get_lowered_submodules
from executorch.runtime import Runtime
from torch import nn
from torch.export import Dim
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import etbridge
from etbridge.graph.nodes import operator_of


class Together(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = nn.ModuleList(cases)

    def forward(self, inputs):
        return [case(*given) for case, given in zip(self.cases, inputs, strict=True)]


def delegated_operators(lowered):
    """How often each operator is inside the delegate."""
    partitions = get_lowered_submodules(lowered.exported_program().graph_module)
    graphs = (module.original_module.graph for _, module, _ in partitions)
    return Counter(filter(None, (operator_of(node) for graph in graphs for node in graph.nodes)))


def quantized_by_pt2e(model, *inputs, dynamic_shapes=None, **options):
    config = get_symmetric_quantization_config(**options)
    if not options.get("is_dynamic"):  # The usual observer takes longer than all of lowering.
        observer = MinMaxObserver.with_args(eps=2**-12)
        spec = replace(config.input_activation, observer_or_fake_quant_ctr=observer)
        config = replace(config, input_activation=spec, output_activation=spec)
    quantizer = XNNPACKQuantizer().set_global(config)
    # Those for training match nothing here, and take many seconds to export.
    quantizer.SUPPORTED_PATTERNS = [p for p in quantizer.SUPPORTED_PATTERNS if not p.is_qat]
    program = torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes)
    observed = prepare_pt2e(program.module(), quantizer)
    observed(*inputs)
    return convert_pt2e(observed)


def run_apart(lowered, calls):
    """The results of each of `calls`. A crash of the runtime is raised as an exception."""
    etbridge.register_kernels()
    fork = multiprocessing.get_context("fork")
    # The job goes by the fork, since pickling may change the strides of a tensor.
    with ProcessPoolExecutor(1, fork, _keep, (bytes(lowered.buffer), calls)) as child:
        return [[torch.from_numpy(y) for y in results] for results in child.submit(_run).result()]


_job = []


def _keep(*job):
    _job[:] = job


def _run():
    buffer, calls = _job
    program = Runtime.get().load_program(buffer)
    method = program.load_method("forward")
    return [[y.numpy().copy() for y in method.execute(inputs)] for inputs in calls]


class Trials:
    """Gathers `faults`, as lines of text, and counts the operators that were `delegated`."""

    def __init__(self, lower=lambda program: etbridge.lower(program, xnnpack=True)):
        etbridge.register_kernels()  # Were this to fail later, it would be blamed on each case.
        self._lower = lower
        self.faults, self.delegated = [], Counter()

    def run(self, cases):
        """A program that fails as a whole is halved, until the case is found."""
        try:
            self.faults += list(self._compare(cases))
        except Exception as error:
            if len(cases) == 1:
                while error.__cause__ and str(error).startswith("An error occurred"):
                    error = error.__cause__
                place = traceback.extract_tb(error.__traceback__)[-1]
                self.faults.append(f"{cases[0]}: {error!r:.300} in {place.name}")
                return
            known = len(self.faults)
            self.run(cases[: len(cases) // 2])
            self.run(cases[len(cases) // 2 :])
            if len(self.faults) == known:
                self.faults.append(f"{[each.name for each in cases]}, together: {error!r:.300}")

    @torch.no_grad()
    def _compare(self, cases):
        model, examples = Together(copy.deepcopy(cases)), [case.inputs for case in cases]
        if cases[0].kind == "pt2e":
            model = quantized_by_pt2e(model, examples, **cases[0].recipe)
        eager, wrong = copy.deepcopy(model), {}
        shapes = [_dynamic_shapes(case) for case in cases]
        program = torch.export.export(model, (examples,), dynamic_shapes=(shapes,))
        calls = [examples, _shrunk(cases, program), examples]
        lowered = self._lower(program)
        flat = [[tensor for given in inputs for tensor in given] for inputs in calls]
        answers = run_apart(lowered, flat)
        self.delegated += delegated_operators(lowered)

        for turn, (inputs, answer) in enumerate(zip(calls, answers, strict=True)):
            expected = [
                (case, y) for case, ys in zip(cases, eager(inputs), strict=True) for y in ys
            ]
            for (case, y), result in zip(expected, answer, strict=True):
                if fault := _difference(case, result, y):
                    wrong.setdefault(case, f"{case}: call {turn} {fault}")
        return wrong.values()


def _difference(case, result, expected):
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return f"gives {result.dtype} {result.shape}, not {expected.dtype} {expected.shape}"
    wrong = case.differs(result, expected)
    if wrong.any():
        return f"gives {result[wrong][:3].tolist()}, not {expected[wrong][:3].tolist()}"
    return None


def _dynamic_shapes(case):
    shapes = [None] * len(case.inputs)
    if case.varies is not None and (size := case.inputs[0].shape[case.varies]) > 2:
        shapes[0] = {case.varies: Dim.AUTO(max=size)}
    return shapes


def _shrunk(cases, program):
    """The examples, each smaller in the size that the export left free."""
    nodes = {node.name: node for node in program.graph.nodes}
    values = iter(nodes[name].meta["val"] for name in program.graph_signature.user_inputs)
    calls = []
    for case in cases:
        x, *others = case.inputs
        traced, *_ = [next(values) for _ in case.inputs]
        size = None if case.varies is None else traced.shape[case.varies]
        if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
            guards = [g.expr for g in size.node.shape_env.guards if g.expr.has(size.node.expr)]
            least = int(program.range_constraints[size.node.expr].lower)
            smaller = next(
                each
                for each in range(max(least, 2), x.shape[case.varies] + 1)
                if all(guard.subs(size.node.expr, each) == True for guard in guards)  # noqa: E712
            )
            order = x.dim_order()
            x = x.narrow(case.varies, 0, smaller).permute(order).contiguous()
            x = x.permute(*map(order.index, range(x.dim())))
        calls.append([x, *others])
    return calls
