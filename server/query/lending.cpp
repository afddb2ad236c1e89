#include "server/query/lending.hpp"

#include <set>

#include "server/query/blocks_by_address.hpp"

namespace tidemark::server {
namespace {

std::uint64_t takeFrom(std::uint64_t& stock, std::uint64_t wanted) {
    const std::uint64_t taken = std::min(stock, wanted);
    stock -= taken;
    return taken;
}

struct Excess {
    std::uint64_t bytes = 0;
    std::set<TextIndex> kinds;  // of the sites that had it
};

}  // namespace

void spreadExcess(const Catalog& catalog, Holdings& held) {
    std::map<std::pair<PoolId, std::int32_t>, Excess> excesses;
    for (SiteIndex index = 1; index < held.size(); ++index) {
        protocol::Holding& holding = held[index];
        if (holding.lentBytes <= holding.bytes) continue;
        const Site& site = catalog.sites[index];
        Excess& excess = excesses[{site.pool, site.place}];
        excess.bytes += std::exchange(holding.lentBytes, holding.bytes) - holding.bytes;
        excess.kinds.insert(site.kind);
    }
    if (excesses.empty()) return;

    // The likeliest to hold the rest come first: blocks made the same way, and those that lend.
    std::vector<std::tuple<bool, bool, SiteIndex, Excess*>> takers;
    for (SiteIndex index = 1; index < held.size(); ++index) {
        const Site& site = catalog.sites[index];
        const auto excess = excesses.find({site.pool, site.place});
        if (excess != excesses.end() && held[index].lentBytes < held[index].bytes)
            takers.emplace_back(!excess->second.kinds.contains(site.kind),
                                held[index].lentBytes == 0, index, &excess->second);
    }
    std::ranges::sort(takers);
    for (const auto& [otherKind, idle, site, excess] : takers)
        held[site].lentBytes += takeFrom(excess->bytes, held[site].bytes - held[site].lentBytes);
}

BlockLending::BlockLending(const Catalog& catalog, const Holdings& held, const LiveBlocks& live)
    : unexplained_(held.size()) {
    std::ranges::transform(held, unexplained_.begin(), &protocol::Holding::lentBytes);
    if (unexplained_.empty() || std::ranges::max(unexplained_) == 0) return;

    struct Lender {
        BlockId id;
        SiteIndex site;
        std::uint64_t room;
    };
    BlocksByAddress<Lender> lenders;
    live.forEach([&](const Block& block) {
        if (held[block.site].lentBytes != 0)
            lenders.add(catalog.sites[block.site].pool, *block.address, block.size,
                        {block.id, block.site, block.size});
    });
    live.forEach([&](const Block& block) {
        const SiteIndex container = catalog.sites[block.site].container;
        if (container == 0) return;
        if (Lender* lender = lenders.find(catalog.sites[container].pool, *block.address))
            explained_[lender->id] +=
                takeFrom(unexplained_[lender->site], takeFrom(lender->room, block.size));
    });
}

std::uint64_t BlockLending::lentBy(const Block& block) {
    const auto found = explained_.find(block.id);
    const std::uint64_t known = found != explained_.end() ? found->second : 0;
    return known + takeFrom(unexplained_[block.site], block.size - known);
}

}  // namespace tidemark::server
