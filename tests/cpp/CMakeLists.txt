# What the tests, the benchmark and the demo share.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(etbridge_support STATIC ${support_sources})
target_include_directories(etbridge_support PUBLIC .)
target_link_libraries(
  etbridge_support
  PUBLIC ${kernels} executorch::runtime executorch::threadpool executorch::kernels_optimized
         executorch::kernels_quantized executorch::backend_xnnpack)

option(ETBRIDGE_COUNT_ALLOCATIONS "Count calls to malloc; sanitizers need this off" ON)

find_package(Threads REQUIRED)
file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(etbridge_tests runner/main.cpp runner/checks.cpp runner/malformed.cpp ${test_sources})
if(ETBRIDGE_COUNT_ALLOCATIONS)
  target_sources(etbridge_tests PRIVATE runner/counting_malloc.cpp)
endif()
target_link_libraries(etbridge_tests PRIVATE etbridge_support Threads::Threads)
target_compile_definitions(etbridge_tests PRIVATE ETBRIDGE_ROOT="${ETBRIDGE_ROOT}")
# The tests spend their time in libraries, so optimising them would only slow the build.
target_compile_options(etbridge_tests PRIVATE -O0)

add_executable(etbridge_nested EXCLUDE_FROM_ALL nested/main.cpp)
target_link_libraries(etbridge_nested PRIVATE ${kernels} executorch::threadpool)

add_subdirectory(large)
