#!/usr/bin/env bash
# from_git.sh PYTHON: installs the last commit by its URL, which must give sources and no kernels.
set -euo pipefail
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT

root=$(git rev-parse --show-toplevel)
"$1" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --target "$site" \
  "git+file://${root// /%20}@$(git rev-parse HEAD)#subdirectory=python"
grep -q 'Tag: py3-none-any' "$site"/etbridge-*.dist-info/WHEEL
diff <(git -C "$root" ls-tree -r --name-only HEAD src | sort) \
  <(cd "$site/etbridge/native/crate" && find src -type f | sort)
