// Asks the kernel which of a process's pages are in use, through /proc/PID/pagemap.
#pragma once

#include <optional>

#include "client/collector/page_set.hpp"
#include "client/files/descriptor.hpp"

namespace tidemark::client {

enum class PageState : std::uint8_t {
    Absent,
    Own,  // in memory or in swap, and this process's alone or part of shared memory
    // The kernel's page of zeros, which stands for a page that was only read; or a page that a
    // forked child has too. Nothing tells them apart.
    Borrowed,
};

class PageMap {
public:
    // It goes on describing the program that the process runs now, and never one that it becomes.
    explicit PageMap(std::uint32_t pid);

    bool wasOpened() const { return wasOpened_; }
    // Reads a span that lies in one chunk. Returns false once the program is gone.
    bool read(PageSpan span);
    // For a page of the span that was read last.
    PageState stateOf(std::uint64_t address, bool isSharedMemory) const;
    // The first page that is not absent, or the end of `span`. It costs nothing for pages that
    // were never touched. Linux before 6.7 cannot tell, and there is no answer then.
    std::optional<std::uint64_t> firstPresentIn(PageSpan span);

private:
    Descriptor file_;
    bool wasOpened_ = false;
    bool canSearch_ = true;
    std::array<std::uint64_t, PageSet::kChunkBytes / PageSet::kPageBytes> entries_{};
};

inline PageState PageMap::stateOf(std::uint64_t address, bool isSharedMemory) const {
    constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
    constexpr std::uint64_t kSwapped = std::uint64_t{1} << 62;
    constexpr std::uint64_t kGuard = std::uint64_t{1} << 58;  // it is marked as swapped too
    constexpr std::uint64_t kExclusive = std::uint64_t{1} << 56;
    const std::uint64_t entry = entries_[address % PageSet::kChunkBytes / PageSet::kPageBytes];
    if ((entry & kPresent) == 0)
        return (entry & (kSwapped | kGuard)) == kSwapped ? PageState::Own : PageState::Absent;
    return isSharedMemory || (entry & kExclusive) != 0 ? PageState::Own : PageState::Borrowed;
}

}  // namespace tidemark::client
