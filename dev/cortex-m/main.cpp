#include <etbridge/kernels.h>

int main() { return etbridge::register_kernels().error != executorch::runtime::Error::Ok; }
