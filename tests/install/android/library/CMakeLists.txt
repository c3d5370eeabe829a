project(executorch_jni)

add_library(executorch_jni SHARED jni/jni_layer.cpp)
target_compile_features(executorch_jni PRIVATE cxx_std_17)
file(CONFIGURE OUTPUT exports.txt CONTENT "{ global: JNI_OnLoad; local: *; };")
target_link_options(executorch_jni PRIVATE "LINKER:--version-script,${CMAKE_CURRENT_BINARY_DIR}/exports.txt")
target_link_libraries(executorch_jni executorch)
