#include "server/host/run/run_result.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/base/format.hpp"

namespace tidemark::server {
namespace {

// Of every process, since a wrapper or a launcher has none of them itself.
std::vector<std::string> troublesOf(const RecordedProcess& recorded) {
    std::vector<std::string> lines;
    for (const protocol::Notice& notice : recorded.notices) {
        const bool isOfChildsEnd =
            !recorded.isFirst && notice.text.starts_with(recorded.process.name + " was ended by ");
        // Pools end their workers with SIGTERM, and pipes their writers with SIGPIPE.
        if (isOfChildsEnd && notice.kind == protocol::NoticeKind::Remark) continue;
        lines.push_back((isOfChildsEnd ? "the child " : "") + notice.text);
    }
    if (recorded.lostEvents != 0)
        lines.push_back(
            fmt::format("warning: {} events were lost, so the figures of {} may be wrong",
                        formatCount(recorded.lostEvents), recorded.title()));
    if (recorded.failures != 0)
        lines.push_back(fmt::format("{} ran out of memory: {}, the last for {}; see {}",
                                    recorded.title(),
                                    formatCount(recorded.failures, "failed allocation"),
                                    formatBytes(recorded.lastFailedBytes), recorded.path()));
    return lines;
}

}  // namespace

void RunResult::add(RecordedProcess recorded) {
    constexpr std::size_t kMostTroubles = 10;
    for (std::string& line : troublesOf(recorded)) {
        const auto known = std::ranges::find(troubles, line, &Trouble::text);
        if (known != troubles.end())
            ++known->processes;
        else if (troubles.size() < kMostTroubles || recorded.isFirst)
            troubles.push_back({std::move(line), 1});
        else
            ++untoldTroubles;
    }
    const std::int32_t rank = recorded.process.rank;
    if (rank >= 0 && (lowestRank < 0 || rank < lowestRank)) lowestRank = rank;
    if (recorded.isFirst) {
        program = std::move(recorded);
        return;
    }
    ++others;
    leaking += recorded.lostBytes != 0 ? 1 : 0;
    if (recorded.lostBytes > (leakiest ? leakiest->lostBytes : 0)) leakiest = recorded;
    if (!largest || recorded.total.peakBytes > largest->total.peakBytes)
        largest = std::move(recorded);
}

}  // namespace tidemark::server
