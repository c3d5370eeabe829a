# Builds a Rust crate, with the C++ adapter inside it, into one static library.

include("${CMAKE_CURRENT_LIST_DIR}/etbridge-runtime.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/etbridge-selection.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/etbridge-toolchain.cmake")

set(ETBRIDGE_CARGO_TARGET_DIR "${CMAKE_BINARY_DIR}/etbridge-cargo"
    CACHE PATH "Where cargo builds; several build trees can share it")
set(ETBRIDGE_CARGO_ARGS "" CACHE STRING "A list of more arguments for each cargo build")

# etbridge_add_operators(<target> MANIFEST <Cargo.toml> [CARGO_ARGS <argument>...])
#
# Defines <target>, to link in place of etbridge::kernels: the static library of a crate that calls
# `etbridge::export_operators!`.
function(etbridge_add_operators target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" MANIFEST CARGO_ARGS)
  if(NOT arg_MANIFEST OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "expected etbridge_add_operators(<target> MANIFEST <Cargo.toml> "
                        "[CARGO_ARGS <argument>...])")
  endif()
  _etbridge_require_cargo()
  cmake_path(ABSOLUTE_PATH arg_MANIFEST NORMALIZE OUTPUT_VARIABLE manifest)
  if(NOT EXISTS "${manifest}")
    message(FATAL_ERROR "expected a crate's manifest at ${manifest}, found no such file")
  endif()
  _etbridge_library_name("${manifest}" library)
  cmake_path(GET manifest PARENT_PATH crate)
  _etbridge_check_selection("${crate}" ETBRIDGE_OPERATORS)
  _etbridge_models(models)
  _etbridge_find_runtime(runtime version)
  _etbridge_rust_target(triple)
  _etbridge_tuning_flags(tuning)
  _etbridge_toolchain_flags(flags)
  _etbridge_toolchain_environment(environment)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}-cargo")
  set(archive "${CMAKE_CURRENT_BINARY_DIR}/lib${target}.a")

  # Never built: it only collects how this directory compiles code that uses the runtime.
  set(probe ${target}_flags)
  file(CONFIGURE OUTPUT "${folder}/empty.cpp" CONTENT "")
  add_library(${probe} OBJECT EXCLUDE_FROM_ALL "${folder}/empty.cpp")
  target_link_libraries(${probe} PRIVATE ${runtime})
  if(NOT TARGET executorch::runtime)
    # A shared runtime does not pass on the flags of the core that is in it.
    target_link_libraries(${probe} PRIVATE executorch_core)
  endif()
  list(APPEND flags "$<TARGET_PROPERTY:${probe},COMPILE_OPTIONS>")
  set(includes "$<TARGET_PROPERTY:${probe},INCLUDE_DIRECTORIES>")
  set(macros "$<TARGET_PROPERTY:${probe},COMPILE_DEFINITIONS>")
  _etbridge_add_registry_size(includes macros)

  # A microcontroller has little flash, and no vectors to unroll loops for.
  _etbridge_is_bare_metal(bare_metal)
  set(small "$<OR:$<CONFIG:MinSizeRel>,$<BOOL:${bare_metal}>>")
  set(arguments "$<${small}:--config=profile.release.opt-level='s'>" ${ETBRIDGE_CARGO_ARGS} ${arg_CARGO_ARGS})
  set(script "")
  foreach(name ETBRIDGE_CARGO ETBRIDGE_CARGO_TARGET_DIR ETBRIDGE_OPERATORS ETBRIDGE_SIMD models folder
               crate library triple arguments environment tuning flags includes macros archive
               CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    string(APPEND script "set(${name} [==[${${name}}]==])\n")
  endforeach()
  string(APPEND script "include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run-cargo.cmake]==])\n")
  file(GENERATE OUTPUT "${folder}/build$<CONFIG>.cmake" CONTENT "${script}"
       CONDITION "$<COMPILE_LANGUAGE:CXX>")

  # It always runs, since only cargo knows what is stale.
  add_custom_target(
    ${target}_cargo
    COMMAND "${CMAKE_COMMAND}" -P "${folder}/build$<CONFIG>.cmake"
    BYPRODUCTS "${archive}"
    COMMENT "Building ${target} with cargo"
    VERBATIM)
  if(TARGET executorch_core)
    # For the headers that its build writes.
    add_dependencies(${target}_cargo executorch_core)
  endif()
  _etbridge_import_archive(${target} "${archive}")
  add_dependencies(${target} ${target}_cargo)
endfunction()

# Sets `result` to the name of the library in `manifest`, which may be one of a workspace.
function(_etbridge_library_name manifest result)
  execute_process(
    COMMAND "${ETBRIDGE_CARGO}" metadata --no-deps --format-version 1 --manifest-path "${manifest}"
    OUTPUT_VARIABLE metadata COMMAND_ERROR_IS_FATAL ANY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manifest}")
  string(JSON count LENGTH "${metadata}" packages)
  foreach(index RANGE ${count})
    string(JSON path ERROR_VARIABLE past_the_end GET "${metadata}" packages ${index} manifest_path)
    if(path PATH_EQUAL manifest)
      # Cargo lists a package's library first.
      string(JSON kind GET "${metadata}" packages ${index} targets 0 kind 0)
      string(JSON name GET "${metadata}" packages ${index} targets 0 name)
      if(kind MATCHES "lib$")
        set(${result} ${name} PARENT_SCOPE)
        return()
      endif()
    endif()
  endforeach()
  message(FATAL_ERROR "${manifest} must be the manifest of a package with a library.")
endfunction()

# Defines `target` as the static library `archive`, with all that its users need.
function(_etbridge_import_archive target archive)
  _etbridge_find_runtime(runtime version)
  get_property(headers GLOBAL PROPERTY _ETBRIDGE_INCLUDE_DIR)
  add_library(${target} STATIC IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${archive}"
                                             IMPORTED_LINK_INTERFACE_LANGUAGES CXX)
  target_include_directories(${target} INTERFACE "${headers}")
  target_compile_features(${target} INTERFACE cxx_std_17)
  target_link_libraries(${target} INTERFACE ${runtime})
  if(NOT CMAKE_SYSTEM_NAME MATCHES "^Generic")
    find_package(Threads REQUIRED)
    target_link_libraries(${target} INTERFACE ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS})
  endif()
endfunction()
