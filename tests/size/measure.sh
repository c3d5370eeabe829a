#!/usr/bin/env bash
# measure.sh BUILD SELECTION...: the kilobytes that etbridge adds to a stripped program, for each
# selection: a family, `none` or `all`. `make sizes` runs this, and sets the variables that it reads.
set -euo pipefail
limit=2500000
build=$1

bytes() { wc -c <"$1"; }
added() { echo $(($(bytes "$build/$1_with") - $(bytes "$build/$1_without"))); }

printf '%-36s %8s %16s\n' "kB" "plain" "--gc-sections"
for selection in "${@:2}"; do
  options=()
  for family in cast pad reduce quantize linear math move norm attention; do
    [[ $selection == @(all|$family) ]] && switch=ON || switch=OFF
    options+=("-DETBRIDGE_${family^^}=$switch")
  done
  cmake -S "$(dirname "$0")" -B "$build" -DCMAKE_BUILD_TYPE=Release "${options[@]}" \
    -Dexecutorch_DIR="$EXECUTORCH_SDK/share/cmake" -DETBRIDGE_CARGO_TARGET_DIR="$SHARED_CARGO" >/dev/null
  cmake --build "$build" >"$build/log" 2>&1 || { cat "$build/log" >&2 && false; }
  plain=$(added plain)
  printf '%-36s %8d %16d\n' "$selection" $((plain / 1000)) $(($(added collected) / 1000))
  ((plain <= limit)) || { echo "etbridge adds $plain bytes, and the limit is $limit" >&2 && false; }
done

for library in libexecutorch_kernels_{optimized,quantized}.so; do
  strip -o "$build/$library" "$EXECUTORCH_SDK/lib/$library"
  printf '%-36s %8d\n' "$library" $(($(bytes "$build/$library") / 1000))
done
