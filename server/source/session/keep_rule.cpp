#include "server/source/session/keep_rule.hpp"

#include "protocol/bytes.hpp"
#include "protocol/records.hpp"
#include "protocol/tables.hpp"
#include "server/base/error.hpp"
#include "server/base/quantities.hpp"

namespace tidemark::server {

std::uint64_t parseKeep(const std::optional<std::string>& text) {
    if (!text || *text == "all") return 0;
    const std::uint64_t bytes = parseSize(*text, "--keep");
    if (bytes < 1'000'000) throw Error("--keep takes 1M or more, or all, not " + *text);
    return bytes;
}

void KeepRule::noteSymbols(protocol::ByteView chunks) { protocol::append(symbols_, chunks); }

protocol::Bytes KeepRule::markedAsTrimmed(protocol::ByteView processChunk) const {
    auto process = protocol::decode<protocol::Process>(protocol::unpack(processChunk));
    process.keepBytes = keepBytes_;
    return protocol::ChunkPacker().pack(protocol::ChunkKind::Process, 0, protocol::encode(process));
}

protocol::Bytes KeepRule::head() const {
    protocol::Bytes bytes = protocol::preamble();
    protocol::append(bytes, markedAsTrimmed(process_));
    protocol::append(bytes, symbols_);
    return bytes;
}

void KeepRule::noteCheckpoint(std::uint64_t bytes) {
    checkpointBytes_ = bytes;
    bytesSinceCheckpoint_ = 0;
}

// A live set that fills much of the size must not have the stream be all checkpoints.
bool KeepRule::isCheckpointWorthIt(std::uint64_t bytesSince, std::uint64_t checkpointBytes,
                                   std::uint64_t streams) const {
    return bytesSince >= std::max(keepBytes_ / 16 / streams, checkpointBytes / 4);
}

bool KeepRule::isTimeToHandOver(const Sizes& sizes) const {
    // A checkpoint that came late must not cost all the detail, unless it is large as well.
    const bool isReady = sizes.successor >= sizes.successorStart + keepBytes_ / 8 ||
                         sizes.successorStart > keepBytes_ / 4;
    return keepBytes_ != 0 && isReady &&
           sizes.file + sizes.successor + 2 * sizes.next >= keepBytes_;
}

}  // namespace tidemark::server
