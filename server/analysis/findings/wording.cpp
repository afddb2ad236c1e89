#include "server/analysis/findings/wording.hpp"

#include <array>

namespace tidemark::server {
namespace {

struct KindWords {
    std::string_view name;
    std::string_view title;
};

constexpr std::array<KindWords, 9> kKindWords{{
    {"growth", "Growth"},
    {"early_allocation", "Early allocation"},
    {"late_free", "Late free"},
    {"idle", "Idle"},
    {"never_used", "Never used"},
    {"temporary", "Temporary"},
    {"fragmentation", "Fragmentation"},
    {"out_of_memory", "Out of memory"},
    {"copy_on_write", "Copy on write"},
}};

// A failed request can be for any size.
std::int64_t saturated(std::uint64_t value) {
    return static_cast<std::int64_t>(
        std::min<std::uint64_t>(value, std::numeric_limits<std::int64_t>::max()));
}

}  // namespace

std::string_view nameOf(FindingKind kind) {
    return kKindWords.at(static_cast<std::size_t>(kind)).name;
}

std::string_view titleOf(FindingKind kind) {
    return kKindWords.at(static_cast<std::size_t>(kind)).title;
}

Evidence bytesEvidence(std::string key, std::string caption, std::uint64_t bytes) {
    return {std::move(key), saturated(bytes), std::move(caption), formatBytes(bytes)};
}

Evidence countEvidence(std::string key, std::string caption, std::uint64_t count) {
    return {std::move(key), saturated(count), std::move(caption), formatCount(count)};
}

Evidence durationEvidence(std::string key, std::string caption, Time duration) {
    return {std::move(key), duration, std::move(caption), formatDuration(duration)};
}

void noteUnlisted(Findings& findings, FindingKind kind, std::size_t count) {
    findings.caveats.push_back(fmt::format("{} of the kind {} {} not listed.",
                                           formatCount(count, "lesser finding"), nameOf(kind),
                                           count == 1 ? "is" : "are"));
}

void listLargest(std::vector<Finding> found, const Wanted& wanted, FindingKind kind,
                 Findings& findings) {
    std::erase_if(found, std::not_fn(std::cref(wanted)));
    const auto rankOf = [](const Finding& finding) {
        return std::pair(finding.bytes, finding.key);
    };
    keepWeightiest(found, rankOf, kind, findings);
    std::ranges::move(found, std::back_inserter(findings.list));
}

}  // namespace tidemark::server
