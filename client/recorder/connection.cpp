#include "client/recorder/connection.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "client/rings/rendezvous.hpp"
#include "client/stacks/earlier_call.hpp"
#include "client/system/ids.hpp"
#include "client/system/pages.hpp"
#include "client/system/signals_blocked.hpp"

namespace tidemark::client {
namespace {

// Kept for forked children, whose parent may have cleared its environment.
constinit sockaddr_un collectorAddress{};
constinit std::uint32_t recordedPid = 0;
constinit Family* mappedFamily = nullptr;

// Raw calls are used throughout, since the wrappers are cancellation points and malloc is none.
void closeRaw(long descriptor) { syscall(SYS_close, descriptor); }

template <class Message>
bool sendRaw(int link, const Message& message) {
    return syscall(SYS_sendto, link, &message, sizeof message, MSG_NOSIGNAL, nullptr, 0) >= 0;
}

// Once the collector has ended, anybody can take its socket's name.
bool isTrusted(int link) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
    errno = EPERM;
    return peer.uid == geteuid() || peer.uid == 0;
}

// Returns -1 unless one more descriptor is free, for the one that comes with a Reply.
int openSocket() {
    const int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (link < 0) return link;
    const long spare = syscall(SYS_fcntl, link, F_DUPFD_CLOEXEC, 0);
    closeRaw(spare >= 0 ? spare : link);
    return spare >= 0 ? link : -1;
}

enum class Access { ByName, ByInvitation, Connected };

bool greet(int link, Obstacle obstacle, Access access = Access::ByName) {
    const timeval patience{.tv_sec = 30};
    for (const int way : {SO_SNDTIMEO, SO_RCVTIMEO})
        setsockopt(link, SOL_SOCKET, way, &patience, sizeof patience);
    return (access == Access::Connected ||
            TEMP_FAILURE_RETRY(
                syscall(SYS_connect, link, &collectorAddress, sizeof collectorAddress)) == 0) &&
           (access != Access::ByName || isTrusted(link)) &&
           sendRaw(link,
                   rendezvous::Hello{.forkedFrom = recordedPid,
                                     .pid = getpid(),
                                     .obstacle = obstacle,
                                     .secret = mappedFamily != nullptr ? mappedFamily->secret : 0});
}

bool receiveReply(int link, rendezvous::Reply& reply) {
    long received = 0;
    do {
        reply.message.msg_controllen = reply.control.size();
        received = TEMP_FAILURE_RETRY(syscall(SYS_recvmsg, link, &reply.message, MSG_CMSG_CLOEXEC));
    } while (received == sizeof rendezvous::kHoldOn);
    if (received >= 0) errno = ECONNRESET;
    if (errno == EAGAIN) errno = ETIMEDOUT;
    return received == sizeof reply.segment && reply.message.msg_controllen != 0;
}

// Maps the first `bytes`.
void* mapShared(rendezvous::Reply& reply, std::size_t bytes) {
    const auto segment = static_cast<int>(reply.segment.id);
    if (segment < 0)
        return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, reply.descriptor(), 0);
    errno = EPERM;
    if (!isAllowed(need::kUnlisted)) return MAP_FAILED;
    // In another IPC namespace, the number could be that of the program's own segment.
    shmid_ds status{};
    errno = EIDRM;
    if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != reply.segment.bytes)
        return MAP_FAILED;
    void* const whole = shmat(segment, nullptr, 0);
    if (whole != MAP_FAILED && status.shm_segsz > bytes)
        unmapPages(static_cast<char*>(whole) + bytes, status.shm_segsz - bytes);
    return whole;
}

// One process's way from its Hello to its region.
class Attempt {
public:
    explicit Attempt(Access access = Access::ByName, int link = -1)
        : access_(access), link_(link) {}

    Connection run() {
        if (const Permit permit{need::kConnect | need::kMapPages}) connect();
        if (!hasGreeted_ && mappedFamily != nullptr)
            mappedFamily->add(program_invocation_short_name, processIdIfAllowed(), obstacle_, 0);
        return {region_, obstacle_};
    }

private:
    void connect() {
        const int link = access_ == Access::Connected ? link_ : openSocket();
        obstacle_ = {Obstacle::Kind::Connecting, errno};
        if (link >= 0)
            converse(link);
        else if (errno == EMFILE && isAllowed(need::kUnlisted))
            runWithOwnDescriptors();
        if (region_ == nullptr) return;
        madvise(region_, sizeof(Region) + kPieceBytes, MADV_DONTFORK);
        region_->takeFirstPiece();
        const AddressRange library = ownLibrary();
        region_->recorderBytes.store(library.end - library.begin + sizeof(Family) + sizeof(Region));
        recordedPid = getpid();
    }

    // A passing thread gets a copy of the descriptor table, in which it can make room. The calling
    // thread stands still meanwhile, and lends it its thread-local variables.
    void runWithOwnDescriptors() {
        constexpr std::size_t kStackBytes = 64 << 10;
        constexpr int kAllButDescriptors =
            CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_VFORK;
        const auto body = [](void* self) {
            closeRaw(0);
            closeRaw(1);
            if (const int link = openSocket(); link >= 0)
                static_cast<Attempt*>(self)->converse(link);
            return 0;
        };
        const SignalsBlocked blocked;
        auto* const stack = static_cast<char*>(mapPages(kStackBytes, PageUse::Plain));
        if (stack == nullptr) return;
        clone(body, stack + kStackBytes, kAllButDescriptors, this);
        unmapPages(stack, kStackBytes);
    }

    void converse(int link) {
        hasGreeted_ = greet(link, {}, access_);
        if (!hasGreeted_)
            obstacle_ = {Obstacle::Kind::Connecting, errno};
        else if (!receive(link, mappedFamily, sizeof(Family)) ||
                 !receive(link, region_, sizeof(Region) + kPieceBytes))
            sendRaw(link, obstacle_);
        closeRaw(link);
    }

    // Leaves `memory` as it is if it was inherited.
    template <class Shared>
    bool receive(int link, Shared*& memory, std::size_t bytes) {
        rendezvous::Reply reply;
        if (!receiveReply(link, reply)) {
            obstacle_ = {Obstacle::Kind::Connecting, errno};
            return false;
        }
        void* const pages = memory != nullptr ? memory : mapShared(reply, bytes);
        obstacle_ = {Obstacle::Kind::Mapping, errno};
        closeRaw(reply.descriptor());
        if (pages == MAP_FAILED) return false;
        madvise(pages, bytes, MADV_DONTDUMP);
        memory = static_cast<Shared*>(pages);
        return true;
    }

    const Access access_;
    const int link_;
    Region* region_ = nullptr;
    bool hasGreeted_ = false;
    Obstacle obstacle_{Obstacle::Kind::Seccomp};
};

}  // namespace

void setCollectorName(std::string_view name) { collectorAddress = rendezvous::addressOf(name); }
std::string_view collectorName() { return &collectorAddress.sun_path[1]; }

Connection connectToCollector() { return Attempt().run(); }

Connection connectAsInvited(int link) {
    return Attempt(link >= 0 ? Access::Connected : Access::ByInvitation, link).run();
}

void forgetConnection() {
    if (Family* const family = std::exchange(mappedFamily, nullptr))
        unmapPages(family, sizeof *family);
    recordedPid = 0;
}

void reportObstacle(Obstacle obstacle) {
    const int link = openSocket();
    if (link < 0) return;
    // The collector hangs up once it has read the process's name.
    if (rendezvous::Reply none; greet(link, obstacle)) receiveReply(link, none);
    closeRaw(link);
}

Family* sharedFamily() { return mappedFamily; }

pid_t connectedProcess() { return static_cast<pid_t>(recordedPid); }

bool isChildOfVfork() {
    const pid_t process = processIdIfAllowed();
    return process != 0 && process != connectedProcess();
}

}  // namespace tidemark::client
