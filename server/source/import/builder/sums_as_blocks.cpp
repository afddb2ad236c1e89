#include "server/source/import/builder/sums_as_blocks.hpp"

#include <algorithm>

#include "server/source/import/syntax/fault.hpp"

namespace tidemark::server::importing {

namespace {

constexpr std::uint64_t kUnnoticedShare = 16;  // one in this many of the total

}  // namespace

SumsAsBlocks::SumsAsBlocks(CaptureBuilder& builder)
    : builder_(builder), thread_(builder.addThread(0, "all threads")) {
    builder.process().unknown = {.blocks = true, .turnover = true, .lifetimes = true};
    builder.process().origin = protocol::Origin::ImportedWindow;
}

void SumsAsBlocks::set(Time time, const Sums& sums) {
    builder_.advanceTo(std::max(time, nextInstant_));
    nextInstant_ = builder_.now() + protocol::kBlockTimeStep;
    // All fall before any rises, or the total would pass through a peak that it never had.
    for (const auto& [key, bytes] : sums) {
        if (bytes > protocol::kMaxBlockBytes) failAtLimit("a size", "256 TiB");
        for (Sum& sum = sums_[key]; sum.bytes > bytes; sum.pieces.pop_back()) {
            builder_.release(thread_, key.pool, sum.pieces.back().address);
            addresses_.giveBack(sum.pieces.back().address);
            sum.bytes -= sum.pieces.back().bytes;
            totalBytes_ -= sum.pieces.back().bytes;
        }
    }
    for (const auto& [key, bytes] : sums) {
        // A fall that ends a piece in part ends it all first, which dents the curve. So a large
        // rise is cut into ever smaller pieces.
        for (Sum& sum = sums_[key]; sum.bytes < bytes;) {
            const std::uint64_t rise = bytes - sum.bytes;
            const bool isLarge = rise > (totalBytes_ + rise) / kUnnoticedShare;
            const Piece& piece =
                sum.pieces.emplace_back(Piece{addresses_.take(), isLarge ? rise - rise / 2 : rise});
            builder_.allocate(
                thread_,
                {.pool = key.pool, .stack = key.stack, .label = key.label, .owner = key.owner},
                piece.address, piece.bytes);
            sum.bytes += piece.bytes;
            totalBytes_ += piece.bytes;
        }
    }
}

}  // namespace tidemark::server::importing
