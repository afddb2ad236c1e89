#include "client/collector/shared_memory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include <string>
#include <system_error>
#include <thread>

#include "client/rings/rendezvous.hpp"

namespace tidemark::client {
namespace {

// Under `ulimit -v`, this process must have room for the rings of many others.
std::size_t affordablePieces() {
    constexpr std::uint64_t kAddressSpacePerRegion = 64;
    rlimit limit{};
    getrlimit(RLIMIT_AS, &limit);
    return std::clamp<std::uint64_t>(limit.rlim_cur / kAddressSpacePerRegion / kPieceBytes, 1,
                                     kMaxPieces);
}

std::string pathOfDescriptor(int file) { return "/proc/self/fd/" + std::to_string(file); }

}  // namespace

SharedMemory::SharedMemory(std::size_t bytes)
    : bytes_(bytes), file_(memfd_create("tidemark", MFD_CLOEXEC)) {
    data_ = file_ ? mapFile() : MAP_FAILED;
    // `ulimit -f` limits even a file in memory, and without /proc its users cannot be followed.
    if (data_ == MAP_FAILED && (errno == EFBIG || errno == ENOENT)) data_ = mapSegment();
    if (data_ != MAP_FAILED) return;
    const int cause = errno;
    throw std::system_error(cause, std::generic_category(), "cannot make the shared buffers");
}

void* SharedMemory::mapFile() {
    if (access(pathOfDescriptor(file_.get()).c_str(), F_OK) != 0 ||
        fchmod(file_.get(), 0600) != 0 || ftruncate(file_.get(), static_cast<off_t>(bytes_)) != 0)
        return MAP_FAILED;
    return mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
}

// Linux lets a process attach a segment that is marked for removal, so none is ever left behind.
void* SharedMemory::mapSegment() {
    segment_ = shmget(IPC_PRIVATE, bytes_, SHM_NORESERVE | 0600);
    if (segment_ < 0) return MAP_FAILED;
    void* const pages = shmat(segment_, nullptr, 0);
    shmctl(segment_, IPC_RMID, nullptr);
    return pages;
}

SharedMemory::~SharedMemory() { munmap(data_, bytes_); }

void SharedMemory::handOver(int link) const {
    // The file is opened anew and locked, since such a lock lasts until its last mapping is gone.
    const Descriptor locked(open(pathOfDescriptor(file_.get()).c_str(), O_RDWR | O_CLOEXEC));
    flock(locked.get(), LOCK_SH);
    rendezvous::Reply reply;
    reply.segment = {segment_, bytes_};
    *CMSG_FIRSTHDR(&reply.message) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    reply.descriptor() = (locked ? locked : file_).get();
    sendmsg(link, &reply.message, MSG_NOSIGNAL);
}

bool SharedMemory::isInUseElsewhere() const {
    if (shmid_ds status{}; segment_ >= 0)
        return shmctl(segment_, IPC_STAT, &status) == 0 && status.shm_nattch > 1;
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK;
    flock(file_.get(), LOCK_UN);
    return false;
}

void SharedMemory::waitUntilUnused() const {
    while (isInUseElsewhere())
        if (segment_ >= 0 || flock(file_.get(), LOCK_EX) != 0)
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

std::uint64_t SharedMemory::touchedBytes() const {
    return statusOf(file_.get()).st_blocks * S_BLKSIZE;
}

SharedRegion::SharedRegion() : SharedMemory(sizeof(Region) + affordablePieces() * kPieceBytes) {
    (*this)->sharedPieces = (bytes() - sizeof(Region)) / kPieceBytes;
}

}  // namespace tidemark::client
