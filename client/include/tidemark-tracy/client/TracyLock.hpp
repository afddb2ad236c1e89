// Tracy's wrappers for locks. Tidemark records nothing about locks, so these are the plain ones.
#ifndef TIDEMARK_TRACY_LOCK_HPP
#define TIDEMARK_TRACY_LOCK_HPP

#include "TracyProfiler.hpp"

namespace tracy {

template <class Lock>
class Lockable : public Lock {
public:
    Lockable() = default;
    Lockable(const SourceLocationData* /*location*/) {}

    void Mark(const SourceLocationData* /*location*/) {}
    void CustomName(const char* /*name*/, size_t /*size*/) {}
};

template <class Lock>
using SharedLockable = Lockable<Lock>;

// For programs with locks of their own. A Before call says whether the After call is needed.
class LockableCtx {
public:
    LockableCtx(const SourceLocationData* /*location*/) {}

    bool BeforeLock() { return false; }
    void AfterLock() {}
    void AfterUnlock() {}
    void AfterTryLock(bool /*acquired*/) {}
    void Mark(const SourceLocationData* /*location*/) {}
    void CustomName(const char* /*name*/, size_t /*size*/) {}
};

class SharedLockableCtx : public LockableCtx {
public:
    using LockableCtx::LockableCtx;

    bool BeforeLockShared() { return false; }
    void AfterLockShared() {}
    void AfterUnlockShared() {}
    void AfterTryLockShared(bool /*acquired*/) {}
};

}  // namespace tracy

#endif
