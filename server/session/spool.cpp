#include "server/session/spool.hpp"

#include <utility>

#include "protocol/bytes.hpp"
#include "server/query/types.hpp"

namespace tidemark::server {

using namespace protocol;

namespace {

bool holdsEvents(ChunkKind kind) {
    return kind == ChunkKind::Memory || kind == ChunkKind::Timeline || kind == ChunkKind::Gpu ||
           kind == ChunkKind::CheckpointEnd || kind == ChunkKind::HeapScan;
}

}  // namespace

Spool::Spool(File& file, std::function<void()> grew)
    : file_(file),
      grew_(std::move(grew)),
      symbols_(worker_, [this](ByteView chunk) { addOwnSymbols(chunk); }) {}

void Spool::begin(ByteView processChunk) {
    const std::scoped_lock lock(mutex_);
    if (extent_.bytes != 0) return;
    Bytes opening = preamble();
    append(opening, processChunk);
    write(opening);
    symbols_.observe(processChunk);
}

void Spool::record(AppFollower& app) {
    app.receive([this](const ScannedChunk& chunk) {
        add(chunk);
        grew_();
        return true;
    });
}

void Spool::add(const ScannedChunk& chunk) {
    const std::scoped_lock lock(mutex_);
    const ChunkKind kind = chunk.header.kind;
    damagedBytes_ += chunk.damage.bytes;
    if (kind == ChunkKind::Tick) {
        extent_.tick.assign(chunk.bytes.begin(), chunk.bytes.end());
        return;
    }
    // Damage on the wire leaves a hole, so that every reader of the file sees it.
    write(chunk.bytes, damagedBytes_);
    damagedBytes_ = 0;
    if (kind != ChunkKind::Symbols) extent_.tick.clear();
    if (holdsEvents(kind)) extent_.lastEventChunk = chunk.header.sequence;
    symbols_.observe(chunk.bytes);
}

void Spool::addOwnSymbols(ByteView chunk) {
    const std::scoped_lock lock(mutex_);
    ownSymbols_.push_back({extent_.bytes, {chunk.begin(), chunk.end()}});
    try {
        write(chunk);
        grew_();
    } catch (const Error&) {
        ownSymbols_.back().offset = UINT64_MAX;
    }
}

void Spool::write(ByteView bytes, std::uint64_t holeBefore) {
    file_.write(extent_.bytes + holeBefore, bytes);
    extent_.bytes += holeBefore + bytes.size();
}

Spool::Extent Spool::extent() const {
    const std::scoped_lock lock(mutex_);
    return extent_;
}

Spool::Settled Spool::settle(const std::stop_token& stop) {
    Settled settled{extent()};
    if (!symbols_.settle(stop)) throw Cancelled{};
    const std::scoped_lock lock(mutex_);
    for (const OwnSymbols& symbols : ownSymbols_)
        if (symbols.offset >= settled.extent.bytes) append(settled.ending, symbols.chunk);
    append(settled.ending, settled.extent.tick);
    return settled;
}

}  // namespace tidemark::server
