// TIDEMARK_REPLACE_NEW_DELETE("pool"); records every global new and delete of a program.
// Write it once, outside any namespace, in a source file of the executable.
#ifndef TIDEMARK_NEW_DELETE_HPP
#define TIDEMARK_NEW_DELETE_HPP

#include <tidemark/tidemark.h>

#include <cstddef>
#include <cstdlib>
#include <new>

// A name that was made at run time could call new.
#define TIDEMARK_REQUIRE_CONSTANT_NAME_(pool) \
    static_assert((pool)[0] != '\0', "the pool needs a name that is a constant")

#ifdef TIDEMARK_ENABLE

#define TIDEMARK_REPLACE_NEW_DELETE(pool)      \
    TIDEMARK_OPERATORS_(pool, new, delete)     \
    TIDEMARK_OPERATORS_(pool, new[], delete[]) \
    TIDEMARK_REQUIRE_CONSTANT_NAME_(pool)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations
#define TIDEMARK_OPERATORS_(pool, New, Delete)                                                   \
    TIDEMARK_NEW_(pool, New(std::size_t size), newOrThrow(size, {}))                             \
    TIDEMARK_NEW_(pool, New(std::size_t size, std::align_val_t alignment),                       \
                  newOrThrow(size, alignment))                                                   \
    TIDEMARK_NEW_(pool, New(std::size_t size, const std::nothrow_t&) noexcept,                   \
                  newOrNull(size, {}))                                                           \
    TIDEMARK_NEW_(                                                                               \
        pool, New(std::size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept, \
        newOrNull(size, alignment))                                                              \
    TIDEMARK_DELETE_(pool, Delete(void* block))                                                  \
    TIDEMARK_DELETE_(pool, Delete(void* block, std::size_t))                                     \
    TIDEMARK_DELETE_(pool, Delete(void* block, const std::nothrow_t&))                           \
    TIDEMARK_DELETE_(pool, Delete(void* block, std::align_val_t))                                \
    TIDEMARK_DELETE_(pool, Delete(void* block, std::size_t, std::align_val_t))                   \
    TIDEMARK_DELETE_(pool, Delete(void* block, std::align_val_t, const std::nothrow_t&))

// The operators record by themselves, so that no helper is on a block's stack. They are not
// inlined, or GCC would warn that a block from new reaches free().
#define TIDEMARK_NEW_(pool, signature, call)                        \
    [[gnu::noinline]] void* operator signature {                    \
        void* const block = ::tidemark::detail::call;               \
        if (block != nullptr) TIDEMARK_ALLOC_IN(pool, block, size); \
        return block;                                               \
    }

#define TIDEMARK_DELETE_(pool, signature)                    \
    [[gnu::noinline]] void operator signature noexcept {     \
        if (block != nullptr) TIDEMARK_FREE_IN(pool, block); \
        std::free(block);                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

namespace tidemark::detail {

inline void* systemAllocate(std::size_t size, std::size_t alignment) {
    if (size == 0) size = 1;                     // each new has an address of its own
    if (alignment <= alignof(std::max_align_t))  // malloc may align a smaller block less
        return std::malloc(size < alignment ? alignment : size);
    void* block = nullptr;
    return posix_memalign(&block, alignment, size) == 0 ? block : nullptr;
}

// Returns null once there is no new_handler left to make room.
inline void* tryNew(std::size_t size, std::align_val_t alignment) {
    for (;;) {
        if (void* const block = systemAllocate(size, static_cast<std::size_t>(alignment)))
            return block;
        const std::new_handler makeRoom = std::get_new_handler();
        if (makeRoom == nullptr) return nullptr;
        makeRoom();
    }
}

inline void* newOrThrow(std::size_t size, std::align_val_t alignment) {
    if (void* const block = tryNew(size, alignment)) return block;
#ifdef __cpp_exceptions
    throw std::bad_alloc();
#else
    std::abort();
#endif
}

inline void* newOrNull(std::size_t size, std::align_val_t alignment) noexcept {
#ifdef __cpp_exceptions
    try {
        return tryNew(size, alignment);
    } catch (...) {
        return nullptr;
    }
#else
    return tryNew(size, alignment);
#endif
}

}  // namespace tidemark::detail

#else

#define TIDEMARK_REPLACE_NEW_DELETE(pool) TIDEMARK_REQUIRE_CONSTANT_NAME_(pool)

#endif

#endif
