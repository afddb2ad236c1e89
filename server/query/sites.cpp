#include "server/query/sites.hpp"

#include "server/index/stored_index.hpp"
#include "server/model/capture.hpp"

namespace tidemark::server {

Site siteOf(const Capture& capture, SiteIndex site) { return capture.catalog.sites[site]; }

bool hasManySites(const Capture& capture) {
    constexpr std::size_t kMostSitesSideBySide = 200'000;
    return capture.catalog.sites.size() > kMostSitesSideBySide;
}

void releaseTables(const Capture& capture) {
    if (capture.storedIn) capture.storedIn->releasePages();
}

SiteFigures figuresOfSite(const Capture& capture, SiteIndex site) {
    const auto& record = capture.memory.sites[site];
    return {record.state.live.bytes, record.state.allocatedBytes, record.temporaries.count,
            record.state.allocations, record.allocationsInGaps};
}

std::uint64_t hashOfStack(const Capture& capture, StackIndex stack) {
    return capture.catalog.stackClasses.textHashes[stack];
}

std::vector<AddressIndex> addressesOf(const Capture& capture, StackIndex stack) {
    if (stack >= capture.catalog.stacks.size()) return {};
    std::vector<AddressIndex> addresses = capture.catalog.addressesOf(stack);
    if (stackEndOf(capture, stack) != StackEnd::Whole) addresses.pop_back();
    return addresses;
}

std::vector<SourceFrame> framesAt(const Capture& capture, AddressIndex address) {
    const Catalog& catalog = capture.catalog;
    const CodeAddress& code = catalog.addresses[address];
    const std::string& module = catalog.modulePaths[code.module];
    std::vector<SourceFrame> frames;
    if (!code.hasLines()) frames.push_back({.module = module, .offset = code.offset});
    for (std::uint32_t at = code.firstLine; at < code.endLine; ++at) {
        const SourceLine& line = catalog.lines[at];
        frames.push_back({catalog.names[line.function], catalog.names[line.file], line.line,
                          line.inlined, module, code.offset});
    }
    return frames;
}

std::size_t poolLimitOf(const Capture& capture) { return capture.catalog.pools.size(); }

std::string nameOfPool(const Capture& capture, PoolId pool) {
    return capture.catalog.poolName(pool);
}

SizeCounts allocationsBySize(const Capture& capture, PoolId pool) {
    SizeCounts counts{};
    const ScopeHistory* history =
        capture.memory.find({Scope::Kind::Pool, static_cast<std::int32_t>(pool)});
    if (history != nullptr && history->spread)
        std::ranges::transform(history->spread->sizes, counts.begin(), &Amount::count);
    return counts;
}

}  // namespace tidemark::server
