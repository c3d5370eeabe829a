"""A user's crate of operators, run from Python."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import etbridge

ROOT = Path(__file__).parents[2]

# In a process of its own, since the registry is the process's.
SCRIPT = """
import pathlib, sys, torch, etbridge
from executorch.runtime import Runtime

crate = pathlib.Path(sys.argv[1])
logits = torch.tensor([-100, -1, 9, 40], dtype=torch.int32)

def check(squeeze):
    ours = etbridge.register_kernels(crate).ours
    assert {"my_ops::soft_cap.out", "dim_order_ops::_to_dim_order_copy.out"} <= ours
    forward = Runtime.get().load_program(crate / "model.pte").load_method("forward")
    torch.testing.assert_close(forward.execute([logits])[0], 30 * squeeze((logits + 1) / 30))

check(torch.tanh)
source = crate / "src/lib.rs"
text = source.read_text().replace(".tanh()", ".atan()").replace(
    "etbridge::export_operators! {",
    "mod writing; etbridge::export_operators!(writing::OPERATORS, OWN);"
    "const OWN: &[etbridge::executorch::Operator] = etbridge::operators! {",
)
source.write_text(text + ";")
check(torch.atan)

@etbridge.declare_operator(
    "test::append.out(Tensor(b!) cache, Tensor row, int position, *, Tensor(a!) out) -> Tensor(a!)"
)
def append(cache, row, position):
    cache[position] = row
    return torch.full((), position + 1)

@etbridge.declare_operator("test::unbind.out(Tensor input, *, Tensor(a!)[] out) -> ()")
def unbind(x):
    return [row.clone() for row in x]

@etbridge.declare_operator(
    "my_ops::rms_norm.out(Tensor input, Tensor weight, float eps, *, Tensor(a!) out) -> Tensor(a!)"
)
def rms_norm(x, weight, eps):
    return torch.rms_norm(x, weight.shape, weight, eps)

class Remembers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(2, 3))

    def forward(self, x):
        append(self.cache, x, 0)
        before = unbind(self.cache)
        return append(self.cache, rms_norm(x, x, 0.1), 1), *before

model = Remembers()
program = etbridge.lower(torch.export.export(model, (torch.ones(3),)))
loaded = Runtime.get().load_program(program.buffer)
forward = loaded.load_method("forward")
for x in torch.randn(2, 3):
    torch.testing.assert_close(forward.execute([x]), list(model(x)))
"""


def test_the_example_runs_and_follows_an_edit_that_adds_a_cache(tmp_path):
    crate = tmp_path / "my ops"
    shutil.copytree(ROOT / "examples/operator", crate, ignore=shutil.ignore_patterns("target"))
    shutil.copy(ROOT / "tests/operators/src/writing.rs", crate / "src")
    manifest = crate / "Cargo.toml"
    manifest.write_text(manifest.read_text().replace('"../.."', f"'{ROOT}'"))
    done = subprocess.run([sys.executable, "-c", SCRIPT, crate], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_crate_that_cannot_serve_is_a_clear_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"expected a Cargo\.toml or its folder"):
        etbridge.register_kernels(tmp_path)
    subprocess.run(["cargo", "init", "--lib", "--vcs=none", "--name=plain", tmp_path], check=True)
    with pytest.raises(RuntimeError, match="expected a crate that calls `export_operators!`"):
        etbridge.register_kernels(tmp_path / "Cargo.toml")
    (tmp_path / "src/lib.rs").write_text("pub const WRONG: u8 = missing;")
    with pytest.raises(RuntimeError, match="cannot find value `missing`"):
        etbridge.register_kernels(tmp_path)
