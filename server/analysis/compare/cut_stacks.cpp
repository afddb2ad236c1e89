// All frames count here, and not just the telling ones, since the frame that names a whole stack
// may lie beyond the cut.
#include "server/analysis/compare/cut_stacks.hpp"

#include <unordered_map>
#include <unordered_set>

#include "server/base/hash.hpp"
#include "server/base/words.hpp"
#include "server/query/columns.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/stack_memo.hpp"

namespace tidemark::server {
namespace {

// Hashes of a stack's innermost frames.
struct InnerPart {
    std::uint64_t functions = 0;
    std::uint64_t lines = 0;  // with the functions
    std::size_t frames = 0;
};

bool isInInterpreter(const SourceFrame& frame) {
    return startsWithAny(fileName(frame.module), {"python", "libpython"});
}

// The stacks of one capture's sites, read from the inside.
class InnerParts {
public:
    explicit InnerParts(const Capture& capture)
        : capture_(capture),
          framesAt_(capture, eachFrame([](const SourceFrame& frame) {
                        return Frame{std::hash<std::string>()(portableFunction(frame)),
                                     placeOfCall(frame), isInInterpreter(frame)};
                    })) {}

    // One site for each class of stacks, or for each of those that are cut.
    std::vector<SiteIndex> sites(bool cutOnly) const {
        const Catalog& catalog = capture_.catalog;
        std::vector<SiteIndex> all;
        if (cutOnly && !hasCutMark()) return all;
        std::vector<bool> seen(catalog.stacks.size());
        StackEnds endOf(capture_);
        for (SiteIndex site = 1; site < catalog.sites.size(); ++site) {
            const StackIndex stack = canonicalStack(capture_, catalog.sites[site].stack);
            if (!seen[stack] && (!cutOnly || endOf(stack) == StackEnd::Cut)) all.push_back(site);
            seen[stack] = true;
        }
        return all;
    }

    // Visits each inner part, from the shortest, until it has `frames`. It returns the last.
    template <class Visit>
    InnerPart walk(SiteIndex site, bool withInterpreter, std::size_t frames, Visit visit) {
        const Catalog& catalog = capture_.catalog;
        InnerPart part;
        for (StackIndex stack = catalog.sites[site].stack; stack != 0 && part.frames < frames;) {
            const StackNode node = catalog.stacks[stack];
            if (isEndMark(catalog, node)) break;
            for (const auto& [function, place, inInterpreter] : framesAt_(node.frame)) {
                if (inInterpreter && !withInterpreter) continue;
                part = {mixHash(part.functions, function), mixHash(part.lines ^ function, place),
                        part.frames + 1};
                visit(part);
            }
            stack = node.caller;
        }
        return part;
    }

    InnerPart whole(SiteIndex site, bool withInterpreter = true) {
        return walk(site, withInterpreter, std::numeric_limits<std::size_t>::max(),
                    [](const InnerPart&) {});
    }

private:
    struct Frame {
        std::uint64_t function = 0;
        std::uint64_t place = 0;
        bool isInInterpreter = false;
    };

    bool hasCutMark() const {
        const auto& addresses = capture_.catalog.addresses;
        for (AddressIndex address = 1; address < addresses.size(); ++address)
            if (addresses[address].module == 0 &&
                stackEndAt(addresses[address].offset) == StackEnd::Cut)
                return true;
        return false;
    }

    const Capture& capture_;
    FrameMemo<Frame> framesAt_;
};

// What two stacks must have in common.
struct Likeness {
    std::uint64_t InnerPart::*hash;
    bool withInterpreter;
};

// The best first. Lines tell more stacks apart, unless an edit has moved them. Python's interpreter
// is left out of a stack only if that has a Python frame, which a cut stack may not reach.
constexpr std::array<Likeness, 4> kLikenesses{{{&InnerPart::lines, true},
                                               {&InnerPart::lines, false},
                                               {&InnerPart::functions, true},
                                               {&InnerPart::functions, false}}};

// Links the stacks that are alike, and returns the sites among `cuts` that have no match.
std::vector<SiteIndex> linkBy(const Likeness& likeness, const std::vector<SiteIndex>& cuts,
                              InnerParts& shallow, InnerParts& deep, const std::stop_token& stop,
                              const std::function<void(SiteIndex, SiteIndex)>& link) {
    struct Namesakes {
        std::vector<SiteIndex> sites;
        bool isLinked = false;
    };
    if (cuts.empty()) return {};
    std::unordered_map<std::uint64_t, Namesakes> byHash;
    std::vector<bool> isCutAt;  // by number of frames
    for (const SiteIndex site : cuts) {
        throwIfStopped(stop);
        const InnerPart part = shallow.whole(site, likeness.withInterpreter);
        byHash[part.*likeness.hash].sites.push_back(site);
        if (part.frames >= isCutAt.size()) isCutAt.resize(part.frames + 1);
        isCutAt[part.frames] = true;
    }
    for (const SiteIndex ofDeep : deep.sites(false)) {
        throwIfStopped(stop);
        deep.walk(ofDeep, likeness.withInterpreter, isCutAt.size() - 1, [&](const InnerPart& part) {
            if (part.frames >= isCutAt.size() || !isCutAt[part.frames]) return;
            const auto found = byHash.find(part.*likeness.hash);
            if (found == byHash.end()) return;
            auto& [sites, isLinked] = found->second;
            const std::size_t unlinked = std::exchange(isLinked, true) ? 1 : sites.size();
            for (const SiteIndex site : std::span(sites).first(unlinked)) link(site, ofDeep);
        });
    }
    std::vector<SiteIndex> left;
    for (const auto& [hash, namesakes] : byHash)
        if (!namesakes.isLinked) std::ranges::copy(namesakes.sites, std::back_inserter(left));
    return left;
}

}  // namespace

std::string portableFunction(const SourceFrame& frame) {
    // Every Python file has a function "<module>".
    std::string function(frame.module.empty() ? fileName(frame.file) : "");
    if (!frame.function.empty()) {
        // A compiler names its clones like "load.part.0". Python and Go have dots in names too.
        std::string name = shortFunction(frame);
        for (const char* clone : {".part.", ".isra.", ".constprop.", ".cold", ".lto_priv.",
                                  ".llvm.", ".localalias", ".specialized.", ".__uniq."})
            if (!frame.module.empty()) name.resize(std::min(name.size(), name.find(clone)));
        function += name;
    } else if (fileName(frame.module).find(".so") != std::string_view::npos) {
        function += fileName(frame.module);
    }
    return function;
}

void linkCutStacks(const Capture& shallow, const Capture& deep, const std::stop_token& stop,
                   const std::function<void(SiteIndex, SiteIndex)>& link) {
    InnerParts ofShallow(shallow);
    InnerParts ofDeep(deep);
    std::vector<SiteIndex> cuts = ofShallow.sites(true);
    if (cuts.empty()) return;
    // Stacks that both captures cut alike are paired like any others.
    std::unordered_set<std::uint64_t> cutInBoth;
    for (const SiteIndex site : ofDeep.sites(true)) cutInBoth.insert(ofDeep.whole(site).functions);
    std::erase_if(
        cuts, [&](SiteIndex site) { return cutInBoth.contains(ofShallow.whole(site).functions); });
    for (const Likeness& likeness : kLikenesses)
        cuts = linkBy(likeness, cuts, ofShallow, ofDeep, stop, link);
}

}  // namespace tidemark::server
