# Finds the ExecuTorch runtime that the user's project has.

# Sets `out_targets` to the runtime and its thread pool, the wheel's or a source build's, and
# `out_version` to its version, or to nothing where the runtime does not tell.
function(_etbridge_find_runtime out_targets out_version)
  set(oldest 1.5.1)
  if(NOT TARGET executorch::runtime AND NOT TARGET executorch_core)
    find_package(executorch REQUIRED GLOBAL)
    set_property(GLOBAL PROPERTY _ETBRIDGE_RUNTIME_VERSION "${executorch_VERSION}")
  endif()
  get_property(version GLOBAL PROPERTY _ETBRIDGE_RUNTIME_VERSION)
  if(executorch_VERSION)
    set(version "${executorch_VERSION}")
  endif()

  if(TARGET executorch::runtime)
    set(targets executorch::runtime)
  elseif(TARGET executorch_core)
    # With EXECUTORCH_BUILD_SHARED the registry is in one shared library, and linking the core too
    # would make a second. Once installed it has another name, and on Apple's systems goes unused.
    if(TARGET executorch_shared)
      set(targets executorch_shared)
    elseif(TARGET executorch-shared AND NOT APPLE)
      set(targets executorch-shared)
    else()
      set(targets executorch_core)
    endif()
    list(APPEND targets "$<TARGET_NAME_IF_EXISTS:extension_threadpool>")
    get_target_property(imported executorch_core IMPORTED)
    get_target_property(sources executorch_core SOURCE_DIR)
    if(NOT imported AND EXISTS "${sources}/version.txt")
      file(STRINGS "${sources}/version.txt" version LIMIT_COUNT 1)
    endif()
  elseif(version VERSION_GREATER_EQUAL oldest AND CMAKE_VERSION VERSION_LESS 3.28)
    message(FATAL_ERROR "ExecuTorch's wheel needs CMake 3.28 or later, but this is ${CMAKE_VERSION}.")
  else()
    message(FATAL_ERROR "etbridge needs ExecuTorch ${oldest} or later. The package in "
                        "${executorch_DIR} has no C++ runtime, like the wheels before that version.")
  endif()

  if(version AND version VERSION_LESS oldest)
    message(FATAL_ERROR "etbridge needs ExecuTorch ${oldest} or later, but found ${version}.")
  endif()
  set(${out_targets} ${targets} PARENT_SCOPE)
  set(${out_version} "${version}" PARENT_SCOPE)
endfunction()

# A source build keeps its registry's size to one target, as a macro or in a header that it writes.
# This appends them to the lists that `include_list` and `macro_list` name.
function(_etbridge_add_registry_size include_list macro_list)
  if(TARGET executorch::runtime)
    return()
  endif()
  set(own "$<FILTER:$<TARGET_PROPERTY:executorch_core,COMPILE_DEFINITIONS>,INCLUDE,^MAX_KERNEL_NUM=>")
  # An installed build no longer knows, so there the project gives the variable that sized it.
  set(given "$<$<BOOL:${MAX_KERNEL_NUM}>:MAX_KERNEL_NUM=${MAX_KERNEL_NUM}>")
  set(${macro_list} "${${macro_list}};$<IF:$<BOOL:${own}>,${own},${given}>" PARENT_SCOPE)
  set(${include_list} "${${include_list}};$<TARGET_PROPERTY:executorch_core,INCLUDE_DIRECTORIES>"
      PARENT_SCOPE)
endfunction()

# ExecuTorch has no stable ABI, so an installed archive serves only the version it was built for.
function(_etbridge_require_runtime_version built_for)
  _etbridge_find_runtime(runtime version)
  if(built_for AND version AND NOT version VERSION_EQUAL built_for)
    message(FATAL_ERROR "This etbridge was built for ExecuTorch ${built_for}, but the project has "
                        "${version}. Build and install it again with that one.")
  endif()
endfunction()
