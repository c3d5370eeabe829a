cmake_minimum_required(VERSION 3.24)
project(etbridge VERSION 0.1.0 LANGUAGES CXX)

set_property(GLOBAL PROPERTY _ETBRIDGE_INCLUDE_DIR "${PROJECT_SOURCE_DIR}/include")
include(cmake/etbridge-operators.cmake)
_etbridge_operators_in("${PROJECT_SOURCE_DIR}/src/executorch/operators/" built_in)
set_property(GLOBAL PROPERTY _ETBRIDGE_BUILT_IN_OPERATORS ${built_in})

# It only turns a panic into an error, and is larger than most selections of operators.
set(ETBRIDGE_STD "" CACHE STRING
    "Link Rust's standard library: ON, OFF, or empty for on unless operators were selected")
set(features executorch)
set(profile "")
_etbridge_is_bare_metal(bare_metal)
if(NOT bare_metal AND (ETBRIDGE_STD OR "${ETBRIDGE_STD}${ETBRIDGE_OPERATORS}${ETBRIDGE_MODELS}" STREQUAL ""))
  list(APPEND features std)
else()
  set(profile "--config=profile.release.panic='abort'")
endif()
include(cmake/etbridge-families.cmake)
_etbridge_choose_families(families)
list(APPEND features ${families})
list(JOIN features "," features)

etbridge_add_operators(
  etbridge_kernels
  MANIFEST Cargo.toml
  CARGO_ARGS --locked ${profile} --no-default-features --features ${features} -- --cfg etbridge_standalone)
add_library(etbridge::kernels ALIAS etbridge_kernels)

include(cmake/etbridge-models.cmake)
set(built "")
foreach(family IN LISTS families)
  _etbridge_operators_in("${PROJECT_SOURCE_DIR}/src/executorch/operators/${family}" names)
  list(APPEND built ${names})
endforeach()
_etbridge_describe_models("${built}")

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
