// The life of recording in a program under `tidemark run`. The collector is in that process, so
// nothing here starts a thread, keeps a descriptor or has to run at exit.
#include "client/recorder/host.hpp"

#include <sys/mman.h>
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

// Raw calls, since the wrappers are cancellation points and malloc is none.
int receiveRegionFile(int link) {
    const timeval patience{.tv_sec = 30};
    for (const int way : {SO_SNDTIMEO, SO_RCVTIMEO})
        setsockopt(link, SOL_SOCKET, way, &patience, sizeof patience);
    if (syscall(SYS_connect, link, &collectorAddress, sizeof collectorAddress) != 0 ||
        syscall(SYS_sendto, link, &recordedPid, sizeof recordedPid, MSG_NOSIGNAL, nullptr, 0) < 0)
        return -1;
    rendezvous::Reply reply;
    const long received =
        TEMP_FAILURE_RETRY(syscall(SYS_recvmsg, link, &reply.message, MSG_CMSG_CLOEXEC));
    return received == 1 && reply.message.msg_controllen != 0 ? reply.descriptor() : -1;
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
    const int file = receiveRegionFile(link);
    syscall(SYS_close, link);
    if (file < 0) return nullptr;
    void* const region = mmap(nullptr, sizeof(Region), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    syscall(SYS_close, file);
    if (region == MAP_FAILED) return nullptr;
    madvise(region, sizeof(Region), MADV_DONTFORK);
    madvise(region, sizeof(Region), MADV_DONTDUMP);
    recordedPid = getpid();
    return static_cast<Region*>(region);
}

void onThreadExit() {}

}  // namespace tidemark::client
