#include "server/analysis/findings/site_groups.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "server/analysis/leaks/address_memo.hpp"
#include "server/analysis/leaks/gpu_driver.hpp"
#include "server/base/hash.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// A stack with more is taken to name each block, and a leak there would be split into crumbs.
constexpr std::size_t kMaxLabelsPerStack = 16;
constexpr std::uint64_t kImportOrigin = 1;

// "request 7" and "request 12" are alike.
std::uint64_t shapeOfLabel(std::string label) {
    std::erase_if(label, [](char c) { return c >= '0' && c <= '9'; });
    return std::hash<std::string>()(label);
}

// By stack: its innermost line of the user's own Python, since that is the one they can change; or
// kImportOrigin for the importing of a library; else the whole stack.
std::vector<std::uint64_t> originsOf(const Capture& capture) {
    AddressMemo<std::uint64_t> originAt(capture, [](const std::vector<SourceFrame>& frames) {
        if (frames.empty()) return std::uint64_t{0};
        if (isOwnPython(frames[0]))
            return mixHash(std::hash<std::string>()(frames[0].file), frames[0].line);
        return isImportMachinery(frames[0]) ? kImportOrigin : 0;
    });
    std::vector<std::uint64_t> origins(indexLimitsOf(capture).stacks);
    for (StackIndex stack = 0; stack < origins.size(); ++stack) {
        const auto addresses = addressesOf(capture, stack);
        const auto telling = std::ranges::find_if(addresses, std::ref(originAt));
        origins[stack] =
            telling != addresses.end() ? originAt(*telling) : hashOfStack(capture, stack);
    }
    return origins;
}

// Parts the sites of one key by their labels, unless there are too many.
void addLabelsToKeys(const Capture& capture, std::vector<std::uint64_t>& keys) {
    std::vector<std::pair<SiteIndex, std::uint64_t>> labelled;
    std::unordered_set<std::uint64_t> seen;
    std::unordered_map<std::uint64_t, std::size_t> labelCounts;
    for (SiteIndex index = 1; index < keys.size(); ++index) {
        const Site& site = siteOf(capture, index);
        if (site.label == 0) continue;
        const std::uint64_t key = mixHash(keys[index], shapeOfLabel(textOf(capture, site.label)));
        labelled.emplace_back(index, key);
        std::size_t& count = labelCounts[keys[index]];
        if (site.stack != 0 && count <= kMaxLabelsPerStack && seen.insert(key).second) ++count;
    }
    for (const auto& [index, key] : labelled)
        if (labelCounts[keys[index]] <= kMaxLabelsPerStack) keys[index] = key;
}

}  // namespace

SiteGroups::SiteGroups(const Capture& capture)
    : capture_(capture),
      groups_(1),
      sites_(indexLimitsOf(capture).sites),
      previousInGroup_(sites_.size()) {
    const std::vector<std::uint64_t> origins = originsOf(capture);
    std::vector<bool> lends(sites_.size());
    std::vector<std::uint64_t> keys(sites_.size());
    for (SiteIndex index = 1; index < sites_.size(); ++index)
        lends[siteOf(capture, index).container] = true;
    GpuDriverSites gpuDriverSites(capture);
    for (SiteIndex index = 1; index < sites_.size(); ++index) {
        const Site& site = siteOf(capture, index);
        keys[index] = mixHash(2 * site.pool + lends[index], origins[site.stack]);
        // One line of Python may allocate both by itself and through the driver.
        if (gpuDriverSites.has(index)) keys[index] = mixHash(keys[index], 1);
    }
    addLabelsToKeys(capture, keys);

    std::vector<GroupIndex> slots(2 * sites_.size());  // a hash table, by key
    for (SiteIndex index = 1; index < sites_.size(); ++index) {
        const Site& site = siteOf(capture, index);
        std::size_t slot = keys[index] % slots.size();
        while (slots[slot] != 0 && groups_[slots[slot]].key != keys[index])
            slot = (slot + 1) % slots.size();
        if (slots[slot] == 0) {
            slots[slot] = groups_.size();
            groups_.push_back({keys[index], site.pool, lends[index],
                               origins[site.stack] == kImportOrigin, gpuDriverSites.has(index)});
        }
        groups_[slots[slot]].sampled |= site.weight > 1;
        previousInGroup_[index] = std::exchange(groups_[slots[slot]].lastSite, index);
        sites_[index] = {slots[slot], site.container, site.pool, site.place};
    }
}

Finding SiteGroups::startFinding(FindingKind kind, GroupIndex group,
                                 std::vector<SiteIndex> sites) const {
    if (sites.empty()) {
        for (SiteIndex site = groups_[group].lastSite; site != 0; site = previousInGroup_[site])
            sites.push_back(site);
        std::ranges::reverse(sites);
    }
    const auto weightOf = [&](SiteIndex site) {
        const SiteFigures figures = figuresOfSite(capture_, site);
        return std::tuple(kind == FindingKind::Growth ? figures.liveBytes : 0,
                          kind == FindingKind::Temporary ? figures.temporaries : 0,
                          figures.allocatedBytes,
                          hashOfStack(capture_, siteOf(capture_, site).stack));
    };
    const Site& chief = siteOf(capture_, std::ranges::max(sites, {}, weightOf));
    const bool oneLabel = std::ranges::all_of(
        sites, [&](SiteIndex site) { return siteOf(capture_, site).label == chief.label; });
    return {.kind = kind,
            .key = mixHash(groups_[group].key, static_cast<std::uint64_t>(kind)),
            .pool = chief.pool,
            .poolName = nameOfPool(capture_, chief.pool),
            .label = oneLabel ? textOf(capture_, chief.label) : "",
            .stack = chief.stack,
            .sites = std::move(sites)};
}

}  // namespace tidemark::server
