cmake_minimum_required(VERSION 3.28)
project(etbridge_models CXX)

find_package(executorch REQUIRED)
add_subdirectory(../.. etbridge)

foreach(program run generate)
  add_executable(${program} ${program}.cpp)
  target_compile_options(${program} PRIVATE -Wall -Wextra)
  target_link_libraries(
    ${program} PRIVATE etbridge::kernels executorch::runtime executorch::kernels_optimized
                       executorch::backend_xnnpack executorch::threadpool)
endforeach()
