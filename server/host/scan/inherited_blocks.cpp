#include "server/host/scan/inherited_blocks.hpp"

#include <algorithm>

namespace tidemark::server {
namespace {

// A child takes its parent's blocks within moments, unless it runs another program.
constexpr std::size_t kMaxForks = 128;

}  // namespace

BlockSpans survivorsOf(const BlockSpans& older, BlockSpans newer) {
    std::ranges::sort(newer, {}, &AddressSpan::begin);
    // Each end becomes the highest so far, so that they are sorted too. An empty block takes a
    // byte.
    for (std::uint64_t highest = 0; AddressSpan & span : newer)
        span.end = highest = std::max({highest, span.end, span.begin + 1});
    BlockSpans survivors;
    std::ranges::copy_if(older, std::back_inserter(survivors), [&](const AddressSpan& span) {
        const auto next = std::ranges::upper_bound(newer, span.begin, {}, &AddressSpan::end);
        return next == newer.end() || next->begin >= std::max(span.end, span.begin + 1);
    });
    return survivors;
}

void ForkedHeaps::add(std::uint32_t pid, std::uint32_t fork, BlockSpans blocks) {
    const std::scoped_lock lock(mutex_);
    blocks_ += blocks.size();
    // A server that forks many workers has the same blocks each time.
    if (!entries_.empty() && *entries_.front().blocks == blocks) {
        blocks_ -= blocks.size();
        entries_.push_front({pid, fork, entries_.front().blocks});
    } else {
        entries_.push_front({pid, fork, std::make_shared<const BlockSpans>(std::move(blocks))});
    }
    while (entries_.size() > kMaxForks || (blocks_ > kMaxBlocks && entries_.size() > 1)) {
        const std::shared_ptr<const BlockSpans> oldest = entries_.back().blocks;
        entries_.pop_back();
        if (entries_.back().blocks != oldest) blocks_ -= oldest->size();
    }
}

std::shared_ptr<const BlockSpans> ForkedHeaps::find(std::uint32_t pid, std::uint32_t fork) const {
    const std::scoped_lock lock(mutex_);
    const auto entry = std::ranges::find_if(
        entries_, [=](const Entry& one) { return one.pid == pid && one.fork == fork; });
    return entry != entries_.end() ? entry->blocks : nullptr;
}

}  // namespace tidemark::server
