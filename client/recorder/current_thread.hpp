// Gives each thread its recorder: from before main to after its TLS destructors, and across fork.
#pragma once

#include "client/recorder/thread_recorder.hpp"

namespace tidemark::client {

struct ThreadHome;

// This process's region, opened on first use; null if recording is impossible.
Region* processRegion();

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

// Null if the event cannot be recorded.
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
    ThreadHome* const home = threadHome;
    if (home == nullptr || home->state != ThreadHome::State::Ready) [[unlikely]]
        return recordUnusually(write);
    home->enter(ThreadHome::State::Recording);
    write(home->recorder);
    home->enter(ThreadHome::State::Ready);
}

// Writes an event that needs no slots, if there is nothing more to do than that.
[[gnu::always_inline]] inline bool recordAtOnce(const Record& event) {
    ThreadHome* const home = threadHome;
    if (home == nullptr || home->state != ThreadHome::State::Ready || home->recorder.takesStacks())
        return false;
    home->enter(ThreadHome::State::Recording);
    RingWriter& ring = home->recorder.ring();
    const bool written =
        (event.kind == RecordKind::Allocate && ring.skipsAllocation()) || ring.writeAtOnce(event);
    home->enter(ThreadHome::State::Ready);
    return written;
}

}  // namespace tidemark::client
