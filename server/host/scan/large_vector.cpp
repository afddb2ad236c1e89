#include "server/host/scan/large_vector.hpp"

#include <map>
#include <mutex>
#include <thread>

#include "client/stream/table_pages.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

constexpr std::size_t kFewestPreparedBytes = 16 * kHugePageBytes;

std::size_t wholeHugePages(std::size_t bytes) {
    return (bytes + kHugePageBytes - 1) & -kHugePageBytes;
}

struct SparePages {
    std::mutex mutex;
    std::size_t users = 0;
    std::map<char*, std::size_t> runs;  // their bytes

    void release(std::size_t leastBytes) {
        for (std::size_t released = 0; released < leastBytes && !runs.empty();
             runs.erase(runs.begin())) {
            client::unmapTable(runs.begin()->first, runs.begin()->second);
            released += runs.begin()->second;
        }
    }
} spare;

}  // namespace

PageReuse::PageReuse() {
    const std::scoped_lock lock(spare.mutex);
    ++spare.users;
}

PageReuse::~PageReuse() {
    const std::scoped_lock lock(spare.mutex);
    if (--spare.users == 0) spare.release(SIZE_MAX);
}

void PageReuse::prepare(std::size_t bytes) {
    if (bytes < kFewestPreparedBytes) return;
    auto* const pages = static_cast<char*>(take(bytes));
    const auto touch = [pages](std::size_t begin, std::size_t end) {
        for (std::size_t at = begin; at < end; at += 4096) pages[at] = 0;
    };
    {
        const std::jthread other(touch, 0, bytes / 2);
        touch(bytes / 2, bytes);
    }
    giveBack(pages, bytes);
}

void* PageReuse::take(std::size_t bytes) {
    bytes = wholeHugePages(bytes);
    const std::scoped_lock lock(spare.mutex);
    auto best = spare.runs.end();
    for (auto run = spare.runs.begin(); run != spare.runs.end(); ++run)
        if (run->second >= bytes && (best == spare.runs.end() || run->second < best->second))
            best = run;
    if (best == spare.runs.end()) {
        spare.release(bytes);  // so that keeping pages never raises the peak
        void* const pages = client::growTable(nullptr, 0, bytes);
        return pages != nullptr ? pages : throw std::bad_alloc();
    }
    const auto [pages, had] = *best;
    spare.runs.erase(best);
    if (had > bytes) spare.runs[pages + bytes] = had - bytes;
    return pages;
}

void PageReuse::giveBack(void* pages, std::size_t bytes) {
    const std::scoped_lock lock(spare.mutex);
    if (spare.users == 0) return client::unmapTable(pages, wholeHugePages(bytes));
    spare.runs[static_cast<char*>(pages)] = wholeHugePages(bytes);
    for (auto run = spare.runs.begin(); run != spare.runs.end(); ++run)
        for (auto next = std::next(run);
             next != spare.runs.end() && next->first == run->first + run->second;
             next = spare.runs.erase(next))
            run->second += next->second;
}

}  // namespace tidemark::server
