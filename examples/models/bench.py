"""Times the models of catalog.py on ExecuTorch, with and without etbridge, and on ONNX Runtime and
OpenVINO. Prints tables, and fails if any of them gives a wrong answer."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np
import torch
from catalog import CATALOG
from chart import chart
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from kept import HERE, PACKAGE, is_stale

import etbridge

RUNS, CALLS = 3, 3
# As a share of PyTorch's largest value. A quantized model may have twice stock's error.
TOLERANCE = 1e-3
# Times within this share of each other are a tie.
NOISE = 0.05

# For each contender, the kernels or the runtime, and the file.
WAYS = {
    "stock": ("stock", "stock.pte"),
    "drop-in": ("etbridge", "stock.pte"),
    "delegated": ("etbridge", "delegated.pte"),
    "alone": ("etbridge", "alone.pte"),
    "ONNX Runtime": ("onnxruntime", "model.onnx"),
    "OpenVINO": ("openvino", "model.onnx"),
}
RIVALS = ("stock", "ONNX Runtime", "OpenVINO")


class Figures(NamedTuple):
    milliseconds: float
    first_answer: float
    private_megabytes: float


# By the contender and its threads.
Results = dict[tuple[str, int], Figures]


@torch.no_grad()
def export(name: str, folder: Path) -> None:
    """Writes those of a model's programs, inputs and answer that are stale."""
    entry, catalog = CATALOG[name], HERE / "catalog.py"
    sources = {"stock.pte": [], "delegated.pte": PACKAGE, "alone.pte": PACKAGE, "answer.npy": []}
    sources |= {} if entry.quantizes else {"model.onnx": []}
    stale = [file for file, own in sources.items() if is_stale(folder / file, catalog, *own)]
    if not stale:
        return
    folder.mkdir(parents=True, exist_ok=True)
    model, inputs = entry.load()
    for file in stale:
        path = str(folder / file)
        if file == "model.onnx":
            torch.onnx.export(model, inputs, path, verbose=False)
        elif file == "answer.npy":
            np.savez(folder / "inputs.npz", *(x.numpy() for x in inputs))
            (folder / "inputs.bin").write_bytes(b"".join(x.numpy().tobytes() for x in inputs))
            np.save(path, model(*inputs).numpy().ravel())
        elif file == "stock.pte":
            program, partitioners = torch.export.export(model, inputs), [XnnpackPartitioner()]
            to_edge_transform_and_lower(program, None, partitioners).to_executorch().save(path)
        else:
            etbridge.lower(torch.export.export(model, inputs), file != "alone.pte").save(path)


def run(runner: Path, folder: Path, way: str, threads: int) -> tuple[Figures, float]:
    """In a process of its own. The second result is the error."""
    kernels, file = WAYS[way]
    is_ours, output = file.endswith(".pte"), folder / "output.bin"
    command: list[Any] = [runner.resolve()] if is_ours else [sys.executable, HERE / "rival.py"]
    command += [kernels, folder / file, threads, CALLS, output]
    command.append(folder / ("inputs.bin" if is_ours else "inputs.npz"))
    figures = Figures(*map(float, subprocess.check_output(list(map(str, command))).split()))
    answer = np.load(folder / "answer.npy")
    return figures, np.abs(np.fromfile(output, np.float32) - answer).max() / np.abs(answer).max()


def measure(name: str, folder: Path, runner: Path) -> Results:
    """The median of some runs. The contenders take turns, so that a busy spell slows all alike."""
    ways = [way for way, (_, file) in WAYS.items() if (folder / file).exists()]
    turns = [(way, 1) for way in ways] + [(way, 2) for way in ways if way in (*RIVALS, "alone")]
    runs: dict[tuple[str, int], list[Figures]] = {turn: [] for turn in turns}
    most = TOLERANCE
    for way, threads in turns * RUNS:
        figures, error = run(runner, folder, way, threads)
        if way == "stock" and CATALOG[name].quantizes:
            most = max(most, 2 * error)
        if not error < most:
            sys.exit(f"{name}, {way}: expected an error under {most:.1e}, found {error:.1e}")
        runs[way, threads].append(figures)
    return {turn: Figures(*map(median, zip(*all, strict=True))) for turn, all in runs.items()}


def print_table(
    heading: str, models: dict[str, Results], threads: int, figure: Callable[[Figures], float]
) -> None:
    """Its last column has the least figure of the rivals, over that of `alone`."""
    ways = [way for way in WAYS if threads == 1 or way in (*RIVALS, "alone")]
    print(f"\n| {heading} | {' | '.join(ways)} | lead |\n|---|{'--:|' * (len(ways) + 1)}")
    leads = []
    for title, results in models.items():
        found = {way: figure(results[way, threads]) for way in ways if (way, threads) in results}
        leads.append(min(found[way] for way in RIVALS if way in found) / found["alone"])
        cells = [f"{found[way]:.{int(found[way] < 100)}f}" if way in found else "" for way in ways]
        lead = "tie" if abs(leads[-1] - 1) < NOISE else f"{leads[-1]:.2f}"
        print(f"| {title} | {' | '.join(cells)} | {lead} |")
    print(f"| geometric mean |{' |' * len(ways)} {geometric_mean(leads):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", type=Path, help="the program built from run.cpp")
    parser.add_argument("folder", type=Path, help="where the exports are kept")
    parser.add_argument("names", nargs="*", default=list(CATALOG), help=", ".join(CATALOG))
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CATALOG):
        parser.error(f"expected any of {', '.join(CATALOG)}, got {', '.join(sorted(unknown))}")
    for name in options.names:
        export(name, options.folder / name)

    models = {
        CATALOG[name].title: measure(name, options.folder / name, options.runner)
        for name in options.names
    }
    print_table("ms, one thread", models, 1, lambda each: each.milliseconds)
    print_table("ms, two threads", models, 2, lambda each: each.milliseconds)
    print_table("ms to the first answer", models, 1, lambda each: each.first_answer)
    print_table("private memory, MB", models, 1, lambda each: each.private_megabytes)
    speeds = {
        title: {
            way: results["stock", 1].milliseconds / figures.milliseconds
            for (way, threads), figures in results.items()
            if threads == 1
        }
        for title, results in models.items()
    }
    if options.chart:
        options.chart.write_text(chart(speeds))


if __name__ == "__main__":
    main()
