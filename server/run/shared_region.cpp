#include "server/run/shared_region.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>

#include "client/rings/rendezvous.hpp"

namespace tidemark::server {
namespace {

// Under `ulimit -v`, this process must have room for the rings of many others.
std::size_t affordablePieces() {
    constexpr std::uint64_t kAddressSpacePerRegion = 64;
    rlimit limit{};
    getrlimit(RLIMIT_AS, &limit);
    return std::clamp<std::uint64_t>(limit.rlim_cur / kAddressSpacePerRegion / client::kPieceBytes,
                                     1, client::kMaxPieces);
}

}  // namespace

SharedMemory::SharedMemory(std::size_t bytes, const std::string& process)
    : bytes_(bytes), file_(memfd_create("tidemark", MFD_CLOEXEC), "rings") {
    void* pages = MAP_FAILED;
    if (file_.isOpen() && fchmod(file_.descriptor(), 0600) == 0 &&
        ftruncate(file_.descriptor(), bytes_) == 0) {
        pages = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.descriptor(), 0);
    } else if (errno == EFBIG) {
        // `ulimit -f` limits even a file in memory, but not a segment. Linux lets the process
        // attach one that is already marked for removal, so none is ever left behind.
        segment_ = shmget(IPC_PRIVATE, bytes_, SHM_NORESERVE | 0600);
        if (segment_ < 0) throwSystemError("record", process);
        pages = shmat(segment_, nullptr, 0);
        shmctl(segment_, IPC_RMID, nullptr);
    }
    if (pages == MAP_FAILED) throwSystemError("record", process);
    data_ = pages;
}

SharedMemory::~SharedMemory() { munmap(data_, bytes_); }

void SharedMemory::handOver(const File& link) const {
    // The file is opened anew and locked, since such a lock lasts until its last mapping is gone.
    const std::string path = "/proc/self/fd/" + std::to_string(file_.descriptor());
    const File locked(open(path.c_str(), O_RDWR | O_CLOEXEC), file_.name());
    flock(locked.descriptor(), LOCK_SH);
    client::rendezvous::Reply reply;
    reply.segment = {segment_, bytes_};
    *CMSG_FIRSTHDR(&reply.message) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    reply.descriptor() = (locked.isOpen() ? locked : file_).descriptor();
    sendmsg(link.descriptor(), &reply.message, MSG_NOSIGNAL);
}

bool SharedMemory::isInUseElsewhere() const {
    if (shmid_ds status{}; segment_ >= 0)
        return shmctl(segment_, IPC_STAT, &status) == 0 && status.shm_nattch > 1;
    if (flock(file_.descriptor(), LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK;
    flock(file_.descriptor(), LOCK_UN);
    return false;
}

SharedRegion::SharedRegion(const std::string& process)
    : SharedMemory(sizeof(client::Region) + affordablePieces() * client::kPieceBytes, process) {
    (*this)->sharedPieces = (bytes() - sizeof(client::Region)) / client::kPieceBytes;
}

}  // namespace tidemark::server
