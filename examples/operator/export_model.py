"""Declares the operator of src/lib.rs to PyTorch, and exports a model that calls it."""

from pathlib import Path

import torch

import etbridge


@etbridge.declare_operator(  # type: ignore[untyped-decorator]
    "my_ops::soft_cap.out(Tensor input, float cap, *, Tensor(a!) out) -> Tensor(a!)"
)
def soft_cap(x: torch.Tensor, cap: float) -> torch.Tensor:
    return cap * torch.tanh(x / cap)


class Model(torch.nn.Module):
    def forward(self, logits: torch.Tensor) -> torch.Tensor:
        return soft_cap(logits.float() + 1, 30.0)


logits = torch.tensor([-100, -1, 9, 40], dtype=torch.int32)
program = etbridge.lower(torch.export.export(Model(), (logits,)))
Path(__file__).with_name("model.pte").write_bytes(program.buffer)
print(*(f"{value:.3f}" for value in Model()(logits).tolist()))
