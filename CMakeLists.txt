cmake_minimum_required(VERSION 3.24)
project(etbridge VERSION 0.1.0 LANGUAGES CXX)

set_property(GLOBAL PROPERTY _ETBRIDGE_INCLUDE_DIR "${PROJECT_SOURCE_DIR}/include")
include(cmake/etbridge-operators.cmake)

set(features executorch)
_etbridge_is_bare_metal(bare_metal)
if(NOT bare_metal)
  list(APPEND features std)
endif()
include(cmake/etbridge-families.cmake)
_etbridge_choose_families(families)
list(APPEND features ${families})
list(JOIN features "," features)

# The hot loops are unrolled by hand where that pays. The compiler's own unrolling adds to the size,
# and leaves more of a short row to scalar code.
set(tuning -Cllvm-args=-unroll-runtime=false -Cllvm-args=-force-vector-interleave=1)
# Skylake and its kin decode a loop anew each time if its branch ends at or crosses such a boundary.
_etbridge_rust_target(triple)
if(triple MATCHES "^x86_64")
  list(APPEND tuning -Cllvm-args=-x86-align-branch-boundary=32 -Cllvm-args=-x86-align-branch=fused+jcc)
endif()
etbridge_add_operators(
  etbridge_kernels
  MANIFEST Cargo.toml
  CARGO_ARGS --locked --no-default-features --features ${features} -- --cfg etbridge_standalone ${tuning})
add_library(etbridge::kernels ALIAS etbridge_kernels)

# Inside another project, the archive is built only for a target that links it.
if(PROJECT_IS_TOP_LEVEL)
  set_target_properties(etbridge_kernels_cargo PROPERTIES EXCLUDE_FROM_ALL OFF)

  include(GNUInstallDirs)
  include(CMakePackageConfigHelpers)
  set(package "${CMAKE_INSTALL_LIBDIR}/cmake/etbridge")
  _etbridge_find_runtime(runtime runtime_version)
  configure_package_config_file(
    cmake/etbridge-config.cmake.in package/etbridge-config.cmake
    INSTALL_DESTINATION "${package}"
    PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
  write_basic_package_version_file(package/etbridge-config-version.cmake
                                   COMPATIBILITY SameMinorVersion)

  install(FILES "$<TARGET_FILE:etbridge_kernels>" TYPE LIB RENAME libetbridge.a)
  install(DIRECTORY include/ TYPE INCLUDE)
  install(DIRECTORY cmake/ "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package}"
          FILES_MATCHING PATTERN "*.cmake")
endif()
