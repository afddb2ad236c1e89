#include "server/analysis/leaks/python_lines.hpp"

#include <algorithm>
#include <map>

#include "server/analysis/leaks/leaks.hpp"
#include "server/query/groups.hpp"

namespace tidemark::server {

Holders joinByPythonLine(const Capture& capture, Holders holders) {
    InnermostValue<std::uint32_t> lineOf = ownPythonLines(capture);
    std::map<std::tuple<std::size_t, PoolId, std::string, Verdict, bool, std::string>, std::size_t>
        places;
    std::vector<HolderGroup> joined;
    for (HolderGroup& group : holders.groups) {
        std::size_t place = joined.size();
        if (const std::size_t own = lineOf(group.stack); own != 0) {
            const auto [verdict, inCycle, heldBy] = group.standing.value_or(Standing{});
            const std::tuple line(own, group.pool, group.label, verdict, inCycle, heldBy);
            place = places.try_emplace(line, place).first->second;
        }
        if (place == joined.size()) {
            joined.push_back(std::move(group));
            continue;
        }
        HolderGroup& sum = joined[place];
        sum.count += group.count;
        sum.bytes += group.bytes;
        sum.bytesLostThrough += group.bytesLostThrough;
        sum.unusedRest = sum.unusedRest || group.unusedRest;
        sum.sites.insert(sum.sites.end(), group.sites.begin(), group.sites.end());
        sum.parts.insert(sum.parts.end(), group.parts.begin(), group.parts.end());
    }
    for (const auto& [line, place] : places) {
        std::ranges::sort(joined[place].sites);
        std::ranges::sort(joined[place].parts);
    }
    if (!places.empty()) rankByVerdict(joined);
    holders.groups = std::move(joined);
    return holders;
}

}  // namespace tidemark::server
