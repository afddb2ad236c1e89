#include "server/analysis/compare/difference.hpp"

#include <algorithm>
#include <map>

#include "server/analysis/compare/pairing.hpp"
#include "server/query/overview.hpp"

namespace tidemark::server {
namespace {

// What the two sides of a change have in common.
struct Identity {
    std::string pool;
    std::string name;
    std::uint64_t number = 0;

    auto operator<=>(const Identity&) const =
        default;  // NOLINT(modernize-use-nullptr): a false alarm
};

Identity identityOf(const Capture& capture, const HolderGroup& group, Grouping grouping,
                    const StackNumbers& numbers, PoolNames& poolNames) {
    if (grouping == Grouping::Owner || grouping == Grouping::Zone || grouping == Grouping::Thread ||
        grouping == Grouping::Holder)
        return {.name = group.name};
    Identity identity{.pool = poolNames[group.pool]};
    if (grouping == Grouping::Label || grouping == Grouping::StackAndLabel)
        identity.name = group.label;
    if (const auto found = numbers.find(canonicalStack(capture, group.stack));
        found != numbers.end())
        identity.number = found->second;
    return identity;
}

// Groups come largest first, so the first one names the sum.
void absorb(HolderGroup& sum, const HolderGroup& group) {
    if (sum.count == 0) {
        sum = group;
        return;
    }
    sum.count += group.count;
    sum.bytes += group.bytes;
    sum.unusedRest = sum.unusedRest || group.unusedRest;
    sum.sites.insert(sum.sites.end(), group.sites.begin(), group.sites.end());
}

HolderGroup namesOf(const HolderGroup& group) {
    return {.poolName = group.poolName, .label = group.label, .name = group.name};
}

}  // namespace

bool bothKnowBlocks(const Capture& before, const Capture& after) {
    return !overviewOf(before).process.unknown.blocks && !overviewOf(after).process.unknown.blocks;
}

Difference findDifference(const DifferenceSide& before, const DifferenceSide& after,
                          Grouping grouping, const std::stop_token& stop) {
    const bool oneCapture = &before.capture == &after.capture;
    std::array<StackNumbers, 2> numbers;
    if (!oneCapture && isByStack(grouping))
        numbers = pairStacks(before.capture, after.capture, stop);

    std::map<Identity, Change> changes;
    const auto add = [&](const DifferenceSide& side, const StackNumbers& stacks, auto half) {
        PoolNames poolNames = portablePoolNames(side.capture);
        for (const HolderGroup& group : side.holders.groups) {
            const Identity identity =
                oneCapture ? Identity{.number = group.key}
                           : identityOf(side.capture, group, grouping, stacks, poolNames);
            absorb(changes[identity].*half, group);
        }
    };
    add(before, numbers[0], &Change::before);
    add(after, numbers[1], &Change::after);

    const bool hasCounts = bothKnowBlocks(before.capture, after.capture);
    Difference difference;
    for (auto& [identity, change] : changes) {
        if (change.bytes() == 0 && (change.count() == 0 || !hasCounts)) continue;
        std::ranges::sort(change.before.sites);
        std::ranges::sort(change.after.sites);
        if (change.before.count == 0) change.before = namesOf(change.after);
        if (change.after.count == 0) change.after = namesOf(change.before);
        difference.changes.push_back(std::move(change));
    }
    std::ranges::stable_sort(difference.changes, std::greater{}, [](const Change& change) {
        return std::tuple(std::abs(change.bytes()), change.bytes(), std::abs(change.count()));
    });
    difference.bytes = static_cast<std::int64_t>(after.holders.bytes - before.holders.bytes);
    difference.count = static_cast<std::int64_t>(after.holders.count - before.holders.count);
    return difference;
}

}  // namespace tidemark::server
