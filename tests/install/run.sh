#!/usr/bin/env bash
# Tries each way of installing etbridge, or those named as arguments, from outside the checkout.
# `make test-install` runs this, and sets EXECUTORCH_SDK and SHARED_CARGO.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset MAKEFLAGS MAKELEVEL

# The working tree as a repository, under a name with a space as users' folders have.
etbridge="$work/et bridge"
mkdir "$etbridge"
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
  tar -C "$checkout" --null --ignore-failed-read -T - -c | tar -C "$etbridge" -x
git -C "$etbridge" init --quiet --initial-branch main
git -C "$etbridge" add --all
git -C "$etbridge" -c user.name=test -c user.email=test@localhost commit --quiet --message test
url="file://${etbridge// /%20}"
cp -r "$etbridge"/tests/install/{cpp,source_build} .

expect() {
  [[ $2 == *"$1"* ]] || { printf 'expected "%s", found "%s"\n' "$1" "$2" >&2 && false; }
}

# One family, and the flags of dev/CMakeLists.txt, leave cargo the least to compile.
configure() {
  cmake -S "$1" -B "$2" "${@:3}" --log-level=WARNING -Wno-unused-cli \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O3 -DNDEBUG -fno-exceptions -fno-rtti" \
    -DCMAKE_PREFIX_PATH="$EXECUTORCH_SDK;$work/prefix" -DETBRIDGE_CARGO_TARGET_DIR="$SHARED_CARGO" \
    -DETBRIDGE_{PAD,REDUCE,QUANTIZE,LINEAR}=OFF
}

# Builds and runs the user's project in build/$1: the cast family has four operators.
user_project() {
  local source=$etbridge
  [[ $1 != FetchContent ]] || source=${url#file://}
  configure cpp "build/$1" -DWAY="$1" -DETBRIDGE="$source" -DCRATE="${2:-}"
  cmake --build "build/$1"
  expect "$((${2:+1} + 4)) operators: 1 -2" "$("build/$1/user")"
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
  user_project source_build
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
  (cd app && cargo add --quiet etbridge --git "$url")
  expect "[3.0, 7.0]" "$(cd app && cargo run --quiet --target-dir "$SHARED_CARGO")"
}

try_cargo_package() {
  cargo package --locked --manifest-path "$etbridge/Cargo.toml" --target-dir "$SHARED_CARGO"
  local files
  files=$(tar -tf "$SHARED_CARGO"/package/etbridge-*.crate)
  for file in LICENSE cpp/kernels.cpp include/etbridge/kernels.h cmake/run-cargo.cmake; do
    expect "/$file" "$files"
  done
}

(($#)) || set -- find_package without_rust cross_targets command_line another_runtime \
  add_subdirectory source_build fetch_content own_operators cargo_add cargo_package
for way; do
  echo "== $way, after $SECONDS s"
  "try_$way"
done

written=$(git -C "$etbridge" status --porcelain --ignored)
[[ -z $written ]] || { echo "written into the source tree: $written" >&2 && false; }
echo "== all passed in $SECONDS s"
