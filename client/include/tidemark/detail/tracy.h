/* What Tracy's macros for C and for C++ share. */
#ifndef TIDEMARK_DETAIL_TRACY_H
#define TIDEMARK_DETAIL_TRACY_H

#include "../tidemark.h"

#ifndef TracyFunction
#define TracyFunction __FUNCTION__
#endif
#ifndef TracyFile
#define TracyFile __FILE__
#endif
#ifndef TracyLine
#define TracyLine __LINE__
#endif
#ifndef TRACY_CALLSTACK
#define TRACY_CALLSTACK 0
#endif
#define TracyConcat(a, b) TracyConcatIndirect(a, b)
#define TracyConcatIndirect(a, b) a##b

/* With no profiler at all, arguments may name what is declared only under TRACY_ENABLE. */
#if defined(TIDEMARK_ENABLE) || defined(TRACY_ENABLE)
#define TIDEMARK_TRACY_ON_
#define TIDEMARK_TRACY_(...) __VA_ARGS__
#else
#define TIDEMARK_TRACY_(...) ((void)0)
#endif

/* Tidemark records with or without a viewer. */
#ifdef TIDEMARK_ENABLE
#define TIDEMARK_TRACY_RECORDS_ 1
#else
#define TIDEMARK_TRACY_RECORDS_ 0
#endif

/* The arguments count as used, but are not evaluated. Neither function is ever called. */
#define TIDEMARK_TRACY_IGNORE_(...) \
    TIDEMARK_TRACY_(((void)(0 && tidemark_tracy_ignore(0, __VA_ARGS__))))
#ifdef __cplusplus
extern "C++" {
template <class... Arguments>
bool tidemark_tracy_ignore(const Arguments&... /*arguments*/) {
    return false;
}
}
#else
int tidemark_tracy_ignore(int first, ...);
#endif

/* Programs pass Tracy whatever free() was given, and in a named pool null would be a block. */
#define TIDEMARK_TRACY_UNLESS_NULL_(ptr, record)                    \
    TIDEMARK_TRACY_(__extension__({                                 \
        const uint64_t tidemarkBlock = TIDEMARK_AS_(uint64_t, ptr); \
        if (tidemarkBlock != 0) (record);                           \
    }))
#define TIDEMARK_TRACY_ALLOC_IN_(ptr, size, pool) \
    TIDEMARK_TRACY_UNLESS_NULL_(ptr, TIDEMARK_ALLOC_IN(pool, tidemarkBlock, size))
#define TIDEMARK_TRACY_FREE_IN_(ptr, pool) \
    TIDEMARK_TRACY_UNLESS_NULL_(ptr, TIDEMARK_FREE_IN(pool, tidemarkBlock))

#define TIDEMARK_TRACY_MESSAGE_(text, size) \
    TIDEMARK_TRACY_(                        \
        TIDEMARK_CALL_(tidemark_mark(tidemark_tracy_text(text, TIDEMARK_AS_(size_t, size)))))

TIDEMARK_INLINE_ struct tidemark_text tidemark_tracy_text(const char* text, size_t size) {
    struct tidemark_text view;
    view.data = text;
    view.size = text ? size : 0;
    return view;
}

/* A capture has one series of steps, so the frames of other series end with a mark. */
TIDEMARK_INLINE_ void tidemark_tracy_end_frame(const char* series) {
    if (series)
        TIDEMARK_MARK(series);
    else
        TIDEMARK_STEP();
}

/* Tracy knows a fiber by the address of its name. */
TIDEMARK_INLINE_ void tidemark_tracy_enter_fiber(const char* name) {
    TIDEMARK_FIBER_ENTER_NAMED(name, name);
}

#endif
