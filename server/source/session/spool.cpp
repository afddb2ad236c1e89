#include "server/source/session/spool.hpp"

#include <algorithm>
#include <utility>

#include "protocol/bytes.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

using namespace protocol;

namespace {

bool holdsEvents(ChunkKind kind) {
    return kind == ChunkKind::Memory || kind == ChunkKind::Timeline || kind == ChunkKind::Gpu ||
           kind == ChunkKind::CheckpointEnd || kind == ChunkKind::HeapScan ||
           kind == ChunkKind::Resident;
}

}  // namespace

Spool::Growing Spool::Growing::create(bool isOffered) {
    Growing made;
    made.name = std::make_unique<SpoolName>();
    made.source = std::make_shared<SpoolFile>(made.name->createFile());
    made.name->offerAfterCrash(isOffered);
    return made;
}

void Spool::Growing::write(ByteView chunks, std::uint64_t holeBefore) {
    source->file.write(bytes + holeBefore, chunks);
    bytes += holeBefore + chunks.size();
}

Spool::Spool(std::uint64_t keepBytes, std::function<void()> grew)
    : grew_(std::move(grew)),
      rule_(keepBytes),
      symbols_(worker_, [this](ByteView chunk) { addOwnSymbols(chunk); }) {}

void Spool::begin(ByteView processChunk) {
    const std::scoped_lock lock(mutex_);
    if (current_.bytes != 0) return;
    Bytes opening = preamble();
    append(opening, processChunk);
    current_.write(opening);
    rule_.noteProcess(processChunk);
    symbols_.observe(processChunk);
}

void Spool::record(AppFollower& app) {
    hasAsked_ = false;
    app.receive([&](const ScannedChunk& chunk) {
        if (add(chunk)) app.stream().askForCheckpoint();
        grew_();
        return true;
    });
}

bool Spool::add(const ScannedChunk& chunk) {
    Growing dropped;  // freeing a large file takes long, so that comes after the lock is released
    const std::scoped_lock lock(mutex_);
    const ChunkKind kind = chunk.header.kind;
    const std::uint64_t sequence = chunk.header.sequence;
    damagedBytes_ += chunk.damage.bytes;
    if (kind == ChunkKind::Tick) {
        tick_.assign(chunk.bytes.begin(), chunk.bytes.end());
        return false;
    }
    // Damage on the wire leaves a hole, so that every reader of the file sees it.
    current_.write(chunk.bytes, damagedBytes_);
    addToSuccessor(chunk, sequence == 0 || sequence == std::exchange(lastSequence_, sequence) + 1);
    damagedBytes_ = 0;
    if (kind == ChunkKind::Symbols)
        rule_.noteSymbols(chunk.bytes);
    else
        tick_.clear();
    if (holdsEvents(kind)) lastEventChunk_ = sequence;
    symbols_.observe(chunk.bytes);

    if (successor_.startBytes != 0 &&
        rule_.isTimeToHandOver({current_.diskBytes(), successor_.diskBytes(), successor_.startBytes,
                                chunk.bytes.size()})) {
        successor_.name->offerAfterCrash(isOffered_);
        dropped = std::exchange(current_, std::exchange(successor_, {}));
    }
    return !checkpointBytes_ && wantsSuccessor() && rule_.mayAskForCheckpoint() &&
           !std::exchange(hasAsked_, true);
}

bool Spool::wantsSuccessor() const {
    return !successor_.source && rule_.wantsSuccessor(current_.diskBytes());
}

void Spool::addToSuccessor(const ScannedChunk& chunk, bool follows) {
    const ChunkKind kind = chunk.header.kind;
    // Nothing can start at a checkpoint that is not whole.
    if (checkpointBytes_ && (!follows || kind == ChunkKind::CheckpointStart)) {
        checkpointBytes_.reset();
        if (successor_.startBytes == 0) successor_ = {};
    }
    if (kind == ChunkKind::CheckpointStart) {
        checkpointBytes_ = 0;
        hasAsked_ = false;
    }
    if (kind == ChunkKind::CheckpointStart && wantsSuccessor()) {
        successor_ = Growing::create(false);
        successor_.write(rule_.head());
        successor_.write(chunk.bytes);
    } else if (successor_.source) {
        successor_.write(chunk.bytes, damagedBytes_);
    }
    if (!checkpointBytes_) return rule_.noteEvents(chunk.bytes.size());
    *checkpointBytes_ += chunk.bytes.size();
    if (kind != ChunkKind::CheckpointEnd) return;
    rule_.noteCheckpoint(*std::exchange(checkpointBytes_, std::nullopt));
    if (successor_.startBytes == 0) successor_.startBytes = successor_.bytes;
}

void Spool::addOwnSymbols(ByteView chunk) {
    const std::scoped_lock lock(mutex_);
    ownSymbols_.emplace_back(chunk.begin(), chunk.end());
    rule_.noteSymbols(chunk);
    try {
        current_.write(chunk);
        if (successor_.source) successor_.write(chunk);
        grew_();
    } catch (const Error&) {
        unwrittenSymbols_.push_back(ownSymbols_.size() - 1);
    }
}

void Spool::setKeepBytes(std::uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    rule_.setKeepBytes(bytes);
    // One that was begun for a smaller size would drop more detail than it has to.
    if (!rule_.wantsSuccessor(current_.diskBytes())) successor_ = {};
}

void Spool::offerAfterCrash(bool offered) {
    const std::scoped_lock lock(mutex_);
    isOffered_ = offered;
    current_.name->offerAfterCrash(offered);
}

Spool::Extent Spool::extent() const {
    const std::scoped_lock lock(mutex_);
    return extentSoFar();
}

Spool::Extent Spool::extentSoFar() const {
    return {current_, successor_.startBytes != 0 ? Part(successor_) : Part(), tick_,
            lastEventChunk_};
}

Spool::Settled Spool::settle(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    Settled settled{extentSoFar()};
    const std::size_t earlierSymbols = ownSymbols_.size();
    lock.unlock();
    if (!symbols_.settle(stop)) throw Cancelled{};
    lock.lock();
    for (std::size_t index = 0; index < ownSymbols_.size(); ++index)
        if (index >= earlierSymbols || std::ranges::binary_search(unwrittenSymbols_, index))
            append(settled.ending, ownSymbols_[index]);
    append(settled.ending, settled.extent.tick);
    return settled;
}

}  // namespace tidemark::server
