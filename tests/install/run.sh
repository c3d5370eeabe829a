#!/usr/bin/env bash
# Tries each way of installing etbridge, or those named as arguments, from outside the checkout.
# `make test-install` runs this, and sets EXECUTORCH_SDK, SHARED_CARGO and FAMILIES.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
# Every path has a space, as users' do.
work=$(mktemp -d -t 'etbridge test.XXXXXX')
trap 'rm -rf "$work"' EXIT
cd "$work"
unset MAKEFLAGS MAKELEVEL
downloads=$EXECUTORCH_SDK/../..
ln -s "$EXECUTORCH_SDK" sdk
EXECUTORCH_SDK=$work/sdk

# The working tree, as a repository.
etbridge=$work/etbridge
mkdir "$etbridge"
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
  tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C "$etbridge" -x
git -C "$etbridge" init --quiet --initial-branch main
git -C "$etbridge" add --all
git -C "$etbridge" -c user.name=test -c user.email=test@localhost commit --quiet --message test
url="file://${etbridge// /%20}"
cp -r "$etbridge"/tests/install/{android,cpp,source_build} .

expect() {
  [[ $2 == *"$1"* ]] || { printf 'expected "%s", found "%s"\n' "$1" "$2" >&2 && false; }
}

# One family, and the same flags each time, leave cargo the least to compile.
configure() {
  local family only_cast=()
  for family in ${FAMILIES/cast/}; do only_cast+=("-DETBRIDGE_${family^^}=OFF"); done
  cmake -S "$1" -B "$2" --log-level=WARNING "${@:3}" -Wno-unused-cli \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O3 -DNDEBUG -fno-exceptions -fno-rtti" \
    -DCMAKE_PREFIX_PATH="$EXECUTORCH_SDK;$work/prefix" -DETBRIDGE_CARGO_TARGET_DIR="$SHARED_CARGO" \
    "${only_cast[@]}"
}

# Builds and runs the user's project in build/$1, with the crate $2 if there is one. The cast family
# has four operators.
user_project() {
  local source=$etbridge
  [[ $1 != FetchContent ]] || source=${url#file://}
  configure cpp "build/$1" -DWAY="$1" -DETBRIDGE="$source" -DCRATE="${2:-}" "${@:3}"
  cmake --build "build/$1"
  local own=0
  [[ -z ${2:-} ]] || own=$(grep -c '"my_ops::' "$2/src/lib.rs")
  expect "$((own + 4)) operators: 1 -2" "$("build/$1/user")"
  expect "error 0" "$("build/$1/host")"
}

# The installed tree is moved, and its build is gone, before anything uses it.
installed() {
  [[ ! -d prefix ]] || return 0
  configure "$etbridge" build/etbridge -DCMAKE_INSTALL_LIBDIR=lib
  cmake --build build/etbridge
  cmake --install build/etbridge --prefix staged
  rm -r build/etbridge
  mv staged prefix
}

try_find_package() {
  installed
  user_project find_package
}

try_without_rust() {
  installed
  configure cpp build/plain -DWAY=find_package -DETBRIDGE_CARGO=OFF
  expect "needs Rust" "$(! configure "$etbridge" build/no_rust -DETBRIDGE_CARGO=OFF 2>&1)"
}

try_cross_targets() {
  target() {
    cmake -DCMAKE_SYSTEM_NAME="$1" -DCMAKE_SYSTEM_PROCESSOR="$2" "${@:3}" \
      -P "$etbridge/tests/install/rust_target.cmake" 2>&1
  }
  expect "<aarch64-linux-android>" "$(target Android aarch64 -DANDROID_ABI=arm64-v8a)"
  expect "<armv7-linux-androideabi>" "$(target Android armv7-a -DANDROID_ABI=armeabi-v7a)"
  expect "<i686-linux-android>" "$(target Android i686 -DANDROID_ABI=x86)"
  expect "<x86_64-linux-android>" "$(target Android x86_64 -DANDROID_ABI=x86_64)"
  expect "<armv7-unknown-linux-gnueabihf>" "$(target Linux armv7l -DCMAKE_CXX_COMPILER=arm-linux-gnueabihf-g++)"
  expect "<armv7-unknown-linux-gnueabihf>" "$(target Linux armv7hl -DCMAKE_CXX_COMPILER=armv7hl-redhat-linux-gnueabi-g++)"
  expect "<armv7-unknown-linux-gnueabihf>" "$(target Linux arm -DCMAKE_CXX_FLAGS=-mcpu=cortex-a7)"
  expect "<armv7-unknown-linux-gnueabi>" "$(target Linux armv7l -DCMAKE_CXX_FLAGS=-mfloat-abi=softfp)"
  expect "<armv7-unknown-linux-gnueabi>" "$(target Linux arm -DCMAKE_CXX_FLAGS=-march=armv7-a -DCMAKE_CXX_COMPILER=arm-linux-gnueabi-g++)"
  expect "<aarch64-unknown-linux-gnu>" "$(target Linux aarch64 -DCMAKE_CXX_FLAGS=-I/opt/zlib-musl/include)"
  expect "<thumbv8m.main-none-eabi>" "$(target Generic arm -DCMAKE_CXX_FLAGS=-mcpu=cortex-m55 -DCMAKE_CXX_COMPILER=/opt/cortex-m4/arm-none-eabi-g++)"
  expect "<aarch64-apple-ios-sim>" "$(target iOS arm64 -DCMAKE_OSX_SYSROOT=iphonesimulator)"
  expect "knows no Rust target" "$(! target Linux arm)"
  expect "32-bit pointers" "$(! target Linux x86_64 -DCMAKE_SIZEOF_VOID_P=4)"
}

try_command_line() {
  installed
  local command
  command=$(sed -n '/^c++ /,/[^\\]$/p' "$etbridge/docs/cpp.md")
  (cd cpp && PREFIX=$work/prefix EXECUTORCH=$EXECUTORCH_SDK bash -euc "$command")
  expect "4 operators: 1 -2" "$(cpp/app)"
}

try_another_runtime() {
  installed
  echo 99.0.0 >source_build/version.txt
  printf '%s\n' 'cmake_minimum_required(VERSION 3.28)' 'project(user CXX)' \
    'add_subdirectory(source_build)' 'find_package(etbridge)' >CMakeLists.txt
  expect "This etbridge was built for ExecuTorch" "$(! configure . build/another 2>&1)"
}

try_add_subdirectory() {
  CMAKE_GENERATOR="Unix Makefiles" user_project add_subdirectory
}

try_source_build() {
  echo 1.2.0a0 >source_build/version.txt
  expect "needs ExecuTorch 1.5.1 or later, but found 1.2.0a0" \
    "$(! configure cpp build/old -DWAY=source_build -DETBRIDGE="$etbridge" 2>&1)"
  echo 1.6.0a0 >source_build/version.txt
  user_project source_build "" -DPOOL=ON -DREGISTRY_SIZE=1000
  expect "U executorch::extension::parallel_for" "$(nm -C build/source_build/user)"

  user_project source_build "" -DSHARED_RUNTIME=ON
  expect "U executorch::runtime::get_registered_kernels" "$(nm -C build/source_build/host)"

  # With no pool, and a registry that is full.
  configure cpp build/source_build -DSHARED_RUNTIME=OFF -DPOOL=OFF -DREGISTRY_SIZE=
  cmake --build build/source_build
  expect "0 operators: 1 -2" "$(build/source_build/user)"
  expect "error $((0x15))" "$(build/source_build/host)"
}

# `make test-phones` runs these two.
try_android() {
  configure android build/android -DPOOL=ON -DREGISTRY_SIZE=1000 \
    -DCMAKE_PROJECT_executorch_jni_INCLUDE="$etbridge/mobile/android.cmake"
  cmake --build build/android --target all etbridge_time
  expect "1 kernels" "$(build/android/host build/android/library/libexecutorch_jni.so)"
  local timer=build/android/library/etbridge_time
  expect " ms on one thread" "$("$timer" "$etbridge/examples/demo/models/casts.pte")"
  expect "cannot time it" "$(! "$timer" "$etbridge/LICENSE")"
}

try_apple() {
  configure "$etbridge" build/apple -DEXECUTORCH_DIR="$EXECUTORCH_SDK" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_PROJECT_etbridge_INCLUDE="$etbridge/mobile/apple.cmake"
  cmake --build build/apple
  cmake --install build/apple --prefix apple
  cc -c cpp/host.c -Iapple/include -o build/apple/host.o
  c++ build/apple/host.o apple/lib/libetbridge.a -o build/apple/host -pthread -ldl \
    -Lsdk/lib -Wl,-rpath,"$EXECUTORCH_SDK/lib" -lexecutorch -lexecutorch_threadpool
  expect "error 0" "$(build/apple/host)"
}

try_families() {
  # The families that cargo is asked for, after configuring build/$1 with the other arguments.
  families() {
    cmake -S cpp -B "build/$1" -DETBRIDGE="$etbridge" -DCMAKE_PREFIX_PATH="$EXECUTORCH_SDK" "${@:2}" >/dev/null
    sed -n 's/.*executorch,std,\([a-z,]*\).*/<\1>/p' "build/$1"/etbridge/etbridge_kernels-cargo/build.cmake
  }
  local all=${FAMILIES// /,}
  expect "<$all>" "$(families options)"
  expect "<${all/,pad/}>" "$(families options -DETBRIDGE_PAD=OFF)"
  expect "<$all>" "$(families options -DETBRIDGE_PAD=ON -DETBRIDGE_MATH=)"
  echo 'set(ETBRIDGE_REDUCE OFF)' >choice.cmake
  expect "<${all/,reduce/}>" "$(families set -DCMAKE_PROJECT_user_INCLUDE="$work/choice.cmake")"
}

# A dependency of a user's crate gets our tuning, and the user's own flags from wherever they are.
try_rustflags() {
  cargo new --quiet --vcs none --lib flags
  cargo new --quiet --vcs none --lib dependency
  (cd flags && cargo add --quiet --path ../dependency && mkdir .cargo)
  echo 'fn main() { println!("cargo::warning={:?}", std::env::var("CARGO_ENCODED_RUSTFLAGS")) }' \
    >dependency/build.rs
  configure cpp build/flags -DETBRIDGE="$etbridge" -DCRATE="$work/flags"
  gets() {
    local log
    log=$(env "${@:2}" cmake --build build/flags --target my_ops_cargo 2>&1)
    expect -unroll-runtime=false "$log"
    expect "$1" "$log"
  }
  gets "dependency@"
  echo 'build.rustflags = "--cfg=from_build"' >flags/.cargo/config.toml
  gets from_build
  echo "target.'cfg(unix)'.rustflags = ['--cfg=from_target']" >>flags/.cargo/config.toml
  gets from_target
  gets from_variable RUSTFLAGS=--cfg=from_variable
  gets "with space" CARGO_ENCODED_RUSTFLAGS="-Lwith space"
}

try_selection() {
  local models=$etbridge/examples/demo/models
  select_in() { configure cpp build/selected -DETBRIDGE="$etbridge" -DETBRIDGE_{OPERATORS,MODELS,SIMD}= "$@"; }
  refuses() { expect "$1" "$(! select_in "${@:2}" 2>&1 | tr -s '\n ' ' ')"; }
  built() { cmake --build build/selected --target user names >&2 && build/selected/names; }

  refuses 'no operator `aten::amax`. Those like it: aten::amax.out.' -DETBRIDGE_OPERATORS=aten::amax
  refuses "main.cpp is no .pte" -DETBRIDGE_MODELS=cpp/main.cpp
  refuses "missing.pte, found none" -DETBRIDGE_MODELS=missing.pte
  refuses 'found `avx3`' -DETBRIDGE_SIMD=avx3
  # Each operator of the manual, which the C++ tests hold against the table, is known.
  listed=$(sed -n 's/^| `\([^`]*::[^`]*\)`.*/\1/p' "$etbridge/docs/operators.md" | paste -sd';')
  expect "aten::amax.out" "$listed"
  select_in -DETBRIDGE_OPERATORS="$listed"

  select_in -DETBRIDGE_OPERATORS=aten::permute_copy.out -DETBRIDGE_SIMD=sse2
  expect "SSE2 <aten::permute_copy.out>" "$(built)"
  expect "a selection with this call's operator" "$(! build/selected/user 2>&1)"

  # The family that would quantize is left out.
  said=$(select_in -DETBRIDGE_MODELS="$models/casts.pte;$models/int8.pte" --log-level=STATUS)
  expect "etbridge runs: aten::permute_copy.out dim_order_ops::_clone_dim_order.out" "$said"
  expect "quantized_decomposed::quantize_per_tensor.out" "$(grep "stock's kernels must run" <<<"$said")"
  expect "executorch::kernels_quantized executorch::runtime" "$(grep "must link: etbridge::kernels" <<<"$said")"

  cp "$models/casts.pte" cpp/model.pte
  select_in -DETBRIDGE_MODELS=cpp/model.pte -DETBRIDGE_OPERATORS=aten::_to_copy.out
  expect "<aten::_to_copy.out aten::permute_copy.out dim_order_ops::_clone_dim_order.out dim_order_ops::_to_dim_order_copy.out>" "$(built)"
  # An older file takes its place.
  cp -p "$etbridge/examples/operator/model.pte" cpp/model.pte
  expect "<aten::_to_copy.out dim_order_ops::_to_dim_order_copy.out>" "$(built)"
  expect "2 operators: 1 -2" "$(build/selected/user)"
  head -c 100 "$models/casts.pte" >cpp/model.pte
  expect "a damaged one" "$(! cmake --build build/selected 2>&1)"

  # A user's operators are always there. The crate has no family with `amax`.
  select_in -DCRATE="$etbridge/examples/operator" -DETBRIDGE_OPERATORS="aten::_to_copy.out;my_ops::soft_cap.out"
  expect "<aten::_to_copy.out my_ops::" "$(built)"
  select_in -DETBRIDGE_OPERATORS=aten::amax.out
  expect 'families, found `aten::amax.out`' "$(! cmake --build build/selected 2>&1)"
}

try_make() {
  cp -r "$etbridge" copy
  mkdir copy/build
  ln -s "$downloads" copy/build/downloads
  env -u DOWNLOADS make -C copy configure
}

try_fetch_content() {
  user_project FetchContent
}

# The example's crate, with etbridge from git, by each way of getting the CMake function.
try_own_operators() {
  installed
  cp -r "$etbridge/examples/operator" crate
  sed -i "s|path = \"../..\"|git = \"$url\"|" crate/Cargo.toml
  for way in find_package add_subdirectory FetchContent; do
    rm -rf "build/$way"
    user_project "$way" "$work/crate"
    expect "libmy_ops.a" "$(find "build/$way" -name 'lib*.a')"
    [[ -z $(find "build/$way" -name libetbridge_kernels.a) ]]
  done
}

try_cargo_add() {
  cargo new --quiet --vcs none app
  cp "$etbridge/tests/install/rust/main.rs" app/src
  (cd app && cargo add --quiet etbridge --git "$url" --no-default-features --features std,reduce)
  expect "[3.0, 7.0]" "$(cd app && cargo run --quiet --target-dir "$SHARED_CARGO")"
}

try_cargo_package() {
  cargo package --locked --manifest-path "$etbridge/Cargo.toml" --target-dir "$SHARED_CARGO" \
    --no-default-features --features executorch,std,cast
  local files
  files=$(tar -tf "$SHARED_CARGO"/package/etbridge-*.crate)
  for file in LICENSE cpp/kernels.cpp include/etbridge/kernels.h cmake/run-cargo.cmake; do
    expect "/$file" "$files"
  done
}

(($#)) || set -- find_package without_rust cross_targets command_line another_runtime \
  add_subdirectory source_build families rustflags selection make fetch_content own_operators \
  cargo_add cargo_package
for way; do
  echo "== $way, after $SECONDS s"
  "try_$way"
done

written=$(git -C "$etbridge" status --porcelain --ignored)
[[ -z $written ]] || { echo "written into the source tree: $written" >&2 && false; }
echo "== all passed in $SECONDS s"
