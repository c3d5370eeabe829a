// Puts a counter in front of glibc's allocator, which C++'s and Rust's both end in.
#include <cerrno>
#include <cstdlib>

#include "runner/test.h"

extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  support::count_allocation();
  return __libc_malloc(size);
}

void* calloc(size_t count, size_t size) noexcept {
  support::count_allocation();
  return __libc_calloc(count, size);
}

void* realloc(void* memory, size_t size) noexcept {
  support::count_allocation();
  return __libc_realloc(memory, size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  support::count_allocation();
  return __libc_memalign(alignment, size);
}

int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory ? 0 : ENOMEM;
}

}  // extern "C"

TEST(sees_allocations_made_in_other_libraries) {
  const size_t before = support::allocations();
  void* memory = executorch::runtime::pal_allocate(8);
  const size_t counted = support::allocations() - before;
  executorch::runtime::pal_free(memory);
  CHECK_EQ(counted, 1);
}
