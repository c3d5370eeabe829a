"""Writes the folder that compare.py measures: programs, their inputs and PyTorch's answers."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchProgramManager, to_edge_transform_and_lower
from torch._export.verifier import SpecViolationError
from torch.export import ExportedProgram

Inputs = tuple[torch.Tensor, ...]


def folder_argument(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="where to write the programs")
    folder: Path = parser.parse_args().folder
    return folder


def stock_lower(program: ExportedProgram, xnnpack: bool) -> ExecutorchProgramManager:
    """ExecuTorch's default way."""
    partitioners = [XnnpackPartitioner()] if xnnpack else []
    return to_edge_transform_and_lower(program, partitioner=partitioners).to_executorch()


class Bundle:
    def __init__(self, folder: Path, cases: Sequence[Inputs]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._cases = cases
        self._programs: list[dict[str, Any]] = []
        self._input_files = [
            [self._write_input(f"input{case}.{index}.bin", x) for index, x in enumerate(inputs)]
            for case, inputs in enumerate(cases)
        ]

    def add_stock(self, name: str, model: torch.nn.Module, xnnpack: bool) -> None:
        """Adds the default export, for stock kernels, or the reason why there is none."""
        try:
            self._add(name, model, stock_lower, xnnpack)
        except (RuntimeError, SpecViolationError) as error:
            self._record(name=name, failure=str(error).strip().splitlines()[0])

    def add_etbridge(self, name: str, model: torch.nn.Module, xnnpack: bool) -> None:
        # Not sooner: the import declares operators, which would lend the stock exports a hand.
        import etbridge

        self._add(name, model, etbridge.lower, xnnpack)

    @torch.no_grad()
    def _add(
        self,
        name: str,
        model: torch.nn.Module,
        lower: Callable[[ExportedProgram, bool], ExecutorchProgramManager],
        xnnpack: bool,
    ) -> None:
        answers = torch.stack([model(*inputs).flatten() for inputs in self._cases])
        np.save(self._folder / f"{name}.npy", answers.numpy())
        program = lower(torch.export.export(model, self._cases[0]), xnnpack)
        program.save(str(self._folder / f"{name}.pte"))
        self._record(name=name, stock=lower is stock_lower)

    def _write_input(self, name: str, tensor: torch.Tensor) -> str:
        tensor.numpy().tofile(self._folder / name)
        return name

    def _record(self, **program: Any) -> None:
        self._programs.append(program)
        index = {"cases": self._input_files, "programs": self._programs}
        (self._folder / "index.json").write_text(json.dumps(index, indent=2))
