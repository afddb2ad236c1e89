#include "server/query/block_filter.hpp"

#include <bitset>

namespace tidemark::server {
namespace {

char lowered(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

template <class Search>
bool remembered(std::vector<std::optional<bool>>& memo, std::size_t index, Search search) {
    if (index >= memo.size()) memo.resize(index + 1);
    std::optional<bool>& found = memo[index];
    if (!found) found = search();
    return *found;
}

}  // namespace

TextMatcher::TextMatcher(const Catalog& catalog, std::string_view wanted)
    : catalog_(catalog), wanted_(wanted), stacks_(catalog) {
    std::ranges::transform(wanted_, wanted_.begin(), lowered);
}

bool TextMatcher::matches(std::string_view text) const {
    return wanted_.empty() || std::search(text.begin(), text.end(), wanted_.begin(), wanted_.end(),
                                          [](char letter, char wanted) {
                                              return lowered(letter) == wanted;
                                          }) != text.end();
}

bool TextMatcher::text(TextIndex text) {
    return remembered(texts_, text, [&] { return matches(catalog_.texts[text]); });
}

bool TextMatcher::address(AddressIndex address) {
    return remembered(addresses_, address, [&] {
        const CodeAddress& code = catalog_.addresses[address];
        for (std::uint32_t at = code.firstLine; at < code.endLine; ++at)
            if (const SourceLine& line = catalog_.lines[at];
                matches(catalog_.names[line.function]) || matches(catalog_.names[line.file]))
                return true;
        return false;
    });
}

bool TextMatcher::stack(StackIndex stack) {
    return stacks_.of(
        stack, [this](bool inCallers, AddressIndex frame) { return inCallers || address(frame); });
}

bool TextMatcher::site(const Site& site) {
    return wanted_.empty() ||
           remembered(pools_, site.pool, [&] { return matches(catalog_.poolName(site.pool)); }) ||
           text(site.label) || text(site.owner) || text(site.zone) || stack(site.stack);
}

BlockFilter::BlockFilter(const Capture& capture, const Filter& filter, const Scope& scope)
    : weights_(capture.catalog.sites.size()),
      thread_(filter.thread),
      minSize_(filter.minSize),
      maxSize_(filter.maxSize),
      splitsSites_(thread_ != 0 || minSize_ != 0 || maxSize_ != Filter{}.maxSize) {
    std::bitset<protocol::kMaxPools> pools;
    if (filter.pools.empty()) pools.set();
    for (const PoolId pool : filter.pools)
        if (pool < pools.size()) pools.set(pool);
    TextMatcher matcher(capture.catalog, filter.text);
    for (SiteIndex index = 1; index < weights_.size(); ++index) {
        const Site& site = capture.catalog.sites[index];
        if (site.isIn(scope) && pools[site.pool] && matcher.site(site))
            weights_[index] = site.weight;
    }
    if (filter.sites) keepOnly(*filter.sites);
    if (filter.parts) keepOnly(capture, *filter.parts);
}

void BlockFilter::keepOnly(const Capture& capture, const std::vector<SitePart>& parts) {
    std::vector<SiteIndex> sites;
    std::ranges::transform(parts, std::back_inserter(sites), &SitePart::site);
    keepOnly(sites);
    const ScanPtr scan = verdictScanOf(capture);
    if (!scan) return;
    splitSites_.resize(weights_.size());
    for (const protocol::HeldShare& share : scan->shares)
        if (scan->holders[share.holder - 1].reach != protocol::Reach::Reachable &&
            passesSite(share.site))
            splitsSites_ = splitSites_[share.site] = true;
    parts_ = parts;
    runs_ = RunCursor(scan);
}

bool BlockFilter::passesPart(BlockId block, SiteIndex site) const {
    return std::ranges::binary_search(parts_, SitePart{site, runs_.lostHolderOf(block)});
}

void BlockFilter::keepOnly(const std::vector<SiteIndex>& sites) {
    std::vector<std::uint32_t> kept(weights_.size());
    for (const SiteIndex site : sites)
        if (site < kept.size()) kept[site] = weights_[site];
    weights_ = std::move(kept);
}

}  // namespace tidemark::server
