# The timer, for a system that ExecuTorch has a wheel for. For Android, android.cmake builds it.
cmake_minimum_required(VERSION 3.28)
project(etbridge_time CXX)

find_package(executorch REQUIRED)
add_subdirectory(.. etbridge)

add_executable(etbridge_time time.cpp)
target_compile_options(etbridge_time PRIVATE -Wall -Wextra)
target_link_libraries(
  etbridge_time PRIVATE etbridge::kernels executorch::runtime executorch::kernels_optimized
                        executorch::kernels_quantized executorch::backend_xnnpack executorch::threadpool)
