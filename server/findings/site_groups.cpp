#include "server/findings/site_groups.hpp"

#include <unordered_set>

#include "server/store/capture.hpp"
#include "server/store/hash.hpp"

namespace tidemark::server {
namespace {

// A stack with more is taken to name each block, and a leak there would be split into crumbs.
constexpr std::size_t kMaxLabelsPerStack = 16;

// "request 7" and "request 12" are alike.
std::uint64_t shapeOfLabel(std::string label) {
    std::erase_if(label, [](char c) { return c >= '0' && c <= '9'; });
    return std::hash<std::string>()(label);
}

// By site.
std::vector<std::uint64_t> groupKeysOf(const Catalog& catalog) {
    std::vector<std::uint64_t> origins(catalog.sites.size());
    std::vector<std::uint64_t> keys(origins.size());
    std::unordered_set<std::uint64_t> seen;
    std::unordered_map<std::uint64_t, std::size_t> labelCounts;
    for (SiteIndex index = 1; index < keys.size(); ++index) {
        const Site& site = catalog.sites[index];
        origins[index] = mixHash(site.pool, catalog.stackClasses[site.stack].textHash);
        keys[index] = mixHash(origins[index], shapeOfLabel(catalog.texts[site.label]));
        if (site.stack != 0 && seen.insert(keys[index]).second) ++labelCounts[origins[index]];
    }
    for (SiteIndex index = 1; index < keys.size(); ++index)
        if (labelCounts[origins[index]] > kMaxLabelsPerStack) keys[index] = origins[index];
    return keys;
}

}  // namespace

SiteGroups::SiteGroups(const Capture& capture)
    : capture_(capture), groups_(1), sites_(capture.catalog.sites.size()) {
    const std::vector<std::uint64_t> keys = groupKeysOf(capture.catalog);
    std::unordered_map<std::uint64_t, GroupIndex> indexes;
    for (SiteIndex index = 1; index < sites_.size(); ++index) {
        const Site& site = capture.catalog.sites[index];
        const auto [entry, isNew] = indexes.try_emplace(keys[index], groups_.size());
        if (isNew) groups_.push_back({site.pool, site.stack, keys[index]});
        SiteGroup& group = groups_[entry->second];
        group.sites.push_back(index);
        group.sampled = group.sampled || site.weight > 1;
        sites_[index] = {entry->second, site.container, site.pool, site.place};
        if (site.container != 0) groups_[sites_[site.container].group].lends = true;
    }
}

Finding SiteGroups::startFinding(FindingKind kind, GroupIndex group,
                                 std::vector<SiteIndex> sites) const {
    const Catalog& catalog = capture_.catalog;
    const SiteGroup& known = groups_[group];
    if (sites.empty()) sites = known.sites;
    const TextIndex label = catalog.sites[sites.front()].label;
    const bool oneLabel = std::ranges::all_of(
        sites, [&](SiteIndex site) { return catalog.sites[site].label == label; });
    return {.kind = kind,
            .key = mixHash(known.key, static_cast<std::uint64_t>(kind)),
            .pool = known.pool,
            .poolName = catalog.poolName(known.pool),
            .label = oneLabel ? catalog.texts[label] : "",
            .stack = known.stack,
            .sites = std::move(sites)};
}

}  // namespace tidemark::server
