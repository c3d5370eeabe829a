"""The process in which `verify` runs a program. It is a script, so that it need not import the
exporter: `child.py FOLDER LIBRARY DEBUG_BYTES`.

The folder has the program and the calls. Each call's results are saved before the next begins.
"""

import ctypes
import importlib
import sys
from pathlib import Path

import torch
from executorch.runtime import Runtime


def main(folder: Path, library: str, debug_bytes: int) -> None:
    runtime = Runtime.get()
    importlib.import_module("executorch.kernels.quantized")  # It may not load after ours.
    if error := ctypes.PyDLL(library).etbridge_python_register(ctypes.c_bool(True)):
        raise RuntimeError(f"ExecuTorch refused etbridge's kernels with error {error:#x}")
    data = folder / "data.ptd"
    program = runtime.load_program(
        folder / "program.pte",
        data_path=data if data.exists() else None,
        enable_etdump=debug_bytes > 0,
        debug_buffer_size=debug_bytes,
    )
    for index, (method, inputs) in enumerate(torch.load(folder / "calls")):
        torch.save(list(program.load_method(method).execute(inputs)), folder / "partial")
        (folder / "partial").replace(folder / f"results{index}")
    if debug_bytes:
        program.write_etdump_result_to_file(str(folder / "etdump"), str(folder / "debug"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
