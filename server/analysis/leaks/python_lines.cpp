#include "server/analysis/leaks/python_lines.hpp"

#include <algorithm>
#include <map>

#include "server/analysis/leaks/address_memo.hpp"
#include "server/analysis/leaks/leaks.hpp"
#include "server/query/frame_names.hpp"

namespace tidemark::server {

Holders joinByPythonLine(const Capture& capture, Holders holders) {
    std::map<std::pair<std::string, std::uint32_t>, std::size_t> lines;
    // From 1; 0 for any other code.
    AddressMemo<std::size_t> lineAt(capture, [&](const std::vector<SourceFrame>& frames) {
        if (frames.empty() || !isOwnPython(frames.front())) return std::size_t{0};
        return lines.try_emplace({frames[0].file, frames[0].line}, lines.size() + 1).first->second;
    });
    std::map<std::tuple<std::size_t, PoolId, std::string, Verdict, bool, std::string>, std::size_t>
        places;
    std::vector<HolderGroup> joined;
    for (HolderGroup& group : holders.groups) {
        const auto addresses = addressesOf(capture, group.stack);
        const auto own = std::ranges::find_if(addresses, std::ref(lineAt));
        std::size_t place = joined.size();
        if (own != addresses.end()) {
            const auto [verdict, inCycle, heldBy] = group.standing.value_or(Standing{});
            const std::tuple line(lineAt(*own), group.pool, group.label, verdict, inCycle, heldBy);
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
