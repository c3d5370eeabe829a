// A host in C, as JNI and Swift are.
#include <etbridge/kernels.h>
#include <stdio.h>

int main(void) { printf("error %d\n", etbridge_replace_kernels()); }
