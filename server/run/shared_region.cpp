#include "server/run/shared_region.hpp"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/rings/rendezvous.hpp"

namespace tidemark::server {

SharedRegion::SharedRegion(const std::string& process)
    : file_(memfd_create("tidemark", MFD_CLOEXEC), "rings") {
    void* pages = MAP_FAILED;
    if (file_.isOpen() && fchmod(file_.descriptor(), 0600) == 0 &&
        ftruncate(file_.descriptor(), sizeof *region_) == 0) {
        pages = mmap(nullptr, sizeof *region_, PROT_READ | PROT_WRITE, MAP_SHARED,
                     file_.descriptor(), 0);
    } else if (errno == EFBIG) {
        // `ulimit -f` limits even a file in memory, but not a segment. Linux lets the process
        // attach one that is already marked for removal, so none is ever left behind.
        segment_ = shmget(IPC_PRIVATE, sizeof *region_, SHM_NORESERVE | 0600);
        if (segment_ < 0) throwSystemError("record", process);
        pages = shmat(segment_, nullptr, 0);
        shmctl(segment_, IPC_RMID, nullptr);
    }
    if (pages == MAP_FAILED) throwSystemError("record", process);
    region_ = static_cast<client::Region*>(pages);
}

SharedRegion::~SharedRegion() { munmap(region_, sizeof *region_); }

void SharedRegion::handOver(const File& link) const {
    client::rendezvous::Reply reply;
    reply.segment = segment_;
    *CMSG_FIRSTHDR(&reply.message) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    reply.descriptor() = file_.descriptor();
    sendmsg(link.descriptor(), &reply.message, MSG_NOSIGNAL);
}

}  // namespace tidemark::server
