// The life of recording in a program under `tidemark run`. The collector is in that process, so
// nothing here starts a thread, keeps a descriptor or has to run at exit.
#include "client/recorder/host.hpp"

#include "client/preload/connection.hpp"
#include "client/preload/hook.hpp"

// The linked client stands down when it finds this; the macros then come here too.
extern "C" TIDEMARK_HOOK const bool tidemark_preloaded = true;

// AddressSanitizer would refuse to start behind a preloaded library.
extern "C" TIDEMARK_HOOK const char*
__asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
    return "verify_asan_link_order=0";
}

namespace tidemark::client {
namespace {

[[gnu::constructor]] void startWithTheProgram() {
    const ErrnoGuard keepErrno;
    findNewAndDelete();
    if (isSanitized()) return reportObstacle({Obstacle::Kind::Sanitizer});
    processRegion();
    const Unrecorded ownAllocations;
    prepareStacks();
}

}  // namespace

Region* openHostRegion() {
    Region* const region = connectToRun();
    if (region == nullptr) return nullptr;
    if (region->sampleBytes != 0) beginSampling();
    onRegionOpened(*region);
    return region;
}

void onThreadExit() {}

}  // namespace tidemark::client
