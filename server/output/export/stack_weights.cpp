#include "server/output/export/stack_weights.hpp"

#include "server/model/capture.hpp"

namespace tidemark::server {

std::vector<HolderGroup> weighStacks(ProcessExport& process, BlockSet::Kind kind) {
    const std::optional<BlockSet> blocks =
        kind == BlockSet::Kind::LiveAtPeak ? process.run.blocksAtPeak(process) : BlockSet{kind};
    if (!blocks) return {};
    BlockSet set = *blocks;
    const auto& sites = process.capture.catalog.sites;
    if (process.pool != 0) {
        set.scope = {Scope::Kind::Pool, static_cast<std::int32_t>(process.pool)};
    } else if (!set.isLive() && process.capture.overview.nested().allocations != 0) {
        set.filter.sites.emplace();
        for (SiteIndex site = 1; site < sites.size(); ++site)
            if (sites[site].container == 0) set.filter.sites->push_back(site);
    }
    Holders holders = findHolders(process.capture, set, Grouping::StackAndLabel, process.run.stop);
    if (!holders.caveat.empty()) process.warn(holders.caveat);
    return std::move(holders.groups);
}

}  // namespace tidemark::server
