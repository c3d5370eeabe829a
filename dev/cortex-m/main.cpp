#include <etbridge/kernels.h>

int main() { return etbridge::replace_kernels().error != executorch::runtime::Error::Ok; }
