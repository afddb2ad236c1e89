#include "server/output/export/stack_weights.hpp"

#include "server/model/capture.hpp"

namespace tidemark::server {

std::vector<HolderGroup> weighStacks(ExportJob& job, BlockSet::Kind kind) {
    BlockSet set{kind};
    const auto& sites = job.capture.catalog.sites;
    if (job.pool != 0) {
        set.scope = {Scope::Kind::Pool, static_cast<std::int32_t>(job.pool)};
    } else if (!set.isLive() && job.capture.overview.nested().allocations != 0) {
        set.filter.sites.emplace();
        for (SiteIndex site = 1; site < sites.size(); ++site)
            if (sites[site].container == 0) set.filter.sites->push_back(site);
    }
    Holders holders = findHolders(job.capture, set, Grouping::StackAndLabel, job.stop);
    if (!holders.caveat.empty() && std::ranges::count(job.warnings, holders.caveat) == 0)
        job.warnings.push_back(holders.caveat);
    return std::move(holders.groups);
}

}  // namespace tidemark::server
