#include "client/preload/attachment.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <cstdio>
#include <cstring>

#include "client/preload/allocator_copies.hpp"
#include "client/preload/hook.hpp"
#include "client/preload/malloc_hooks.hpp"
#include "client/preload/new_blocks.hpp"
#include "client/preload/scan_facts.hpp"
#include "client/recorder/connection.hpp"
#include "client/system/futex.hpp"
#include "client/system/pages.hpp"
#include "client/system/raw_call.hpp"
#include "client/torch/c10.hpp"

using namespace tidemark::client;

extern "C" {
TIDEMARK_HOOK constinit Attachment tidemark_attachment{};
}

namespace tidemark::client {

constinit AddressRange redirectedLibc;

namespace {

// The region that the latest recording has mapped. This lies in a page that is wiped on fork, since
// a child does not inherit the region.
constinit Region** mappedRegion = nullptr;
constinit Redirections redirections{};

std::uintptr_t addressInThisLibrary() {
    return reinterpret_cast<std::uintptr_t>(&addressInThisLibrary);
}

void findRedirections(link_map& self) {
    const NextFunctions& libc = next();
    const torch::RealFunctions& c10 = torch::realFunctionsOfRedirections();
    const std::array<const void*, kRedirectedFunctions.size()> originals{
        &libc.mmap,       &libc.munmap,       &libc.mprotect,   &libc.mremap, &libc.madvise,
        &libc.shmat,      &libc.shmdt,        &libc.exitAtOnce, &libc.prctl,  &libc.syscall,
        &c10.reportUsage, &c10.reportFailure, &c10.isEnabled,   &c10.cpuNew,  &c10.cpuDelete};
    for (std::size_t index = 0; index < originals.size(); ++index)
        redirections[index] = {
            reinterpret_cast<std::uintptr_t>(dlsym(&self, kRedirectedFunctions[index])),
            reinterpret_cast<std::uintptr_t>(originals[index])};
}

// The path by which the library was loaded may name a descriptor that is closed by now. A debugger
// would take it for one of its own.
void dropPathOfDescriptor(link_map& self) {
    static constinit char name[] = "libtidemark-preload.so";
    if (std::string_view(self.l_name).starts_with("/proc/thread-self/")) self.l_name = name;
}

void unmapRegion(Region& region) {
    const std::uint32_t rings = std::min(region.ringIndexes.everUsed(), kMaxRings - 1);
    for (const Ring& ring : std::span(region.rings).subspan(1, rings)) {
        if (const void* const home = ring.home.load())
            unmapPages(const_cast<void*>(home), sizeof(ThreadHome));
        if (void* const room = ring.stackRoom.load()) unmapPages(room, ring.stackRoomBytes.load());
    }
    for (const std::atomic<Record*>& piece : std::span(region.pieces).subspan(1))
        if (piece.load() != nullptr) unmapPages(piece.load(), kPieceBytes);
    unmapPages(&region, sizeof(Region) + kPieceBytes);
}

// The command clears the pointer to the region once it has seen that no thread can reach it.
bool releaseLastRecording() {
    if (mappedRegion == nullptr || openedRegion() != nullptr) return false;
    if (Region* const region = std::exchange(*mappedRegion, nullptr)) unmapRegion(*region);
    forgetConnection();
    endSampling();
    clearsNewBlocks.store(false);
    forgetAllocators();
    torch::forgetPools();
    return true;
}

bool fail(std::string_view cause, int error = 0) {
    std::array<char, 512>& failure = tidemark_attachment.failure;
    std::snprintf(failure.data(), failure.size(), "%.*s%s%s", static_cast<int>(cause.size()),
                  cause.data(), error != 0 ? ": " : "", error != 0 ? strerrordesc_np(error) : "");
    return false;
}

bool beginRecording(const AttachRequest& request) {
    const auto [link, collectorsEnd] = request.socketPair;
    if (collectorsEnd >= 0) rawCall(SYS_close, collectorsEnd);
    if (!releaseLastRecording()) {
        if (link >= 0) rawCall(SYS_close, link);
        return fail("the recorder could not set itself up");
    }
    forbiddenByFilters.fetch_or(request.forbidden);
    setCollectorName(request.socketName.data());
    const Connection connection = connectAsInvited(link);
    if (connection.region == nullptr)
        return fail(connection.obstacle.cause(), connection.obstacle.error);

    Region& region = *(*mappedRegion = connection.region);
    region.forbidden.store(forbiddenByFilters.load());
    region.scans.isMallocReplaced = scanFacts.hasUnknownMalloc = request.hasUnknownMalloc;
    scanFacts.nestsStacks = request.mayNestStacks;
    // Binaries may have come and gone while no hook could tell.
    if (binariesLoaded.load() != 0) binariesLoaded.fetch_add(1);
    if (region.sampleBytes != 0) beginSampling();
    onRegionOpened(region);
    replaceRegion(region);
    const std::string_view obstacle = hookRunningProcess(request.binaries, redirections);
    return obstacle.empty() || fail(obstacle);
}

}  // namespace

bool isAttachedCopy() {
    const std::optional<ElfImage> self = ElfImage::at(addressInThisLibrary());
    return self && !self->staysLoaded();
}

void prepareForAttaching() {
    dl_find_object self{};
    const std::optional<LoadedModule> libc =
        findModule(reinterpret_cast<std::uintptr_t>(gnu_get_libc_version()));
    if (!libc || _dl_find_object(reinterpret_cast<void*>(addressInThisLibrary()), &self) != 0)
        return;
    redirectedLibc = {libc->begin, libc->end};
    dropPathOfDescriptor(*self.dlfo_link_map);
    findRedirections(*self.dlfo_link_map);
    gatherScanFacts();
    tidemark_attachment.threadHomeOffset = scanFacts.threadHomeOffset;
    tidemark_attachment.loadCounter = reinterpret_cast<std::uintptr_t>(&binariesLoaded);
    tidemark_attachment.regionSlot = reinterpret_cast<std::uintptr_t>(regionSlot());
    if (regionSlot() != nullptr)
        mappedRegion = static_cast<Region**>(mapPages(sizeof(void*), PageUse::WipedOnFork));
}

PatchJournal* patchJournal() {
    return redirectedLibc.end != 0 ? &tidemark_attachment.journal : nullptr;
}

}  // namespace tidemark::client

// The command has these called on a thread of the process, with its signals blocked. It also
// restores that thread's errno.
extern "C" {

TIDEMARK_HOOK long tidemark_attach(const AttachRequest* request) {
    const BorrowedThread borrowed;
    return beginRecording(*request) ? 1 : 0;
}

TIDEMARK_HOOK long tidemark_hook_binaries(const BinariesToHook* binaries) {
    const BorrowedThread borrowed;
    hookRunningBinaries(*binaries, redirections);
    return 1;
}

// This one is as safe as a signal handler must be.
TIDEMARK_HOOK long tidemark_leave() { return releaseLastRecording() ? 1 : 0; }
}
