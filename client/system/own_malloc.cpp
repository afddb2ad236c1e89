// The linker sends the library's own malloc calls here, straight to glibc's allocator. Neither a
// malloc of the app's own, which may hold a lock, nor a capture should see them.
//
// aligned_alloc is left undefined, so that a use of it fails to link: sanitizers take over
// __libc_memalign but not __libc_free.
#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc and the linker choose these names
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* block, std::size_t size);
void __libc_free(void* block);

void* __wrap_malloc(std::size_t size) { return __libc_malloc(size); }
void* __wrap_calloc(std::size_t count, std::size_t size) { return __libc_calloc(count, size); }
void* __wrap_realloc(void* block, std::size_t size) { return __libc_realloc(block, size); }
void __wrap_free(void* block) { __libc_free(block); }
}
// NOLINTEND(bugprone-reserved-identifier)
