# The wheel's runtime in a library that is linked as ExecuTorch's for Android is, and a host that
# loads it as Java does.
cmake_minimum_required(VERSION 3.28)
project(host C CXX)

add_subdirectory(../source_build executorch)
set_target_properties(executorch_core PROPERTIES POSITION_INDEPENDENT_CODE ON)
foreach(name executorch extension_module extension_tensor)
  add_library(${name} ALIAS executorch_core)
endforeach()
add_library(optimized_native_cpu_ops_lib INTERFACE)
target_link_libraries(optimized_native_cpu_ops_lib INTERFACE -Wl,--no-as-needed
                      "$ENV{EXECUTORCH_SDK}/lib/libexecutorch_kernels_optimized.so")
add_subdirectory(library)

add_executable(host host.c)
target_link_libraries(host PRIVATE ${CMAKE_DL_LIBS})
