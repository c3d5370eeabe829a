cmake_minimum_required(VERSION 3.28)
project(classifier CXX)

find_package(executorch REQUIRED)
if(NOT TARGET etbridge::kernels)
  add_subdirectory(../.. etbridge) # or FetchContent, or find_package(etbridge)
endif()

add_executable(classify main.cpp)
target_link_libraries(classify PRIVATE etbridge::kernels executorch::runtime)
target_link_options(classify PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--gc-sections>)
