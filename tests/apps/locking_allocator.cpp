// Replaces malloc, and records from under its lock, before main and in a forked child.
#include <sys/wait.h>
#include <tidemark/tidemark.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void* __libc_calloc(std::size_t count, std::size_t size);
extern "C" void __libc_free(void* block);

namespace {
std::mutex allocatorLock;
}

extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
    const std::scoped_lock lock(allocatorLock);
    void* const block = __libc_malloc(size);
    TIDEMARK_ALLOC(block, size);
    return block;
}

extern "C" [[gnu::visibility("default")]] void* calloc(std::size_t count,
                                                       std::size_t size) noexcept {
    const std::scoped_lock lock(allocatorLock);
    void* const block = __libc_calloc(count, size);
    TIDEMARK_ALLOC(block, count * size);
    return block;
}

extern "C" [[gnu::visibility("default")]] void free(void* block) noexcept {
    const std::scoped_lock lock(allocatorLock);
    TIDEMARK_FREE(block);
    __libc_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

int main() {
    const pid_t child = fork();
    for (int round = 0; round < 1'000'000; ++round) {
        int* volatile block = new int;
        delete block;
    }
    int status = 0;
    if (child != 0) std::printf("%d", waitpid(child, &status, 0));
    return status == 0 ? 0 : 1;
}
