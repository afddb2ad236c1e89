#pragma once

#include <cstdint>
#include <vector>

namespace tidemark::client {

// Tells which of a process's pages have been touched, from /proc/PID/pagemap.
class PageMap {
public:
    static constexpr std::uint64_t kGranuleBytes = std::uint64_t{2} << 20;

    struct Span {
        std::uint64_t start;
        std::uint64_t end;
    };

    explicit PageMap(std::uint32_t pid) : pid_(pid) {}
    PageMap(const PageMap&) = delete;
    PageMap& operator=(const PageMap&) = delete;
    ~PageMap();

    // False once the process is gone, or if it may not be looked into.
    bool isReadable();
    // The runs of granules in `span` that have a page in memory or in swap.
    std::vector<Span> touchedIn(Span span);

private:
    int file();

    std::uint32_t pid_;
    int file_ = -1;
};

}  // namespace tidemark::client
