# Puts etbridge into ExecuTorch's library for Android. Configure ExecuTorch with
#
#   -DCMAKE_PROJECT_executorch_jni_INCLUDE=<this file>
#
# and CMake reads this at the start of the folder that defines the target executorch_jni.

add_subdirectory("${CMAKE_CURRENT_LIST_DIR}/.." etbridge EXCLUDE_FROM_ALL)

add_library(etbridge_android OBJECT "${CMAKE_CURRENT_LIST_DIR}/android.cpp")
set_target_properties(etbridge_android PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(etbridge_android PUBLIC etbridge::kernels)

# A library has one JNI_OnLoad, so ours takes the name and calls ExecuTorch's.
set_property(SOURCE jni/jni_layer.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             JNI_OnLoad=etbridge_executorch_on_load)
cmake_language(DEFER CALL target_link_libraries executorch_jni etbridge_android)

# The timer has the stock kernels and the delegate that the library has.
add_executable(etbridge_time EXCLUDE_FROM_ALL "${CMAKE_CURRENT_LIST_DIR}/time.cpp")
target_link_libraries(etbridge_time PRIVATE etbridge::kernels executorch extension_module extension_tensor)
foreach(library optimized_native_cpu_ops_lib quantized_ops_lib xnnpack_backend)
  target_link_libraries(etbridge_time PRIVATE $<TARGET_NAME_IF_EXISTS:${library}>)
endforeach()
if(ANDROID)
  target_link_libraries(etbridge_time PRIVATE log)
endif()
