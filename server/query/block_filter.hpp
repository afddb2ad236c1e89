// Tells which blocks lie in a scope and pass a Filter.
#pragma once

#include <string_view>

#include "server/model/capture.hpp"
#include "server/query/stack_memo.hpp"
#include "server/query/standings.hpp"

namespace tidemark::server {

// Looks for a filter's text. Each text, frame and node of the stack tree is searched once at most.
class TextMatcher {
public:
    TextMatcher(const Catalog& catalog, std::string_view wanted);

    bool text(TextIndex text);
    bool stack(StackIndex stack);
    bool site(const Site& site);
    bool matches(std::string_view text) const;

private:
    using Memo = std::vector<std::optional<bool>>;

    bool address(AddressIndex address);

    const Catalog& catalog_;
    std::string wanted_;
    Memo texts_;
    Memo addresses_;
    StackMemo<bool, 1> stacks_;
    Memo pools_;
};

class BlockFilter {
public:
    BlockFilter(const Capture& capture, const Filter& filter, const Scope& scope = {});

    // Whether blocks of one site may fare differently.
    bool splitsSites() const { return splitsSites_; }
    bool passesSite(SiteIndex site) const { return weights_[site] != 0; }
    bool passes(const Block& block) const {
        return passes(block.id, block.site, block.thread, block.size);
    }
    bool passes(const BlockEvent& event) const {
        return passes(event.block, event.site, event.allocatingThread, event.size);
    }

    // Leaves out every other site.
    void keepOnly(const std::vector<SiteIndex>& sites);

private:
    bool passes(BlockId block, SiteIndex site, ThreadIndex thread, std::uint64_t size) const {
        if (!passesSite(site) || (thread_ != 0 && thread != thread_)) return false;
        size = sizeOfOne(size, weights_[site]);
        return minSize_ <= size && size <= maxSize_ && (!isSplit(site) || passesPart(block, site));
    }
    bool isSplit(SiteIndex site) const { return site < splitSites_.size() && splitSites_[site]; }
    bool passesPart(BlockId block, SiteIndex site) const;
    void keepOnly(const Capture& capture, const std::vector<SitePart>& parts);

    std::vector<std::uint32_t> weights_;  // by site; 0 if it is left out
    ThreadIndex thread_;
    std::uint64_t minSize_;
    std::uint64_t maxSize_;
    bool splitsSites_;
    std::vector<bool> splitSites_;  // by site: it has lost blocks, so its parts must be told apart
    std::vector<SitePart> parts_;
    mutable RunCursor runs_{nullptr};
};

}  // namespace tidemark::server
