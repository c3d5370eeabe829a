# The shared library behind etbridge.register_kernels(). The wheel has the crate in ./crate.
cmake_minimum_required(VERSION 3.28)
project(etbridge_python CXX)

find_package(executorch REQUIRED)
add_subdirectory(crate)

set(kernels etbridge::kernels)
if(USERS_MANIFEST)
  etbridge_add_operators(users_kernels MANIFEST "${USERS_MANIFEST}")
  set(kernels users_kernels)
endif()

add_library(etbridge_python MODULE registry.cpp)
set_target_properties(etbridge_python PROPERTIES PREFIX "" SUFFIX ".so")
target_compile_options(etbridge_python PRIVATE -Wall -Wextra)
target_link_libraries(etbridge_python PRIVATE ${kernels} executorch::runtime)
