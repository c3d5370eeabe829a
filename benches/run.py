"""Times etbridge, stock ExecuTorch, XNNPACK, PyTorch and memcpy, in turn, in one process."""

import argparse
import ctypes
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import report

ROUNDS = 7
SECONDS_A_ROUND = 0.003

# Does the work a number of times, and returns the seconds that it took each time.
Contender = Callable[[int], float]


class WrongAnswerError(Exception):
    """Our kernel refused a case, or a contender disagrees with it."""


def load_driver(library: Path) -> ctypes.CDLL:
    driver = ctypes.CDLL(str(library.resolve()))
    for text in ("simd_level", "cases", "set_up", "disagreement", "pytorch_source"):
        getattr(driver, f"bench_{text}").restype = ctypes.c_char_p
    driver.bench_set_up.argtypes = [ctypes.c_size_t]
    driver.bench_has.restype = ctypes.c_bool
    driver.bench_traffic.restype = ctypes.c_size_t
    driver.bench_time.argtypes = [ctypes.c_char_p, ctypes.c_int64]
    driver.bench_time.restype = ctypes.c_double
    return driver


def measure(driver: ctypes.CDLL, index: int, pytorch: bool) -> dict[str, float]:
    """The best of several interleaved rounds, for each contender that has the case."""
    if problem := driver.bench_set_up(index):
        raise WrongAnswerError(f"ours fails with {problem.decode()}")
    contenders: dict[str, Contender] = {
        name: partial(driver.bench_time, name.encode())
        for name in ("ours", "stock", "xnnpack", "oracle")
        if driver.bench_has(name.encode())
    }
    fills_outs: dict[str, Callable[[], object]] = {
        name: partial(run, 1) for name, run in contenders.items()
    }
    if pytorch and (source := driver.bench_pytorch_source().decode()):
        from pytorch_peer import Peer

        peer = Peer(source)
        contenders["pytorch"], fills_outs["pytorch"] = peer.time, peer.fill_outs

    for name, fill_outs in fills_outs.items():
        driver.bench_clear_outs()
        fill_outs()
        if problem := driver.bench_disagreement():
            raise WrongAnswerError(f"{name} disagrees with ours: {problem.decode()}")

    contenders.pop("oracle", None)
    for name in ("memcpy", "peak"):
        if driver.bench_has(name.encode()):
            contenders[name] = partial(driver.bench_time, name.encode())
    repeats = {name: repeats_for_a_round(run) for name, run in contenders.items()}
    rounds = [{name: run(repeats[name]) for name, run in contenders.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) for name in contenders}


def repeats_for_a_round(run: Contender) -> int:
    repeats = 1
    while (seconds := run(repeats)) * repeats < SECONDS_A_ROUND / 10:
        repeats *= 10
    return max(1, round(SECONDS_A_ROUND / seconds))


def choose(cases: list[list[str]], filters: list[str]) -> list[int]:
    """A filter that names a family means that family; any other is looked for in the labels."""
    families = {family for family, _ in cases}
    return [
        index
        for index, (family, label) in enumerate(cases)
        if not filters or any(f == family if f in families else f in label for f in filters)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that has libetbridge_bench.so")
    parser.add_argument("filters", nargs="*", help="families, or parts of labels")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--chart", type=Path, help="where the SVG goes; by default, in `build`")
    options = parser.parse_intermixed_args()

    # ExecuTorch sizes its thread pool by the CPUs that the process may use.
    if options.threads > 1:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    driver = load_driver(options.build / "libetbridge_bench.so")
    if (threads := driver.bench_start(options.threads == 1)) != options.threads:
        parser.error(f"asked for {options.threads} threads, but the pool has {threads}")
    cases = [line.split("\t") for line in driver.bench_cases().decode().splitlines()]
    if not (chosen := choose(cases, options.filters)):
        parser.error(f"no case matches; the families are {sorted({f for f, _ in cases})}")

    setting = f"{report.cpu_name()}, {driver.bench_simd_level().decode()}, {threads} thread(s)"
    if pytorch := importlib.util.find_spec("torch") is not None:
        import torch

        torch.set_num_threads(threads)
    print(setting if pytorch else f"{setting}; PyTorch is not installed", report.HEADER, sep="\n")

    results = []
    for index in chosen:
        family, label = cases[index]
        try:
            seconds = measure(driver, index, pytorch)
        except WrongAnswerError as error:
            print(f"FAILED {family} {label}: {error}", flush=True)
            continue
        results.append(report.Result(family, label, driver.bench_traffic(), seconds))
        print(report.row(results[-1]), flush=True)

    chart = options.chart or options.build / "bench.svg"
    chart.write_text(report.chart(results, setting))
    print(f"\n{report.summary(results)}\n\nThe chart is in {chart}")
    if failed := len(chosen) - len(results):
        print(f"{failed} of {len(chosen)} cases FAILED")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
