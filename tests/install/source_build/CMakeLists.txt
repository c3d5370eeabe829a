# The wheel's runtime in the shape of a source build: a target of the project named executorch_core,
# beside a version.txt. ExecuTorch's sources are not in any package that the tests could fetch.
set(sdk "$ENV{EXECUTORCH_SDK}")
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(executorch_core STATIC "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_include_directories(
  executorch_core PUBLIC "$<INSTALL_INTERFACE:include>" "$<BUILD_INTERFACE:${sdk}/include>"
                         "${sdk}/include/executorch/runtime/core/portable_type/c10" "$<0:nothing>")
# With no event tracer, which such a build may lack.
target_compile_definitions(executorch_core PUBLIC C10_USING_CUSTOM_GENERATED_MACROS "$<0:NOTHING>")
target_link_libraries(executorch_core PUBLIC "${sdk}/lib/libexecutorch.so")

# As a selective build does, this leaves no room in the registry, unless it is given a size.
file(CONFIGURE OUTPUT generated/executorch/runtime/kernel/selected_max_kernel_num.h
     CONTENT "#define EXECUTORCH_SELECTED_MAX_KERNEL_NUM 1\n")
target_include_directories(executorch_core PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
if(REGISTRY_SIZE)
  target_compile_definitions(executorch_core PRIVATE MAX_KERNEL_NUM=${REGISTRY_SIZE})
endif()

# The core then has a registry of its own, in which no host would look.
if(SHARED_RUNTIME)
  file(CONFIGURE OUTPUT registry.cpp CONTENT [[
#include <executorch/runtime/kernel/operator_registry.h>
namespace executorch::runtime {
Span<const Kernel> get_registered_kernels() { return {}; }
}]])
  target_sources(executorch_core PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/registry.cpp")
  target_compile_features(executorch_core PRIVATE cxx_std_17)
  add_library(executorch_shared INTERFACE)
  target_link_libraries(executorch_shared INTERFACE "$<COMPILE_ONLY:executorch_core>"
                                                    "${sdk}/lib/libexecutorch.so")
endif()

if(POOL)
  add_library(extension_threadpool INTERFACE)
  target_compile_definitions(extension_threadpool INTERFACE ET_USE_THREADPOOL)
  target_link_libraries(extension_threadpool INTERFACE "${sdk}/lib/libexecutorch_threadpool.so")
endif()
