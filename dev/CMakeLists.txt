# The tests, the benchmark and the demo. They take etbridge as a user's project does, and share one
# build of it. The Makefile drives this.
cmake_minimum_required(VERSION 3.28)
project(etbridge_dev CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
add_compile_options(-Wall -Wextra -fno-exceptions -fno-rtti)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH ETBRIDGE_ROOT)

find_package(executorch REQUIRED)
option(ETBRIDGE_TRAP_UNDEFINED "Build the adapter with UBSan's checks, as traps" OFF)
block()
  if(ETBRIDGE_TRAP_UNDEFINED)
    string(APPEND CMAKE_CXX_FLAGS " -fsanitize=undefined -fsanitize-undefined-trap-on-error")
  endif()
  add_subdirectory("${ETBRIDGE_ROOT}" etbridge)
endblock()

set(ETBRIDGE_CRATE "" CACHE STRING "The folder of a crate of operators to link, from the checkout")
set(kernels etbridge::kernels)
if(ETBRIDGE_CRATE)
  cmake_path(ABSOLUTE_PATH ETBRIDGE_CRATE BASE_DIRECTORY "${ETBRIDGE_ROOT}" OUTPUT_VARIABLE crate)
  etbridge_add_operators(crate_kernels MANIFEST "${crate}/Cargo.toml")
  set(kernels crate_kernels)
endif()

add_subdirectory("${ETBRIDGE_ROOT}/tests/cpp" tests)
add_subdirectory("${ETBRIDGE_ROOT}/benches" benches)
add_subdirectory("${ETBRIDGE_ROOT}/examples/demo" demo)

add_executable(etbridge_record cortex-m/record.cpp)
target_link_libraries(etbridge_record PRIVATE etbridge_support)
target_compile_definitions(etbridge_record PRIVATE ETBRIDGE_ROOT="${ETBRIDGE_ROOT}")
target_compile_options(etbridge_record PRIVATE -O0)
