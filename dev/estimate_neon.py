"""Estimates the multiply-adds a cycle of our NEON loops and of XNNPACK's, with llvm-mca, and fails
if the register tile reaches under 0.9 of theirs.

XNNPACK's library has no symbols. So its f32 GEMM microkernels are found by the shape of their
loops, and each core is held against whichever is the fastest on it.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from check_neon import Function, read_functions

# Each core's peak. LLVM's model of the A55 can pass it, and gets no credit for that.
CORES = {"cortex-a55": 4, "neoverse-n1": 8, "neoverse-v2": 16}
ITERATIONS = 200
LANES = 4

Loop = list[str]

# A loop may also have `cbz`, which is how a check of bounds leaves it.
JUMP = re.compile(r"(b|bl|blr|br|ret|cbnz|tbn?z)\b")
MULTIPLY_ADD = re.compile(r"fmla\s+v\d+\.4s")
# All that the loop of an f32 GEMM has: no conversion, no store, and no load of an index.
GEMM = re.compile(r"(fmla\s.*\]|(ldr|ldp|prfm|mov|add|subs?|cmp|nop|b\.\w+)\s.*|nop)$")


def multiply_adds(loop: Loop) -> int:
    return sum(bool(MULTIPLY_ADD.match(line)) for line in loop)


def is_gemm(loop: Loop) -> bool:
    return all(GEMM.match(line) for line in loop)


def is_gemm_of_one_row(loop: Loop) -> bool:
    """Such a loop loads a vector of weights for each multiply-add."""
    loaded = sum(len(re.findall(r"\bq\d+", line)) for line in loop)
    return is_gemm(loop) and loaded >= multiply_adds(loop)


# What a loop does, our function that has it, which of XNNPACK's loops do the same, and the least
# ratio. One row has none: it waits for memory, of which llvm-mca knows nothing.
KERNELS: list[tuple[str, str, Callable[[Loop], bool], float]] = [
    ("register tile", r"vectorize.*Product>::tile<\S*Neon, 6, 1>", is_gemm, 0.9),
    ("one row, packed", r"vectorize.*Product>::tile<\S*Neon, 1, 4>", is_gemm_of_one_row, 0),
    ("one row, by dots", r"vectorize.*dots::multiply::\{closure#0\}", is_gemm_of_one_row, 0),
]


def disassemble(path: Path) -> list[Function]:
    command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)]
    return read_functions(subprocess.check_output(command, text=True).splitlines())


def hot_loops(functions: list[Function]) -> list[Loop]:
    """The loops that have eight multiply-adds or more, and no other loop or choice in them."""
    return [
        [re.sub(r"[0-9a-f]+ <.*", ".", line.split("//")[0]).strip() for line in loop]
        for function in functions
        for loop in function.loops()
        if multiply_adds(loop) >= 8 and not any(map(JUMP.match, loop[:-1]))
    ]


def best_rate(llvm_mca: Path, core: str, loops: list[Loop]) -> float:
    """The most multiply-adds of floats that any of `loops` does in a cycle."""
    regions = ("\n".join(["# LLVM-MCA-BEGIN", *loop, "# LLVM-MCA-END\n"]) for loop in loops)
    command = [str(llvm_mca), "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="".join(regions), text=True)
    cycles = map(int, re.findall(r"Total Cycles: +(\d+)", report))
    pairs = zip(loops, cycles, strict=True)
    best = max(LANES * ITERATIONS * multiply_adds(loop) / taken for loop, taken in pairs)
    return min(best, CORES[core])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["llvm_mca", "etbridge", "xnnpack"]:
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    functions, rivals = disassemble(paths.etbridge), hot_loops(disassemble(paths.xnnpack))

    print("| loop | core | etbridge | XNNPACK | ratio |\n|---|---|--:|--:|--:|")
    failures = []
    for kernel, name, is_rival, least in KERNELS:
        own = hot_loops([function for function in functions if re.search(name, function.name)])
        others = list(filter(is_rival, rivals))
        if not own or not others:
            sys.exit(f"{kernel}: found {len(own)} loops of ours and {len(others)} of XNNPACK's")
        for core in CORES:
            ours, theirs = (best_rate(paths.llvm_mca, core, loops) for loops in (own, others))
            print(f"| {kernel} | {core} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")
            if ours < least * theirs:
                failures.append(f"{kernel} on {core}: the ratio is under {least}")
    for failure in failures:
        print(failure, file=sys.stderr)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
