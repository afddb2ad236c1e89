#include "server/analysis/compare/process_groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "server/base/format.hpp"
#include "server/base/words.hpp"

namespace tidemark::server {

std::vector<ProcessGroup> groupProcesses(const ProcessList& list) {
    struct Draft {
        ProcessGroup group;
        std::vector<std::size_t> children;
        std::uint64_t largestBelow = 0;
    };
    std::vector<Draft> drafts(1);  // the first is above the roots
    std::map<std::pair<std::size_t, std::string_view>, std::size_t> places;
    std::vector<std::size_t> draftOf(list.size());
    for (std::size_t index = 0; index < list.size(); ++index) {
        const ListedProcess& process = list[index];
        const std::size_t parent = process.parent == index ? 0 : draftOf[process.parent];
        const auto [place, isNew] = places.try_emplace({parent, process.row.name}, drafts.size());
        if (isNew) {
            drafts[parent].children.push_back(drafts.size());
            drafts.push_back({{.parent = parent}});
        }
        Draft& draft = drafts[draftOf[index] = place->second];
        draft.group.processes.push_back(index);
        draft.largestBelow = std::max(draft.largestBelow, process.size());
    }
    for (std::size_t index = drafts.size(); index-- > 1;) {
        std::uint64_t& above = drafts[drafts[index].group.parent].largestBelow;
        above = std::max(above, drafts[index].largestBelow);
    }

    std::vector<ProcessGroup> groups;
    std::vector<std::size_t> finalPlaces(drafts.size());
    for (std::vector<std::size_t> waiting{0}; !waiting.empty();) {
        const std::size_t index = waiting.back();
        waiting.pop_back();
        Draft& draft = drafts[index];
        std::ranges::stable_sort(draft.children, std::greater{},
                                 [&](std::size_t child) { return drafts[child].largestBelow; });
        waiting.insert(waiting.end(), draft.children.rbegin(), draft.children.rend());
        if (index == 0) continue;
        finalPlaces[index] = groups.size();
        ProcessGroup group = std::move(draft.group);
        const bool isRoot = group.parent == 0;
        group.parent = finalPlaces[isRoot ? index : group.parent];
        group.depth = isRoot ? 0 : groups[group.parent].depth + 1;
        std::ranges::stable_sort(group.processes, std::greater{},
                                 [&](std::size_t process) { return list[process].size(); });
        groups.push_back(std::move(group));
    }
    return groups;
}

std::string describeEndings(const ProcessList& list, const ProcessGroup& group) {
    std::map<std::string, std::size_t> counts;
    for (const std::size_t process : group.processes) ++counts[describeEnding(list[process].row)];
    if (counts.size() == 1) return counts.begin()->first;
    std::multimap<int, std::string> byUrgency;
    for (const auto& [ending, count] : counts) {
        const int urgency = startsWithAny(ending, {"SIG", "signal"}) ? 0
                            : ending != "status 0"                   ? 1
                                                                     : 2;
        byUrgency.emplace(urgency, fmt::format("{} ({})", ending.empty() ? "not known" : ending,
                                               formatCount(count)));
    }
    std::vector<std::string> parts;
    parts.reserve(byUrgency.size());
    for (const auto& [urgency, part] : byUrgency) parts.push_back(part);
    return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace tidemark::server
