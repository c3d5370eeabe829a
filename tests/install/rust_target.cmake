# cmake -D<toolchain's variable>=... -P: prints the Rust target that a cross build would choose.
cmake_minimum_required(VERSION 3.24)
set(CMAKE_CROSSCOMPILING ON)
include("${CMAKE_CURRENT_LIST_DIR}/../../cmake/etbridge-toolchain.cmake")
_etbridge_rust_target(triple)
message("<${triple}>")
