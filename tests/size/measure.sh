#!/usr/bin/env bash
# measure.sh BUILD SELECTION...: the kilobytes that etbridge adds to a stripped program. A selection is
# a family, `none`, `all`, `pair` or `mobilenet`, and may end in `,std`, `,no-std`, `,small` or a SIMD level
# such as `,avx2`. With `all` and `mobilenet,avx2`, it also runs the example of a classifier.
# `make sizes` runs this, and sets the variables that it reads.
set -euo pipefail
declare -A limits=([all]=5000000 [pair]=500000)
for level in sse2 avx2 avx512; do limits[mobilenet,$level]=600000; done
build=$1
here=$(cd "$(dirname "$0")" && pwd)

bytes() { wc -c <"$1"; }
added() { echo $(($(bytes "$build/$1_with") - $(bytes "$build/$1_without"))); }

printf '%-36s %8s %16s\n' "kB" "plain" "--gc-sections"
for selection in "${@:2}"; do
  options=(-DCMAKE_BUILD_TYPE=Release -DETBRIDGE_STD= -DETBRIDGE_{SIMD,OPERATORS,MODELS}=)
  for family in $FAMILIES; do
    [[ ${selection%%,*} == @(all|pair|mobilenet|$family) ]] && switch=ON || switch=OFF
    options+=("-DETBRIDGE_${family^^}=$switch")
  done
  for word in ${selection//,/ }; do
    case $word in
    pair) options+=("-DETBRIDGE_OPERATORS=$PAIR") ;;
    mobilenet) options+=("-DETBRIDGE_MODELS=$here/mobilenet.pte") ;;
    std) options+=(-DETBRIDGE_STD=ON) ;;
    no-std) options+=(-DETBRIDGE_STD=OFF) ;;
    small) options+=(-DCMAKE_BUILD_TYPE=MinSizeRel) ;;
    sse2 | avx2 | avx512) options+=("-DETBRIDGE_SIMD=$word") ;;
    esac
  done
  cmake -S "$here" -B "$build" "${options[@]}" \
    -Dexecutorch_DIR="$EXECUTORCH_SDK/share/cmake" -DETBRIDGE_CARGO_TARGET_DIR="$SHARED_CARGO" >/dev/null
  cmake --build "$build" >"$build/log" 2>&1 || { cat "$build/log" >&2 && false; }
  collected=$(added collected)
  printf '%-36s %8d %16d\n' "$selection" $(($(added plain) / 1000)) $((collected / 1000))
  limit=${limits[$selection]:-$collected}
  ((collected <= limit)) || { echo "etbridge adds $collected bytes, and the limit is $limit" >&2 && false; }
  if [[ $selection == @(all|mobilenet,avx2) ]]; then
    "$build/classifier/classify" "$here"/mobilenet.{pte,ppm} | diff "$here/mobilenet.txt" -
  fi
done

for library in libexecutorch_kernels_{optimized,quantized}.so; do
  strip -o "$build/$library" "$EXECUTORCH_SDK/lib/$library"
  printf '%-36s %8d\n' "$library" $(($(bytes "$build/$library") / 1000))
done
