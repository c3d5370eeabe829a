# One stripped program four times: with and without etbridge, with and without --gc-sections.
cmake_minimum_required(VERSION 3.28)
project(etbridge_size CXX)

add_compile_options(-fno-exceptions -fno-rtti)
add_link_options(-s)
find_package(executorch REQUIRED)
add_subdirectory(../.. etbridge)

foreach(linking plain collected)
  add_executable(${linking}_without main.cpp)
  target_link_libraries(${linking}_without PRIVATE executorch::runtime)
  add_executable(${linking}_with main.cpp)
  target_link_libraries(${linking}_with PRIVATE etbridge::kernels)
  target_compile_definitions(${linking}_with PRIVATE WITH_ETBRIDGE)
endforeach()
target_link_options(collected_without PRIVATE LINKER:--gc-sections)
target_link_options(collected_with PRIVATE LINKER:--gc-sections)

add_subdirectory(../../examples/classifier classifier)
