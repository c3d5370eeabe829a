"""Runs the operator models of ExecuTorch's backend suite through `lower`, with no stock kernel.

It fails unless 98% of those that PyTorch runs give its results. `make test-suite` runs it.
"""

import argparse
import contextlib
import copy
import importlib
import inspect
import pkgutil
import unittest
import warnings
from types import SimpleNamespace

import torch
from executorch.backends.test.suite import operators
from layers import assert_runs_as_pytorch

import etbridge

LEAST_SHARE = 0.98


class Collector:
    """Stands where the suite's tests expect their runner, and keeps what they give it."""

    _flow = SimpleNamespace(quantize=False)

    def __init__(self):
        self.cases = []

    def lower_and_run_model(self, model, inputs, **_):
        self.cases.append((model.eval(), tuple(inputs)))


def cases(words):
    """The name, the model and the inputs of each case whose name has one of `words`."""
    for found in pkgutil.iter_modules(operators.__path__):
        module = importlib.import_module(f"{operators.__name__}.{found.name}")
        for name, test in inspect.getmembers(module, inspect.isfunction):
            if name.startswith("test_") and any(word in name for word in words):
                torch.manual_seed(0)
                collector, has_dtype = Collector(), "dtype" in inspect.signature(test).parameters
                with contextlib.suppress(unittest.SkipTest):
                    test(collector, *[torch.float32] * has_dtype)
                yield from ((f"{name}[{at}]", *case) for at, case in enumerate(collector.cases))


def runs_in_pytorch(model, inputs):
    with contextlib.suppress(RuntimeError, IndexError, TypeError, ValueError):
        model(*copy.deepcopy(inputs))
        return True
    return False


def fault(model, inputs):
    try:
        lowered = etbridge.lower(torch.export.export(model, copy.deepcopy(inputs)))
        if needed := etbridge.report(lowered).methods["forward"].needs_stock:
            return f"it needs stock's {', '.join(needed)}"
        assert_runs_as_pytorch(lowered, model, inputs)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--every", type=int, default=1, help="take only each nth case")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tried = right = 0
    for at, (name, model, inputs) in enumerate(cases(options.words)):
        if at % options.every == 0 and runs_in_pytorch(model, inputs):
            if found := fault(model, inputs):
                print(f"{name}: {found}", flush=True)
            tried, right = tried + 1, right + (found is None)
    print(f"{right} of {tried} are right, with no stock kernel")
    raise SystemExit(not tried or right < LEAST_SHARE * tried)


if __name__ == "__main__":
    main()
