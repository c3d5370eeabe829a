# A library that run.py loads, so that PyTorch can be timed in the same process.
file(GLOB family_sources CONFIGURE_DEPENDS *.cpp)
add_library(etbridge_bench MODULE driver/driver.cpp driver/xnnpack.cpp ${family_sources})
target_link_libraries(etbridge_bench PRIVATE etbridge_support)
# These files only set cases up.
set_source_files_properties(${family_sources} driver/xnnpack.cpp PROPERTIES COMPILE_OPTIONS -O0)
