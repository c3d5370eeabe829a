# Builds the archive for ExecuTorch's Apple frameworks, which have no CMake package and lack some
# headers. Those of the wheel of the same version serve on any platform. Configure etbridge with
#
#   -DCMAKE_PROJECT_etbridge_INCLUDE=<this file> -DEXECUTORCH_DIR=<the wheel's folder executorch>

set(EXECUTORCH_DIR "" CACHE PATH "The folder executorch of ExecuTorch's wheel")
if(NOT EXISTS "${EXECUTORCH_DIR}/include/executorch/runtime")
  message(FATAL_ERROR "EXECUTORCH_DIR must be the folder executorch of ExecuTorch's wheel, but "
                      "\"${EXECUTORCH_DIR}\" has no include/executorch/runtime.")
endif()

# The app links the frameworks, so this has no library. They have a thread pool and no event tracer.
add_library(executorch::runtime INTERFACE IMPORTED GLOBAL)
target_include_directories(
  executorch::runtime INTERFACE "${EXECUTORCH_DIR}/include"
                                "${EXECUTORCH_DIR}/include/executorch/runtime/core/portable_type/c10")
target_compile_definitions(executorch::runtime INTERFACE C10_USING_CUSTOM_GENERATED_MACROS ET_USE_THREADPOOL)
