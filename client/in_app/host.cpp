// The life of recording in an app that links the client: it starts as the library is loaded, again
// in a forked child at its first event, and ends after the app's static destructors.
#include "client/recorder/host.hpp"

#include <unistd.h>
#include <cstdlib>

#include "client/collector/procfs.hpp"
#include "client/in_app/collector_thread.hpp"
#include "client/in_app/exit_handlers.hpp"
#include "client/in_app/isolation.hpp"
#include "client/recorder/current_thread.hpp"
#include "client/system/errno_guard.hpp"
#include "client/system/pages.hpp"

// Defined by the library that `tidemark run` preloads, which then takes the macros' calls.
extern "C" [[gnu::weak, gnu::visibility("default")]] const bool tidemark_preloaded;

namespace tidemark::client {
namespace {

// None of these is ever destroyed: other threads may record until the process is gone.
constinit const Settings* settings = nullptr;
constinit CollectorThread* collector = nullptr;
constinit pid_t collectorsProcess = 0;
constinit pid_t startingThread = 0;
constinit bool canStartFromAnEvent = false;

bool hasCollector() { return collectorsProcess == getpid(); }

void startCollector(Region& region) {
    try {
        if (settings == nullptr) settings = new Settings(readSettings());
        collector = new CollectorThread(region, *settings, collectorsProcess);
        collectorsProcess = getpid();
        startingThread = gettid();
    } catch (const std::exception& error) {
        region.close();
        printMessage(std::string("cannot record: ") + error.what());
    }
}

// Starting a thread calls calloc and free. From an event that could deadlock, since the event may
// come from under a lock of the app's own malloc. Events from before this wait in the rings.
[[gnu::constructor]] void startWithTheApp() {
    if (&tidemark_preloaded != nullptr) return;
    const ErrnoGuard keepErrno;
    noteStandardError();
    Region* const region = processRegion();
    if (region == nullptr) return printMessage("cannot record: no address space for the rings");
    const Unrecorded ownAllocations;
    watchThisThread();
    prepareStacks();
    canStartFromAnEvent = usesSystemAllocator();
    startCollector(*region);
}

void stop(void* /*unused*/) {
    const ErrnoGuard keepErrno;
    const Unrecorded ownAllocations;
    if (hasCollector()) collector->stop();
}

// Other libraries' destructors may run after this one. A handler added now runs after them all.
[[gnu::destructor]] void stopWithTheApp() {
    const Unrecorded ownAllocations;
    if (hasCollector()) addExitHandler(stop);
}

}  // namespace

Region* openHostRegion() {
    if (&tidemark_preloaded != nullptr) return nullptr;
    const bool isForkedChild = collectorsProcess != 0;
    if (isForkedChild && !canStartFromAnEvent) {
        if (!settings->output.empty())
            printMessage("a forked child is not recorded, since the app has a malloc of its own");
        return nullptr;
    }
    auto* const region = static_cast<Region*>(mapPages(sizeof(Region), PageUse::WipedOnFork));
    if (region == nullptr) return nullptr;
    if (!region->mapNextPiece()) {
        unmapPages(region, sizeof(Region));
        return nullptr;
    }
    region->open(settings != nullptr ? settings->stackDepth : readStackDepth());
    region->fitBudgetTo(getpid());
    if (isForkedChild) startCollector(*region);
    return region;
}

// A process whose main calls pthread_exit should end with its last thread, and ours would keep it
// alive. So once the thread that started them is gone, a watcher takes its place. That has the
// app's descriptors, so stdio is still flushed at the end.
void onThreadExit() {
    if (gettid() != startingThread || !hasCollector()) return;
    const Unrecorded ownAllocations;
    try {
        startWithSignalsBlocked([] {
            while (procfs::runningThreads(getpid()) != collector->ownThreads() + 1)
                std::this_thread::sleep_for(std::chrono::milliseconds(200));
            std::exit(0);
        }).detach();
    } catch (const std::exception&) {
        collector->stop();
    }
}

}  // namespace tidemark::client
