#include "server/import/builder/sums_as_blocks.hpp"

#include <algorithm>

#include "server/import/syntax/fault.hpp"

namespace tidemark::server::importing {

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
        }
    }
    for (const auto& [key, bytes] : sums) {
        Sum& sum = sums_[key];
        if (sum.bytes == bytes) continue;
        const Piece& piece = sum.pieces.emplace_back(Piece{addresses_.take(), bytes - sum.bytes});
        builder_.allocate(
            thread_, {.pool = key.pool, .stack = key.stack, .label = key.label, .owner = key.owner},
            piece.address, piece.bytes);
        sum.bytes = bytes;
    }
}

}  // namespace tidemark::server::importing
