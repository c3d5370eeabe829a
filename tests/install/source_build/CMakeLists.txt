# The wheel's runtime in the shape of a source build: a target of the project named executorch_core,
# beside a version.txt. ExecuTorch's sources are not in any package that the tests could fetch.
set(sdk "$ENV{EXECUTORCH_SDK}")
add_library(executorch_core INTERFACE)
target_include_directories(executorch_core INTERFACE "${sdk}/include"
                           "${sdk}/include/executorch/runtime/core/portable_type/c10")
# With no thread pool and no event tracer, which such a build may lack.
target_compile_definitions(executorch_core INTERFACE C10_USING_CUSTOM_GENERATED_MACROS)
target_link_libraries(executorch_core INTERFACE "${sdk}/lib/libexecutorch.so")
