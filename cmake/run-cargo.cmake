# The build step of `etbridge_add_operators`, which sets the variables that this reads.
cmake_minimum_required(VERSION 3.24)

# Sets `result` to the environment variable that adds to the user's flags for rustc. Cargo takes
# those from only one of four places, the first that has any, so another would hide them or be hidden.
function(find_rustflags_variable result)
  foreach(variable CARGO_ENCODED_RUSTFLAGS RUSTFLAGS)
    if(DEFINED ENV{${variable}})
      set(${result} ${variable} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  # Only cargo can read its configuration. This package has a dependency if `[build]` is what counts.
  file(CONFIGURE OUTPUT "${folder}/probe/Cargo.toml" CONTENT [[
package = { name = "probe", edition = "2021" }
lib.path = "none.rs"
target.'cfg(etbridge_probe)'.dev-dependencies.probe.path = "."
[workspace]
]])
  string(REGEX MATCHALL "--offline|--config[;=][^;]*" options "${arguments}")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS CARGO_BUILD_RUSTFLAGS=--cfg=etbridge_probe
            "${ETBRIDGE_CARGO}" tree --quiet --prefix depth --target ${triple} ${options}
            --manifest-path "${folder}/probe/Cargo.toml"
    WORKING_DIRECTORY "${crate}" OUTPUT_VARIABLE tree COMMAND_ERROR_IS_FATAL ANY)
  set(section BUILD)
  if(NOT tree MATCHES "\n1")
    string(MAKE_C_IDENTIFIER "TARGET_${triple}" section)
    string(TOUPPER "${section}" section)
  endif()
  set(${result} CARGO_${section}_RUSTFLAGS PARENT_SCOPE)
endfunction()

# The tuning is for every crate, since a kernel is compiled in the crate that has its code.
find_rustflags_variable(variable)
set(separator " ")
if(variable STREQUAL "CARGO_ENCODED_RUSTFLAGS")
  string(ASCII 31 separator)
endif()
list(JOIN tuning "${separator}" tuning)
if(NOT "$ENV{${variable}}" STREQUAL "")
  string(APPEND tuning "${separator}$ENV{${variable}}")
endif()
set(ENV{${variable}} "${tuning}")

set(ENV{ETBRIDGE_OPERATORS} "${ETBRIDGE_OPERATORS}")
set(ENV{ETBRIDGE_SIMD} "${ETBRIDGE_SIMD}")
set(ENV{ETBRIDGE_MODELS} "${models}")
if(arguments MATCHES "--cfg;etbridge_standalone")
  set(ENV{ETBRIDGE_STANDALONE} 1)
endif()
# Cargo would miss a model that an older file has replaced.
set(times "")
foreach(model IN LISTS models)
  file(TIMESTAMP "${model}" time "%s.%f")
  list(APPEND times ${time})
endforeach()
set(ENV{ETBRIDGE_MODEL_TIMES} "${times}")

# These reach all the C++ in the archive, cxx's own too. The project's warnings are for its own code,
# cargo cannot bundle C++ that is built for LTO, and the adapter relies on inlining.
list(FILTER flags EXCLUDE REGEX "^(SHELL:)?(-W[^ap]|-W[ap][^,]|-flto|-O[0g]$|$)")
set(quoted "")
foreach(flag IN LISTS flags)
  if(flag MATCHES "^SHELL:(.*)")
    set(flag "${CMAKE_MATCH_1}")
  else()
    string(REGEX REPLACE "[ '\"\\]" "\\\\\\0" flag "${flag}")
  endif()
  string(APPEND quoted " ${flag}")
endforeach()

# These are for the adapter alone. A generator expression may have left an entry empty, and naming
# one of the compiler's own folders would upset their order.
list(REMOVE_ITEM includes "" ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(REMOVE_DUPLICATES includes)
list(REMOVE_ITEM macros "")
list(TRANSFORM includes PREPEND -isystem)
list(TRANSFORM macros PREPEND -D)
string(JOIN "\t" adapter_flags ${includes} ${macros})

# Held until the archive is copied: another build that shares the folder may make one of its name.
file(LOCK "${ETBRIDGE_CARGO_TARGET_DIR}" DIRECTORY)
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=CXXFLAGS ${environment}
          CC_SHELL_ESCAPED_FLAGS=1 "CXXFLAGS_${triple}=${quoted}" "ETBRIDGE_CXXFLAGS=${adapter_flags}"
          "${ETBRIDGE_CARGO}" rustc --release --lib --crate-type staticlib --target ${triple}
          --target-dir "${ETBRIDGE_CARGO_TARGET_DIR}" ${arguments}
  WORKING_DIRECTORY "${crate}" COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE "${ETBRIDGE_CARGO_TARGET_DIR}/${triple}/release/lib${library}.a" "${archive}"
     ONLY_IF_DIFFERENT)
