#include "server/analysis/compare/outlier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "server/analysis/compare/pairing.hpp"
#include "server/base/format.hpp"

namespace tidemark::server {
namespace {

// To stand out, a peak passes the typical one by a tenth, and by a hundredth of all its memory.
constexpr std::uint64_t kShareOfPeak = 10;
constexpr std::uint64_t kShareOfTotal = 100;

using Peers = std::vector<std::size_t>;

const Overview& overviewOf(const Job& job, std::size_t member) {
    return server::overviewOf(*job.members[member].capture);
}

// A rank's own workers inherit its number, so its largest process stands for it.
Peers ranksOf(const Job& job) {
    std::map<std::int32_t, std::size_t> largest;
    for (std::size_t member = 0; member < job.members.size(); ++member) {
        const Overview& overview = overviewOf(job, member);
        if (overview.process.rank == protocol::kNoRank) continue;
        std::size_t& known = largest.try_emplace(overview.process.rank, member).first->second;
        if (overview.total.peakBytes > overviewOf(job, known).total.peakBytes) known = member;
    }
    Peers peers;
    for (const auto& [rank, member] : largest) peers.push_back(member);
    return peers;
}

// The largest set that was forked by one parent, or else runs one program.
Peers workersOf(const Job& job) {
    std::map<std::pair<std::uint32_t, std::string>, Peers> kinds;
    Peers most;
    for (std::size_t member = 0; member < job.members.size(); ++member) {
        const protocol::Process& process = overviewOf(job, member).process;
        Peers& alike = kinds[{process.forkedFrom, process.name}];
        alike.push_back(member);
        if (alike.size() > most.size()) most = alike;
    }
    return most;
}

struct Peak {
    std::size_t member = 0;
    Scope scope;
    std::uint64_t bytes = 0;
};

// The peers' peaks of one kind of memory.
struct Contest {
    std::string where;  // " on its device"
    std::vector<Peak> peaks;
};

Peak devicePeak(const Job& job, std::size_t member) {
    Peak highest{member, {Scope::Kind::Place, 0}};
    for (const protocol::Totals& place : overviewOf(job, member).places)
        if (place.key != protocol::kHost && place.peakBytes > highest.bytes)
            highest = {member, {Scope::Kind::Place, place.key}, place.peakBytes};
    return highest;
}

// In the order in which they matter.
std::vector<Contest> contestsOf(const Job& job, const Peers& peers) {
    std::vector<Contest> contests{{" on its device"}, {""}};
    std::map<std::string, std::vector<Peak>> pools;
    for (const std::size_t member : peers) {
        const Overview& overview = overviewOf(job, member);
        contests[0].peaks.push_back(devicePeak(job, member));
        contests[1].peaks.push_back({member, {}, overview.total.peakBytes});
        const PoolNames names = portablePoolNames(*job.members[member].capture);
        for (const PoolInfo& pool : overview.pools)
            pools[names.at(pool.definition.id)].push_back(
                {member, {Scope::Kind::Pool, pool.totals.key}, pool.totals.peakBytes});
    }
    for (auto& [name, peaks] : pools)
        if (peaks.size() == peers.size()) contests.push_back({" in " + name, std::move(peaks)});
    return contests;
}

Holders holdersOf(const Job& job, const Peak& peak, const std::stop_token& stop) {
    return findHolders(*job.members[peak.member].capture,
                       {.kind = BlockSet::Kind::LiveAtPeak, .scope = peak.scope},
                       Grouping::StackAndLabel, stop);
}

Outlier describeOutlier(const Job& job, const Peak& high, const Peak& typical,
                        const std::string& where, const std::stop_token& stop) {
    const JobMember& member = job.members[high.member];
    const JobMember& other = job.members[typical.member];
    const bool sampled = overviewOf(job, high.member).process.sampleBytes != 0 &&
                         high.scope.kind == Scope::Kind::Total;
    return {high.member, typical.member,
            findDifference({*other.capture, holdersOf(job, typical, stop)},
                           {*member.capture, holdersOf(job, high, stop)}, Grouping::StackAndLabel,
                           stop),
            fmt::format("{} peaks at {}{}, {} above {}", member.name,
                        markedIf(sampled, formatBytes(high.bytes)), where,
                        markedIf(sampled, formatBytes(high.bytes - typical.bytes)), other.name)};
}

}  // namespace

std::optional<Outlier> findOutlier(const Job& job, const std::stop_token& stop) {
    Peers peers = ranksOf(job);
    if (peers.size() < 2) peers = workersOf(job);
    if (peers.size() < 2) {
        peers.resize(job.members.size());
        std::iota(peers.begin(), peers.end(), 0);
    }
    if (peers.size() < 2) return std::nullopt;

    for (auto& [where, peaks] : contestsOf(job, peers)) {
        std::ranges::stable_sort(peaks, {}, &Peak::bytes);
        const Peak& typical = peaks[(peaks.size() - 1) / 2];
        const std::uint64_t excess = peaks.back().bytes - typical.bytes;
        if (excess > typical.bytes / kShareOfPeak &&
            excess > overviewOf(job, typical.member).total.peakBytes / kShareOfTotal)
            return describeOutlier(job, peaks.back(), typical, where, stop);
    }
    return std::nullopt;
}

}  // namespace tidemark::server
