# Operators written in Rust: the example, the mechanism, and what must not compile. A program can have
# only one archive, so these cannot join the tests of dev/CMakeLists.txt.
cmake_minimum_required(VERSION 3.28)
project(etbridge_operator_tests CXX)
enable_testing()

add_compile_options(-Wall -Wextra -fno-exceptions -fno-rtti)
find_package(executorch REQUIRED)
cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")

add_subdirectory("${root}/examples/operator" example)
add_test(NAME example COMMAND soft_cap "${root}/examples/operator/model.pte")
# What export_model.py prints, from PyTorch.
set_tests_properties(example PROPERTIES PASS_REGULAR_EXPRESSION "-29.918 0.000 9.645 26.338\n")

etbridge_add_operators(operators MANIFEST Cargo.toml CARGO_ARGS --locked)
set(harness runner/main runner/checks runner/counting_malloc support/call support/compare
            support/dtype support/observe support/tensor)
list(TRANSFORM harness REPLACE ".+" "${root}/tests/cpp/\\0.cpp")
add_executable(mechanism mechanism.cpp writing.cpp ${harness})
target_include_directories(mechanism PRIVATE "${root}/tests/cpp")
target_compile_options(mechanism PRIVATE -O0)
target_link_libraries(mechanism PRIVATE operators)
add_test(NAME mechanism COMMAND mechanism)

# Building `target` must give an error that matches `message`.
function(add_failing_build target message)
  add_test(NAME ${target} COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --target ${target})
  set_tests_properties(${target} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*${message}"
                                            ENVIRONMENT CARGO_TERM_COLOR=never)
endfunction()

function(rejected row message)
  etbridge_add_operators(${row} MANIFEST Cargo.toml CARGO_ARGS --locked -- --cfg "rejected=\"${row}\"")
  add_failing_build(${row}_cargo "${message}")
endfunction()

rejected(narrow_float "`f32` cannot be an argument of an ExecuTorch operator")
rejected(mutable_view "`&mut TensorView<'_>` cannot be an argument of an ExecuTorch operator")
rejected(list_of_ints "a `List` cannot hold `i64`")
rejected(returns_a_value "an ExecuTorch operator cannot return `i64`")
rejected(own_outcome "the trait bound `Mine: [a-z:]*Report` is not satisfied")
rejected(no_output "an operator needs a parameter of type `Output`")
rejected(output_first "an operator's `Output` parameters come last")
rejected(optional_output "only an input of an operator can be optional")
rejected(keeps_its_input "borrowed data escapes")
rejected(not_a_function "cannot be an ExecuTorch operator")
rejected(no_namespace "an operator's name reads `namespace::name.overload`")
rejected(odd_name "an operator's name has only letters")

# The assertions of cpp/scalar_type.cpp, given Rust's table with `pattern` replaced.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${root}/src/dtype/table.rs")
function(add_scalar_types target pattern replacement)
  file(READ "${root}/src/dtype/table.rs" table)
  string(REGEX MATCHALL "[A-Za-z0-9_]+ = [0-9]+, [0-9]+" rows "${table}")
  list(TRANSFORM rows REPLACE "(.+) = (.+)" "ROW(\\1, \\2)")
  list(TRANSFORM rows REPLACE "${pattern}" "${replacement}")
  list(JOIN rows "\n" rows)
  file(CONFIGURE OUTPUT ${target}/scalar_types.inc CONTENT "${rows}\n")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL "${root}/cpp/scalar_type.cpp")
  target_include_directories(${target} PRIVATE "${root}/include" "${PROJECT_BINARY_DIR}/${target}")
  target_link_libraries(${target} PRIVATE executorch::runtime)
endfunction()

add_scalar_types(same_table "ROW" "ROW")
add_dependencies(mechanism same_table)
add_scalar_types(another_value "Float, 6," "Float, 7,")
add_failing_build(another_value "ScalarType::Float has another value than in Rust")
add_scalar_types(another_size "Half, 5, 2" "Half, 5, 4")
add_failing_build(another_size "ScalarType::Half has another size than in Rust")
add_scalar_types(another_count "ROW.UInt64.*" "")
add_failing_build(another_count "ScalarType has another number of values than in Rust")
