# Two files have the clock. The others only set cases up.
add_compile_options(-O0)
set_source_files_properties(driver/driver.cpp cliffs/main.cpp PROPERTIES COMPILE_OPTIONS -O3)

# A library that run.py loads, so that PyTorch can be timed in the same process.
file(GLOB family_sources CONFIGURE_DEPENDS *.cpp)
add_library(etbridge_bench MODULE driver/driver.cpp driver/xnnpack.cpp ${family_sources})
target_link_libraries(etbridge_bench PRIVATE etbridge_support)

# A program has one Rust archive, so a user's operator is timed in a library of its own.
etbridge_add_operators(bench_operator MANIFEST operator/Cargo.toml CARGO_ARGS --locked)
set(harness call compare dtype observe random tensor)
list(TRANSFORM harness REPLACE ".+" "${ETBRIDGE_ROOT}/tests/cpp/support/\\0.cpp")
add_library(etbridge_bench_yours MODULE driver/driver.cpp operator/cases.cpp ${harness})
target_include_directories(etbridge_bench_yours PRIVATE "${ETBRIDGE_ROOT}/tests/cpp")
target_link_libraries(etbridge_bench_yours PRIVATE bench_operator executorch::threadpool)
add_dependencies(etbridge_bench etbridge_bench_yours)

add_executable(etbridge_cliffs EXCLUDE_FROM_ALL cliffs/main.cpp cliffs/calls.cpp)
target_link_libraries(etbridge_cliffs PRIVATE etbridge_support)
