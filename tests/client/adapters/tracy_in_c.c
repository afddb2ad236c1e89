/* A program written for Tracy's C API. As with Tracy, some macros need no semicolon. */
#include <tracy/TracyC.h>

#include "TracyC.h"

void useTracyInC(char* heap, uint32_t color);

static void recordBlocks(char* heap) {
    (void)heap;
    TracyCAlloc(heap, 1);
    TracyCAllocS(heap + 64, 2, 9);
    TracyCAllocN(heap + 128, 4, "named");
    TracyCAllocNS(heap + 192, 8, 9, "named");
    TracyCAllocN(heap + 256, 16, "named");
    TracyCFree(heap);
    TracyCFreeS(heap + 64, 9);
    TracyCFreeN(heap + 128, "named");
    TracyCFreeNS(heap + 192, 9, "named");
    TracyCFreeN(NULL, "named");
    TracyCMemoryDiscard("named");
    TracyCMemoryDiscardS("named", 9);
}

static void useLocks(void) {
#ifdef TRACY_ENABLE
    TracyCLockCtx lock;
    TracyCSharedLockCtx shared;
    TracyCLockAnnounce(lock);
    TracyCLockBeforeLock(lock);
    TracyCLockAfterLock(lock);
    TracyCLockCustomName(lock, "name", 4);
    TracyCLockTerminate(lock);
    TracyCSharedLockAnnounce(shared);
    const int needsAfter = TracyCSharedLockBeforeSharedLock(shared);
    if (needsAfter) TracyCSharedLockAfterSharedLock(shared);
#endif
}

static void useTheCallsBehindTheMacros(void) {
#ifdef TRACY_ENABLE
    static const struct ___tracy_source_location_data location = {NULL, "static", "a.c", 1, 0};
    char name[] = "made, cut";
    const uint64_t made = ___tracy_alloc_srcloc_name(1, "a.c", 3, "f", 1, name, 4, 0);
    name[0] = '?';
    ___tracy_emit_zone_end(___tracy_emit_zone_begin_callstack(&location, 9, 1));
    ___tracy_emit_zone_end(___tracy_emit_zone_begin_alloc(made, 1));
#endif
}

void useTracyInC(char* heap, uint32_t color) {
    (void)color;
    TracyCSetThreadName("engine");
    TracyCZone(outer, 1);
    TracyCZoneNCS(inner, "given", color, 9, 1);
    TracyCZoneN(off, "inactive", 0);
    TracyCZoneTextF(inner, "%d", 1);
    TracyCZoneValue(inner, 1);
    recordBlocks(heap);
    TracyCZoneEnd(off);
    TracyCZoneEnd(inner);
    TracyCZoneEnd(outer);
    useTheCallsBehindTheMacros();
    useLocks();
    TracyCPlotConfig("load", TracyPlotFormatMemory, 0, 1, color);
    TracyCPlotI("load", 42);
    TracyCMessage("a, cut", 1);
    TracyCMessageLC("b", color);
    TracyCFrameMarkStart("c");
    TracyCFrameMarkEnd("c");
    TracyCFrameMark
}
