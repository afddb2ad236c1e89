#include "server/analysis/compare/process_pairs.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "server/analysis/compare/process_groups.hpp"

namespace tidemark::server {
namespace {

// The groups of one job, and their partners in the other.
struct KindTree {
    explicit KindTree(const ProcessList& processes)
        : list(processes), groups(groupProcesses(processes)), partners(groups.size()) {
        for (std::size_t group = 0; group < groups.size(); ++group)
            children[parentOf(group)].push_back(group);
    }

    // What the roots have for a parent.
    static constexpr std::size_t kTop = SIZE_MAX;

    std::size_t parentOf(std::size_t group) const {
        return groups[group].depth == 0 ? kTop : groups[group].parent;
    }
    std::optional<std::size_t> partnerOfParent(std::size_t group) const {
        return groups[group].depth == 0 ? kTop : partners[groups[group].parent];
    }
    std::string_view nameOf(std::size_t group) const {
        return list[groups[group].processes.front()].row.name;
    }
    std::optional<std::size_t> onlyChildOf(std::size_t parent) const {
        const auto found = children.find(parent);
        if (found == children.end() || found->second.size() != 1) return std::nullopt;
        return found->second.front();
    }
    std::vector<std::size_t> membersOf(std::size_t group) const {
        std::vector<std::size_t> members = groups[group].processes;
        std::ranges::sort(members, {}, [this](std::size_t process) {
            return std::tuple(list[process].row.rank, list[process].row.startUnixNs, process);
        });
        return members;
    }

    const ProcessList& list;
    std::vector<ProcessGroup> groups;
    std::vector<std::optional<std::size_t>> partners;
    std::map<std::size_t, std::vector<std::size_t>> children;
};

class KindPairer {
public:
    KindPairer(const ProcessList& before, const ProcessList& after)
        : before_(before), after_(after) {
        for (std::size_t group = 0; group < before_.groups.size(); ++group) {
            byPlace_[{before_.parentOf(group), before_.nameOf(group)}] = group;
            byName_[before_.nameOf(group)].push_back(group);
        }
    }

    std::vector<PairedKind> run() {
        pairEach([this](std::size_t group) { return inSamePlace(group); });
        pairEach([this](std::size_t group) {
            const std::optional<std::size_t> placed = inSamePlace(group);
            return isFree(placed) ? placed : ofSameName(group);
        });
        pairEach([this](std::size_t group) { return underOtherName(group); });

        std::vector<PairedKind> kinds;
        for (std::size_t group = 0; group < after_.groups.size(); ++group) {
            kinds.push_back({.after = after_.membersOf(group)});
            if (const std::optional<std::size_t> partner = after_.partners[group])
                kinds.back().before = before_.membersOf(*partner);
        }
        for (std::size_t group = 0; group < before_.groups.size(); ++group)
            if (!before_.partners[group]) kinds.push_back({.before = before_.membersOf(group)});
        return kinds;
    }

private:
    bool isFree(std::optional<std::size_t> earlier) const {
        return earlier && !before_.partners[*earlier];
    }

    // Parents come before their children.
    template <class Find>
    void pairEach(const Find& find) {
        for (std::size_t group = 0; group < after_.groups.size(); ++group) {
            if (after_.partners[group]) continue;
            const std::optional<std::size_t> earlier = find(group);
            if (!earlier || !isFree(earlier)) continue;
            after_.partners[group] = earlier;
            before_.partners[*earlier] = group;
        }
    }

    std::optional<std::size_t> inSamePlace(std::size_t group) const {
        const std::optional<std::size_t> parent = after_.partnerOfParent(group);
        const auto found = parent ? byPlace_.find({*parent, after_.nameOf(group)}) : byPlace_.end();
        return found != byPlace_.end() ? std::optional(found->second) : std::nullopt;
    }

    std::optional<std::size_t> ofSameName(std::size_t group) {
        std::deque<std::size_t>& named = byName_[after_.nameOf(group)];
        while (!named.empty() && !isFree(named.front())) named.pop_front();
        return named.empty() ? std::nullopt : std::optional(named.front());
    }

    std::optional<std::size_t> underOtherName(std::size_t group) const {
        const std::optional<std::size_t> parent = after_.partnerOfParent(group);
        if (!parent || !after_.onlyChildOf(after_.parentOf(group))) return std::nullopt;
        return before_.onlyChildOf(*parent);
    }

    KindTree before_;
    KindTree after_;
    std::map<std::pair<std::size_t, std::string_view>, std::size_t> byPlace_;
    std::map<std::string_view, std::deque<std::size_t>> byName_;
};

std::vector<std::size_t> placesByFigure(const std::vector<std::uint64_t>& figures) {
    std::vector<std::size_t> places(figures.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, std::greater{},
                             [&](std::size_t place) { return figures[place]; });
    return places;
}

}  // namespace

std::vector<PairedKind> pairKinds(const ProcessList& before, const ProcessList& after) {
    return KindPairer(before, after).run();
}

// A script starts the same commands in the same order. A parallel build does not, and pairs by
// order then differ far more than pairs by size.
std::vector<std::pair<std::size_t, std::size_t>> pairAlike(
    const std::vector<std::uint64_t>& before, const std::vector<std::uint64_t>& after) {
    const std::vector<std::size_t> earlier = placesByFigure(before);
    const std::vector<std::size_t> later = placesByFigure(after);
    std::vector<std::pair<std::size_t, std::size_t>> bySize;
    std::vector<std::pair<std::size_t, std::size_t>> byOrder;
    double apartBySize = 0;
    double apartByOrder = 0;
    for (std::size_t place = 0; place < std::min(before.size(), after.size()); ++place) {
        bySize.emplace_back(earlier[place], later[place]);
        byOrder.emplace_back(place, place);
        apartBySize +=
            static_cast<double>(distanceBetween(before[earlier[place]], after[later[place]]));
        apartByOrder += static_cast<double>(distanceBetween(before[place], after[place]));
    }
    constexpr double kTolerance = 1.5;
    return before.size() == after.size() && apartByOrder <= kTolerance * apartBySize ? byOrder
                                                                                     : bySize;
}

}  // namespace tidemark::server
