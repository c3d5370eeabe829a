# The build step of `etbridge_add_operators`, which sets the variables that this reads.
cmake_minimum_required(VERSION 3.24)

# These reach all the C++ in the archive, cxx's own too. The project's warnings are for its own code,
# cargo cannot bundle C++ that is built for LTO, and the adapter relies on inlining.
list(FILTER flags EXCLUDE REGEX "^(SHELL:)?(-W[^ap]|-W[ap][^,]|-flto|-O[0g]$|$)")
list(TRANSFORM flags REPLACE "[ '\"\\]" "\\\\\\0" REGEX "^-")
list(TRANSFORM flags REPLACE "^SHELL:" "")
list(JOIN flags " " flags)

# These are for the adapter alone.
list(TRANSFORM includes PREPEND -isystem)
list(TRANSFORM macros PREPEND -D)
string(JOIN "\t" adapter_flags ${includes} ${macros})

# Held until the archive is copied: another build that shares the folder may make one of its name.
file(LOCK "${ETBRIDGE_CARGO_TARGET_DIR}" DIRECTORY)
cmake_path(GET manifest PARENT_PATH crate)
execute_process(
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=CXXFLAGS ${environment}
          CC_SHELL_ESCAPED_FLAGS=1 "CXXFLAGS_${triple}=${flags}" "ETBRIDGE_CXXFLAGS=${adapter_flags}"
          "${ETBRIDGE_CARGO}" rustc --release --lib --crate-type staticlib --target ${triple}
          --target-dir "${ETBRIDGE_CARGO_TARGET_DIR}" ${arguments}
  WORKING_DIRECTORY "${crate}" COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE "${ETBRIDGE_CARGO_TARGET_DIR}/${triple}/release/lib${library}.a" "${archive}"
     ONLY_IF_DIFFERENT)
