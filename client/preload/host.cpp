// The life of recording in a program under `tidemark run`. The collector is in that process, so
// nothing here starts a thread, keeps a descriptor or has to run at exit.
#include "client/recorder/host.hpp"

#include <cstdlib>

#include "client/preload/allocator_copies.hpp"
#include "client/preload/attachment.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/signal_hooks.hpp"
#include "client/preload/wait_hooks.hpp"
#include "client/recorder/connection.hpp"
#include "client/rings/rendezvous.hpp"

// The linked client stands down when it finds this; the macros then come here too.
extern "C" TIDEMARK_HOOK const bool tidemark_preloaded = true;

// AddressSanitizer would refuse to start behind a preloaded library.
extern "C" TIDEMARK_HOOK const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
    return "verify_asan_link_order=0";
}

namespace tidemark::client {
namespace {

// A forked child has the name already, even if its parent has cleared its environment.
bool findCollector() {
    if (connectedProcess() != 0) return true;
    const char* const name = secure_getenv(rendezvous::kVariable);
    if (name != nullptr) setCollectorName(name);
    return name != nullptr;
}

[[gnu::constructor]] void startWithTheProgram() {
    const ErrnoGuard keepErrno;
    if (isAttachedCopy()) {
        prepareForAttaching();
        return prepareStacks();
    }
    findNewAndDelete();
    if (isSanitized()) {
        if (findCollector()) reportObstacle({Obstacle::Kind::Sanitizer});
        return;
    }
    processRegion();
    const Unrecorded ownAllocations;
    prepareStacks();
}

}  // namespace

Region* openHostRegion() {
    // The children of an attached process are not recorded.
    if (isAttachedCopy()) return nullptr;
    Region* const region = findCollector() ? connectToCollector().region : nullptr;
    if (region == nullptr) return nullptr;
    if (region->sampleBytes != 0) beginSampling();
    onRegionOpened(*region);
    forgetAllocatorNotices();
    notePlaceInJob(*region);
    return region;
}

void beforeRestriction(Needs needs) {
    if ((needs & need::kRaiseSignal) != 0) leaveEndSignals();
}

}  // namespace tidemark::client
