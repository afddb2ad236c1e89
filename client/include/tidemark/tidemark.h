/* Tidemark's macros for C99 and C++. No start-up call is needed.
 *
 * Without TIDEMARK_ENABLE they compile to nothing: their arguments are not evaluated, and there is
 * nothing to link. Names and labels are copied during the call, so they may be made at run time.
 * In C++, <tidemark/tidemark.hpp> adds scopes, and lets them be std::string or std::string_view.
 */
#ifndef TIDEMARK_TIDEMARK_H
#define TIDEMARK_TIDEMARK_H

#include <stddef.h>
#include <stdint.h>

/* Record an allocation after it is made, and a free before it is made. A null pointer is ignored
 * in the default pool. In a named pool, address 0 is a block, and `ptr` may be an integer. */
#define TIDEMARK_ALLOC(ptr, size) TIDEMARK_CALL_(tidemark_alloc(TIDEMARK_AS_(uint64_t, ptr), size))
#define TIDEMARK_FREE(ptr) TIDEMARK_CALL_(tidemark_free(TIDEMARK_AS_(uint64_t, ptr)))
#define TIDEMARK_ALLOC_IN(pool, ptr, size) TIDEMARK_ALLOC_LABELED(pool, ptr, size, TIDEMARK_NONE_)
#define TIDEMARK_FREE_IN(pool, ptr) \
    TIDEMARK_CALL_(tidemark_free_in(tidemark_text_of(pool), TIDEMARK_AS_(uint64_t, ptr)))
#define TIDEMARK_FREE_LABELED(pool, ptr, label)                                               \
    TIDEMARK_CALL_(tidemark_free_labeled(tidemark_text_of(pool), TIDEMARK_AS_(uint64_t, ptr), \
                                         tidemark_text_of(label)))
#define TIDEMARK_ALLOC_LABELED(pool, ptr, size, label)                                          \
    TIDEMARK_CALL_(tidemark_alloc_in(tidemark_text_of(pool), TIDEMARK_AS_(uint64_t, ptr), size, \
                                     tidemark_text_of(label)))

/* Frees every live block of a pool, as when an arena is reset. */
#define TIDEMARK_FREE_ALL(pool) TIDEMARK_CALL_(tidemark_free_all(tidemark_text_of(pool)))

/* For a pool that knows only sizes. Its usage stops at zero. */
#define TIDEMARK_ALLOC_SIZE(pool, size) TIDEMARK_ALLOC_SIZE_LABELED(pool, size, TIDEMARK_NONE_)
#define TIDEMARK_FREE_SIZE(pool, size) TIDEMARK_FREE_SIZE_LABELED(pool, size, TIDEMARK_NONE_)
#define TIDEMARK_ALLOC_SIZE_LABELED(pool, size, label) \
    TIDEMARK_CALL_(tidemark_alloc_size(tidemark_text_of(pool), size, tidemark_text_of(label)))
#define TIDEMARK_FREE_SIZE_LABELED(pool, size, label) \
    TIDEMARK_CALL_(tidemark_free_size(tidemark_text_of(pool), size, tidemark_text_of(label)))

/* An allocation that failed. */
#define TIDEMARK_OUT_OF_MEMORY(pool, size) \
    TIDEMARK_CALL_(tidemark_out_of_memory(tidemark_text_of(pool), size, 0, 0))

/* What a caching allocator keeps, used or not. Without this it is inferred from the parent. */
#define TIDEMARK_RESERVED(pool, bytes) \
    TIDEMARK_CALL_(tidemark_reserved(tidemark_text_of(pool), bytes))

/* Gives the live block that holds `ptr` to another owner from now on. */
#define TIDEMARK_SET_OWNER(pool, ptr, owner)                                               \
    TIDEMARK_CALL_(tidemark_set_owner(tidemark_text_of(pool), TIDEMARK_AS_(uint64_t, ptr), \
                                      tidemark_text_of(owner)))

/* Makes a call like realloc, records it in the right order, and gives its result:
 *
 *     char* grown = TIDEMARK_RESIZE(text, size, 2 * size, realloc(text, 2 * size));
 *
 * A null `ptr` is no block. A null result is a failure, or a free if `newSize` is 0. A failure,
 * an exception, and the same address and size record nothing. `pool` is evaluated for each event.
 * Without TIDEMARK_ENABLE, the call alone is left. */
#define TIDEMARK_RESIZE(ptr, oldSize, newSize, ...) \
    TIDEMARK_RESIZE_IN(TIDEMARK_NONE_, ptr, oldSize, newSize, __VA_ARGS__)
#define TIDEMARK_RESIZE_IN(pool, ptr, oldSize, newSize, ...) \
    TIDEMARK_RESIZE_(pool, ptr, oldSize, newSize, (__VA_ARGS__))

/* Blocks known by a number or a handle, such as textures. Each pool has ids of its own, and 0 is
 * one of them. `pool` is evaluated twice. */
#define TIDEMARK_ALLOC_ID(pool, id, size) TIDEMARK_ALLOC_ID_LABELED(pool, id, size, TIDEMARK_NONE_)
#define TIDEMARK_ALLOC_ID_LABELED(pool, id, size, label) \
    TIDEMARK_ALLOC_LABELED(pool, TIDEMARK_ID_(pool, id), size, label)
#define TIDEMARK_FREE_ID(pool, id) TIDEMARK_FREE_IN(pool, TIDEMARK_ID_(pool, id))
#define TIDEMARK_ACCESS_ID(pool, id) TIDEMARK_ACCESS(pool, TIDEMARK_ID_(pool, id))

/* A use of the block that holds `ptr`. */
#define TIDEMARK_ACCESS(pool, ptr) \
    TIDEMARK_CALL_(tidemark_access(tidemark_text_of(pool), TIDEMARK_AS_(uint64_t, ptr)))

/* Describes a pool, before its first block. `device` matters for device and managed memory.
 * `parent` names the pool that its memory is carved from; with NULL it is inferred. */
#define TIDEMARK_POOL(name, kind, device, parent) \
    TIDEMARK_CALL_(tidemark_pool(tidemark_text_of(name), kind, device, tidemark_text_of(parent)))

/* Scopes, for where C++'s TIDEMARK_ZONE and TIDEMARK_OWNER do not fit. They nest on each thread
 * or fiber. */
#define TIDEMARK_ZONE_BEGIN(name) TIDEMARK_CALL_(tidemark_zone_begin(tidemark_text_of(name)))
#define TIDEMARK_ZONE_END() TIDEMARK_CALL_(tidemark_zone_end())
#define TIDEMARK_OWNER_BEGIN(name) TIDEMARK_CALL_(tidemark_owner_begin(tidemark_text_of(name)))
#define TIDEMARK_OWNER_END() TIDEMARK_CALL_(tidemark_owner_end())

/* Gives a fiber its own zones and owners. Say ENTER whenever a thread starts or resumes one, and
 * LEAVE when it goes back to its own code. `fiber` is any pointer or integer that tells it from the
 * other live fibers. END ends the scopes that a fiber has left open, so that its id can be reused.
 * Under `tidemark run`, fibers that switch with swapcontext need none of these. */
#define TIDEMARK_FIBER_ENTER(fiber) TIDEMARK_FIBER_ENTER_NAMED(fiber, TIDEMARK_NONE_)
#define TIDEMARK_FIBER_ENTER_NAMED(fiber, name) \
    TIDEMARK_CALL_(tidemark_fiber_enter(TIDEMARK_AS_(uint64_t, fiber), tidemark_text_of(name)))
#define TIDEMARK_FIBER_LEAVE() TIDEMARK_CALL_(tidemark_fiber_leave())
#define TIDEMARK_FIBER_END(fiber) TIDEMARK_CALL_(tidemark_fiber_end(TIDEMARK_AS_(uint64_t, fiber)))

/* A zone that the caller has timed: it has just ended, or lies between two TIDEMARK_NOW(). */
#define TIDEMARK_ZONE_DURATION(name, nanoseconds) \
    TIDEMARK_CALL_(tidemark_zone_duration(tidemark_text_of(name), nanoseconds))
#define TIDEMARK_ZONE_SPAN(name, start, end) \
    TIDEMARK_CALL_(tidemark_zone_span(tidemark_text_of(name), start, end))
/* A value measured in the thread's innermost zone, such as the rows that it read. */
#define TIDEMARK_ZONE_METRIC(name, value) \
    TIDEMARK_CALL_(tidemark_zone_metric(tidemark_text_of(name), TIDEMARK_AS_(double, value)))

/* The end of one frame, request or training step. */
#define TIDEMARK_STEP() TIDEMARK_CALL_(tidemark_step())
#define TIDEMARK_MARK(text) TIDEMARK_CALL_(tidemark_mark(tidemark_text_of(text)))
#define TIDEMARK_COUNTER(name, value) \
    TIDEMARK_CALL_(tidemark_counter(tidemark_text_of(name), TIDEMARK_AS_(double, value)))
#define TIDEMARK_COUNTER_ADD(name, amount) \
    TIDEMARK_CALL_(tidemark_counter_add(tidemark_text_of(name), TIDEMARK_AS_(double, amount)))
/* Without this, a thread goes by its name in the system. */
#define TIDEMARK_THREAD_NAME(name) TIDEMARK_CALL_(tidemark_thread_name(tidemark_text_of(name)))

/* Finished GPU work, from any API and any thread, in any order. Times are nanoseconds on
 * CLOCK_MONOTONIC, which TIDEMARK_NOW() reads. `stream` is a number or a handle. */
#define TIDEMARK_KERNEL(device, stream, name, start, end)                                          \
    TIDEMARK_CALL_(tidemark_kernel(device, TIDEMARK_AS_(uint64_t, stream), tidemark_text_of(name), \
                                   start, end))
#define TIDEMARK_COPY(device, stream, name, start, end, bytes)                                   \
    TIDEMARK_CALL_(tidemark_copy(device, TIDEMARK_AS_(uint64_t, stream), tidemark_text_of(name), \
                                 start, end, bytes))

enum tidemark_pool_kind {
    TIDEMARK_POOL_HOST,
    TIDEMARK_POOL_PINNED,
    TIDEMARK_POOL_DEVICE,
    TIDEMARK_POOL_MANAGED
};

/* ---- What the macros are made of ---- */

#ifdef TIDEMARK_ENABLE
/* The empty statement after the call keeps it from becoming a jump, which would drop the caller
 * from the stack. */
#define TIDEMARK_CALL_(call)  \
    __extension__({           \
        call;                 \
        __asm__ volatile(""); \
    })
#define TIDEMARK_NOW() tidemark_now()
/* It begins before the call: once the block has moved, another thread may be given its address.
 * The assembly hides where the old address came from, or GCC would warn of a use after free. */
#define TIDEMARK_RESIZE_(pool, ptr, oldSize, newSize, call)                          \
    __extension__({                                                                  \
        uint64_t tidemarkOld = TIDEMARK_AS_(uint64_t, ptr);                          \
        const uint64_t tidemarkOldSize = (oldSize);                                  \
        const uint64_t tidemarkNewSize = (newSize);                                  \
        __typeof__(call) tidemarkNew;                                                \
        int tidemarkOutcome;                                                         \
        __asm__ volatile("" : "+r"(tidemarkOld));                                    \
        if (tidemarkOld) tidemark_resize_begin(tidemark_text_of(pool), tidemarkOld); \
        TIDEMARK_TRY_(tidemarkNew = (call), TIDEMARK_RESIZE_END_(pool, 1))           \
        tidemarkOutcome = !tidemarkNew && tidemarkNewSize != 0;                      \
        if (tidemarkNew && TIDEMARK_AS_(uint64_t, tidemarkNew) == tidemarkOld)       \
            tidemarkOutcome = tidemarkNewSize == tidemarkOldSize ? 1 : 2;            \
        TIDEMARK_RESIZE_END_(pool, tidemarkOutcome);                                 \
        if (tidemarkNew && tidemarkOutcome != 1)                                     \
            TIDEMARK_ALLOC_IN(pool, tidemarkNew, tidemarkNewSize);                   \
        tidemarkNew;                                                                 \
    })
#define TIDEMARK_RESIZE_END_(pool, outcome) \
    (tidemarkOld ? tidemark_resize_end(tidemark_text_of(pool), outcome) : (void)0)
#else
/* Arguments are still checked, and count as used. */
#define TIDEMARK_CALL_(call) ((void)(0 ? (call) : (void)0))
#define TIDEMARK_NOW() TIDEMARK_AS_(int64_t, 0)
#define TIDEMARK_RESIZE_(pool, ptr, oldSize, newSize, call) \
    (TIDEMARK_ALLOC_IN(pool, ptr, oldSize), TIDEMARK_ALLOC(0, newSize), call)
#endif

#ifdef __cpp_exceptions
#define TIDEMARK_TRY_(action, undo) \
    try {                           \
        action;                     \
    } catch (...) {                 \
        undo;                       \
        throw;                      \
    }
#else
#define TIDEMARK_TRY_(action, undo) action;
#endif

#ifdef __cplusplus
#define TIDEMARK_AS_(type, value) (type(value))
#define TIDEMARK_NONE_ static_cast<const char*>(__null)
#else
#define TIDEMARK_AS_(type, value) ((type)(value))
#define TIDEMARK_NONE_ ((const char*)0)
#endif

/* Never a symbol of its own, and unlike a static function it may be used in an inline one. */
#define TIDEMARK_INLINE_ extern __inline__ __attribute__((always_inline, gnu_inline))

struct tidemark_text {
    const char* data;
    size_t size;
};

TIDEMARK_INLINE_ struct tidemark_text tidemark_text_of(const char* text) {
    struct tidemark_text view;
    view.data = text;
    view.size = text ? __builtin_strlen(text) : 0;
    return view;
}

/* Pools nest by address, so each pool's ids are moved to a range of its own, far above any memory.
 * The name picks one of 2^30 ranges. An id's low 32 bits stay as they are. */
#define TIDEMARK_ID_(pool, id) \
    (tidemark_first_id_of(tidemark_text_of(pool)) + TIDEMARK_AS_(uint64_t, id))

TIDEMARK_INLINE_ uint64_t tidemark_first_id_of(struct tidemark_text pool) {
    uint64_t hash = 0;
    size_t at;
    for (at = 0; at < pool.size; ++at)
        hash = (hash ^ (hash >> 32) ^ TIDEMARK_AS_(uint8_t, pool.data[at])) *
               UINT64_C(0x9e3779b97f4a7c15);
    return (UINT64_C(1) << 62) | (hash >> 34 << 32);
}

/* An address is passed as an integer so that the compiler sees no read of the block. */
#define TIDEMARK_API_ __attribute__((visibility("default"), nothrow))

#ifdef __cplusplus
extern "C" {
#endif

TIDEMARK_API_ void tidemark_alloc(uint64_t address, uint64_t size);
TIDEMARK_API_ void tidemark_free(uint64_t address);
TIDEMARK_API_ void tidemark_alloc_in(struct tidemark_text pool, uint64_t address, uint64_t size,
                                     struct tidemark_text label);
TIDEMARK_API_ void tidemark_free_in(struct tidemark_text pool, uint64_t address);
TIDEMARK_API_ void tidemark_free_labeled(struct tidemark_text pool, uint64_t address,
                                         struct tidemark_text label);
TIDEMARK_API_ void tidemark_free_all(struct tidemark_text pool);
TIDEMARK_API_ void tidemark_alloc_size(struct tidemark_text pool, uint64_t size,
                                       struct tidemark_text label);
TIDEMARK_API_ void tidemark_free_size(struct tidemark_text pool, uint64_t size,
                                      struct tidemark_text label);
TIDEMARK_API_ void tidemark_resize_begin(struct tidemark_text pool, uint64_t address);
/* The outcome is 0 if the block has moved or gone, 1 if nothing changed, and 2 if its size did. */
TIDEMARK_API_ void tidemark_resize_end(struct tidemark_text pool, int outcome);
TIDEMARK_API_ void tidemark_out_of_memory(struct tidemark_text pool, uint64_t size,
                                          uint64_t deviceFree, uint64_t deviceTotal);
TIDEMARK_API_ void tidemark_reserved(struct tidemark_text pool, uint64_t bytes);
TIDEMARK_API_ void tidemark_set_owner(struct tidemark_text pool, uint64_t address,
                                      struct tidemark_text owner);
TIDEMARK_API_ void tidemark_access(struct tidemark_text pool, uint64_t address);
TIDEMARK_API_ void tidemark_pool(struct tidemark_text name, enum tidemark_pool_kind kind,
                                 int device, struct tidemark_text parent);
TIDEMARK_API_ void tidemark_zone_begin(struct tidemark_text name);
TIDEMARK_API_ void tidemark_zone_end(void);
TIDEMARK_API_ void tidemark_zone_duration(struct tidemark_text name, int64_t nanoseconds);
TIDEMARK_API_ void tidemark_zone_span(struct tidemark_text name, int64_t start, int64_t end);
TIDEMARK_API_ void tidemark_zone_metric(struct tidemark_text name, double value);
TIDEMARK_API_ void tidemark_owner_begin(struct tidemark_text name);
TIDEMARK_API_ void tidemark_owner_end(void);
TIDEMARK_API_ void tidemark_fiber_enter(uint64_t fiber, struct tidemark_text name);
TIDEMARK_API_ void tidemark_fiber_leave(void);
TIDEMARK_API_ void tidemark_fiber_end(uint64_t fiber);
TIDEMARK_API_ void tidemark_step(void);
TIDEMARK_API_ void tidemark_mark(struct tidemark_text text);
TIDEMARK_API_ void tidemark_counter(struct tidemark_text name, double value);
TIDEMARK_API_ void tidemark_counter_add(struct tidemark_text name, double amount);
TIDEMARK_API_ void tidemark_thread_name(struct tidemark_text name);
TIDEMARK_API_ void tidemark_kernel(int device, uint64_t stream, struct tidemark_text name,
                                   int64_t start, int64_t end);
TIDEMARK_API_ void tidemark_copy(int device, uint64_t stream, struct tidemark_text name,
                                 int64_t start, int64_t end, uint64_t bytes);
TIDEMARK_API_ int64_t tidemark_now(void);

#ifdef __cplusplus
}
#endif

#endif
