// Which of Tidemark's system calls the app's threads may still make. An app can give itself a
// seccomp filter that kills it for any call that it does not make itself. So each of Tidemark's
// calls on an app's thread is made under a Permit, and has a way to do without.
#pragma once

#include <atomic>
#include <cstdint>

namespace tidemark::client {

// A set of the bits below. seccomp_filter.cpp lists the system calls behind each.
using Needs = std::uint32_t;

namespace need {
inline constexpr Needs kWake = 1 << 0;
inline constexpr Needs kWait = 1 << 1;
inline constexpr Needs kRestart = 1 << 2;  // of a timed wait, after the thread was stopped
inline constexpr Needs kProbeByFutex = 1 << 3;
inline constexpr Needs kSignalMask = 1 << 4;
inline constexpr Needs kMapPages = 1 << 5;
inline constexpr Needs kMapPiece = 1 << 6;
inline constexpr Needs kIds = 1 << 7;
inline constexpr Needs kThreadName = 1 << 8;
inline constexpr Needs kClock = 1 << 9;
inline constexpr Needs kConnect = 1 << 10;
inline constexpr Needs kRaiseSignal = 1 << 11;
inline constexpr Needs kPrint = 1 << 12;
inline constexpr Needs kLockMemory = 1 << 13;
inline constexpr Needs kListed = (1 << 14) - 1;
// Rare calls, which no filter is asked about. Any filter at all rules them out.
inline constexpr Needs kUnlisted = 1 << 14;
// For a file that the app asks for. It is not in kListed, since recording does not depend on it.
inline constexpr Needs kWriteFile = 1 << 15;
// For the hooks of an allocator. It is not in kListed either.
inline constexpr Needs kMapCode = 1 << 16;
// For the hooks on mappings. Recording does not depend on these either.
inline constexpr Needs kFindResident = 1 << 17;
inline constexpr Needs kDescribeFile = 1 << 18;
inline constexpr Needs kDescribeSegment = 1 << 19;
inline constexpr Needs kInspect = kFindResident | kDescribeFile | kDescribeSegment;
}  // namespace need

// A filter may hold for one thread only, but threads pass theirs on, so it counts for all.
inline constinit std::atomic<Needs> forbiddenByFilters = 0;
// A thread in strict mode can start no other.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool isInStrictMode = false;
inline constinit std::atomic<std::uint32_t> permitsInUse = 0;

inline bool isAllowed(Needs needs) {
    return (forbiddenByFilters.load() & needs) == 0 && !isInStrictMode;
}

// A thread that is about to give all threads a filter first waits for the permits that are in use.
class Permit {
public:
    explicit Permit(Needs needs) {
        permitsInUse.fetch_add(1);
        isGranted_ = isAllowed(needs);
        if (!isGranted_) permitsInUse.fetch_sub(1);
    }
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit() {
        if (isGranted_) permitsInUse.fetch_sub(1);
    }

    explicit operator bool() const { return isGranted_; }

private:
    bool isGranted_;
};

}  // namespace tidemark::client
