// What the kinds of finding share in how they are told.
#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "server/analysis/findings/findings.hpp"
#include "server/base/format.hpp"

namespace tidemark::server {

inline constexpr std::size_t kMaxFindingsOfAKind = 10;
inline constexpr std::size_t kMaxExamples = 5;  // blocks or holders of one finding

Evidence bytesEvidence(std::string key, std::string caption, std::uint64_t bytes);
Evidence countEvidence(std::string key, std::string caption, std::uint64_t count);
Evidence durationEvidence(std::string key, std::string caption, Time duration);

// Tells of the `count` findings of a kind that are too small to list.
void noteUnlisted(Findings& findings, FindingKind kind, std::size_t count);

// Cuts `candidates` down to the few with the highest `rankOf`, highest first.
template <class Candidate, class Rank>
void keepWeightiest(std::vector<Candidate>& candidates, Rank rankOf, FindingKind kind,
                    Findings& findings, std::size_t limit = kMaxFindingsOfAKind) {
    std::ranges::sort(candidates, std::greater(), rankOf);
    if (candidates.size() <= limit) return;
    noteUnlisted(findings, kind, candidates.size() - limit);
    candidates.resize(limit);
}

// Lists the largest few of `found` that are wanted.
void listLargest(std::vector<Finding> found, const Wanted& wanted, FindingKind kind,
                 Findings& findings);

}  // namespace tidemark::server
