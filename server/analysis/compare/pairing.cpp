// Stacks with the same chain of functions form a family, whose members differ in their lines. Edits
// shift lines and keep their order, so each family is aligned as a text diff aligns lines.
#include "server/analysis/compare/pairing.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "server/analysis/leaks/address_memo.hpp"
#include "server/base/words.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/holders.hpp"

namespace tidemark::server {
namespace {

// Of the table that aligns one family. A larger one is paired by equal lines.
constexpr std::size_t kMaxCells = std::size_t{1} << 22;

using Lines = std::vector<std::uint64_t>;  // outermost first; offsets where lines are not known

struct Member {
    std::vector<StackIndex> stacks;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
};

using Members = std::map<Lines, Member>;
using Entry = Members::value_type;
using Family = std::array<Members, 2>;

std::pair<std::string, Lines> chainOf(const std::vector<SourceFrame>& frames) {
    std::string functions;
    Lines lines;
    for (const SourceFrame& frame : tellingFrames(frames)) {
        // Every Python file has a function "<module>".
        if (frame.module.empty()) functions += fileName(frame.file);
        const bool inLibrary = fileName(frame.module).find(".so") != std::string_view::npos;
        if (!frame.function.empty()) {
            const std::string name = shortFunction(frame);
            functions += name.substr(0, name.find('.'));  // without a clone's ".part.0"
        } else if (inLibrary) {
            functions += fileName(frame.module);
        }
        functions += '\n';
        lines.push_back(frame.line != 0 ? frame.line : frame.offset);
    }
    std::ranges::reverse(lines);
    return {functions, lines};
}

// What lies within the user's innermost Python line tells nothing, and is most of most stacks.
std::vector<SourceFrame> framesFromOwnPython(const Capture& capture, StackIndex stack,
                                             AddressMemo<bool>& isOwnAt) {
    const auto addresses = addressesOf(capture, stack);
    auto address = std::ranges::find_if(addresses, std::ref(isOwnAt));
    if (address == addresses.end()) return framesOf(capture, stack);
    std::vector<SourceFrame> frames;
    for (; address != addresses.end(); ++address)
        std::ranges::move(framesAt(capture, *address), std::back_inserter(frames));
    return frames;
}

// An imported file can have live blocks that it does not count as allocations.
void addStacksWithNoAllocation(const Capture& capture, std::vector<HolderGroup>& groups) {
    std::set<StackIndex> listed;
    for (const HolderGroup& group : groups) listed.insert(canonicalStack(capture, group.stack));
    for (SiteIndex site = 1; site < indexLimitsOf(capture).sites; ++site) {
        const StackIndex stack = canonicalStack(capture, describeSite(capture, site).stack);
        if (listed.insert(stack).second) groups.push_back({.stack = stack});
    }
}

void enrol(const Capture& capture, std::size_t side, std::map<std::string, Family>& families,
           const std::stop_token& stop) {
    Holders all = findHolders(capture, {BlockSet::Kind::Allocated}, Grouping::Stack, stop);
    if (const Overview& overview = overviewOf(capture);
        overview.process.unknown.turnover || overview.total.earlierBlocks != 0)
        addStacksWithNoAllocation(capture, all.groups);
    AddressMemo<bool> isOwnAt(capture, [](const std::vector<SourceFrame>& frames) {
        return std::ranges::any_of(frames, isOwnPython);
    });
    for (const HolderGroup& group : all.groups) {
        if (stop.stop_requested()) throw Cancelled();
        const auto [functions, lines] = chainOf(framesFromOwnPython(capture, group.stack, isOwnAt));
        Member& member = families[functions][side][lines];
        member.stacks.push_back(canonicalStack(capture, group.stack));
        member.count += group.count;
        member.bytes += group.bytes;
    }
}

// Any pair is better than none. The size of a site's blocks is what an edit least often changes.
std::uint32_t likeness(const Entry& before, const Entry& after) {
    const auto meanSize = [](const Member& member) {
        return member.bytes / std::max<std::uint64_t>(member.count, 1);
    };
    return 1 + (meanSize(before.second) == meanSize(after.second) ? 4 : 0) +
           (before.first == after.first ? 3 : 0) +
           (before.second.count == after.second.count ? 1 : 0);
}

using Pair = std::array<const Entry*, 2>;  // either may be null

std::vector<Pair> pairByLines(const Family& family) {
    std::map<Lines, Pair> byLines;
    for (const std::size_t side : {0, 1})
        for (const Entry& entry : family[side]) byLines[entry.first][side] = &entry;
    std::vector<Pair> pairs;
    pairs.reserve(byLines.size());
    for (const auto& [lines, pair] : byLines) pairs.push_back(pair);
    return pairs;
}

std::vector<Pair> pairInOrder(const Family& family) {
    std::array<std::vector<const Entry*>, 2> sides;
    for (const std::size_t side : {0, 1})
        for (const Entry& entry : family[side]) sides[side].push_back(&entry);
    const auto& [before, after] = sides;
    // For the first i of one side and the first j of the other.
    std::vector best(before.size() + 1, std::vector<std::uint32_t>(after.size() + 1));
    for (std::size_t i = 1; i <= before.size(); ++i)
        for (std::size_t j = 1; j <= after.size(); ++j)
            best[i][j] = std::max({best[i - 1][j], best[i][j - 1],
                                   best[i - 1][j - 1] + likeness(*before[i - 1], *after[j - 1])});
    std::vector<Pair> pairs;
    for (std::size_t i = before.size(), j = after.size(); i + j > 0;) {
        if (j > 0 && best[i][j] == best[i][j - 1])
            pairs.push_back({nullptr, after[--j]});
        else if (i > 0 && best[i][j] == best[i - 1][j])
            pairs.push_back({before[--i], nullptr});
        else
            pairs.push_back({before[--i], after[--j]});
    }
    return pairs;
}

std::vector<Pair> pairMembers(const Family& family) {
    const auto& [before, after] = family;
    const bool unmoved = std::ranges::equal(before, after, {}, &Entry::first, &Entry::first);
    return unmoved || before.size() * after.size() > kMaxCells ? pairByLines(family)
                                                               : pairInOrder(family);
}

std::string withoutDevice(const protocol::PoolDef& pool) {
    const std::string suffix = ":" + std::to_string(pool.device);
    return pool.name.ends_with(suffix) ? pool.name.substr(0, pool.name.size() - suffix.size())
                                       : pool.name;
}

}  // namespace

std::array<StackNumbers, 2> pairStacks(const Capture& before, const Capture& after,
                                       const std::stop_token& stop) {
    std::map<std::string, Family> families;
    enrol(before, 0, families, stop);
    enrol(after, 1, families, stop);

    std::array<StackNumbers, 2> numbers;
    std::size_t number = 0;
    for (const auto& [functions, family] : families) {
        if (stop.stop_requested()) throw Cancelled();
        for (const Pair& pair : pairMembers(family)) {
            ++number;
            for (const std::size_t side : {0, 1})
                if (pair[side] != nullptr)
                    for (const StackIndex stack : pair[side]->second.stacks)
                        numbers[side][stack] = number;
        }
    }
    return numbers;
}

PoolNames portablePoolNames(const Capture& capture) {
    const std::vector<PoolInfo>& pools = overviewOf(capture).pools;
    std::map<std::string, std::size_t> namesakes;
    for (const PoolInfo& pool : pools) ++namesakes[withoutDevice(pool.definition)];
    PoolNames names;
    for (const PoolInfo& pool : pools) {
        const std::string name = withoutDevice(pool.definition);
        names[pool.definition.id] = namesakes[name] == 1 ? name : pool.definition.name;
    }
    return names;
}

}  // namespace tidemark::server
