"""Runs a lowered program in the real runtime, and holds its results against PyTorch's."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from executorch.exir import ExecutorchProgramManager
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils._pytree import tree_leaves

from ..graph.methods import by_method
from ..graph.nodes import operator_of
from ..graph.orders import is_channels_last
from ..graph.rewrite import functional
from .blame import describe, first_difference
from .build import crate_library, native_library
from .reference import Reference, default_tolerance, errors

# How often a program with state gets one set of inputs.
_ROUNDS = 3
# The most that is spent on the results of all layers, to find the first that differs.
_DEBUG_BYTES = 1 << 30
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}

File = str | os.PathLike[str]


class VerificationError(Exception):
    """A program that failed, crashed or gave another result than PyTorch.

    Attributes:
        method: the method that did.
        call: which of its calls, from 0.
        output: such as "output 1". None if the call gave no results.
        error: the size of the difference, as `verify` measures it. None if it has none.
        layer: the first layer that differs, if it was found.
    """

    method: str
    call: int
    output: str | None = None
    error: float | None = None
    layer: str | None = None


class _Call(NamedTuple):
    method: str
    number: int
    inputs: list[Any]
    expected: dict[str, Any]

    def failure(self, message: str, **attributes: Any) -> VerificationError:
        error = VerificationError(f"call {self.number} of method {self.method!r}: {message}")
        vars(error).update(attributes, method=self.method, call=self.number)
        return error


def verify(
    program: ExecutorchProgramManager | bytes | File,
    exported: ExportedProgram | Mapping[str, ExportedProgram],
    inputs: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    *,
    tolerance: float | None = None,
    data: Sequence[File] = (),
    crate: File | None = None,
    timeout: float | None = None,
) -> dict[str, float]:
    """Runs `program` on etbridge's kernels in a child process, and `exported` in PyTorch.

    Returns each method's largest error: a difference, over PyTorch's largest value in that output.
    Raises `VerificationError` if one is too large, or if the program fails or crashes.

    Args:
        program: the result of `lower`, or the bytes or the path of a `.pte`.
        exported: what `lower` was given, with its buffers as they were then.
        inputs: a tuple of arguments, a list of tuples for a series of calls, or a dict of either
            by method. The default is the example inputs. Methods take turns, and where there is
            state, one tuple serves for three calls.
        tolerance: the largest error allowed. The default is 1e-3, and more for narrower arithmetic.
        data: `.ptd` files, in place of those of `program`.
        crate: as for `register_kernels`.
        timeout: the seconds after which the child is stopped.
    """
    if tolerance is not None and not tolerance >= 0:
        raise ValueError(f"tolerance: expected a number from 0 up, got {tolerance}")
    programs = {method: functional(each) for method, each in by_method(exported).items()}
    calls = _calls(programs, inputs)
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        _save(program, data, folder)
        child = _Child(folder, crate_library(Path(crate)) if crate else native_library(), timeout)
        ending = child.run(calls)
        largest = {call.method: 0.0 for call in calls}
        for index, call in enumerate(calls):
            if not (folder / f"results{index}").exists():
                raise call.failure(f"the runtime {ending}")
            allowed = default_tolerance(programs[call.method]) if tolerance is None else tolerance
            try:
                found = _compare(call, torch.load(folder / f"results{index}"), allowed)
            except VerificationError as error:
                if isinstance(program, ExecutorchProgramManager):
                    _blame(error, program, programs, calls[: index + 1], child, allowed)
                raise
            largest[call.method] = max(largest[call.method], found)
        if ending:
            raise calls[-1].failure(f"after it, the runtime {ending}")
    return largest


class _Child(NamedTuple):
    folder: Path
    library: Path
    timeout: float | None

    def run(self, calls: Sequence[_Call], debug_bytes: int = 0) -> str | None:
        """Makes the calls. Returns how the process ended, unless it ended well."""
        torch.save([(call.method, call.inputs) for call in calls], self.folder / "calls")
        script = Path(__file__).with_name("child.py")
        command = [sys.executable, "-P", script, self.folder, self.library, str(debug_bytes)]
        try:
            done = subprocess.run(
                list(map(str, command)), capture_output=True, timeout=self.timeout
            )
        except subprocess.TimeoutExpired:
            return f"took more than {self.timeout} seconds"
        if not done.returncode:
            return None
        crash = done.returncode < 0 and signal.Signals(-done.returncode).name
        log = "\n".join(done.stderr.decode(errors="replace").splitlines()[-20:])
        return f"{f'crashed with {crash}' if crash else 'failed'}\n{log}".rstrip()


def _calls(programs: Mapping[str, ExportedProgram], inputs: Any) -> list[_Call]:
    """The calls to make, in order, each with PyTorch's results."""
    if inputs is None:
        inputs = {method: each.example_inputs for method, each in programs.items()}
    elif not isinstance(inputs, Mapping):
        inputs = dict.fromkeys(programs, inputs)
    if not inputs or not set(inputs) <= set(programs):
        raise ValueError(f"inputs: expected some of {list(programs)}, got {list(inputs)}")
    reference, calls = Reference(programs), []
    series = {method: given for method, given in inputs.items() if _is_series(given)}
    rounds = max(map(len, series.values()), default=_ROUNDS if reference.has_state else 1)
    for number in range(rounds):
        for method, given in inputs.items():
            if method in series and number >= len(given):
                continue
            flat = _flat(method, programs[method], given[number] if method in series else given)
            try:
                calls.append(_Call(method, number, flat, reference.call(method, flat)))
            except (IndexError, RuntimeError):
                if series or not number:
                    raise
                return calls  # A cache is full, after calls that the user did not ask for.
    return calls


def _is_series(given: Any) -> bool:
    return isinstance(given, list) and bool(given) and all(isinstance(x, tuple) for x in given)


def _flat(method: str, program: ExportedProgram, given: Any) -> list[Any]:
    """A call's arguments as the runtime takes them: dense, and in the dim order of the export."""
    specs = zip(program.graph.nodes, program.graph_signature.input_specs, strict=False)
    examples = [node.meta.get("val") for node, spec in specs if spec.kind == InputKind.USER_INPUT]
    flat = [] if given is None else tree_leaves(given)
    if len(flat) != len(examples):
        raise ValueError(f"inputs: expected {len(examples)} for {method!r}, got {len(flat)}")
    for index, (each, example) in enumerate(zip(flat, examples, strict=True)):
        if isinstance(example, torch.Tensor):
            kind = example.dtype, example.dim()
            if not isinstance(each, torch.Tensor) or (each.dtype, each.dim()) != kind:
                raise ValueError(
                    f"inputs: expected input {index} of {method!r} to be a tensor of {kind[0]}"
                    f" with {kind[1]} dimensions"
                )
            layout = _CHANNELS_LAST[each.dim()] if is_channels_last(example) else None
            flat[index] = each.detach().clone(memory_format=layout or torch.contiguous_format)
    return flat


def _save(program: Any, data: Sequence[File], folder: Path) -> None:
    files = []
    if isinstance(program, ExecutorchProgramManager):
        with open(folder / "program.pte", "wb") as file:
            program.write_to_file(file)
        files = list(program._tensor_data.values())
    elif isinstance(program, bytes | bytearray):
        (folder / "program.pte").write_bytes(program)
    elif isinstance(program, str | os.PathLike):
        shutil.copyfile(program, folder / "program.pte")
    else:
        found = type(program).__name__
        raise TypeError(f"program: expected the result of etbridge.lower or a .pte, got {found}")
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"data: expected a list of paths, got {data!r}")
    if contents := [Path(each).read_bytes() for each in data] or list(map(bytes, files)):
        (folder / "data.ptd").write_bytes(_merged(contents))


def _merged(files: Sequence[bytes]) -> bytes:
    """One `.ptd` with the weights of all, as the runtime's Python binding takes no more."""
    from executorch.exir._serialize._cord import Cord
    from executorch.exir._serialize.data_serializer import DataPayload
    from executorch.extension.flat_tensor.serialize.serialize import FlatTensorSerializer

    if len(files) == 1:
        return files[0]
    serializer, merged = FlatTensorSerializer(), DataPayload([], {})
    for payload in (serializer.deserialize(Cord(each)) for each in files):
        for entry in payload.named_data.values():
            entry.buffer_index += len(merged.buffers)
        merged.buffers += payload.buffers
        merged.named_data |= payload.named_data
    return bytes(serializer.serialize(merged))


def _compare(call: _Call, results: Sequence[Any], tolerance: float) -> float:
    if len(results) != len(call.expected):
        raise call.failure(f"it has {len(results)} outputs, and PyTorch has {len(call.expected)}")
    largest = 0.0
    for (output, expected), result in zip(call.expected.items(), results, strict=True):
        result, expected = (torch.as_tensor([] if x is None else x) for x in (result, expected))
        ours, theirs = (f"{each.dtype} {list(each.shape)}" for each in (result, expected))
        if ours != theirs:
            raise call.failure(f"{output} is {ours}, and PyTorch's is {theirs}", output=output)
        if not expected.numel():
            continue
        found = errors(result, expected)
        error = found.max().item()
        # Bytes may be quantized values, which rounding can move. Other integers are exact.
        rounds = expected.is_floating_point() or expected.is_complex() or expected.itemsize == 1
        allowed = tolerance if rounds and expected.dtype != torch.bool else 0
        if error > allowed:
            at = tuple(map(int, torch.unravel_index(found.argmax(), found.shape)))
            raise call.failure(
                f"{output} differs from PyTorch's by {error:.3g} of its largest value, where"
                f" {allowed:g} is allowed. At {list(at)} it is {result[at].item():.6g}, and"
                f" PyTorch's is {expected[at].item():.6g}",
                output=output,
                error=error,
            )
        largest = max(largest, error)
    return largest


def _blame(
    error: VerificationError,
    program: ExecutorchProgramManager,
    programs: Mapping[str, ExportedProgram],
    calls: Sequence[_Call],
    child: _Child,
    tolerance: float,
) -> None:
    """Makes the calls again with the runtime's tracer on, and adds the layer to `error`."""
    reference = Reference(programs)
    size = 1 << 20
    for call in calls:
        expected = reference.trace(call.method, call.inputs)
        # Decomposing a call makes several results of its one.
        size += 4 * sum(getattr(x, "nbytes", 0) + 64 for n, x in expected.items() if operator_of(n))
    if child.run(calls, min(size, _DEBUG_BYTES)):
        return
    if node := first_difference(program, calls[-1].method, child.folder, expected, tolerance):
        error.layer = describe(node)
        where = f"The first layer that differs is {error.layer}\n{node.stack_trace or ''}"
        error.args = (f"{error}.\n{where}".rstrip(),)
