#include "server/analysis/findings/block_budget.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "server/base/format.hpp"
#include "server/query/sites.hpp"

namespace tidemark::server {

BlockBudget::BlockBudget(const Capture& capture) {
    SizeCounts sizes{};
    for (const PoolInfo& pool : overviewOf(capture).pools) {
        if (pool.accesses == 0) continue;
        std::ranges::transform(sizes, allocationsBySize(capture, pool.definition.id), sizes.begin(),
                               std::plus());
    }
    for (bits_ = sizes.size() - 1; bits_ > 0 && sizes[bits_] <= left_; --bits_)
        left_ -= sizes[bits_];
}

bool BlockBudget::admits(const BlockEvent& event) {
    const std::uint64_t bits = std::bit_width(sizeOfOne(event.size, event.weight));
    const bool admitted = bits > bits_ || (bits == bits_ && left_ > 0);
    left_ -= admitted && bits == bits_;
    refused_ += !admitted;
    return admitted;
}

std::optional<std::string> BlockBudget::caveat() const {
    if (refused_ == 0) return std::nullopt;
    return fmt::format(
        "Only the lifetimes of the largest blocks were judged; {} under {} were not.",
        formatCount(refused_, "block"), formatBytes(std::uint64_t{1} << bits_));
}

}  // namespace tidemark::server
