cmake_minimum_required(VERSION 3.28)
project(soft_cap CXX)

find_package(executorch REQUIRED)
add_subdirectory(../.. etbridge) # or FetchContent, or find_package(etbridge)

etbridge_add_operators(my_ops MANIFEST Cargo.toml)

add_executable(soft_cap main.cpp)
target_link_libraries(soft_cap PRIVATE my_ops executorch::kernels_optimized)
