#!/usr/bin/env bash
# wheel.sh WHEEL PYTHON: installs the wheel outside the checkout, and uses it with no compiler.
# PYTHON lends its PyTorch and ExecuTorch, which are gigabytes.
set -euo pipefail
wheel=$(realpath "$1") python=$2
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT

packages='import sysconfig; print(sysconfig.get_path("purelib"))'
"$python" -m venv --without-pip "$home/venv"
"$python" -m pip --python "$home/venv/bin/python" install --quiet --disable-pip-version-check \
  --no-deps --no-index "$wheel"
"$python" -c "$packages" >"$("$home/venv/bin/python" -c "$packages")/lent.pth"

cd "$home"
alone() { env -i HOME="$home" PATH="$home/venv/bin" "$@"; }
alone python - <<'END'
import pathlib, sys
import etbridge, torch

assert pathlib.Path(etbridge.__file__).is_relative_to(sys.prefix), etbridge.__file__
model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.GELU())
exported = torch.export.export(model, (torch.randn(3, 32),))
program = etbridge.lower(exported)
program.save("model.pte")
etbridge.verify(program, exported)
assert not etbridge.register_kernels().stock
assert not pathlib.Path(".cache/etbridge").exists(), "the kernels were compiled"
END
alone etbridge report model.pte | grep 'etbridge::linear_fused'
# A search path would have it load whatever lies there on another machine.
if readelf -d "$home"/venv/lib/*/site-packages/etbridge/runtime/kernels-*.so | grep PATH; then
  exit 1
fi
