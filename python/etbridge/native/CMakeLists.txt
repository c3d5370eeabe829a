# The shared library behind etbridge.register_kernels(). The wheel has the crate in ./crate.
cmake_minimum_required(VERSION 3.28)
project(etbridge_python CXX)

find_package(executorch REQUIRED)
if(CMAKE_SKIP_RPATH)
  # ExecuTorch's package adds its own folder by hand.
  foreach(library executorch::runtime executorch::threadpool)
    get_target_property(options ${library} INTERFACE_LINK_OPTIONS)
    list(FILTER options EXCLUDE REGEX "-rpath,")
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_OPTIONS "${options}")
  endforeach()
endif()
set(CRATE crate CACHE STRING "The folder of etbridge's sources")
add_subdirectory("${CRATE}" crate)

set(kernels etbridge::kernels)
if(USERS_MANIFEST)
  etbridge_add_operators(users_kernels MANIFEST "${USERS_MANIFEST}")
  set(kernels users_kernels)
endif()

add_library(etbridge_python MODULE registry.cpp)
set_target_properties(etbridge_python PROPERTIES PREFIX "" SUFFIX ".so")
target_compile_options(etbridge_python PRIVATE -Wall -Wextra)
target_link_libraries(etbridge_python PRIVATE ${kernels} executorch::runtime)
