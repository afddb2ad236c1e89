// A stack's chain is its telling frames. Chains with the same functions form a family, whose
// members differ in their lines. Edits shift lines and keep their order, so each family is aligned
// as a text diff aligns lines. Chains are known by their hashes, and are spelled out only to be
// put in order.
#include "server/analysis/compare/pairing.hpp"

#include <algorithm>
#include <map>

#include "server/analysis/compare/both_sides.hpp"
#include "server/analysis/compare/cut_stacks.hpp"
#include "server/base/hash.hpp"
#include "server/query/columns.hpp"
#include "server/query/deep_recursions.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/gap_caveat.hpp"
#include "server/query/telling_frames.hpp"

namespace tidemark::server {

// The chains of one capture's sites.
class CallChains {
public:
    using Lines = std::vector<std::uint64_t>;  // outermost first; offsets where lines are not known

    struct Entry {
        std::uint64_t family = 0;  // a hash of the functions
        std::uint64_t lines = 0;   // a hash
        SiteIndex site = 0;
    };

    explicit CallChains(const Capture& capture)
        : capture_(capture),
          frames_(capture, [this](const SourceFrame& frame) { addLink(frame); }),
          links_(1) {}

    const Capture& capture() const { return capture_; }

    // One for each site, by family and then by lines.
    std::vector<Entry> entries(const std::stop_token& stop) {
        chooseRepresentatives();
        StackMemo<Chain> memo(capture_.catalog);
        const auto step = [this](const Chain& chain, AddressIndex address) {
            return extended(chain, frames_.at(address));
        };
        std::vector<Entry> all;
        all.reserve(indexLimitsOf(capture_).sites);
        for (SiteIndex site = 1; site < capture_.catalog.sites.size(); ++site) {
            throwIfStopped(stop);
            Chain chain;
            if (const auto [frame, stack] = frames_.headlineOf(stackOf(site)); frame != 0) {
                const StackNode node = capture_.catalog.stacks[stack];
                chain = memo.of(node.caller, step);
                chain = extended(extended(chain, {frame + 1, frames_.at(node.frame).end}), frame);
            }
            all.push_back({chain.family, chain.lines, site});
        }
        frames_.forgetHeadlines();
        std::sort(all.begin(), all.end(), [](const Entry& a, const Entry& b) {
            return a.family != b.family ? a.family < b.family : a.lines < b.lines;
        });
        return all;
    }

    // `functions` may be null. They are innermost first, one to a line.
    Lines spell(SiteIndex site, std::string* functions) {
        spelled_.clear();
        frames_.forEach(stackOf(site), [&](TellingFrames::Index frame) {
            if (functions != nullptr) *functions += *links_[frame].function;
            spelled_.push_back(links_[frame].line);
            return true;
        });
        return {spelled_.rbegin(), spelled_.rend()};
    }

private:
    // What one frame adds to a chain.
    struct Link {
        const std::string* function = nullptr;
        std::uint64_t functionHash = 0;
        std::uint64_t line = 0;
    };
    struct Chain {
        std::uint64_t family = 0;
        std::uint64_t lines = 0;
        TellingFrames::Index innermost = 0;  // that is no plumbing; it may have been left out
    };

    struct Representative {
        StackIndex stack;
        std::uint64_t bytes;
    };

    void addLink(const SourceFrame& frame) {
        const std::string function = portableFunction(frame) + '\n';
        links_.push_back({&*functions_.insert(function).first, std::hash<std::string>()(function),
                          placeOfCall(frame)});
    }

    StackIndex stackOf(SiteIndex site) const {
        const StackIndex stack = classOf(site);
        const auto found = representatives_.find(stack);
        return found == representatives_.end() ? stack : found->second.stack;
    }
    StackIndex classOf(SiteIndex site) const {
        return canonicalStack(capture_, capture_.catalog.sites[site].stack);
    }

    // Without line numbers, stacks that read the same may differ in their offsets. The one that
    // allocated the most stands for them all, since it is the likeliest to in the other capture.
    void chooseRepresentatives() {
        const auto& sites = capture_.catalog.sites;
        for (SiteIndex site = 1; site < sites.size(); ++site)
            if (classOf(site) != sites[site].stack) representatives_.try_emplace(classOf(site));
        for (SiteIndex site = 1; site < sites.size() && !representatives_.empty(); ++site) {
            const auto found = representatives_.find(classOf(site));
            if (found == representatives_.end()) continue;
            const std::uint64_t bytes = figuresOfSite(capture_, site).allocatedBytes;
            if (found->second.stack == 0 || bytes > found->second.bytes)
                found->second = {sites[site].stack, bytes};
        }
    }

    Chain extended(const Chain& chain, TellingFrames::Index frame) const {
        if (chain.innermost != 0 && frames_.standsFor(chain.innermost, frame))
            return {chain.family, chain.lines, frame};
        return {mixHash(chain.family, links_[frame].functionHash),
                mixHash(chain.lines, links_[frame].line), frame};
    }

    Chain extended(Chain chain, TellingFrames::Range frames) const {
        for (TellingFrames::Index frame = frames.end; frame-- > frames.first;)
            if (!frames_.isPlumbing(frame)) chain = extended(chain, frame);
        return chain;
    }

    const Capture& capture_;
    TellingFrames frames_;
    std::vector<Link> links_;  // by frame
    std::unordered_set<std::string> functions_;
    std::unordered_map<StackIndex, Representative> representatives_;  // by canonical stack
    Lines spelled_;
};

namespace {

// Of the table that aligns one family. A larger one is paired by equal lines.
constexpr std::size_t kMaxCells = std::size_t{1} << 22;

// How the pairs of a family are ordered. It is kept in the low bits of their numbers.
enum class PairOrder : std::uint32_t { ByLines, ByLinesBackwards, ByNumber };
constexpr std::uint32_t kPairOrders = 4;

using ChainEntries = std::span<const CallChains::Entry>;

// Takes off the first entries, as far as they have `value` in `field`.
ChainEntries takeRun(ChainEntries& entries, std::uint64_t CallChains::Entry::*field,
                     std::uint64_t value) {
    std::size_t length = 0;
    while (length < entries.size() && entries[length].*field == value) ++length;
    return std::exchange(entries, entries.subspan(length)).first(length);
}

// Visits the runs of both sides that have one value in `field`. Either may be empty.
template <class Visit>
void forEachRun(std::array<ChainEntries, 2> sides, std::uint64_t CallChains::Entry::*field,
                Visit visit) {
    auto& [before, after] = sides;
    while (!before.empty() || !after.empty()) {
        const std::uint64_t value = before.empty()  ? after[0].*field
                                    : after.empty() ? before[0].*field
                                                    : std::min(before[0].*field, after[0].*field);
        visit(std::array{takeRun(before, field, value), takeRun(after, field, value)});
    }
}

// The sites of one side that have one chain.
struct FamilyMember {
    ChainEntries entries;
    CallChains::Lines lines;
    std::uint64_t count = 0;
    std::uint64_t meanSize = 0;
};

// In the order of their lines.
std::vector<FamilyMember> membersOf(CallChains& chains, ChainEntries family) {
    const Capture& capture = chains.capture();
    const bool knowsSums =
        whyUnknown(overviewOf(capture).process, {BlockSet::Kind::Allocated}).empty();
    std::vector<FamilyMember> members;
    while (!family.empty()) {
        FamilyMember member{takeRun(family, &CallChains::Entry::lines, family[0].lines)};
        std::uint64_t bytes = 0;
        for (const CallChains::Entry& entry : knowsSums ? member.entries : ChainEntries()) {
            const SiteFigures figures = figuresOfSite(capture, entry.site);
            member.count += figures.allocations;
            bytes += figures.allocatedBytes;
        }
        member.meanSize = bytes / std::max<std::uint64_t>(member.count, 1);
        members.push_back(std::move(member));
    }
    if (members.size() == 1) return members;
    for (FamilyMember& member : members)
        member.lines = chains.spell(member.entries[0].site, nullptr);
    std::ranges::sort(members, {}, &FamilyMember::lines);
    return members;
}

// Any pair is better than none. The size of a site's blocks is what an edit least often changes.
std::uint32_t likeness(const FamilyMember& before, const FamilyMember& after) {
    return 1 + (before.meanSize == after.meanSize ? 4 : 0) +
           (before.entries[0].lines == after.entries[0].lines ? 3 : 0) +
           (before.count == after.count ? 1 : 0);
}

// Visits each pair, from the last lines to the first. Either half may be empty.
template <class Visit>
void align(const std::vector<FamilyMember>& before, const std::vector<FamilyMember>& after,
           Visit visit) {
    // For the first i of one side and the first j of the other.
    std::vector<std::uint32_t> table((before.size() + 1) * (after.size() + 1));
    const auto best = [&](std::size_t i, std::size_t j) -> std::uint32_t& {
        return table[i * (after.size() + 1) + j];
    };
    for (std::size_t i = 1; i <= before.size(); ++i)
        for (std::size_t j = 1; j <= after.size(); ++j)
            best(i, j) = std::max({best(i - 1, j), best(i, j - 1),
                                   best(i - 1, j - 1) + likeness(before[i - 1], after[j - 1])});
    for (std::size_t i = before.size(), j = after.size(); i + j > 0;) {
        if (j > 0 && best(i, j) == best(i, j - 1))
            visit({ChainEntries(), after[--j].entries});
        else if (i > 0 && best(i, j) == best(i - 1, j))
            visit({before[--i].entries, ChainEntries()});
        else
            visit({before[--i].entries, after[--j].entries});
    }
}

// Calls `link` with sites whose stacks differ only inside a deep recursion.
template <class Link>
void linkRecursions(const Capture& capture, const Link& link) {
    const auto& sites = capture.catalog.sites;
    DeepRecursions recursions(capture);
    for (SiteIndex site = 1; site < sites.size(); ++site) recursions.searchIn(sites[site].stack);
    std::unordered_map<std::uint64_t, SiteIndex> firstSites;
    for (SiteIndex site = 1; site < sites.size(); ++site)
        if (const std::uint64_t key = recursions.keyOf(sites[site].stack))
            link(firstSites.try_emplace(key, site).first->second, site);
}

std::string withoutDevice(const protocol::PoolDef& pool) {
    const std::string suffix = ":" + std::to_string(pool.device);
    return pool.name.ends_with(suffix) ? pool.name.substr(0, pool.name.size() - suffix.size())
                                       : pool.name;
}

}  // namespace

StackPairing::StackPairing(const Capture& before, const Capture& after, const std::stop_token& stop)
    : chains_{std::make_unique<CallChains>(before), std::make_unique<CallChains>(after)} {
    using Sides = std::array<ChainEntries, 2>;
    const auto [ofBefore, ofAfter] =
        forBothSides(before, after, [&](std::size_t side) { return chains_[side]->entries(stop); });
    numbers_[0].resize(ofBefore.size() + 1);
    numbers_[1].resize(ofAfter.size() + 1);

    std::uint32_t pairs = 0;
    PairOrder order = PairOrder::ByLines;
    const auto addPair = [&](const Sides& pair) {
        const std::uint32_t number = ++pairs * kPairOrders + static_cast<std::uint32_t>(order);
        for (const std::size_t side : {0, 1})
            for (const CallChains::Entry& entry : pair[side]) numbers_[side][entry.site] = number;
    };
    forEachRun({ofBefore, ofAfter}, &CallChains::Entry::family, [&](const Sides& family) {
        throwIfStopped(stop);
        std::array<std::size_t, 2> members{};
        bool hasMoved = false;
        forEachRun(family, &CallChains::Entry::lines, [&](const Sides& pair) {
            for (const std::size_t side : {0, 1}) members[side] += pair[side].empty() ? 0 : 1;
            hasMoved = hasMoved || pair[0].empty() || pair[1].empty();
        });
        const std::size_t cells = members[0] * members[1];
        if (hasMoved && cells != 0 && cells <= kMaxCells) {
            order = PairOrder::ByNumber;
            align(membersOf(*chains_[0], family[0]), membersOf(*chains_[1], family[1]), addPair);
        } else {
            order = cells == 0 ? PairOrder::ByLinesBackwards : PairOrder::ByLines;
            forEachRun(family, &CallChains::Entry::lines, addPair);
        }
    });
    joinRelatedPairs(stop);
}

// A cut stack stands for all the stacks that end in its frames, so their pairs become one. So do
// those of the levels of a deep recursion.
void StackPairing::joinRelatedPairs(const std::stop_token& stop) {
    std::unordered_map<std::uint32_t, std::uint32_t> joinedTo;  // a lower number
    const auto lowestOf = [&](std::uint32_t number) {
        for (auto link = joinedTo.find(number); link != joinedTo.end();
             link = joinedTo.find(number)) {
            if (const auto next = joinedTo.find(link->second); next != joinedTo.end())
                link->second = next->second;
            number = link->second;
        }
        return number;
    };
    const auto join = [&](std::uint32_t one, std::uint32_t other) {
        one = lowestOf(one);
        other = lowestOf(other);
        if (one != other) joinedTo[std::max(one, other)] = std::min(one, other);
    };
    for (const std::size_t side : {0, 1}) {
        const Capture& capture = chains_[side]->capture();
        linkCutStacks(capture, chains_[1 - side]->capture(), stop,
                      [&](SiteIndex cut, SiteIndex deeper) {
                          join(numberOf(side, cut), numberOf(1 - side, deeper));
                      });
        linkRecursions(capture, [&](SiteIndex one, SiteIndex other) {
            join(numberOf(side, one), numberOf(side, other));
        });
        if (hasManySites(capture)) releaseTables(capture);
    }
    if (joinedTo.empty()) return;
    for (std::vector<std::uint32_t>& numbers : numbers_)
        std::ranges::transform(numbers, numbers.begin(), lowestOf);
}

StackPairing::~StackPairing() = default;

StackPairing::Order StackPairing::orderOf(std::size_t side, SiteIndex site) {
    Order order;
    order.second = chains_[side]->spell(site, &order.first);
    const std::uint32_t number = numberOf(side, site);
    const auto kind = static_cast<PairOrder>(number % kPairOrders);
    if (kind == PairOrder::ByNumber) order.second = {number};
    if (kind == PairOrder::ByLinesBackwards)
        for (std::uint64_t& line : order.second) line = ~line;
    return order;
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
