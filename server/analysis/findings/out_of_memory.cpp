#include "server/analysis/findings/out_of_memory.hpp"

#include "server/analysis/findings/wording.hpp"
#include "server/base/hash.hpp"
#include "server/query/address_map.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// Each takes a replay. The last failure is always among them: it may have been fatal.
constexpr std::size_t kMaxExplained = 4;

struct FailureGroup {
    std::uint64_t key = 0;
    const Failure* last = nullptr;
    std::uint64_t count = 0;
};

// The latest first.
std::vector<FailureGroup> groupFailures(const Capture& capture, const TimeRange& range) {
    std::vector<FailureGroup> groups;
    const std::vector<Failure>& failures = overviewOf(capture).failures;
    for (auto failure = failures.rbegin(); failure != failures.rend(); ++failure) {
        if (!range.contains(failure->time)) continue;
        const std::uint64_t key =
            mixHash(mixHash(failure->pool.id, hashOfStack(capture, failure->stack)),
                    static_cast<std::uint64_t>(FindingKind::OutOfMemory));
        auto group = std::ranges::find(groups, key, &FailureGroup::key);
        if (group == groups.end()) group = groups.insert(group, {key, &*failure});
        ++group->count;
    }
    return groups;
}

// Block times are rounded down, so frees that followed the failure may seem to precede it.
Time timeBefore(const Capture& capture, const Failure& failure, const std::stop_token& stop) {
    const Time earlier = failure.time - protocol::kBlockTimeStep;
    const Scope pool{Scope::Kind::Pool, static_cast<std::int32_t>(failure.pool.id)};
    const auto errorAt = [&](Time time) {
        const BlockSet set{BlockSet::Kind::LiveAtTime, {time, time}, pool};
        const std::uint64_t held = findHolders(capture, set, Grouping::Pool, stop).bytes;
        return std::max(held, failure.liveBytes) - std::min(held, failure.liveBytes);
    };
    const std::uint64_t error = failure.liveBytes == 0 ? 0 : errorAt(failure.time);
    return error != 0 && errorAt(earlier) < error ? earlier : failure.time;
}

struct Room {
    std::uint64_t reserved = 0;  // 0 if not known
    std::uint64_t inPool = 0;    // free
    std::optional<std::uint64_t> largestHole;
    bool guessed = false;
};

Room roomOf(const Failure& failure, const AddressMap& map) {
    Room room{failure.reservedBytes};
    const bool mapped = !map.segments.empty() && map.caveat.empty();
    if (mapped && !map.hasGuessedSegments) {
        room.largestHole = map.largestHole.size;
        if (room.reserved == 0) room.reserved = map.segmentBytes;
    }
    const std::uint64_t live = failure.liveBytes != 0 ? failure.liveBytes : map.usedBytes;
    room.inPool = room.reserved - std::min(room.reserved, live);
    // The system's allocators can always take more, whatever holes lie between their blocks.
    const bool system = failure.pool.name == "malloc" || failure.pool.name == "mmap";
    if (room.reserved == 0 && mapped && failure.deviceTotalBytes == 0 && !system)
        room = {0, map.segmentBytes - map.usedBytes, map.largestHole.size, true};
    return room;
}

void tellCause(Finding& finding, const Failure& failure, const Room& room) {
    const std::uint64_t free = room.inPool + failure.deviceFreeBytes;
    const bool fragmented = free >= failure.bytes && free != 0;
    finding.evidence.push_back(
        {"fragmented", fragmented, "Cause", fragmented ? "fragmented" : "full"});
    finding.certain = !(fragmented && room.guessed);
    if (failure.deviceTotalBytes != 0 && failure.bytes > failure.deviceTotalBytes) {
        finding.message += fmt::format(" That is more than the device's full size of {}.",
                                       formatBytes(failure.deviceTotalBytes));
        finding.advice = "Check how this size is worked out, or split the work into parts.";
    } else if (!fragmented) {
        const bool known = room.reserved != 0 || failure.deviceTotalBytes != 0;
        finding.message += known ? fmt::format(" Memory was full: {} was free.", formatBytes(free))
                                 : " Memory was full, or the request was over a limit.";
        finding.advice = "Ask for less, or first free or shrink the largest holders.";
    } else if (room.largestHole && *room.largestHole < failure.bytes) {
        finding.message +=
            fmt::format(" Memory {} only fragmented: {} was free, but the largest hole was {}.",
                        finding.certain ? "was" : "may have been", formatBytes(free),
                        formatBytes(*room.largestHole));
        finding.advice = "Allocate large blocks first, or keep small ones in a pool of their own.";
    } else {
        finding.message += fmt::format(
            " {} was free, so memory was fragmented, or kept for other sizes or streams.",
            formatBytes(free));
        finding.advice = "Have the pool give back what it does not use, and try again.";
    }
}

Finding explain(const Capture& capture, const FailureGroup& group, const std::stop_token& stop) {
    const Failure& failure = *group.last;
    const Time time = timeBefore(capture, failure, stop);
    const AddressMap map = addressMapOf(capture, failure.pool.id, time, stop);
    // A pool on the host runs out by itself. On a device, all pools share what there is.
    const Scope scope = failure.pool.device == protocol::kHost && !map.segments.empty()
                            ? Scope{Scope::Kind::Pool, static_cast<std::int32_t>(failure.pool.id)}
                            : Scope{Scope::Kind::Place, failure.pool.device};
    Holders holders = findHolders(capture, {BlockSet::Kind::LiveAtTime, {time, time}, scope},
                                  Grouping::StackAndLabel, stop, {kMaxExamples});
    holders.groups.resize(std::min(holders.groups.size(), kMaxExamples));

    Finding finding{.kind = FindingKind::OutOfMemory,
                    .key = group.key,
                    .bytes = failure.bytes,
                    .pool = failure.pool.id,
                    .poolName = failure.pool.name,
                    .stack = failure.stack,
                    .range = {failure.time, failure.time},
                    .holders = std::move(holders.groups)};
    if (!finding.holders.empty()) finding.sites = finding.holders.front().sites;
    finding.message = fmt::format(
        "A request for {} failed in pool {}{}.", formatBytes(failure.bytes), failure.pool.name,
        group.count == 1 ? "" : fmt::format(", the last of {} here", formatCount(group.count)));

    const Room room = roomOf(failure, map);
    std::vector<Evidence>& evidence = finding.evidence;
    evidence = {bytesEvidence("requested_bytes", "Asked for", failure.bytes),
                bytesEvidence("allocated_bytes", "Allocated in the pool",
                              failure.liveBytes != 0 ? failure.liveBytes : map.usedBytes)};
    if (room.reserved != 0)
        evidence.push_back(bytesEvidence("reserved_bytes", "Reserved", room.reserved));
    if (room.largestHole)
        evidence.push_back(bytesEvidence("largest_hole_bytes", "Largest hole", *room.largestHole));
    if (failure.deviceTotalBytes != 0 || failure.deviceFreeBytes != 0)
        evidence.push_back(
            bytesEvidence("device_free_bytes", "Free on the device", failure.deviceFreeBytes));
    tellCause(finding, failure, room);
    if (!holders.caveat.empty()) finding.message += " " + holders.caveat;
    return finding;
}

}  // namespace

void explainFailures(const Capture& capture, const TimeRange& range, const Wanted& wanted,
                     Findings& findings, const std::stop_token& stop) {
    std::vector<FailureGroup> groups = groupFailures(capture, range);
    if (groups.size() > kMaxExplained)
        std::ranges::stable_sort(groups.begin() + 1, groups.end(), std::greater(),
                                 [](const FailureGroup& group) { return group.last->bytes; });
    std::size_t next = 0;
    for (std::size_t listed = 0; next < groups.size() && listed < kMaxExplained; ++next) {
        Finding finding = explain(capture, groups[next], stop);
        if (!wanted(finding)) continue;
        findings.list.push_back(std::move(finding));
        ++listed;
    }
    if (next < groups.size())
        noteUnlisted(findings, FindingKind::OutOfMemory, groups.size() - next);

    const Overview& overview = overviewOf(capture);
    if (overview.counts.failures > overview.failures.size())
        findings.caveats.push_back(
            fmt::format("Only {} of the {} failed allocations were looked at.",
                        overview.failures.size(), formatCount(overview.counts.failures)));
}

}  // namespace tidemark::server
