# For a microcontroller. ExecuTorch ships no runtime for one, so this has only its headers.
cmake_minimum_required(VERSION 3.28)
project(etbridge_cortex_m CXX)

add_library(executorch_core INTERFACE)
target_compile_definitions(executorch_core INTERFACE C10_USING_CUSTOM_GENERATED_MACROS)
set(headers "${executorch_DIR}/../../include")
target_include_directories(
  executorch_core INTERFACE "${headers}" "${headers}/executorch/runtime/core/portable_type/c10")
add_subdirectory(../.. etbridge)

# Shows what the operators take and need: the runtime's symbols, and the C library's, stay undefined.
add_executable(firmware main.cpp)
target_link_libraries(firmware PRIVATE etbridge::kernels)
target_link_options(firmware PRIVATE -nostdlib -Wl,--entry=main,--gc-sections,-z,noexecstack
                    -Wl,--unresolved-symbols=ignore-all,--emit-relocs)

# It has the adapter's part of the bridge, and comes before the archive, whose own is then dropped.
add_executable(replay replay.cpp)
_etbridge_rust_target(triple)
file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/crate/etbridge")
file(CREATE_LINK "${etbridge_SOURCE_DIR}/cpp" "${CMAKE_BINARY_DIR}/crate/etbridge/cpp" SYMBOLIC)
target_include_directories(replay PRIVATE "${ETBRIDGE_CARGO_TARGET_DIR}/${triple}/cxxbridge"
                                          "${CMAKE_BINARY_DIR}/crate")
set_source_files_properties(replay.cpp PROPERTIES OBJECT_DEPENDS
                            "${etbridge_BINARY_DIR}/libetbridge_kernels.a")
target_link_libraries(replay PRIVATE etbridge::kernels c gcc)
target_link_options(
  replay PRIVATE -nostdlib -Wl,--entry=reset,--undefined=vectors,--gc-sections,-z,noexecstack
  -Wl,--allow-multiple-definition,--section-start=.vectors=0,-Ttext=0x1000)
