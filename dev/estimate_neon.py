"""Estimates the multiply-adds a cycle of our NEON loops and of XNNPACK's, with llvm-mca, and fails
if a register tile falls short of its share of theirs.

XNNPACK's library has no symbols. So its GEMM microkernels are found by the shape of their loops,
and each core is held against whichever is the fastest on it.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from check_neon import Function, read_functions

# The vectors that each core multiplies in a cycle. LLVM's model of the A55 can pass that, and gets
# no credit for it.
CORES = {"cortex-a55": 1, "neoverse-n1": 2, "neoverse-v2": 4}
ITERATIONS = 200
# The multiply-adds of each instruction.
PRODUCTS = {"fmla": 4, "smlal": 4, "sdot": 16, "smmla": 32}

Loop = list[str]

# A loop may also have `cbz`, which is how a check of bounds leaves it.
JUMP = re.compile(r"(b|bl|blr|br|ret|cbnz|tbn?z)\b")
# All that the loop of an f32 GEMM has: no conversion, no store, and no load of an index.
GEMM = re.compile(r"(fmla\s.*\]|(ldr|ldp|prfm|mov|add|subs?|cmp|nop|b\.\w+)\s.*|nop)$")


def count(instruction: str, loop: Loop) -> int:
    return sum(bool(re.match(rf"{instruction}2?\s+v\d+\.4s", line)) for line in loop)


def is_gemm(loop: Loop) -> bool:
    return all(GEMM.match(line) for line in loop)


def is_gemm_of_one_row(loop: Loop) -> bool:
    """Such a loop loads a vector of weights for each multiply-add."""
    loaded = sum(len(re.findall(r"\bq\d+", line)) for line in loop)
    return is_gemm(loop) and loaded >= count("fmla", loop)


def stores_nothing(loop: Loop) -> bool:
    return not any(line.startswith("st") for line in loop)


class Kernel(NamedTuple):
    label: str
    function: str
    instruction: str
    # Which of XNNPACK's loops with that instruction do the same.
    is_rival: Callable[[Loop], bool]
    # One row has none: it waits for memory, of which llvm-mca knows nothing.
    least_ratio: float = 0.9
    cores: tuple[str, ...] = tuple(CORES)


INT8 = r"Cover<\S*requantized::Kind<false>>>::block<\S*{}, [46], 1>"
KERNELS = [
    Kernel("register tile", r"vectorize.*Product>::tile<\S*Neon, 6, 1>", "fmla", is_gemm),
    Kernel("one row, packed", r"Product>::tile<\S*Neon, 1, 2>", "fmla", is_gemm_of_one_row, 0),
    Kernel("one row, by dots", r"dots::multiply::\{closure#0\}", "fmla", is_gemm_of_one_row, 0),
    Kernel("int8, sdot", INT8.format("Sdot"), "sdot", stores_nothing),
    # One layout serves all CPUs, so this one must zip its weights.
    Kernel("int8, smmla", INT8.format("Smmla"), "smmla", stores_nothing, 0.7, ("neoverse-v2",)),
    # Each of these cores has `sdot`, so this one only stands in for a Cortex-A53.
    Kernel("int8, plain", INT8.format("Neon"), "smlal", stores_nothing, 0.9, ("cortex-a55",)),
]


def disassemble(path: Path) -> list[Function]:
    command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)]
    return read_functions(subprocess.check_output(command, text=True).splitlines())


def hot_loops(instruction: str, functions: list[Function]) -> list[Loop]:
    """The loops that have eight of an instruction or more, and no other loop or choice in them."""
    return [
        [re.sub(r"[0-9a-f]+ <.*", ".", line.split("//")[0]).strip() for line in loop]
        for function in functions
        for loop in function.loops()
        if count(instruction, loop) >= 8 and not any(map(JUMP.match, loop[:-1]))
    ]


def best_rate(llvm_mca: Path, core: str, instruction: str, loops: list[Loop]) -> float:
    """The most multiply-adds that any of `loops` does in a cycle."""
    regions = ("\n".join(["# LLVM-MCA-BEGIN", *loop, "# LLVM-MCA-END\n"]) for loop in loops)
    command = [str(llvm_mca), "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(command, input="".join(regions), text=True)
    cycles = map(int, re.findall(r"Total Cycles: +(\d+)", report))
    pairs = zip(loops, cycles, strict=True)
    best = max(ITERATIONS * count(instruction, loop) / taken for loop, taken in pairs)
    return PRODUCTS[instruction] * min(best, CORES[core])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["llvm_mca", "etbridge", "xnnpack"]:
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    functions, rivals = disassemble(paths.etbridge), disassemble(paths.xnnpack)

    print("| loop | core | etbridge | XNNPACK | ratio |\n|---|---|--:|--:|--:|")
    failures = []
    for kernel, name, instruction, is_rival, least, cores in KERNELS:
        own = hot_loops(instruction, [each for each in functions if re.search(name, each.name)])
        others = list(filter(is_rival, hot_loops(instruction, rivals)))
        if not own or not others:
            sys.exit(f"{kernel}: found {len(own)} loops of ours and {len(others)} of XNNPACK's")
        for core in cores:
            ours, theirs = (
                best_rate(paths.llvm_mca, core, instruction, loops) for loops in (own, others)
            )
            print(f"| {kernel} | {core} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")
            if ours < least * theirs:
                failures.append(f"{kernel} on {core}: the ratio is under {least}")
    for failure in failures:
        print(failure, file=sys.stderr)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
