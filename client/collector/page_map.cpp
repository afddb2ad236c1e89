#include "client/collector/page_map.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <string>

namespace tidemark::client {
namespace {

// The argument of the PAGEMAP_SCAN request, which older headers lack.
struct PageSearch {
    static constexpr std::uint64_t kPresentOrSwapped = 1 << 3 | 1 << 4;

    struct Found {
        std::uint64_t start;
        std::uint64_t end;
        std::uint64_t categories;
    };

    std::uint64_t size = sizeof(PageSearch);
    std::uint64_t flags = 0;
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t walkEnd = 0;
    Found* found = nullptr;
    std::uint64_t maxFound = 1;
    std::uint64_t maxPages = 1;
    std::uint64_t invertedCategories = 0;
    std::uint64_t allOfCategories = 0;
    std::uint64_t anyOfCategories = kPresentOrSwapped;
    std::uint64_t returnedCategories = kPresentOrSwapped;
};

}  // namespace

PageMap::PageMap(std::uint32_t pid)
    : file_(open(("/proc/" + std::to_string(pid) + "/pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {
    wasOpened_ = read({0, PageSet::kPageBytes});
}

bool PageMap::read(PageSpan span) {
    const auto offsetOf = [](std::uint64_t address) {
        return static_cast<off_t>(address / PageSet::kPageBytes * sizeof(std::uint64_t));
    };
    return pread(file_.get(), &entries_[span.start % PageSet::kChunkBytes / PageSet::kPageBytes],
                 offsetOf(span.bytes()), offsetOf(span.start)) == offsetOf(span.bytes());
}

std::optional<std::uint64_t> PageMap::firstPresentIn(PageSpan span) {
    PageSearch::Found found{};
    PageSearch search{.start = span.start, .end = span.end, .found = &found};
    const int count = canSearch_ ? ioctl(file_.get(), _IOWR('f', 16, PageSearch), &search) : -1;
    canSearch_ = count >= 0;
    if (!canSearch_) return std::nullopt;
    return count == 0 ? span.end : found.start;
}

}  // namespace tidemark::client
