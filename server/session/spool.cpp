#include "server/session/spool.hpp"

#include <utility>

#include "server/query/types.hpp"
#include "server/symbols/symbolizer.hpp"

namespace tidemark::server {

using namespace protocol;

namespace {

bool holdsEvents(ChunkKind kind) {
    return kind == ChunkKind::Memory || kind == ChunkKind::Timeline || kind == ChunkKind::Gpu ||
           kind == ChunkKind::CheckpointEnd;
}

void append(Bytes& to, ByteView bytes) { to.insert(to.end(), bytes.begin(), bytes.end()); }

}  // namespace

Spool::Spool(File& file, std::function<void()> grew)
    : file_(file),
      grew_(grew ? std::move(grew) : [] {}),
      resolver_([this](const std::stop_token& stop) { resolveSymbols(stop); }) {}

void Spool::join(const AppStream& stream) {
    const std::scoped_lock lock(mutex_);
    if (!recordingId_) {
        write(preamble());
        write(stream.processChunk());
        toObserve_.emplace_back(stream.processChunk().begin(), stream.processChunk().end());
        recordingId_ = stream.process().recordingId;
    } else if (*recordingId_ != stream.process().recordingId) {
        throw Error("the app is gone, and another one listens at its address");
    }
}

void Spool::record(AppStream& stream) {
    while (const auto chunk = stream.next()) {
        add(*chunk);
        grew_();
    }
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
    extent_.tick.clear();
    if (holdsEvents(kind)) {
        extent_.lastEventChunk = std::max(extent_.lastEventChunk, chunk.header.sequence);
    }
    if (Symbolizer::needs(kind)) {
        toObserve_.emplace_back(chunk.bytes.begin(), chunk.bytes.end());
        ++roundsAsked_;
        changed_.notify_all();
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
    std::unique_lock lock(mutex_);
    const std::uint64_t round = ++roundsAsked_;
    changed_.notify_all();
    if (!changed_.wait(lock, stop, [&] { return roundsDone_ >= round; })) throw Cancelled{};
    return settled_;
}

void Spool::resolveSymbols(const std::stop_token& stop) {
    Symbolizer symbolizer;
    Bytes symbols;  // those that the disk has no room for stay here, and can be saved elsewhere
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return roundsAsked_ > roundsDone_; })) {
        const std::uint64_t round = roundsAsked_;
        const Extent extent = extent_;
        const std::vector<Bytes> chunks = std::exchange(toObserve_, {});
        lock.unlock();
        for (const Bytes& chunk : chunks) symbolizer.observe(chunk);
        for (const Bytes& chunk : symbolizer.resolve(stop)) append(symbols, chunk);
        lock.lock();

        settled_ = {extent, symbols, symbolizer.problems()};
        append(settled_.ending, extent.tick);
        if (!symbols.empty() && tryToWrite(symbols)) {
            symbols.clear();
            grew_();
        }
        roundsDone_ = round;
        changed_.notify_all();
    }
}

bool Spool::tryToWrite(ByteView symbols) {
    try {
        write(symbols);
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace tidemark::server
