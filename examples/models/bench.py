"""Times the models of catalog.py on one thread: ExecuTorch with and without etbridge, PyTorch and
ONNX Runtime. Prints a table, and fails if any of them gives a wrong answer."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import onnxruntime
import torch
from catalog import CATALOG
from chart import chart
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from kept import HERE, PACKAGE, is_stale

import etbridge

ROUNDS, CALLS = 4, 3
# As a share of PyTorch's largest value.
TOLERANCE = 1e-3

Inputs = tuple[torch.Tensor, ...]
# Calls a model a few times, and returns the milliseconds of the fastest call and the result.
Contender = Callable[[], tuple[float, Any]]


def export(model: torch.nn.Module, inputs: Inputs, folder: Path) -> None:
    if is_stale(path := folder / "stock.pte", HERE / "catalog.py"):
        program = torch.export.export(model, inputs)
        edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
        edge.to_executorch().save(str(path))
    for name, xnnpack in (("delegated.pte", True), ("alone.pte", False)):
        if is_stale(path := folder / name, HERE / "catalog.py", *PACKAGE):
            etbridge.lower(torch.export.export(model, inputs), xnnpack).save(str(path))
    if is_stale(path := folder / "model.onnx", HERE / "catalog.py"):
        torch.onnx.export(model, inputs, path, verbose=False)


def run(runner: Path, program: Path, kernels: str, files: list[Path]) -> tuple[float, Any]:
    output = program.with_suffix(".out")
    command = [runner.resolve(), kernels, program, CALLS, output, *files]
    milliseconds = float(subprocess.check_output(list(map(str, command))))
    return milliseconds, np.fromfile(output, np.float32)


def fastest(call: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        result = call()
        times.append(1e3 * (time.perf_counter() - start))
    return min(times), result


def contenders(
    model: torch.nn.Module, inputs: Inputs, folder: Path, runner: Path
) -> dict[str, Contender]:
    files = [folder / f"input{index}.bin" for index in range(len(inputs))]
    for file, x in zip(files, inputs, strict=True):
        x.numpy().tofile(file)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    feed = {each.name: x.numpy() for each, x in zip(session.get_inputs(), inputs, strict=True)}
    return {
        "stock": partial(run, runner, folder / "stock.pte", "stock", files),
        "drop-in": partial(run, runner, folder / "stock.pte", "etbridge", files),
        "delegated": partial(run, runner, folder / "delegated.pte", "etbridge", files),
        "alone": partial(run, runner, folder / "alone.pte", "etbridge", files),
        "PyTorch": partial(fastest, lambda: model(*inputs).numpy()),
        "ONNX Runtime": partial(fastest, lambda: session.run(None, feed)[0]),
    }


@torch.no_grad()
def measure(name: str, folder: Path, runner: Path) -> dict[str, float]:
    """Each contender's milliseconds. They take turns, so that a busy spell slows all alike."""
    model, inputs = CATALOG[name].load()
    folder.mkdir(parents=True, exist_ok=True)
    export(model, inputs, folder)
    expected = model(*inputs).numpy().ravel()
    ways = contenders(model, inputs, folder, runner)
    times = dict.fromkeys(ways, np.inf)
    for way in [*ways] * ROUNDS:
        taken, result = ways[way]()
        error = np.abs(result.ravel() - expected).max() / np.abs(expected).max()
        if not error < TOLERANCE:
            sys.exit(f"{name}, {way}: expected an error under {TOLERANCE:g}, found {error:.1e}")
        times[way] = min(times[way], taken)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", type=Path, help="the program built from run.cpp")
    parser.add_argument("folder", type=Path, help="where the exports are kept")
    parser.add_argument("names", nargs="*", default=list(CATALOG), help=", ".join(CATALOG))
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CATALOG):
        parser.error(f"expected any of {', '.join(CATALOG)}, got {', '.join(sorted(unknown))}")
    torch.set_num_threads(1)

    times = {
        CATALOG[name].title: measure(name, options.folder / name, options.runner)
        for name in options.names
    }
    speeds = {title: {way: ms["stock"] / ms[way] for way in ms} for title, ms in times.items()}
    ways = list(next(iter(times.values())))
    means = {way: geometric_mean(each[way] for each in speeds.values()) for way in ways}
    print(f"| ms | {' | '.join(ways)} |\n|---|{'--:|' * len(ways)}")
    for title, ms in times.items():
        print(f"| {title} |", *(f"{each:.1f} |" for each in ms.values()))
    print("| speed over stock's, geometric mean |", *(f"{x:.2f} |" for x in means.values()))
    if options.chart:
        options.chart.write_text(chart({"Geometric mean": means, **speeds}))


if __name__ == "__main__":
    main()
