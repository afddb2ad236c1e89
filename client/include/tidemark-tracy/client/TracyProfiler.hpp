// The calls behind Tracy's macros, for programs that have macros of their own. Tidemark starts and
// stops with the app, so the calls that manage Tracy's lifetime do nothing.
#ifndef TIDEMARK_TRACY_PROFILER_HPP
#define TIDEMARK_TRACY_PROFILER_HPP

#include <stdarg.h>
#include <string.h>

#include "../../tidemark/detail/tracy.h"
#include "../common/TracySystem.hpp"
#ifdef TIDEMARK_ENABLE
#include "../../tidemark/detail/tracy_sections.hpp"
#endif

// An allocation's stack then starts in the program's own code.
#define TIDEMARK_TRACY_FORWARD_ __attribute__((always_inline, artificial)) static inline

namespace tracy {

struct SourceLocationData {
    const char* name;
    const char* function;
    const char* file;
    uint32_t line;
    uint32_t color;
};

enum class MessageSourceType : uint8_t { User, Tracy, COUNT };
enum class MessageSeverity : uint8_t { Trace, Debug, Info, Warning, Error, Fatal, COUNT };
enum class PlotFormatType : uint8_t { Number, Memory, Percentage };
enum class QueueType : uint8_t { FrameMarkMsg, FrameMarkMsgStart, FrameMarkMsgEnd };

using ParameterCallback = void (*)(void* data, uint32_t index, int32_t value);
using SourceContentsCallback = char* (*)(void* data, const char* file, size_t& size);

class Profiler {
public:
    TIDEMARK_TRACY_FORWARD_ void MemAlloc(const void* ptr, size_t size) {
        TIDEMARK_ALLOC(ptr, size);
    }
    TIDEMARK_TRACY_FORWARD_ void MemFree(const void* ptr) { TIDEMARK_FREE(ptr); }
    TIDEMARK_TRACY_FORWARD_ void MemAllocNamed(const void* ptr, size_t size, const char* pool) {
        if (ptr != nullptr) TIDEMARK_ALLOC_IN(pool, ptr, size);
    }
    TIDEMARK_TRACY_FORWARD_ void MemFreeNamed(const void* ptr, const char* pool) {
        if (ptr != nullptr) TIDEMARK_FREE_IN(pool, ptr);
    }
    TIDEMARK_TRACY_FORWARD_ void MemDiscard(const char* pool) { TIDEMARK_FREE_ALL(pool); }

    TIDEMARK_TRACY_FORWARD_ void MemAllocCallstack(const void* ptr, size_t size,
                                                   int32_t /*depth*/) {
        MemAlloc(ptr, size);
    }
    TIDEMARK_TRACY_FORWARD_ void MemFreeCallstack(const void* ptr, int32_t /*depth*/) {
        MemFree(ptr);
    }
    TIDEMARK_TRACY_FORWARD_ void MemAllocCallstackNamed(const void* ptr, size_t size,
                                                        int32_t /*depth*/, const char* pool) {
        MemAllocNamed(ptr, size, pool);
    }
    TIDEMARK_TRACY_FORWARD_ void MemFreeCallstackNamed(const void* ptr, int32_t /*depth*/,
                                                       const char* pool) {
        MemFreeNamed(ptr, pool);
    }
    TIDEMARK_TRACY_FORWARD_ void MemDiscardCallstack(const char* pool, int32_t /*depth*/) {
        MemDiscard(pool);
    }

    TIDEMARK_TRACY_FORWARD_ void SendFrameMark(const char* name,
                                               QueueType type = QueueType::FrameMarkMsg) {
        if (type != QueueType::FrameMarkMsgStart) tidemark_tracy_end_frame(name);
    }
    template <class Number>
    TIDEMARK_TRACY_FORWARD_ void PlotData(const char* name, Number value) {
        TIDEMARK_COUNTER(name, value);
    }

    TIDEMARK_TRACY_FORWARD_ void Mark(const char* text) { TIDEMARK_MARK(text); }
    TIDEMARK_TRACY_FORWARD_ void Mark(size_t size, const char* text) {
        TIDEMARK_CALL_(tidemark_mark(tidemark_tracy_text(text, size)));
    }
    TIDEMARK_TRACY_FORWARD_ void LogString(MessageSourceType /*source*/,
                                           MessageSeverity /*severity*/, uint32_t /*color*/,
                                           int32_t /*depth*/, const char* text) {
        Mark(text);
    }
    TIDEMARK_TRACY_FORWARD_ void LogString(MessageSourceType /*source*/,
                                           MessageSeverity /*severity*/, uint32_t /*color*/,
                                           int32_t /*depth*/, size_t size, const char* text) {
        Mark(size, text);
    }
    TIDEMARK_TRACY_FORWARD_ void MessageAppInfo(const char* text, size_t size) { Mark(size, text); }

    TIDEMARK_TRACY_FORWARD_ void EnterFiber(const char* fiber, int32_t /*group*/ = 0) {
        tidemark_tracy_enter_fiber(fiber);
    }
    TIDEMARK_TRACY_FORWARD_ void LeaveFiber() { TIDEMARK_FIBER_LEAVE(); }

    TIDEMARK_TRACY_FORWARD_ uint32_t NoSection() { return 0; }
#ifdef TIDEMARK_ENABLE
    __attribute__((format(printf, 2, 3))) static uint32_t SectionEnter(uint16_t /*category*/,
                                                                       const char* format, ...) {
        va_list arguments;
        va_start(arguments, format);
        const uint32_t id = tidemark::detail::TracySections::enter(format, arguments);
        va_end(arguments);
        return id;
    }
    static void SectionLeave(uint32_t id) { tidemark::detail::TracySections::leave(id); }
#else
    static uint32_t SectionEnter(uint16_t /*category*/, const char* /*format*/, ...) {
        return NoSection();
    }
    static void SectionLeave(uint32_t /*id*/) {}
#endif

    TIDEMARK_TRACY_FORWARD_ int64_t GetTime() { return TIDEMARK_NOW(); }
    static bool IsConnected() { return TIDEMARK_TRACY_RECORDS_ != 0; }

    static void SectionSetup(uint16_t /*category*/, const char* /*format*/, ...) {}
    static void SendFrameImage(const void* /*image*/, uint16_t /*width*/, uint16_t /*height*/,
                               uint8_t /*offset*/, bool /*flip*/) {}
    static void ConfigurePlot(const char* /*name*/, PlotFormatType /*type*/, bool /*step*/,
                              bool /*fill*/, uint32_t /*color*/) {}
    static void ParameterRegister(ParameterCallback /*callback*/, void* /*data*/) {}
    static void ParameterSetup(uint32_t /*index*/, const char* /*name*/, uint8_t /*type*/,
                               int32_t /*value*/) {}
    static void SourceCallbackRegister(SourceContentsCallback /*callback*/, void* /*data*/) {}
    static void SetProgramName(const char* /*name*/) {}
    static void RequestShutdown() {}
    static bool HasShutdownFinished() { return true; }
    static bool ShouldExit() { return false; }
};

inline Profiler& GetProfiler() {
    static Profiler profiler;
    return profiler;
}

inline void StartupProfiler() {}
inline void ShutdownProfiler() {}
inline bool IsProfilerStarted() { return Profiler::IsConnected(); }
inline bool ProfilerAvailable() { return Profiler::IsConnected(); }
inline bool ProfilerAllocatorAvailable() { return Profiler::IsConnected(); }
inline bool BeginSamplingProfiling() { return false; }
inline void EndSamplingProfiling() {}

}  // namespace tracy

#endif
