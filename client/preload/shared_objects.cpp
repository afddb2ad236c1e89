#include "client/preload/shared_objects.hpp"

#include <linux/magic.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <algorithm>

#include "client/system/permits.hpp"
#include "client/system/raw_call.hpp"

namespace tidemark::client {
namespace {

// snprintf may allocate, and a program may map from a signal handler.
char* writeNumbered(char* out, std::string_view prefix, unsigned number, unsigned base) {
    char* const digits = std::ranges::copy(prefix, out).out;
    for (out = digits; out == digits || number != 0; number /= base)
        *out++ = "0123456789abcdef"[number % base];
    std::reverse(digits, out);
    return out;
}

void readNameOf(int file, MappedObject& object) {
    std::array<char, 40> link{};
    writeNumbered(link.data(), "/proc/thread-self/fd/", file, 10);
    char* const name = object.nameBuffer.data();
    object.nameBytes =
        std::max(rawCall(SYS_readlink, link.data(), name, object.nameBuffer.size()), 0L);
    if (constexpr std::string_view kDeleted = " (deleted)"; object.name().ends_with(kDeleted))
        object.nameBytes -= kDeleted.size();
    if (object.name().starts_with("/memfd:")) std::copy_n(name + 1, --object.nameBytes, name);
}

}  // namespace

bool describeSharedFile(int file, std::uint64_t offset, MappedObject& object) {
    const Permit permit(need::kDescribeFile);
    if (!permit) return false;
    struct statfs fileSystem {};
    struct stat status {};
    if (rawCall(SYS_fstatfs, file, &fileSystem) != 0 ||
        (fileSystem.f_type != TMPFS_MAGIC && fileSystem.f_type != HUGETLBFS_MAGIC) ||
        rawCall(SYS_fstat, file, &status) != 0)
        return true;
    if (S_ISREG(status.st_mode)) {
        object.flags = mapping::kShared | mapping::kFile;
        object.identity = {status.st_dev, status.st_ino, offset};
        readNameOf(file, object);
    } else if (const bool isDevZero = S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 5);
               isDevZero) {
        object.flags = mapping::kShared;
    }
    return true;
}

bool describeSegment(int id, MappedObject& object) {
    const Permit permit(need::kDescribeSegment);
    shmid_ds status{};
    if (!permit || rawCall(SYS_shmctl, id, IPC_STAT, &status) != 0) return false;
    object.flags = mapping::kShared;
    object.identity = {SharedPayload::kDeviceOfSegments, static_cast<std::uint64_t>(id), 0};
    object.segmentBytes = status.shm_segsz;
    char* const name = object.nameBuffer.data();
    if (const key_t key = status.shm_perm.__key; key != IPC_PRIVATE)
        object.nameBytes = writeNumbered(name, "System V key 0x", key, 16) - name;
    return true;
}

}  // namespace tidemark::client
