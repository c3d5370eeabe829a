# Links every operator for a microcontroller, to show what that takes and needs. ExecuTorch ships no
# runtime for one, so this has only its headers. Its symbols, and the C library's, stay undefined.
cmake_minimum_required(VERSION 3.28)
project(etbridge_cortex_m CXX)

add_library(executorch_core INTERFACE)
target_compile_definitions(executorch_core INTERFACE C10_USING_CUSTOM_GENERATED_MACROS)
set(headers "${executorch_DIR}/../../include")
target_include_directories(
  executorch_core INTERFACE "${headers}" "${headers}/executorch/runtime/core/portable_type/c10")
add_subdirectory(../.. etbridge)

add_executable(firmware main.cpp)
target_link_libraries(firmware PRIVATE etbridge::kernels)
target_link_options(firmware PRIVATE -nostdlib -Wl,--entry=main,--gc-sections,-z,noexecstack
                    -Wl,--unresolved-symbols=ignore-all,--emit-relocs)
