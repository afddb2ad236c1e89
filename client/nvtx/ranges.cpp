#include "client/nvtx/ranges.hpp"

#include <pthread.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client/injected/recorder.hpp"
#include "client/nvtx/names.hpp"

namespace tidemark::client::nvtx {
namespace {

struct Pushed {
    Domain domain = nullptr;
    std::string name;
    bool inherited = false;  // through fork, so it is no zone of this process
};

struct ThreadState {
    std::vector<Pushed> pushed;
    std::uint64_t namingsSeen = 0;
};

struct Started {
    std::string name;
    std::int64_t time = 0;
};

struct Tables {
    std::unordered_map<std::uint64_t, Started> started;
    // Only those with ranges open. A fiber may be resumed by another thread.
    std::unordered_map<std::uint64_t, std::vector<Pushed>> pushedByFiber;
    std::uint64_t lastId = 0;
    std::unordered_map<std::uint32_t, std::string> waitingNames;
};

// A thread_local would be destroyed before the app's statics, whose destructors may use NVTX.
constinit pthread_key_t threadKey{};
constinit Tables* tables = nullptr;
constinit std::atomic<std::uint64_t> namings = 0;

ThreadState& thisThread() {
    auto* state = static_cast<ThreadState*>(pthread_getspecific(threadKey));
    if (state == nullptr) pthread_setspecific(threadKey, state = new ThreadState);
    return *state;
}

// Lends out the ranges of the fiber that is running, or else those of the thread.
class OpenRanges {
public:
    OpenRanges() {
        if (fiber_ == 0) return;
        const TablesLocked locked;
        if (auto kept = tables->pushedByFiber.extract(fiber_)) ofFiber_ = std::move(kept.mapped());
    }
    OpenRanges(const OpenRanges&) = delete;
    OpenRanges& operator=(const OpenRanges&) = delete;
    ~OpenRanges() {
        if (ofFiber_.empty()) return;
        const TablesLocked locked;
        tables->pushedByFiber[fiber_] = std::move(ofFiber_);
    }

    std::vector<Pushed>& list() { return fiber_ != 0 ? ofFiber_ : thisThread().pushed; }
    int depthIn(Domain domain) {
        return static_cast<int>(std::ranges::count(list(), domain, &Pushed::domain));
    }

private:
    std::uint64_t fiber_ = recorder().tidemark_running_fiber();
    std::vector<Pushed> ofFiber_;
};

void continueInChild() {
    for (auto& [fiber, pushed] : tables->pushedByFiber)
        for (Pushed& range : pushed) range.inherited = true;
    unlockTables();
    if (auto* const state = static_cast<ThreadState*>(pthread_getspecific(threadKey)))
        for (Pushed& range : state->pushed) range.inherited = true;
}

}  // namespace

void prepareRanges() {
    tables = new Tables;
    pthread_key_create(&threadKey, [](void* state) { delete static_cast<ThreadState*>(state); });
    pthread_atfork(lockTables, unlockTables, continueInChild);
}

int push(Domain domain, std::string name) {
    OpenRanges open;
    const int depth = open.depthIn(domain);
    const Pushed& range = open.list().emplace_back(Pushed{domain, std::move(name)});
    recorder().tidemark_zone_begin(textOf(range.name));
    return depth;
}

// Each domain nests on its own, but zones nest together. So the ranges of other domains that began
// inside this one are cut here, and go on as new zones.
int pop(Domain domain) {
    OpenRanges open;
    std::vector<Pushed>& pushed = open.list();
    const auto innermost =
        std::ranges::find(pushed.rbegin(), pushed.rend(), domain, &Pushed::domain);
    if (innermost == pushed.rend()) {
        static std::atomic_flag said;
        if (!said.test_and_set()) notice("an NVTX range was popped where none had been pushed");
        return -1;
    }
    const auto ending = std::prev(innermost.base());
    for (auto range = ending; range != pushed.end(); ++range)
        if (!std::exchange(range->inherited, false)) recorder().tidemark_zone_end();
    for (auto range = pushed.erase(ending); range != pushed.end(); ++range)
        recorder().tidemark_zone_begin(textOf(range->name));
    return open.depthIn(domain);
}

std::uint64_t startRange(std::string name) {
    const TablesLocked locked;
    tables->started[++tables->lastId] = {std::move(name), recorder().tidemark_now()};
    return tables->lastId;
}

void endRange(std::uint64_t id) {
    const std::int64_t end = recorder().tidemark_now();
    const auto range = [&] {
        const TablesLocked locked;
        return tables->started.extract(id);
    }();
    if (!range.empty())
        recorder().tidemark_zone_span(textOf(range.mapped().name), range.mapped().time, end);
}

void nameThread(std::uint32_t systemId, std::string name) {
    // Many programs pass what NVTX's older manuals did.
    if (systemId == static_cast<std::uint32_t>(gettid()) ||
        systemId == static_cast<std::uint32_t>(pthread_self()))
        return recorder().tidemark_thread_name(textOf(name));
    const TablesLocked locked;
    tables->waitingNames[systemId] = std::move(name);
    ++namings;
}

void takeWaitingName() {
    const std::uint64_t now = namings;
    if (now == 0 || std::exchange(thisThread().namingsSeen, now) == now) return;
    const auto waiting = [] {
        const TablesLocked locked;
        return tables->waitingNames.extract(gettid());
    }();
    if (!waiting.empty()) recorder().tidemark_thread_name(textOf(waiting.mapped()));
}

}  // namespace tidemark::client::nvtx
