cmake_minimum_required(VERSION 3.28)
project(etbridge_models CXX)

find_package(executorch REQUIRED)
add_subdirectory(../.. etbridge)

add_executable(run run.cpp)
target_compile_options(run PRIVATE -Wall -Wextra)
target_link_libraries(
  run PRIVATE etbridge::kernels executorch::runtime executorch::kernels_optimized
              executorch::backend_xnnpack executorch::threadpool)
