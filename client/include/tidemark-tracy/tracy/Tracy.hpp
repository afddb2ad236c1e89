// Tracy's C++ macros, recorded by Tidemark. Put the folder tidemark-tracy on the include path in
// place of Tracy's, or link Tidemark::tracy. Like Tracy's header, it needs only C++11.
#ifndef TIDEMARK_TRACY_HPP
#define TIDEMARK_TRACY_HPP

#include "../client/TracyLock.hpp"
#include "../client/TracyProfiler.hpp"
#include "../client/TracyScoped.hpp"
#include "../common/TracyColor.hpp"
#include "../common/TracySystem.hpp"

// ---- Memory ----

#define TracyAlloc(ptr, size) TIDEMARK_TRACY_(TIDEMARK_ALLOC(ptr, size))
#define TracyFree(ptr) TIDEMARK_TRACY_(TIDEMARK_FREE(ptr))
#define TracyAllocN(ptr, size, pool) TIDEMARK_TRACY_ALLOC_IN_(ptr, size, pool)
#define TracyFreeN(ptr, pool) TIDEMARK_TRACY_FREE_IN_(ptr, pool)
#define TracyMemoryDiscard(pool) TIDEMARK_TRACY_(TIDEMARK_FREE_ALL(pool))

#define TracyAllocS(ptr, size, depth) (TIDEMARK_TRACY_IGNORE_(depth), TracyAlloc(ptr, size))
#define TracyFreeS(ptr, depth) (TIDEMARK_TRACY_IGNORE_(depth), TracyFree(ptr))
#define TracyAllocNS(ptr, size, depth, pool) \
    (TIDEMARK_TRACY_IGNORE_(depth), TracyAllocN(ptr, size, pool))
#define TracyFreeNS(ptr, depth, pool) (TIDEMARK_TRACY_IGNORE_(depth), TracyFreeN(ptr, pool))
#define TracyMemoryDiscardS(pool, depth) (TIDEMARK_TRACY_IGNORE_(depth), TracyMemoryDiscard(pool))

// Before Tracy 0.14.
#define TracySecureAlloc TracyAlloc
#define TracySecureFree TracyFree
#define TracySecureAllocN TracyAllocN
#define TracySecureFreeN TracyFreeN
#define TracySecureMemoryDiscard TracyMemoryDiscard
#define TracySecureAllocS TracyAllocS
#define TracySecureFreeS TracyFreeS
#define TracySecureAllocNS TracyAllocNS
#define TracySecureFreeNS TracyFreeNS
#define TracySecureMemoryDiscardS TracyMemoryDiscardS

// ---- Zones ----

#ifdef TIDEMARK_TRACY_ON_
#define ZoneNamedNCS(variable, name, color, depth, active)                                    \
    ::tracy::ScopedZone variable((TIDEMARK_TRACY_IGNORE_(color, depth), name), TracyFunction, \
                                 active)
#else
#define ZoneNamedNCS(variable, name, color, depth, active) \
    ::tracy::UnrecordedZone variable __attribute__((unused))
#endif
#define ZoneNamedNC(variable, name, color, active) ZoneNamedNCS(variable, name, color, 0, active)
#define ZoneNamedNS(variable, name, depth, active) ZoneNamedNCS(variable, name, 0, depth, active)
#define ZoneNamedN(variable, name, active) ZoneNamedNCS(variable, name, 0, 0, active)
#define ZoneNamedCS(variable, color, depth, active) \
    ZoneNamedNCS(variable, nullptr, color, depth, active)
#define ZoneNamedC(variable, color, active) ZoneNamedCS(variable, color, 0, active)
#define ZoneNamedS(variable, depth, active) ZoneNamedCS(variable, 0, depth, active)
#define ZoneNamed(variable, active) ZoneNamedCS(variable, 0, 0, active)

#define ZoneTransient(...) ZoneNamed(__VA_ARGS__)
#define ZoneTransientN(...) ZoneNamedN(__VA_ARGS__)
#define ZoneTransientNC(...) ZoneNamedNC(__VA_ARGS__)
#define ZoneTransientS(...) ZoneNamedS(__VA_ARGS__)
#define ZoneTransientNS(...) ZoneNamedNS(__VA_ARGS__)

// They end in a semicolon, as Tracy's do, since programs leave their own out.
#define ZoneScopedNCS(name, color, depth) \
    TIDEMARK_TRACY_(ZoneNamedNCS(TracyConcat(tidemarkZone, __COUNTER__), name, color, depth, true));
#define ZoneScopedNC(name, color) ZoneScopedNCS(name, color, 0)
#define ZoneScopedNS(name, depth) ZoneScopedNCS(name, 0, depth)
#define ZoneScopedN(name) ZoneScopedNCS(name, 0, 0)
#define ZoneScopedCS(color, depth) ZoneScopedNCS(nullptr, color, depth)
#define ZoneScopedC(color) ZoneScopedCS(color, 0)
#define ZoneScopedS(depth) ZoneScopedCS(0, depth)
#define ZoneScoped ZoneScopedCS(0, 0)

#ifdef TIDEMARK_ENABLE
#define ZoneIsActiveV(variable) (variable).IsActive()
#else
#define ZoneIsActiveV(variable) false
#endif
#define ZoneIsActive ZoneIsActiveV(___tracy_scoped_zone)

#ifdef TRACY_ALLOW_SHADOW_WARNING
#define SuppressVarShadowWarning(...) __VA_ARGS__;
#else
#define SuppressVarShadowWarning(...)                                                          \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") __VA_ARGS__; \
    _Pragma("GCC diagnostic pop")
#endif

// ---- Sections and fibers ----

#ifdef TIDEMARK_TRACY_ON_
#define TracySectionEnterCategory(...) ::tracy::Profiler::SectionEnter(__VA_ARGS__)
#else
#define TracySectionEnterCategory(...) ::tracy::Profiler::NoSection()
#endif
#define TracySectionEnter(...) TracySectionEnterCategory(0, __VA_ARGS__)
#define TracySectionLeave(id) TIDEMARK_TRACY_(::tracy::Profiler::SectionLeave(id))

#define TracyFiberEnter(fiber) TIDEMARK_TRACY_(tidemark_tracy_enter_fiber(fiber))
#define TracyFiberEnterHint(fiber, group) (TIDEMARK_TRACY_IGNORE_(group), TracyFiberEnter(fiber))
#define TracyFiberLeave TIDEMARK_TRACY_(TIDEMARK_FIBER_LEAVE())

// ---- Frames, plots and messages ----

#define FrameMark TIDEMARK_TRACY_(TIDEMARK_STEP())
#define FrameMarkNamed(name) TIDEMARK_TRACY_(tidemark_tracy_end_frame(name))
#define FrameMarkEnd(name) FrameMarkNamed(name)

#define TracyPlot(name, value) TIDEMARK_TRACY_(TIDEMARK_COUNTER(name, value))

// The last arguments are a text, or its size and then the text.
#define TracyLogString(severity, color, depth, ...)  \
    (TIDEMARK_TRACY_IGNORE_(severity, color, depth), \
     TIDEMARK_TRACY_(::tracy::Profiler::Mark(__VA_ARGS__)))
#define TracyMessageCS(text, size, color, depth) \
    (TIDEMARK_TRACY_IGNORE_(color, depth), TIDEMARK_TRACY_MESSAGE_(text, size))
#define TracyMessageC(text, size, color) TracyMessageCS(text, size, color, 0)
#define TracyMessageS(text, size, depth) TracyMessageCS(text, size, 0, depth)
#define TracyMessage(text, size) TracyMessageCS(text, size, 0, 0)
#define TracyMessageLCS(text, color, depth) \
    (TIDEMARK_TRACY_IGNORE_(color, depth), TIDEMARK_TRACY_(TIDEMARK_MARK(text)))
#define TracyMessageLC(text, color) TracyMessageLCS(text, color, 0)
#define TracyMessageLS(text, depth) TracyMessageLCS(text, 0, depth)
#define TracyMessageL(text) TracyMessageLCS(text, 0, 0)
#define TracyAppInfo(text, size) TracyMessage(text, size)

#define TracyIsStarted (TIDEMARK_TRACY_RECORDS_ != 0)
#define TracyIsConnected TracyIsStarted

// ---- What records nothing ----

#define TracyNoop ((void)0)
#define ZoneText(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneTextV(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneTextF(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneTextVF(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneName(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneNameV(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneNameF(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneNameVF(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneValue(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneValueV(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneColor(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define ZoneColorV(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)

#define FrameMarkStart(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define FrameImage(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyPlotConfig(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracySectionSetup(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)

#ifdef TIDEMARK_TRACY_ON_
#define LockableBase(type) tracy::Lockable<type>
#else
#define LockableBase(type) type
#endif
#define SharedLockableBase(type) LockableBase(type)
#define TracyLockable(type, variable) LockableBase(type) variable
#define TracyLockableN(type, variable, description) TracyLockable(type, variable)
#define TracySharedLockable(type, variable) TracyLockable(type, variable)
#define TracySharedLockableN(type, variable, description) TracyLockable(type, variable)
#define LockMark(variable) ((void)(variable))
#define LockableName(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)

#define TracyParamTypeInt 0
#define TracyParamTypeBool 1
#define TracyParamTypeTrigger 2
#define TracyParameterRegister(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracyParameterSetup(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracySourceCallbackRegister(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)
#define TracySetProgramName(...) TIDEMARK_TRACY_IGNORE_(__VA_ARGS__)

#endif
