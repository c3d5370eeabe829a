"""Does what run.cpp does, for an ONNX file on another runtime.

rival.py onnxruntime|openvino MODEL.onnx THREADS CALLS OUTPUT INPUTS.npz
"""

import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def load_onnxruntime(runtime: Any, path: str, threads: int) -> Callable[[list[Any]], Any]:
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = runtime.InferenceSession(path, options)
    names = [each.name for each in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]


def load_openvino(runtime: Any, path: str, threads: int) -> Callable[[list[Any]], Any]:
    # Where the CPU has bf16, it would else round to that.
    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = runtime.Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def private_megabytes() -> float:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index("RssAnon:") + 1]) * 1024 / 1e6


def main(name: str, path: str, threads: str, calls: str, output: str, given: str) -> None:
    runtime, inputs = importlib.import_module(name), list(np.load(given).values())
    before, ends = private_megabytes(), [time.perf_counter()]
    load = load_openvino if name == "openvino" else load_onnxruntime
    call = load(runtime, path, int(threads))
    for _ in range(1 + int(calls)):
        result = call(inputs)
        ends.append(time.perf_counter())
    first, *later = 1e3 * np.diff(ends)
    result.tofile(output)
    print(min(later), first, private_megabytes() - before)


if __name__ == "__main__":
    main(*sys.argv[1:])
