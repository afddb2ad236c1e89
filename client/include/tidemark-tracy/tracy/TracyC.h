/* Tracy's macros for C99, recorded by Tidemark. See Tracy.hpp for the set-up.
 *
 * Those that end in a semicolon do so in Tracy too, and programs leave their own out. Tracy's
 * ___tracy_* functions are macros or inline functions here, so there is no symbol to bind to. */
#ifndef TIDEMARK_TRACY_C_H
#define TIDEMARK_TRACY_C_H

#include "../../tidemark/detail/tracy.h"

/* ---- Memory ---- */

#define TracyCAlloc(ptr, size) TIDEMARK_TRACY_(TIDEMARK_ALLOC(ptr, size))
#define TracyCFree(ptr) TIDEMARK_TRACY_(TIDEMARK_FREE(ptr))
#define TracyCAllocN(ptr, size, pool) TIDEMARK_TRACY_ALLOC_IN_(ptr, size, pool)
#define TracyCFreeN(ptr, pool) TIDEMARK_TRACY_FREE_IN_(ptr, pool)
#define TracyCMemoryDiscard(pool) ___tracy_emit_memory_discard(pool);

#define TracyCAllocS(ptr, size, depth) (TIDEMARK_TRACY_IGNORE_(depth), TracyCAlloc(ptr, size))
#define TracyCFreeS(ptr, depth) (TIDEMARK_TRACY_IGNORE_(depth), TracyCFree(ptr))
#define TracyCAllocNS(ptr, size, depth, pool) \
    (TIDEMARK_TRACY_IGNORE_(depth), TracyCAllocN(ptr, size, pool))
#define TracyCFreeNS(ptr, depth, pool) (TIDEMARK_TRACY_IGNORE_(depth), TracyCFreeN(ptr, pool))
#define TracyCMemoryDiscardS(pool, depth) \
    (TIDEMARK_TRACY_IGNORE_(depth), ___tracy_emit_memory_discard(pool))

/* Before Tracy 0.14. */
#define TracyCSecureAlloc TracyCAlloc
#define TracyCSecureFree TracyCFree
#define TracyCSecureAllocN TracyCAllocN
#define TracyCSecureFreeN TracyCFreeN
#define TracyCSecureMemoryDiscard TracyCMemoryDiscard
#define TracyCSecureAllocS TracyCAllocS
#define TracyCSecureFreeS TracyCFreeS
#define TracyCSecureAllocNS TracyCAllocNS
#define TracyCSecureFreeNS TracyCFreeNS
#define TracyCSecureMemoryDiscardS TracyCMemoryDiscardS

/* ---- Zones and fibers ---- */

#ifdef TIDEMARK_TRACY_ON_
#define TracyCZoneNCS(zone, name, color, depth, active)                                          \
    TracyCZoneCtx zone = tidemark_tracy_begin_zone((TIDEMARK_TRACY_IGNORE_(color, depth), name), \
                                                   __func__, (active) != 0);
#else
#define TracyCZoneNCS(zone, name, color, depth, active) \
    TracyCZoneCtx zone __attribute__((unused)) = NULL;
#endif
#define TracyCZoneNC(zone, name, color, active) TracyCZoneNCS(zone, name, color, 0, active)
#define TracyCZoneNS(zone, name, depth, active) TracyCZoneNCS(zone, name, 0, depth, active)
#define TracyCZoneN(zone, name, active) TracyCZoneNCS(zone, name, 0, 0, active)
#define TracyCZoneCS(zone, color, depth, active) TracyCZoneNCS(zone, __func__, color, depth, active)
#define TracyCZoneC(zone, color, active) TracyCZoneCS(zone, color, 0, active)
#define TracyCZoneS(zone, depth, active) TracyCZoneCS(zone, 0, depth, active)
#define TracyCZone(zone, active) TracyCZoneCS(zone, 0, 0, active)
#define TracyCZoneEnd(zone) TIDEMARK_TRACY_(___tracy_emit_zone_end(zone));

#define TracyCFiberEnter(fiber) ___tracy_fiber_enter(fiber);
#define TracyCFiberLeave ___tracy_fiber_leave();
#define TracyCSetThreadName(name) ___tracy_set_thread_name(name);

/* ---- Frames, plots and messages ---- */

#define TracyCFrameMark TIDEMARK_TRACY_(TIDEMARK_STEP());
#define TracyCFrameMarkNamed(name) ___tracy_emit_frame_mark(name);
#define TracyCFrameMarkEnd(name) ___tracy_emit_frame_mark(name);

#define TracyCPlot(name, value) ___tracy_emit_plot(name, value);
#define TracyCPlotF TracyCPlot
#define TracyCPlotI TracyCPlot

#define TracyCMessageCS(text, size, color, depth) \
    ___tracy_emit_logString(0, color, depth, size, text)
#define TracyCMessageC(text, size, color) TracyCMessageCS(text, size, color, 0)
#define TracyCMessageS(text, size, depth) TracyCMessageCS(text, size, 0, depth)
#define TracyCMessage(text, size) TracyCMessageCS(text, size, 0, 0)
#define TracyCMessageLCS(text, color, depth) ___tracy_emit_logStringL(0, color, depth, text)
#define TracyCMessageLC(text, color) TracyCMessageLCS(text, color, 0)
#define TracyCMessageLS(text, depth) TracyCMessageLCS(text, 0, depth)
#define TracyCMessageL(text) TracyCMessageLCS(text, 0, 0)
#define TracyCAppInfo(text, size) TracyCMessage(text, size);

#define TracyCIsConnected TIDEMARK_TRACY_RECORDS_
#define TracyCIsStarted TIDEMARK_TRACY_RECORDS_

/* ---- What records nothing ---- */

#define TIDEMARK_TRACY_SKIP_(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__);
/* Tracy's answer is whether the call for after the lock is needed. */
#define TIDEMARK_TRACY_BEFORE_LOCK_(lock) \
    TIDEMARK_TRACY_((TIDEMARK_TRACY_IGNORE_(lock), tidemark_tracy_no()));

#define TracyCZoneText TIDEMARK_TRACY_SKIP_
#define TracyCZoneTextF TIDEMARK_TRACY_SKIP_
#define TracyCZoneName TIDEMARK_TRACY_SKIP_
#define TracyCZoneNameF TIDEMARK_TRACY_SKIP_
#define TracyCZoneColor TIDEMARK_TRACY_SKIP_
#define TracyCZoneValue TIDEMARK_TRACY_SKIP_
#define TracyCFrameMarkStart TIDEMARK_TRACY_SKIP_
#define TracyCFrameImage TIDEMARK_TRACY_SKIP_
#define TracyCPlotConfig TIDEMARK_TRACY_SKIP_
#define TracyCBeginSamplingProfiling() tidemark_tracy_no()
#define TracyCEndSamplingProfiling() ((void)0)

#define TracyCLockAnnounce(lock) TIDEMARK_TRACY_((lock) = NULL);
#define TracyCLockTerminate TIDEMARK_TRACY_SKIP_
#define TracyCLockBeforeLock TIDEMARK_TRACY_BEFORE_LOCK_
#define TracyCLockAfterLock TIDEMARK_TRACY_SKIP_
#define TracyCLockAfterUnlock TIDEMARK_TRACY_SKIP_
#define TracyCLockAfterTryLock TIDEMARK_TRACY_SKIP_
#define TracyCLockMark TIDEMARK_TRACY_SKIP_
#define TracyCLockCustomName TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockAnnounce TracyCLockAnnounce
#define TracyCSharedLockTerminate TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockBeforeLock TIDEMARK_TRACY_BEFORE_LOCK_
#define TracyCSharedLockAfterLock TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockAfterUnlock TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockAfterTryLock TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockBeforeSharedLock TIDEMARK_TRACY_BEFORE_LOCK_
#define TracyCSharedLockAfterSharedLock TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockAfterSharedUnlock TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockAfterTrySharedLock TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockMark TIDEMARK_TRACY_SKIP_
#define TracyCSharedLockCustomName TIDEMARK_TRACY_SKIP_

/* ---- The calls that programs build macros of their own from ---- */

#define ___tracy_emit_memory_alloc TracyCAlloc
#define ___tracy_emit_memory_alloc_callstack TracyCAllocS
#define ___tracy_emit_memory_alloc_named TracyCAllocN
#define ___tracy_emit_memory_alloc_callstack_named TracyCAllocNS
#define ___tracy_emit_memory_free TracyCFree
#define ___tracy_emit_memory_free_callstack TracyCFreeS
#define ___tracy_emit_memory_free_named TracyCFreeN
#define ___tracy_emit_memory_free_callstack_named TracyCFreeNS
#define ___tracy_emit_memory_discard(pool) TIDEMARK_TRACY_(TIDEMARK_FREE_ALL(pool))
#define ___tracy_emit_memory_discard_callstack TracyCMemoryDiscardS

#define ___tracy_emit_zone_begin_callstack(location, depth, active) \
    ___tracy_emit_zone_begin(location, (TIDEMARK_TRACY_IGNORE_(depth), active))
#define ___tracy_emit_zone_begin_alloc_callstack(location, depth, active) \
    ___tracy_emit_zone_begin_alloc(location, (TIDEMARK_TRACY_IGNORE_(depth), active))
#define ___tracy_alloc_srcloc(line, file, fileSize, function, functionSize, color) \
    ___tracy_alloc_srcloc_name(line, file, fileSize, function, functionSize, "", 0, color)

#define ___tracy_fiber_enter(fiber) TIDEMARK_TRACY_(tidemark_tracy_enter_fiber(fiber))
#define ___tracy_fiber_leave() TIDEMARK_TRACY_(TIDEMARK_FIBER_LEAVE())
#define ___tracy_set_thread_name(name) TIDEMARK_THREAD_NAME(name)
#define ___tracy_emit_frame_mark(name) TIDEMARK_TRACY_(tidemark_tracy_end_frame(name))
#define ___tracy_emit_frame_mark_end ___tracy_emit_frame_mark
#define ___tracy_emit_plot(name, value) TIDEMARK_TRACY_(TIDEMARK_COUNTER(name, value))
#define ___tracy_emit_plot_float ___tracy_emit_plot
#define ___tracy_emit_plot_int ___tracy_emit_plot
#define ___tracy_emit_logString(severity, color, depth, size, text) \
    (TIDEMARK_TRACY_IGNORE_(severity, color, depth), TIDEMARK_TRACY_MESSAGE_(text, size))
#define ___tracy_emit_logStringL(severity, color, depth, text) \
    (TIDEMARK_TRACY_IGNORE_(severity, color, depth), TIDEMARK_TRACY_(TIDEMARK_MARK(text)))
#define ___tracy_emit_message_appinfo TracyCMessage
#define ___tracy_connected() TracyCIsConnected
#define ___tracy_profiler_started() TracyCIsStarted
#define ___tracy_get_time() TIDEMARK_NOW()

#define ___tracy_emit_zone_text TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_zone_text_fmt TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_zone_name TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_zone_name_fmt TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_zone_color TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_zone_value TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_frame_mark_start TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_frame_image TIDEMARK_TRACY_IGNORE_
#define ___tracy_emit_plot_config TIDEMARK_TRACY_IGNORE_
#define ___tracy_startup_profiler() ((void)0)
#define ___tracy_shutdown_profiler() ((void)0)
#define ___tracy_begin_sampling_profiling TracyCBeginSamplingProfiling
#define ___tracy_end_sampling_profiling TracyCEndSamplingProfiling

enum TracyPlotFormatEnum {
    TracyPlotFormatNumber,
    TracyPlotFormatMemory,
    TracyPlotFormatPercentage,
    TracyPlotFormatWatt
};

enum TracyMessageSeverity {
    TracyMessageSeverityTrace,
    TracyMessageSeverityDebug,
    TracyMessageSeverityInfo,
    TracyMessageSeverityWarning,
    TracyMessageSeverityError,
    TracyMessageSeverityFatal
};

typedef const void* TracyCLockCtx;
typedef const void* TracyCSharedLockCtx;

TIDEMARK_INLINE_ int32_t tidemark_tracy_no(void) { return 0; }

#ifndef TIDEMARK_TRACY_ON_

typedef const void* TracyCZoneCtx;

#else

struct ___tracy_source_location_data {
    const char* name;
    const char* function;
    const char* file;
    uint32_t line;
    uint32_t color;
};

typedef struct ___tracy_c_zone_context {
    uint32_t id;
    int32_t active;
} TracyCZoneCtx;

TIDEMARK_INLINE_ TracyCZoneCtx tidemark_tracy_begin_zone(const char* name, const char* function,
                                                         int32_t active) {
    TracyCZoneCtx zone;
    zone.id = 0;
    zone.active = active;
    if (active) TIDEMARK_ZONE_BEGIN(name ? name : function);
    return zone;
}

TIDEMARK_INLINE_ TracyCZoneCtx
___tracy_emit_zone_begin(const struct ___tracy_source_location_data* location, int32_t active) {
    return tidemark_tracy_begin_zone(location->name, location->function, active);
}

TIDEMARK_INLINE_ void ___tracy_emit_zone_end(TracyCZoneCtx zone) {
    if (zone.active) TIDEMARK_ZONE_END();
}

/* A location that is made at run time is the address of a copy of its name. It lasts until the
 * thread has made four more, and so needs no malloc. */
static __inline__ uint64_t ___tracy_alloc_srcloc_name(uint32_t line, const char* file,
                                                      size_t fileSize, const char* function,
                                                      size_t functionSize, const char* name,
                                                      size_t nameSize, uint32_t color) {
    static __thread char copies[4][256];
    static __thread unsigned made;
    char* const copy = copies[made++ % 4];
    size_t size = nameSize != 0 ? nameSize : functionSize;
    TIDEMARK_TRACY_IGNORE_(line, file, fileSize, color);
    if (size >= sizeof copies[0]) size = sizeof copies[0] - 1;
    if (size != 0) __builtin_memcpy(copy, nameSize != 0 ? name : function, size);
    copy[size] = '\0';
    return TIDEMARK_AS_(uint64_t, copy);
}

TIDEMARK_INLINE_ TracyCZoneCtx ___tracy_emit_zone_begin_alloc(uint64_t location, int32_t active) {
    const char* name;
    __builtin_memcpy(&name, &location, sizeof name);
    return tidemark_tracy_begin_zone(name, name, active);
}

#endif

#endif
