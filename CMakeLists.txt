cmake_minimum_required(VERSION 3.24)
project(etbridge VERSION 0.1.0 LANGUAGES CXX)

include(cmake/etbridge-runtime.cmake)
include(cmake/etbridge-cargo.cmake)

set(features executorch std)
foreach(family cast pad reduce quantize linear)
  string(TOUPPER "ETBRIDGE_${family}" switch)
  option(${switch} "Build etbridge's ${family} operators" ON)
  if(${switch})
    list(APPEND features ${family})
  endif()
endforeach()
list(JOIN features "," features)

_etbridge_cargo_library(
  etbridge_kernels
  MANIFEST "${PROJECT_SOURCE_DIR}/Cargo.toml"
  LIBRARY etbridge
  INCLUDE "${PROJECT_SOURCE_DIR}/include"
  CARGO_ARGS --locked --no-default-features --features ${features}
  RUSTC_ARGS --cfg etbridge_standalone)
add_library(etbridge::kernels ALIAS etbridge_kernels)
