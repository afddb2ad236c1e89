#include "server/analysis/findings/site_groups.hpp"

#include <algorithm>
#include <utility>

#include "server/analysis/leaks/gpu_driver.hpp"
#include "server/base/hash.hpp"
#include "server/query/deep_recursions.hpp"
#include "server/query/frame_names.hpp"
#include "server/query/related_stacks.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {
namespace {

// A stack with more is taken to name each block, and a leak there would be split into crumbs.
constexpr std::size_t kMaxLabelsPerStack = 16;
constexpr std::uint64_t kImportOrigin = 1;

// "request 7" and "request 12" are alike.
std::uint64_t shapeOfLabel(std::string_view label, std::string& scratch) {
    scratch = label;
    std::erase_if(scratch, [](char c) { return c >= '0' && c <= '9'; });
    return std::hash<std::string>()(scratch);
}

// A line of the user's own Python, since that is what they can change, or kImportOrigin for the
// importing of a library. Else 0.
std::uint64_t originAmong(const std::vector<SourceFrame>& frames) {
    if (const std::uint64_t line = ownPythonLineAmong(frames)) return line;
    return !frames.empty() && isImportMachinery(frames[0]) ? kImportOrigin : 0;
}

// Parts the sites of one key by their labels, unless there are too many.
void addLabelsToKeys(const Capture& capture, std::vector<std::uint64_t>& keys) {
    const KeyChains chains(keys);
    std::vector<std::uint64_t> shapes;
    std::string scratch;
    chains.forEachChain([&](SiteIndex first) {
        const std::uint64_t plain = keys[first];
        shapes.clear();
        chains.forEachItem(first, [&](SiteIndex index) {
            const Site site = capture.catalog.sites[index];
            if (site.label == 0 || shapes.size() > kMaxLabelsPerStack) return;
            keys[index] = mixHash(plain, shapeOfLabel(textOf(capture, site.label), scratch));
            if (site.stack != 0 && std::ranges::count(shapes, keys[index]) == 0)
                shapes.push_back(keys[index]);
        });
        if (shapes.size() > kMaxLabelsPerStack)
            chains.forEachItem(first, [&](SiteIndex index) { keys[index] = plain; });
    });
}

}  // namespace

SiteGroups::SiteGroups(const Capture& capture) : capture_(capture), groups_(1) {
    const SiteIndex sites = indexLimitsOf(capture).sites;
    std::vector<bool> lends(sites);
    bool hasLabels = false;
    InnermostValue<std::uint64_t> originOf(capture, originAmong);
    DeepRecursions recursions(capture);
    for (SiteIndex index = 1; index < sites; ++index) {
        const Site site = capture.catalog.sites[index];
        lends[site.container] = true;
        hasLabels = hasLabels || site.label != 0;
        if (recursions.isDeep(site.stack) && originOf(site.stack) == 0)
            recursions.searchIn(site.stack);
    }

    GpuDriverSites gpuDriverSites(capture);
    std::vector<std::uint64_t> keys(sites);
    std::vector<bool> imports(sites);
    std::vector<bool> sampled(sites);
    std::vector<bool> ofGpuDriver(sites);
    for (SiteIndex index = 1; index < sites; ++index) {
        const Site site = capture.catalog.sites[index];
        const std::uint64_t origin = originOf(site.stack);
        const std::uint64_t joint = origin != 0 ? origin : recursions.keyOf(site.stack);
        keys[index] = mixHash(2 * site.pool + lends[index],
                              joint != 0 ? joint : hashOfStack(capture, site.stack));
        imports[index] = origin == kImportOrigin;
        sampled[index] = site.weight > 1;
        // One line of Python may allocate both by itself and through the driver.
        ofGpuDriver[index] = gpuDriverSites.has(site);
        if (ofGpuDriver[index]) keys[index] = mixHash(keys[index], 1);
    }
    if (hasLabels) addLabelsToKeys(capture, keys);

    members_ = KeyChains(keys);
    groupsOfSites_.resize(sites);
    groups_.reserve(sites);
    members_.forEachChain([&](SiteIndex first) {
        if (first == 0) return;
        SiteGroup group{keys[first],
                        capture.catalog.sites[first].pool,
                        lends[first],
                        imports[first],
                        ofGpuDriver[first],
                        false,
                        first};
        members_.forEachItem(first, [&](SiteIndex site) {
            groupsOfSites_[site] = static_cast<GroupIndex>(groups_.size());
            group.sampled = group.sampled || sampled[site];
        });
        groups_.push_back(group);
    });
}

GroupFigures SiteGroups::figuresOf(GroupIndex group) const {
    GroupFigures sum;
    members_.forEachItem(groups_[group].firstSite, [&](SiteIndex site) {
        const SiteFigures figures = figuresOfSite(capture_, site);
        sum.allocations += figures.allocations;
        sum.allocatedBytes += figures.allocatedBytes;
        sum.allocationsInGaps += figures.allocationsInGaps;
        // Sites that continue blocks, or have them from before the capture, count no allocation.
        sum.hasOtherBlocks = sum.hasOtherBlocks || figures.allocations == 0;
    });
    return sum;
}

Finding SiteGroups::startFinding(FindingKind kind, GroupIndex group,
                                 std::vector<SiteIndex> sites) const {
    if (sites.empty())
        members_.forEachItem(groups_[group].firstSite,
                             [&](SiteIndex site) { sites.push_back(site); });
    const auto weightOf = [&](SiteIndex site) {
        const SiteFigures figures = figuresOfSite(capture_, site);
        return std::tuple(kind == FindingKind::Growth ? figures.liveBytes : 0,
                          kind == FindingKind::Temporary ? figures.temporaries : 0,
                          figures.allocatedBytes,
                          hashOfStack(capture_, siteOf(capture_, site).stack));
    };
    const Site chief = siteOf(capture_, std::ranges::max(sites, {}, weightOf));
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
