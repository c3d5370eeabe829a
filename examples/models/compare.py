"""Runs the programs of an exported folder in the C++ runtime, and compares them with PyTorch."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def run(
    runner: Path, program: Path, kernels: str, cases: list[list[str]], calls: int
) -> tuple[float, NDArray[np.float32]]:
    """The milliseconds of the fastest call, and a row of results for each case."""
    output = program.with_suffix(".out")
    times: list[float] = []
    rows = []
    for inputs in cases:
        files = [program.parent / name for name in inputs]
        # All cases have one shape, so only the first is repeated.
        command = [runner.resolve(), kernels, program, 1 if times else calls, output, *files]
        times.append(float(subprocess.check_output(list(map(str, command)))))
        rows.append(np.fromfile(output, np.float32))
    return min(times), np.stack(rows)


def least_cosine(left: NDArray[np.float32], right: NDArray[np.float32]) -> float:
    a, b = left.astype(np.float64), right.astype(np.float64)
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return float(((a * b).sum(1) / lengths).min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", type=Path, help="the program built from run.cpp")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--calls", type=int, default=20, help="calls on the first input")
    arguments = parser.parse_args()
    index = json.loads((arguments.folder / "index.json").read_text())

    print("| program | MB | ms | largest error | least cosine | same argmax |")
    print("|---|--:|--:|--:|--:|--:|")
    for entry in index["programs"]:
        name = entry["name"]
        if "failure" in entry:
            print(f"| {name} | does not export: {entry['failure']} |")
            continue
        program = arguments.folder / f"{name}.pte"
        kernels = "stock" if entry["stock"] else "etbridge"
        try:
            time, results = run(arguments.runner, program, kernels, index["cases"], arguments.calls)
        except subprocess.CalledProcessError:
            if not entry["stock"]:
                sys.exit(f"{program} does not run")
            print(f"| {name} | {program.stat().st_size / 1e6:.1f} | does not run |")
            continue
        answers = np.load(program.with_suffix(".npy"))
        same = (results.argmax(1) == answers.argmax(1)).sum()
        print(
            f"| {name} | {program.stat().st_size / 1e6:.1f} | {time:.1f} "
            f"| {np.abs(results - answers).max():.1e} | {least_cosine(results, answers):.6f} "
            f"| {same} of {len(answers)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
