#include "client/collector/hindrances.hpp"

#include <array>
#include <cstdio>
#include <utility>

namespace tidemark::client {
namespace {

std::string inMebibytes(std::uint64_t bytes) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%.1f MiB", static_cast<double>(bytes) / (1 << 20));
    return text.data();
}

}  // namespace

std::vector<protocol::Notice> Hindrances::look(bool hasFailedAllocation) {
    if (const std::uint64_t limit = region_.fitBudgetTo(pid_)) addressSpaceLimit_ = limit;
    std::vector<protocol::Notice> notices;
    if (region_.hasHomelessThread.load() && !std::exchange(hasToldOfThread_, true))
        notices.push_back(
            {.text = (region_.forbidden.load() & need::kMapPages) != 0
                         ? "A thread's events were not recorded, because the program's seccomp "
                           "rules forbid system calls that the recorder needs for it."
                         : "A thread's events were not recorded, because the program had no "
                           "address space left for the recorder; see ulimit -v.",
             .kind = protocol::NoticeKind::Missed});
    if (hasFailedAllocation && addressSpaceLimit_ != 0 && !std::exchange(hasToldOfShare_, true)) {
        const std::string share =
            inMebibytes(region_.recorderBytes.load() + region_.piecesMapped.load() * kPieceBytes);
        notices.push_back({.text = "The program's address space was limited to " +
                                   inMebibytes(addressSpaceLimit_) +
                                   " (ulimit -v), and Tidemark's recorder took " + share +
                                   " of that. An allocation that failed by less than " + share +
                                   " would have succeeded without Tidemark."});
    }
    return notices;
}

}  // namespace tidemark::client
