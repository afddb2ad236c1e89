// Tracy's C++ macros, recorded by Tidemark. Put the folder tidemark-tracy on the include path in
// place of Tracy's, or link Tidemark::tracy. Like Tracy's header, it needs only C++11.
//
// Colours, stack depths and plot formats are dropped unread, so their names need not be declared.
#ifndef TIDEMARK_TRACY_HPP
#define TIDEMARK_TRACY_HPP

#include "../../tidemark/tidemark.h"

// ---- Memory ----

#define TracyAlloc(ptr, size) TIDEMARK_TRACY_(TIDEMARK_ALLOC(ptr, size))
#define TracyFree(ptr) TIDEMARK_TRACY_(TIDEMARK_FREE(ptr))
#define TracyAllocN(ptr, size, pool) \
    TIDEMARK_TRACY_UNLESS_NULL_(ptr, TIDEMARK_ALLOC_IN(pool, tidemarkBlock, size))
#define TracyFreeN(ptr, pool) \
    TIDEMARK_TRACY_UNLESS_NULL_(ptr, TIDEMARK_FREE_IN(pool, tidemarkBlock))
#define TracyMemoryDiscard(pool) TIDEMARK_TRACY_(TIDEMARK_FREE_ALL(pool))

#define TracyAllocS(ptr, size, depth) TracyAlloc(ptr, size)
#define TracyFreeS(ptr, depth) TracyFree(ptr)
#define TracyAllocNS(ptr, size, depth, pool) TracyAllocN(ptr, size, pool)
#define TracyFreeNS(ptr, depth, pool) TracyFreeN(ptr, pool)
#define TracyMemoryDiscardS(pool, depth) TracyMemoryDiscard(pool)

#define TracySecureAlloc(ptr, size) TracyAlloc(ptr, size)
#define TracySecureFree(ptr) TracyFree(ptr)
#define TracySecureAllocN(ptr, size, pool) TracyAllocN(ptr, size, pool)
#define TracySecureFreeN(ptr, pool) TracyFreeN(ptr, pool)
#define TracySecureMemoryDiscard(pool) TracyMemoryDiscard(pool)
#define TracySecureAllocS(ptr, size, depth) TracyAlloc(ptr, size)
#define TracySecureFreeS(ptr, depth) TracyFree(ptr)
#define TracySecureAllocNS(ptr, size, depth, pool) TracyAllocN(ptr, size, pool)
#define TracySecureFreeNS(ptr, depth, pool) TracyFreeN(ptr, pool)
#define TracySecureMemoryDiscardS(pool, depth) TracyMemoryDiscard(pool)

// ---- Zones ----

#define ZoneNamedN(variable, name, active) \
    TIDEMARK_TRACY_(const ::tidemark::detail::TracyZone variable(name, active))
#define ZoneNamed(variable, active) ZoneNamedN(variable, TracyFunction, active)
#define ZoneNamedC(variable, color, active) ZoneNamed(variable, active)
#define ZoneNamedNC(variable, name, color, active) ZoneNamedN(variable, name, active)
#define ZoneNamedS(variable, depth, active) ZoneNamed(variable, active)
#define ZoneNamedNS(variable, name, depth, active) ZoneNamedN(variable, name, active)
#define ZoneNamedCS(variable, color, depth, active) ZoneNamed(variable, active)
#define ZoneNamedNCS(variable, name, color, depth, active) ZoneNamedN(variable, name, active)

#define ZoneTransient(variable, active) ZoneNamed(variable, active)
#define ZoneTransientN(variable, name, active) ZoneNamedN(variable, name, active)
#define ZoneTransientNC(variable, name, color, active) ZoneNamedN(variable, name, active)
#define ZoneTransientS(variable, depth, active) ZoneNamed(variable, active)
#define ZoneTransientNS(variable, name, depth, active) ZoneNamedN(variable, name, active)

#define ZoneScopedN(name) ZoneNamedN(TracyConcat(tidemarkZone, __COUNTER__), name, true)
#define ZoneScoped ZoneScopedN(TracyFunction)
#define ZoneScopedC(color) ZoneScoped
#define ZoneScopedNC(name, color) ZoneScopedN(name)
#define ZoneScopedS(depth) ZoneScoped
#define ZoneScopedNS(name, depth) ZoneScopedN(name)
#define ZoneScopedCS(color, depth) ZoneScoped
#define ZoneScopedNCS(name, color, depth) ZoneScopedN(name)

// ---- Frames, plots and messages ----

// A capture has one series of steps, so the frames of other series end with a mark.
#define FrameMark TIDEMARK_TRACY_(TIDEMARK_STEP())
#define FrameMarkNamed(name) TIDEMARK_TRACY_(::tidemark::detail::endFrame(name))
#define FrameMarkEnd(name) FrameMarkNamed(name)

#define TracyPlot(name, value) TIDEMARK_TRACY_(TIDEMARK_COUNTER(name, value))

#define TracyMessage(text, size) \
    TIDEMARK_TRACY_(TIDEMARK_CALL_(tidemark_mark({text, static_cast<size_t>(size)})))
#define TracyMessageL(text) TIDEMARK_TRACY_(TIDEMARK_MARK(text))
#define TracyMessageC(text, size, color) TracyMessage(text, size)
#define TracyMessageLC(text, color) TracyMessageL(text)
#define TracyMessageS(text, size, depth) TracyMessage(text, size)
#define TracyMessageLS(text, depth) TracyMessageL(text)
#define TracyMessageCS(text, size, color, depth) TracyMessage(text, size)
#define TracyMessageLCS(text, color, depth) TracyMessageL(text)
#define TracyAppInfo(text, size) TracyMessage(text, size)

// ---- What records nothing ----

#define TracyNoop ((void)0)
#define ZoneText(text, size) TIDEMARK_TRACY_IGNORE_(text, size)
#define ZoneTextV(variable, text, size) TIDEMARK_TRACY_IGNORE_(text, size)
#define ZoneTextF(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneTextVF(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneName(text, size) TIDEMARK_TRACY_IGNORE_(text, size)
#define ZoneNameV(variable, text, size) TIDEMARK_TRACY_IGNORE_(text, size)
#define ZoneNameF(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneNameVF(variable, ...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneValue(value) TIDEMARK_TRACY_IGNORE_(value)
#define ZoneValueV(variable, value) TIDEMARK_TRACY_IGNORE_(value)
#define ZoneColor(color) TracyNoop
#define ZoneColorV(variable, color) TracyNoop

#define FrameMarkStart(name) TIDEMARK_TRACY_IGNORE_(name)
#define FrameImage(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyPlotConfig(name, ...) TIDEMARK_TRACY_IGNORE_(name)

#define TracyLockable(type, variable) type variable
#define TracyLockableN(type, variable, description) type variable
#define TracySharedLockable(type, variable) type variable
#define TracySharedLockableN(type, variable, description) type variable
#define LockableBase(type) type
#define SharedLockableBase(type) type
#define LockMark(variable) ((void)(variable))
#define LockableName(variable, text, size) TIDEMARK_TRACY_IGNORE_(text, size)

#define TracySourceCallbackRegister(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyParameterRegister(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyParameterSetup(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracySetProgramName(name) TIDEMARK_TRACY_IGNORE_(name)
#define TracyFiberEnter(fiber) TIDEMARK_TRACY_IGNORE_(fiber)
#define TracyFiberEnterHint(fiber, group) TIDEMARK_TRACY_IGNORE_(fiber, group)
#define TracyFiberLeave TracyNoop

// Tidemark records with or without a viewer.
#ifdef TIDEMARK_ENABLE
#define TracyIsStarted true
#define ZoneIsActiveV(variable) (variable).isActive()
#else
#define TracyIsStarted false
#define ZoneIsActiveV(variable) false
#endif
#define TracyIsConnected TracyIsStarted
#define ZoneIsActive TracyIsStarted

#ifndef TracyFunction
#define TracyFunction __FUNCTION__
#endif
#ifndef TracyFile
#define TracyFile __FILE__
#endif
#ifndef TracyLine
#define TracyLine __LINE__
#endif
#define TracyConcat(a, b) TracyConcatIndirect(a, b)
#define TracyConcatIndirect(a, b) a##b

// ---- What the macros are made of ----

// With no profiler at all, arguments may name what is declared only under TRACY_ENABLE.
#if defined(TIDEMARK_ENABLE) || defined(TRACY_ENABLE)
#define TIDEMARK_TRACY_(...) __VA_ARGS__
#else
#define TIDEMARK_TRACY_(...) ((void)0)
#endif

// The arguments count as used, but are not evaluated.
#define TIDEMARK_TRACY_IGNORE_(...) \
    TIDEMARK_TRACY_((false ? ::tidemark::detail::ignoreAll(__VA_ARGS__) : (void)0))

// Programs pass Tracy whatever free() was given, and in a named pool null would be a block.
#define TIDEMARK_TRACY_UNLESS_NULL_(ptr, record)        \
    TIDEMARK_TRACY_(__extension__({                     \
        const uint64_t tidemarkBlock = (uint64_t)(ptr); \
        if (tidemarkBlock != 0) (record);               \
    }))

namespace tidemark {
namespace detail {

class TracyZone {
public:
    [[gnu::always_inline]] TracyZone(const char* name, bool active) : active_(active) {
        if (active_) TIDEMARK_ZONE_BEGIN(name);
    }
    TracyZone(const TracyZone&) = delete;
    TracyZone& operator=(const TracyZone&) = delete;
    [[gnu::always_inline]] ~TracyZone() {
        if (active_) TIDEMARK_ZONE_END();
    }

    bool isActive() const { return active_; }

private:
    bool active_;
};

template <class... Arguments>
void ignoreAll(const Arguments&... /*arguments*/) {}

[[gnu::always_inline]] inline void endFrame(const char* series) {
    if (series == nullptr) return TIDEMARK_STEP();
    TIDEMARK_MARK(series);
}

}  // namespace detail
}  // namespace tidemark

namespace tracy {

[[gnu::always_inline]] inline void SetThreadName(const char* name) { TIDEMARK_THREAD_NAME(name); }

[[gnu::always_inline]] inline void SetThreadNameWithHint(const char* name, int32_t /*group*/) {
    SetThreadName(name);
}

}  // namespace tracy

#endif
