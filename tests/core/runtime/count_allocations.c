/* Stands in front of glibc's allocator, for every library and thread of the test program. */
#include <stdatomic.h>
#include <stddef.h>

#include "tenon/abi/function.h"

static _Atomic int64_t allocations;

int64_t count_allocations(void) { return allocations; }

#ifdef TENON_SANITIZED /* The sanitizer's allocator has taken glibc's place. */
#include <sanitizer/allocator_interface.h>

static void count(const volatile void* memory, size_t bytes) {
  (void)memory, (void)bytes, ++allocations;
}
static void ignore(const volatile void* memory) { (void)memory; }

__attribute__((constructor)) static void install(void) {
  __sanitizer_install_malloc_and_free_hooks(count, ignore);
}
#else
void* glibc_malloc(size_t bytes) __asm__("__libc_malloc");
void* glibc_calloc(size_t count, size_t bytes) __asm__("__libc_calloc");
void* glibc_realloc(void* memory, size_t bytes) __asm__("__libc_realloc");
void* glibc_memalign(size_t alignment, size_t bytes) __asm__("__libc_memalign");

TENON_EXPORT void* malloc(size_t bytes) {
  ++allocations;
  return glibc_malloc(bytes);
}

TENON_EXPORT void* calloc(size_t count, size_t bytes) {
  ++allocations;
  return glibc_calloc(count, bytes);
}

TENON_EXPORT void* realloc(void* memory, size_t bytes) {
  ++allocations;
  return glibc_realloc(memory, bytes);
}

TENON_EXPORT void* aligned_alloc(size_t alignment, size_t bytes) {
  ++allocations;
  return glibc_memalign(alignment, bytes);
}
#endif
