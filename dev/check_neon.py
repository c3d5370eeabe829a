"""Reads `objdump -dC --no-show-raw-insn` of an aarch64 program, and fails unless the hot loops of
each family are NEON code."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

# What a kernel does, the functions that do it, and an instruction that each must have in a loop.
KERNELS = [
    ("cast, f32 to f16", r"recode<\S*Float, \S*Half>", "fcvtn"),
    ("cast, f16 to f32", r"recode<\S*Half, \S*Float>", "fcvtl"),
    ("cast, f32 to bf16", r"recode<\S*Float, \S*BFloat16>", "uzp|addhn|shrn"),
    ("cast, f32 to integers", r"recode<\S*Float, \S*(Byte|Int)>", "fcvtzs"),
    ("cast, to float8", r"recode<\S*Float, \S*Format>", "uzp|xtn"),
    ("cast, from float8", r"recode<\S*Format, \S*Float>", "st[pr]"),
    ("transpose", r"Plane>::copy_squares::<[1248],", "zip"),
    ("pad, copy and fill", r"Grid>::write.*(Forwards|Repeated|u8; 64)", "st[pr]"),
    ("pad, reflect", r"Grid>::write.*Backwards", "rev64|ext|tbl"),
    ("reduce, float sums", r"vectorize.*_loops::run.*(Float|Double)Sum", "fadd"),
    ("reduce, integer sums", r"vectorize.*_loops::run.*(Integer|Byte)Sum", "[su]?ad[da]"),
    ("reduce, var", r"vectorize.*_loops::run.*Moments", "fmul"),
    ("reduce, max and min", r"vectorize.*_loops::run.*Largest", "f?cmg|[fs]max"),
    ("reduce, argmax and argmin", r"vectorize.*_loops::run.*Position", "f?cmg"),
    ("quantize and dequantize", r"vectorize.*quantize::formula", "fmul|fdiv"),
    ("softmax and norms", r"vectorize.*norm::(rows|columns)", "fmul"),
    ("recurrent, gates", r"vectorize.*recurrent::update_row", "fdiv"),
    ("recurrent, one sequence", r"vectorize.*triangles::Step>::run_gates", "fmla"),
    ("pool, means", r"vectorize.*pool::fold_(coded_)?means", "f?add"),
    ("pool, maxima", r"vectorize.*pool::fold_maxima", "f?cmg|[fsu]max"),
    ("products, tiles", r"vectorize.*Product>::tile<", "fmla"),
    ("products, dots", r"vectorize.*dots::multiply", "fmla"),
    ("products, narrow weights", r"vectorize.*Strip>::add_products", "fmla"),
    ("integers, plain", r"vectorize.*integer::Cover.*::block<\S*Neon,", "smlal"),
    ("integers, sdot", r"enabled.*integer::Cover.*::block<\S*Sdot,", "sdot|smlal"),
    ("integers, smmla", r"enabled.*integer::Cover.*::block<\S*Smmla, 6,", "smmla|smlal"),
    ("convolution, depthwise", r"vectorize.*Block>::tiles<", "fmla"),
    ("attention, softmax", r"vectorize.*Softmax>::weigh", "fmla"),
]

HEADING = re.compile(r"[0-9a-f]+ <(.*)>:$")
INSTRUCTION = re.compile(r"\s*([0-9a-f]+):\s+(.*)")
BRANCH = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\s(?:.*, )??([0-9a-f]+) <")
VECTOR = re.compile(r"\bv\d+\.(?:16b|8h|4s|2d)|\bq\d+\b")


@dataclass
class Function:
    name: str
    code: dict[int, str] = field(default_factory=dict)

    def loops(self) -> Iterator[list[str]]:
        """The instructions from the target of each backward branch up to that branch."""
        for end, text in self.code.items():
            branch = BRANCH.match(text)
            start = int(branch[1], 16) if branch else end
            if start < end and start in self.code:
                yield [self.code.get(address, "") for address in range(start, end + 4, 4)]

    def vector_loop_code(self) -> Iterator[str]:
        """The 128-bit instructions of the loops that have no call."""
        for loop in self.loops():
            if not any(line.startswith(("bl\t", "blr\t", "ret")) for line in loop):
                yield from filter(VECTOR.search, loop)


def read_functions(lines: Iterable[str]) -> list[Function]:
    functions = [Function("")]
    for line in lines:
        if heading := HEADING.match(line):
            functions.append(Function(heading[1].replace("etbridge::", "")))
        elif instruction := INSTRUCTION.match(line):
            functions[-1].code[int(instruction[1], 16)] = instruction[2]
    return functions


def main() -> int:
    functions = read_functions(sys.stdin)
    failed = False
    for kernel, name, instruction in KERNELS:
        found = [function for function in functions if re.search(name, function.name)]
        scalar = [
            function.name
            for function in found
            if not any(re.match(instruction, line) for line in function.vector_loop_code())
        ]
        print(f"{kernel}: {len(found) - len(scalar)} of {len(found)} functions loop over vectors")
        for function_name in scalar:
            print(f"  no {instruction} in a loop of {function_name}")
        failed |= bool(scalar) or not found
    return failed


if __name__ == "__main__":
    sys.exit(main())
