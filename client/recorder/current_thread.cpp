#include "client/recorder/current_thread.hpp"

#include <pthread.h>
#include <new>
#include <utility>

#include "client/recorder/host.hpp"
#include "client/recorder/pool_declarations.hpp"
#include "client/system/errno_guard.hpp"
#include "client/system/futex.hpp"
#include "client/system/pages.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client {

constinit thread_local ThreadHome* threadHome = nullptr;
constinit thread_local bool hidingOwnMemory = false;

namespace {

struct ThreadStatus {
    bool ignored;    // see Unrecorded
    bool attaching;  // what it allocates meanwhile is Tidemark's
    bool exitDelayed;
    bool exited;              // its ring is gone: each further event borrows one
    std::uint32_t recording;  // to which the serial belongs
    std::uint64_t serial;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadStatus status{};

// In a page that is wiped on fork.
struct ProcessStatus {
    enum Stage : std::uint32_t { Unopened, Opening, Opened };
    std::atomic<std::uint32_t> stage;
    Region* region;
};
constinit ProcessStatus* process = nullptr;
constinit std::atomic<std::uint32_t> regionsReplaced = 0;
constinit pthread_key_t exitKey{};
constinit pthread_once_t setUpOnce = PTHREAD_ONCE_INIT;

bool isOpened() {
    ProcessStatus* const known = __atomic_load_n(&process, __ATOMIC_ACQUIRE);
    return known != nullptr && known->stage.load() == ProcessStatus::Stage::Opened;
}

bool isRecording(const ThreadHome& home) { return home.state > ThreadHome::State::Ready; }

IfAbandoned ifAbandonedOf(ThreadHome::State recording) {
    return static_cast<IfAbandoned>(static_cast<std::uintptr_t>(recording) % kWordSize);
}

bool isAbandoned(ThreadHome::State recording) {
    return fateOf(static_cast<std::uintptr_t>(recording) / kWordSize * kWordSize) ==
           CallFate::Abandoned;
}

// For a thread that will never finish the event that it began. Signals must be blocked.
void dropAbandonedEvent(ThreadHome& home) {
    constexpr std::string_view kDropped =
        "A signal handler jumped out of malloc. The block that the call was about to return is "
        "leaked, and may be missing here.";
    ThreadRecorder& thread = home.recorder;
    thread.recover();
    if (ifAbandonedOf(home.state) == IfAbandoned::IsLost) thread.ring().countLost();
    if (ifAbandonedOf(home.state) == IfAbandoned::DropsABlock)
        thread.ring().write({.text = thread.textSlot(kDropped), .kind = RecordKind::Notice});
    home.enter(ThreadHome::State::Ready);
}

void watchThisThread() { pthread_setspecific(exitKey, &status); }

void exitThread(void* /*unused*/) {
    // Sit out one round, in which the app's own TLS destructors free their blocks.
    if (!status.exitDelayed) {
        status.exitDelayed = true;
        return watchThisThread();
    }
    status.exited = true;
    if (threadHome != nullptr && isRecording(*threadHome)) {
        const SignalsBlocked blocked;
        dropAbandonedEvent(*threadHome);
    }
    detachThisThread();
}

void setUp() {
    if (pthread_key_create(&exitKey, exitThread) != 0) return;
    void* const page = mapPages(sizeof *process, PageUse::WipedOnFork);
    __atomic_store_n(&process, static_cast<ProcessStatus*>(page), __ATOMIC_RELEASE);
}

ThreadHome* attach(Region& region, ThreadHome::State recording) {
    // A home that is already there was inherited through fork, along with the parent's serial.
    if (threadHome != nullptr || status.recording != regionsReplaced) status.serial = 0;
    status.recording = regionsReplaced;
    detachThisThread();
    if (status.serial == 0) status.serial = region.threadsSeen.fetch_add(1) + 1;
    void* const pages = mapPages(sizeof(ThreadHome), PageUse::WipedOnFork);
    if (pages == nullptr) {
        region.hasHomelessThread.store(true);
        return nullptr;
    }
    auto* const home = new (pages) ThreadHome;
    if (!home->recorder.open(region, status.serial)) {
        unmapPages(home, sizeof *home);
        return nullptr;
    }
    home->recorder.ring().setHome(home);
    region.recorderBytes.fetch_add(sizeof *home);
    home->enter(recording);
    if (status.serial == 1) repeatPoolDeclarations(home->recorder);
    if (!status.exited) watchThisThread();
    return threadHome = home;
}

}  // namespace

Region* processRegion() {
    if (isOpened()) return process->region;
    const Unrecorded ownAllocations;
    pthread_once(&setUpOnce, setUp);
    using Stage = ProcessStatus::Stage;
    if (std::uint32_t expected = Stage::Unopened;
        process != nullptr && process->stage.compare_exchange_strong(expected, Stage::Opening)) {
        process->region = openHostRegion();
        process->stage.store(Stage::Opened);
    }
    while (process != nullptr && process->stage.load() != Stage::Opened)
        futexWait(process->stage, Stage::Opening, std::chrono::milliseconds(1));
    return process != nullptr ? process->region : nullptr;
}

Region* openedRegion() { return isOpened() ? process->region : nullptr; }

void replaceRegion(Region& region) {
    processRegion();
    regionsReplaced.fetch_add(1);
    __atomic_store_n(&process->region, &region, __ATOMIC_RELEASE);
}

Region** regionSlot() {
    processRegion();
    return process != nullptr ? &process->region : nullptr;
}

Unrecorded::Unrecorded()
    : wasIgnored_(std::exchange(status.ignored, true)), home_(std::exchange(threadHome, nullptr)) {}

Unrecorded::~Unrecorded() {
    threadHome = home_;
    status.ignored = wasIgnored_;
}

void detachThisThread() {
    ThreadHome* const home = threadHome;
    if (home == nullptr) return;
    const bool attached = home->state != ThreadHome::State::Detached;
    home->enter(recordingState());
    if (attached) {
        home->recorder.ring().setHome(nullptr);
        home->recorder.ring().region().recorderBytes.fetch_sub(sizeof *home);
        home->recorder.close();
    }
    threadHome = nullptr;
    unmapPages(home, sizeof *home);
}

ThreadHome* beginUnusualEvent(ThreadHome::State recording) {
    if (status.ignored || status.attaching) return nullptr;
    if (isOpened() && (process->region == nullptr || process->region->closed.load()))
        return nullptr;
    if (threadHome != nullptr && isRecording(*threadHome) && !isAbandoned(threadHome->state)) {
        if (isOpened()) process->region->lostEvents.fetch_add(1);
        return nullptr;
    }
    const ErrnoGuard keepErrno;
    // A handler's events would be taken for Tidemark's own allocations, and go uncounted.
    const SignalsBlocked blocked;
    Region* const region = processRegion();
    if (region == nullptr) return nullptr;
    if (threadHome != nullptr && isRecording(*threadHome)) dropAbandonedEvent(*threadHome);
    // A handler may also have got here first.
    if (threadHome != nullptr && threadHome->state == ThreadHome::State::Ready) {
        threadHome->enter(recording);
        return threadHome;
    }
    status.attaching = true;
    ThreadHome* const home = attach(*region, recording);
    status.attaching = false;
    if (home == nullptr) region->lostEvents.fetch_add(1);
    return home;
}

void endUnusualEvent() {
    const ErrnoGuard keepErrno;
    if (status.exited)
        detachThisThread();
    else
        threadHome->enter(ThreadHome::State::Ready);
}

}  // namespace tidemark::client
