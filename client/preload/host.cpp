// The life of recording in a program under `tidemark run`. The collector is in that process, so
// nothing here starts a thread, keeps a descriptor or has to run at exit.
#include "client/recorder/host.hpp"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cstdlib>

#include "client/preload/hook.hpp"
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

// Kept for forked children, whose parent may have cleared its environment.
constinit sockaddr_un collectorAddress{};
constinit std::uint32_t recordedPid = 0;

// Once `tidemark run` has ended, anybody can take its socket's name.
bool isTrusted(int link) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

// Raw calls, since the wrappers are cancellation points and malloc is none.
bool receiveReply(int link, rendezvous::Reply& reply) {
    const rendezvous::Hello hello{recordedPid};
    const timeval patience{.tv_sec = 30};
    for (const int way : {SO_SNDTIMEO, SO_RCVTIMEO})
        setsockopt(link, SOL_SOCKET, way, &patience, sizeof patience);
    if (syscall(SYS_connect, link, &collectorAddress, sizeof collectorAddress) != 0 ||
        !isTrusted(link) ||
        syscall(SYS_sendto, link, &hello, sizeof hello, MSG_NOSIGNAL, nullptr, 0) < 0)
        return false;
    long received = 0;
    do {
        reply.message.msg_controllen = reply.control.size();
        received = TEMP_FAILURE_RETRY(syscall(SYS_recvmsg, link, &reply.message, MSG_CMSG_CLOEXEC));
    } while (received == sizeof rendezvous::kHoldOn);
    return received == sizeof reply.segment && reply.message.msg_controllen != 0;
}

void* mapRegion(rendezvous::Reply& reply) {
    if (reply.segment < 0)
        return mmap(nullptr, sizeof(Region), PROT_READ | PROT_WRITE, MAP_SHARED, reply.descriptor(),
                    0);
    // In another IPC namespace, the number could be that of the program's own segment.
    shmid_ds status{};
    if (shmctl(reply.segment, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(Region))
        return MAP_FAILED;
    return shmat(reply.segment, nullptr, 0);
}

[[gnu::constructor]] void startWithTheProgram() {
    const ErrnoGuard keepErrno;
    findNewAndDelete();
    if (isSanitized()) return;
    processRegion();
    const Unrecorded ownAllocations;
    prepareStacks();
}

}  // namespace

Region* openHostRegion() {
    if (recordedPid == 0) {
        const char* const name = secure_getenv(rendezvous::kVariable);
        if (name == nullptr) return nullptr;
        collectorAddress = rendezvous::addressOf(name);
    }
    const int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link < 0) return nullptr;
    rendezvous::Reply reply;
    const bool answered = receiveReply(link, reply);
    syscall(SYS_close, link);
    if (!answered) return nullptr;
    void* const region = mapRegion(reply);
    syscall(SYS_close, reply.descriptor());
    if (region == MAP_FAILED) return nullptr;
    madvise(region, sizeof(Region), MADV_DONTFORK);
    madvise(region, sizeof(Region), MADV_DONTDUMP);
    recordedPid = getpid();
    if (static_cast<Region*>(region)->sampleBytes != 0) beginSampling();
    if (onRegionOpened != nullptr) onRegionOpened(*static_cast<Region*>(region));
    return static_cast<Region*>(region);
}

void onThreadExit() {}

}  // namespace tidemark::client
