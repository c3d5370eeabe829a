# Two files have the clock, and one the peak. The others only set cases up.
add_compile_options(-O0)
set_source_files_properties(driver/driver.cpp cliffs/main.cpp PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(driver/products.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")

# A library that run.py loads, so that PyTorch can be timed in the same process.
file(GLOB family_sources CONFIGURE_DEPENDS *.cpp)
add_library(etbridge_bench MODULE driver/driver.cpp driver/products.cpp driver/xnnpack.cpp
                                  ${family_sources})
target_link_libraries(etbridge_bench PRIVATE etbridge_support)

add_executable(etbridge_cliffs EXCLUDE_FROM_ALL cliffs/main.cpp cliffs/calls.cpp)
target_link_libraries(etbridge_cliffs PRIVATE etbridge_support)
