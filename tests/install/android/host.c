#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = dlopen(argv[argc - 1], RTLD_NOW);
  if (!library) return puts(dlerror()), 1;
  int (*on_load)(void*, void*) = dlsym(library, "JNI_OnLoad");
  printf("%d kernels\n", on_load(NULL, NULL));
}
