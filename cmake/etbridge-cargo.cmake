# Builds a Rust crate, with the C++ adapter inside it, into one static library.

# Writes to `path`, a flag a line, how this project compiles code that uses `runtime`.
function(_etbridge_write_flags target runtime path)
  # Never built: it only collects the directory's and the runtime's usage requirements.
  set(probe ${target}_flags)
  file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/${probe}.cpp" CONTENT "")
  add_library(${probe} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/${probe}.cpp")
  target_link_libraries(${probe} PRIVATE ${runtime})

  set(lines "$<TARGET_PROPERTY:${probe},COMPILE_OPTIONS>")
  foreach(config IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER "${config}" upper)
    separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS_${upper}}")
    string(APPEND lines ";$<$<CONFIG:${config}>:${flags}>")
  endforeach()
  # The project's warnings are for its own code, and cargo cannot bundle C++ that is built for LTO.
  set(lines "$<JOIN:$<FILTER:${lines},EXCLUDE,^(-W|-flto|SHELL:)>,\n>\n")
  set(folders "$<TARGET_PROPERTY:${probe},INCLUDE_DIRECTORIES>")
  set(macros "$<TARGET_PROPERTY:${probe},COMPILE_DEFINITIONS>")
  string(APPEND lines "$<$<BOOL:${folders}>:-isystem$<JOIN:${folders},\n-isystem>>\n")
  string(APPEND lines "$<$<BOOL:${macros}>:-D$<JOIN:${macros},\n-D>>\n")
  file(GENERATE OUTPUT "${path}" CONTENT "${lines}" CONDITION "$<COMPILE_LANGUAGE:CXX>")
endfunction()

# Defines `target`, an imported static library that cargo builds from MANIFEST as LIBRARY.
function(_etbridge_cargo_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MANIFEST;LIBRARY;INCLUDE" "CARGO_ARGS;RUSTC_ARGS")
  _etbridge_find_runtime(runtime)
  find_program(ETBRIDGE_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  find_package(Threads REQUIRED)

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}-cargo")
  set(archive "${folder}/release/lib${arg_LIBRARY}.a")
  _etbridge_write_flags(${target} ${runtime} "${folder}/flags-$<CONFIG>.txt")
  string(REGEX REPLACE "(^| )(-W|-flto)[^ ]*" "" cxxflags "${CMAKE_CXX_FLAGS}")

  # It always runs, since only cargo knows what is stale.
  add_custom_target(
    ${target}_cargo
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS "CXX=${CMAKE_CXX_COMPILER}" "CXXFLAGS=${cxxflags}"
            "ETBRIDGE_FLAGS_FILE=${folder}/flags-$<CONFIG>.txt"
            "${ETBRIDGE_CARGO}" rustc --release --lib --crate-type staticlib
            --manifest-path "${arg_MANIFEST}" --target-dir "${folder}" ${arg_CARGO_ARGS}
            -- ${arg_RUSTC_ARGS}
    BYPRODUCTS "${archive}"
    COMMENT "Building ${target} with cargo"
    VERBATIM)

  add_library(${target} STATIC IMPORTED GLOBAL)
  add_dependencies(${target} ${target}_cargo)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${archive}"
                                             IMPORTED_LINK_INTERFACE_LANGUAGES CXX)
  target_include_directories(${target} INTERFACE "${arg_INCLUDE}")
  target_compile_features(${target} INTERFACE cxx_std_17)
  target_link_libraries(${target} INTERFACE ${runtime} Threads::Threads ${CMAKE_DL_LIBS})
endfunction()
