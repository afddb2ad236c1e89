#include "server/model/spill_area.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "server/base/error.hpp"
#include "server/base/file.hpp"

namespace tidemark::server {
namespace {

// All areas share one sparse file, so that they need one descriptor.
File& spillFile() {
    static File* const file = new File(File::makeScratch());  // outlasts every capture
    return *file;
}

std::atomic<std::uint64_t> spillFileBytes = 0;
thread_local std::uint64_t spilledByThisThread = 0;

}  // namespace

std::uint64_t& SpillArea::bytesSpilledByThisThread() { return spilledByThisThread; }

SpillArea::SpillArea(std::size_t bytes)
    : data_(static_cast<std::uint8_t*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      bytes_(bytes),
      offset_(spillFileBytes.fetch_add((bytes / kPieceBytes + 1) * kPieceBytes)) {
    if (data_ == MAP_FAILED) throw std::bad_alloc();
}

SpillArea::~SpillArea() {
    munmap(data_, bytes_);
    if (spilled_ != 0)
        fallocate(spillFile().descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(offset_), static_cast<off_t>(spilled_));
}

void SpillArea::releasePages() const { madvise(data_, spilled_, MADV_DONTNEED); }

// Writing comes first, since a store through a mapping would crash on a full disk.
void SpillArea::spillPiece() {
    const std::size_t begin = settled_;
    settled_ += kPieceBytes;
    if (spilled_ != begin) return;
    try {
        spillFile().write(offset_ + begin, {data_ + begin, kPieceBytes});
    } catch (const Error&) {
        return;
    }
    spilledByThisThread += kPieceBytes;
    // Mapping the earlier pieces again also gives back the pages that queries have read.
    // Readers see the same bytes throughout, but ThreadSanitizer takes libc's mmap for a write.
    if (syscall(SYS_mmap, data_, settled_, long{PROT_READ}, long{MAP_SHARED | MAP_FIXED},
                long{spillFile().descriptor()}, offset_) != -1)
        spilled_ = settled_;
}

}  // namespace tidemark::server
