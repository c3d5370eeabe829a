// Puts our kernels in place of stock's when an app loads ExecuTorch's library. By then every static
// initialiser in it has run, and no model is loaded.

#include <etbridge/kernels.h>

#include <cstdint>

// As in <jni.h>.
struct _JavaVM;
constexpr int32_t kJniError = -1;

extern "C" {

// ExecuTorch's own JNI_OnLoad, by the name that android.cmake gives it.
int32_t etbridge_executorch_on_load(_JavaVM* vm, void* reserved);

__attribute__((visibility("default"))) int32_t JNI_OnLoad(_JavaVM* vm, void* reserved) {
  return etbridge_replace_kernels() == 0 ? etbridge_executorch_on_load(vm, reserved) : kJniError;
}
}
