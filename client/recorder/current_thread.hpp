// Gives each thread its recorder: from before main to after its TLS destructors, and across fork.
#pragma once

#include "client/recorder/thread_recorder.hpp"

namespace tidemark::client {

struct ThreadHome;

// This process's region, opened on first use; null if recording is impossible.
Region* processRegion();
// The same if it is already open, and else null. It makes no system call, and is safe in a signal
// handler.
Region* openedRegion();

// Nothing that the calling thread does will be recorded. For Tidemark's own threads.
void ignoreThisThread();

// Nor is what it does while one of these lives.
class Unrecorded {
public:
    Unrecorded();
    Unrecorded(const Unrecorded&) = delete;
    Unrecorded& operator=(const Unrecorded&) = delete;
    ~Unrecorded();

private:
    bool wasIgnored_;
    ThreadHome* home_;
};

// Makes sure that onThreadExit() is called for this thread, even if it never records.
void watchThisThread();

// In pages that are wiped on fork, so a child finds its thread Detached.
struct ThreadHome {
    enum class State : std::uint8_t { Detached, Ready, Recording };
    State state;
    ThreadRecorder recorder;

    void enter(State next) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        state = next;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
};

// Other TLS models may call malloc.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadHome* threadHome;

// Set by tidemark_hide_own_memory().
[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool hidingOwnMemory;

// Null unless the thread is attached, and is not recording another event.
[[gnu::always_inline]] inline ThreadHome* beginUsualEvent() {
    ThreadHome* const home = threadHome;
    if (home == nullptr || home->state != ThreadHome::State::Ready) [[unlikely]]
        return nullptr;
    home->enter(ThreadHome::State::Recording);
    return home;
}
inline void endUsualEvent(ThreadHome& home) { home.enter(ThreadHome::State::Ready); }

// For all other cases. Null if the event cannot be recorded.
ThreadHome* beginUnusualEvent();
void endUnusualEvent();

template <class Write>
[[gnu::noinline]] void recordUnusually(Write write) {
    if (ThreadHome* const home = beginUnusualEvent()) {
        write(home->recorder);
        endUnusualEvent();
    }
}

// Calls `write` with the thread's recorder, unless a signal handler has interrupted another call.
template <class Write>
[[gnu::always_inline]] inline void record(Write write) {
    ThreadHome* const home = beginUsualEvent();
    if (home == nullptr) [[unlikely]]
        return recordUnusually(write);
    write(home->recorder);
    endUsualEvent(*home);
}

// Deals with an allocation or a free that has no names, if that takes no call.
[[gnu::always_inline]] inline bool recordAtOnce(const Record& event) {
    ThreadHome* const home = beginUsualEvent();
    if (home == nullptr) return false;
    RingWriter& ring = home->recorder.ring();
    bool done = true;
    // The jump goes to the case that reads the clock, where it is not felt.
    if (!ring.isPaused()) [[unlikely]]
        done = !home->recorder.takesStacks() && ring.writeAtOnce(event);
    else if (event.kind == RecordKind::Allocate)
        ring.countPausedAllocation();
    else
        done = ring.writePausedFreeAtOnce(event);
    endUsualEvent(*home);
    return done;
}

}  // namespace tidemark::client
