// What following accesses brings out: blocks that live longer than they are needed.
#pragma once

#include "server/analysis/findings/slack.hpp"

namespace tidemark::server {

// The blocks of one group that are early, late, idle or never used.
struct Misuse {
    struct Example {
        std::uint64_t size = 0;
        TimeRange range;
        BlockId block = 0;
    };

    FindingKind kind = FindingKind::LateFree;
    GroupIndex group = 0;
    std::uint64_t cases = 0;
    std::uint64_t bytes = 0;
    std::uint64_t grossBytes = 0;   // of blocks for which it took up much of their life
    double nanoseconds = 0;         // over all cases
    std::vector<Example> examples;  // largest first
};

// The first and the last block event that left a scope at its peak.
struct PeakMoments {
    Moment first;
    Moment last;
};

struct PoolUse {
    PeakMoments peak;
    PeakMoments placePeak;
    std::uint64_t blocks = 0;
    std::uint64_t usedBlocks = 0;
    bool byOperators = false;  // a use inside an operator is not seen
    bool guessed = false;      // some accesses are only possible ones
};

struct Misuses {
    std::vector<Misuse> list;
    Slack slack;  // an absence's `finding` is a place in `list`
    // Of parent blocks that come and go with the one block inside them.
    Slack parentSlack;
    std::vector<PoolUse> pools;             // by id
    std::vector<std::uint64_t> groupBytes;  // allocated
    std::vector<std::string> caveats;
};

// Adds those that matter to `findings`, with their slack and the scopes of their savings.
void reportMisuses(const SiteGroups& groups, Misuses misuses, const Wanted& wanted,
                   Findings& findings);

}  // namespace tidemark::server
