// Gives each thread its recorder: from before main to after its TLS destructors, and across fork.
#pragma once

#include "client/recorder/thread_recorder.hpp"
#include "client/stacks/earlier_call.hpp"

namespace tidemark::client {

struct ThreadHome;

// This process's region, opened on first use; null if recording is impossible.
Region* processRegion();
// The same if it is already open, and else null. It makes no system call, and is safe in a signal
// handler.
Region* openedRegion();

// For `tidemark attach`, which records a process any number of times. No thread may have a home.
void replaceRegion(Region& region);
// Where the region's address is kept; null if recording is impossible.
Region** regionSlot();

// What the calling thread does is not recorded while one of these lives.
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

// Gives up the thread's ring and recorder. Its next event asks for new ones.
void detachThisThread();

// What it means if a signal handler jumps out of the recording of an event.
enum class IfAbandoned : std::uint8_t {
    IsLost,
    NeverHappens,  // as with a free that is recorded before it is passed on
    DropsABlock,   // which the program never receives, so no other block depends on it
};

// In pages that are wiped on fork, so a child finds its thread Detached.
struct ThreadHome {
    // While the thread records an event, its state is what recordingState() gave.
    enum class State : std::uintptr_t { Detached, Ready };
    State state;
    ThreadRecorder recorder;

    void enter(State next) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        state = next;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
};

// Names the function that this is inlined into, which must outlast the event.
[[gnu::always_inline]] inline ThreadHome::State recordingState(
    IfAbandoned ifAbandoned = IfAbandoned::IsLost) {
    return ThreadHome::State{thisCall() + static_cast<std::uintptr_t>(ifAbandoned)};
}

// Other TLS models may call malloc.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadHome* threadHome;

// Set by tidemark_hide_own_memory().
[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool hidingOwnMemory;

// Null unless the thread is attached, and is not recording another event.
[[gnu::always_inline]] inline ThreadHome* beginUsualEvent(
    IfAbandoned ifAbandoned = IfAbandoned::IsLost) {
    ThreadHome* const home = threadHome;
    if (home == nullptr || home->state != ThreadHome::State::Ready) [[unlikely]]
        return nullptr;
    home->enter(recordingState(ifAbandoned));
    return home;
}
inline void endUsualEvent(ThreadHome& home) { home.enter(ThreadHome::State::Ready); }

// For all other cases. Null if the event cannot be recorded.
ThreadHome* beginUnusualEvent(ThreadHome::State recording);
void endUnusualEvent();

template <class Write>
[[gnu::noinline]] void recordUnusually(Write write, IfAbandoned ifAbandoned) {
    if (ThreadHome* const home = beginUnusualEvent(recordingState(ifAbandoned))) {
        write(home->recorder);
        endUnusualEvent();
    }
}

// Calls `write` with the thread's recorder, unless a signal handler has interrupted another call.
template <class Write>
[[gnu::always_inline]] inline void record(Write write,
                                          IfAbandoned ifAbandoned = IfAbandoned::IsLost) {
    ThreadHome* const home = beginUsualEvent(ifAbandoned);
    if (home == nullptr) [[unlikely]]
        return recordUnusually(write, ifAbandoned);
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
        done = ring.writeAtOnce(event);
    endUsualEvent(*home);
    return done;
}

}  // namespace tidemark::client
