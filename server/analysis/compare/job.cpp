#include "server/analysis/compare/job.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

const protocol::Process& processOf(const JobMember& member) {
    return overviewOf(*member.capture).process;
}

std::string nameOf(const JobMember& member, const std::vector<JobMember>& all) {
    const protocol::Process& process = processOf(member);
    std::string name = process.rank == protocol::kNoRank ? overviewOf(*member.capture).programName()
                                                         : fmt::format("rank {}", process.rank);
    const auto rankOf = [](const JobMember& other) { return processOf(other).rank; };
    if (process.rank != protocol::kNoRank && std::ranges::count(all, process.rank, rankOf) == 1)
        return name;
    return process.pid != 0 ? fmt::format("{} (pid {})", name, process.pid)
                            : fmt::format("{} (capture {})", name, member.given + 1);
}

bool anyOverlap(const Job& job) {
    std::vector<std::pair<Time, Time>> lives;
    for (const JobMember& member : job.members)
        lives.emplace_back(member.offset, member.offset + overviewOf(*member.capture).end);
    std::ranges::sort(lives);
    const auto overlap = [](const auto& first, const auto& next) {
        return next.first <= first.second;
    };
    return std::ranges::adjacent_find(lives, overlap) != lives.end();
}

std::vector<std::string> caveatsOf(const Job& job) {
    std::vector<std::string> caveats;
    std::set<std::string> hosts;
    std::set<std::uint64_t> recordings;
    for (const JobMember& member : job.members) {
        const protocol::Process& process = processOf(member);
        if (!process.host.empty()) hosts.insert(process.host);
        if (process.startUnixNs <= 0)
            caveats.push_back("The capture of " + member.name +
                              " has no wall-clock time, so it is taken to start with the first.");
        if (!overviewOf(*member.capture).complete())
            caveats.push_back("The capture of " + member.name + " is incomplete.");
        if (process.recordingId != 0 && !recordings.insert(process.recordingId).second)
            caveats.push_back("The capture of " + member.name + " is counted more than once.");
    }
    if (hosts.size() > 1)
        caveats.push_back(fmt::format(
            "The captures come from {} hosts, and line up only as well as their clocks agree.",
            hosts.size()));
    if (job.members.size() > 1 && !anyOverlap(job))
        caveats.emplace_back("No two of these processes ran at the same time.");
    return caveats;
}

}  // namespace

Job alignCaptures(const std::vector<CapturePtr>& captures) {
    Job job;
    for (const CapturePtr& capture : captures) {
        job.members.push_back({.capture = capture, .given = job.members.size()});
        const std::int64_t start = overviewOf(*capture).process.startUnixNs;
        if (start > 0 && (job.startUnixNs == 0 || start < job.startUnixNs)) job.startUnixNs = start;
    }
    for (JobMember& member : job.members) {
        const std::int64_t start = std::max(processOf(member).startUnixNs, job.startUnixNs);
        member.offset = std::min(start - job.startUnixNs, kAllTime.end / 2);
        member.offset -= member.offset % protocol::kBlockTimeStep;
        member.name = nameOf(member, job.members);
        job.end = std::max(job.end, member.offset + overviewOf(*member.capture).end);
    }
    std::ranges::stable_sort(job.members, {}, [](const JobMember& member) {
        return std::pair(processOf(member).rank, member.offset);
    });
    job.caveats = caveatsOf(job);
    return job;
}

}  // namespace tidemark::server
