#!/usr/bin/env bash
# measure.sh BUILD SELECTION...: the kilobytes that etbridge adds to a stripped program. A selection is
# a family, `none`, `all` or `pair`, and may end in `,std`, `,no-std`, `,small` or a SIMD level such as `,avx2`.
# `make sizes` runs this, and sets the variables that it reads.
set -euo pipefail
declare -A limits=([all]=5000000 [pair]=500000)
build=$1

bytes() { wc -c <"$1"; }
added() { echo $(($(bytes "$build/$1_with") - $(bytes "$build/$1_without"))); }

printf '%-36s %8s %16s\n' "kB" "plain" "--gc-sections"
for selection in "${@:2}"; do
  options=(-DCMAKE_BUILD_TYPE=Release -DETBRIDGE_STD= -DETBRIDGE_SIMD= -DETBRIDGE_OPERATORS=)
  for family in $FAMILIES; do
    [[ ${selection%%,*} == @(all|pair|$family) ]] && switch=ON || switch=OFF
    options+=("-DETBRIDGE_${family^^}=$switch")
  done
  for word in ${selection//,/ }; do
    case $word in
    pair) options+=("-DETBRIDGE_OPERATORS=$PAIR") ;;
    std) options+=(-DETBRIDGE_STD=ON) ;;
    no-std) options+=(-DETBRIDGE_STD=OFF) ;;
    small) options+=(-DCMAKE_BUILD_TYPE=MinSizeRel) ;;
    sse2 | avx2 | avx512) options+=("-DETBRIDGE_SIMD=$word") ;;
    esac
  done
  cmake -S "$(dirname "$0")" -B "$build" "${options[@]}" \
    -Dexecutorch_DIR="$EXECUTORCH_SDK/share/cmake" -DETBRIDGE_CARGO_TARGET_DIR="$SHARED_CARGO" >/dev/null
  cmake --build "$build" >"$build/log" 2>&1 || { cat "$build/log" >&2 && false; }
  collected=$(added collected)
  printf '%-36s %8d %16d\n' "$selection" $(($(added plain) / 1000)) $((collected / 1000))
  limit=${limits[$selection]:-$collected}
  ((collected <= limit)) || { echo "etbridge adds $collected bytes, and the limit is $limit" >&2 && false; }
done

for library in libexecutorch_kernels_{optimized,quantized}.so; do
  strip -o "$build/$library" "$EXECUTORCH_SDK/lib/$library"
  printf '%-36s %8d\n' "$library" $(($(bytes "$build/$library") / 1000))
done
