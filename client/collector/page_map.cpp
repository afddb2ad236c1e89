#include "client/collector/page_map.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <span>
#include <string>

namespace tidemark::client {

PageMap::~PageMap() {
    if (file_ >= 0) close(file_);
}

int PageMap::file() {
    if (file_ < 0)
        file_ = open(("/proc/" + std::to_string(pid_) + "/pagemap").c_str(), O_RDONLY | O_CLOEXEC);
    return file_;
}

bool PageMap::isReadable() {
    std::uint64_t entry = 0;
    return pread(file(), &entry, sizeof entry, 0) == sizeof entry;
}

std::vector<PageMap::Span> PageMap::touchedIn(Span span) {
    constexpr std::uint64_t kPresentOrSwapped = std::uint64_t{3} << 62;
    const auto page = static_cast<std::uint64_t>(getpagesize());
    std::array<std::uint64_t, kGranuleBytes / 4096> entries;
    std::vector<Span> runs;
    for (std::uint64_t start = span.start, end = 0; start < span.end; start = end) {
        end = std::min(span.end, start - start % kGranuleBytes + kGranuleBytes);
        const std::span pages = std::span(entries).first((end - start) / page);
        if (pread(file(), pages.data(), pages.size_bytes(),
                  static_cast<off_t>(start / page * sizeof entries[0])) !=
            static_cast<ssize_t>(pages.size_bytes()))
            break;
        if (std::ranges::none_of(pages,
                                 [](auto entry) { return (entry & kPresentOrSwapped) != 0; }))
            continue;
        if (!runs.empty() && runs.back().end == start)
            runs.back().end = end;
        else
            runs.push_back({start, end});
    }
    return runs;
}

}  // namespace tidemark::client
