#include "server/findings/block_budget.hpp"

#include <fmt/core.h>

#include "server/store/capture.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {

BlockBudget::BlockBudget(const Capture& capture) {
    Spread::Bins sizes{};
    for (const PoolInfo& pool : capture.overview.pools) {
        const ScopeHistory* history = capture.memory.find({Scope::Kind::Pool, pool.totals.key});
        if (pool.accesses == 0 || history == nullptr || !history->spread) continue;
        for (std::size_t bits = 0; bits < sizes.size(); ++bits)
            sizes[bits].count += history->spread->sizes[bits].count;
    }
    for (bits_ = sizes.size() - 1; bits_ > 0 && sizes[bits_].count <= left_; --bits_)
        left_ -= sizes[bits_].count;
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
