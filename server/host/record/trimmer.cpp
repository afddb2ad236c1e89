#include "server/host/record/trimmer.hpp"

#include <fmt/core.h>

#include <utility>

#include "protocol/chunk.hpp"
#include "server/base/format.hpp"

namespace tidemark::server {

using protocol::ByteView;
using protocol::StreamId;

void Trimmer::write(StreamId id, Part part, ByteView chunks) {
    if (part == Part::Opening) return open(id, chunks);
    Stream& stream = streams_.at(id);
    const bool isCheckpoint = part == Part::Checkpoint;
    const bool hadJoined = file_.hasSuccessor() && stream.hasJoined;
    if (isCheckpoint) {
        stream.inFile.tail.clear();
        stream.inSuccessor.tail.clear();
        stream.checkpointBytes = chunks.size();
    }
    stream.bytesSinceCheckpoint = isCheckpoint ? 0 : stream.bytesSinceCheckpoint + chunks.size();
    // Many short processes can fill a file with no checkpoint at all.
    const bool hasGrownMuch =
        file_.bytes() >= bytesAtHandOver_ + std::max(rule_.keepBytes() / 8, bytesAtHandOver_ / 4);
    if (wantsSuccessor() && (streams_.size() > 1 ? hasGrownMuch : isCheckpoint)) beginSuccessor();
    if (isCheckpoint && file_.hasSuccessor() && !hadJoined) {
        joinByCopy(stream);
        successorStart_ += chunks.size();
    }
    const FileSpan inFile{file_.bytes(), chunks.size()};
    if (file_.hasSuccessor() && stream.hasJoined) {
        appendSpan(stream.inSuccessor.tail, toSuccessor(chunks));
        if (handOverIfDue(chunks.size())) return;
    }
    toFile(chunks);
    appendSpan(stream.inFile.tail, inFile);
}

void Trimmer::open(StreamId id, ByteView processChunk) {
    if (file_.bytes() == 0) toFile(protocol::preamble());
    Stream& stream = streams_[id];
    ++runningStreams_;
    stream.inFile.process = toFile(processChunk);
    stream.hasJoined = file_.hasSuccessor();
    if (stream.hasJoined) stream.inSuccessor.process = toSuccessor(processChunk);
}

void Trimmer::addSymbols(StreamId id, ByteView chunks) {
    const auto found = streams_.find(id);
    if (found == streams_.end()) return;
    Stream& stream = found->second;
    stream.symbolBytes += chunks.size();
    appendSpan(stream.inFile.symbols, toFile(chunks));
    if (file_.hasSuccessor()) appendSpan(stream.inSuccessor.symbols, toSuccessor(chunks));
}

void Trimmer::addTableChanges(ByteView chunks) {
    toFile(chunks);
    if (file_.hasSuccessor()) toSuccessor(chunks);
}

void Trimmer::endStream(StreamId id) {
    const auto found = streams_.find(id);
    if (found == streams_.end() || std::exchange(found->second.hasEnded, true)) return;
    --runningStreams_;
    if (file_.hasSuccessor()) joinByCopy(found->second);
}

bool Trimmer::isCheckpointWorthIt(const Stream& stream) const {
    return !stream.hasEnded && rule_.isCheckpointWorthIt(stream.bytesSinceCheckpoint,
                                                         stream.checkpointBytes, runningStreams_);
}

bool Trimmer::needsCheckpoint(StreamId id, bool last) const {
    const auto found = streams_.find(id);
    if (found == streams_.end() || rule_.keepBytes() == 0) return false;
    const Stream& stream = found->second;
    if (last) return streams_.size() > 1 && isCheckpointWorthIt(stream);
    return file_.hasSuccessor() ? !stream.hasJoined
                                : wantsSuccessor() && isCheckpointWorthIt(stream);
}

bool Trimmer::wantsSuccessor() const {
    if (file_.hasSuccessor() || !rule_.wantsSuccessor(file_.bytes()) || !file_.mayHaveSuccessor())
        return false;
    const bool isRenaming = renaming_.valid() && renaming_.wait_for(std::chrono::seconds(0)) !=
                                                     std::future_status::ready;
    return !isRenaming || file_.bytes() > rule_.keepBytes() / 2;
}

void Trimmer::beginSuccessor() {
    if (renaming_.valid()) renaming_.get();
    file_.keepReachable();
    file_.beginSuccessor();
    forgetLesserEndedStreams();
    toSuccessor(protocol::preamble());
    for (auto& [id, stream] : streams_) {
        const FileSpan& process = stream.inFile.process;
        protocol::Bytes chunk = rule_.markedAsTrimmed(file_.read(process.offset, process.bytes));
        protocol::moveToStream(chunk, id);
        stream.inSuccessor = {toSuccessor(chunk)};
        if (id == streams_.begin()->first && !table_.isEmpty()) toSuccessor(table_.restate());
        stream.inSuccessor.symbols = copyToSuccessor(stream.inFile.symbols);
        stream.hasJoined = false;
    }
    successorStart_ = file_.successorBytes();
    awaitedStreams_ = streams_.size();
    for (auto& [id, stream] : streams_)
        if (!isCheckpointWorthIt(stream)) joinByCopy(stream);
}

void Trimmer::forgetLesserEndedStreams() {
    constexpr std::uint64_t kBytesOfARow = 200;
    std::uint64_t room = rule_.keepBytes() / 8;
    for (const StreamId id : table_.endedByImportance()) {
        const auto stream = streams_.find(id);
        const std::uint64_t bytes =
            kBytesOfARow + (stream == streams_.end() ? 0
                                                     : stream->second.leastBytes() +
                                                           stream->second.bytesSinceCheckpoint);
        if (bytes <= room && !table_.isDropped(id)) {
            room -= bytes;
            continue;
        }
        table_.forget(id);
        streams_.erase(id);
    }
}

void Trimmer::joinByCopy(Stream& stream) {
    if (std::exchange(stream.hasJoined, true)) return;
    --awaitedStreams_;
    const std::uint64_t before = file_.successorBytes();
    stream.inSuccessor.tail = copyToSuccessor(stream.inFile.tail);
    successorStart_ += file_.successorBytes() - before;
}

FileSpan Trimmer::toFile(ByteView bytes) {
    const FileSpan span{file_.bytes(), bytes.size()};
    file_.append(bytes);
    mostBytes_ = std::max(mostBytes_, file_.bytes() + file_.successorBytes());
    return span;
}

FileSpan Trimmer::toSuccessor(ByteView bytes) {
    const FileSpan span{file_.successorBytes(), bytes.size()};
    file_.appendToSuccessor(bytes);
    mostBytes_ = std::max(mostBytes_, file_.bytes() + file_.successorBytes());
    return span;
}

std::vector<FileSpan> Trimmer::copyToSuccessor(const std::vector<FileSpan>& spans) {
    constexpr std::uint64_t kStepBytes = std::uint64_t{1} << 20;
    std::vector<FileSpan> copies;
    for (const FileSpan& span : spans)
        for (std::uint64_t offset = span.offset; offset < span.end(); offset += kStepBytes)
            appendSpan(copies,
                       toSuccessor(file_.read(offset, std::min(kStepBytes, span.end() - offset))));
    return copies;
}

bool Trimmer::handOverIfDue(std::uint64_t nextBytes) {
    if (awaitedStreams_ != 0 || !rule_.isTimeToHandOver({file_.bytes(), file_.successorBytes(),
                                                         successorStart_, nextBytes}))
        return false;
    std::function<void()> rename = file_.handOver();
    if (!rename) return false;
    renaming_ = std::async(std::launch::async, std::move(rename));
    for (auto& [id, stream] : streams_) stream.inFile = std::exchange(stream.inSuccessor, {});
    bytesAtHandOver_ = successorStart_;
    hasTrimmed_ = true;
    return true;
}

void Trimmer::stop() {
    if (renaming_.valid()) renaming_.get();
    file_.dropSuccessor();
}

std::string Trimmer::explainExcess() const {
    const std::uint64_t keep = rule_.keepBytes();
    if (keep == 0 || mostBytes_ <= keep + keep / 4) return "";
    std::uint64_t leastBytes = 0;
    for (const auto& [id, stream] : streams_) leastBytes += stream.leastBytes();
    return fmt::format(
        "took up to {}, more than --keep: {}", formatBytes(mostBytes_),
        file_.mayHaveSuccessor()
            ? "it can be cut only at a checkpoint, and those came too seldom or are too large (" +
                  formatBytes(leastBytes) + ")"
            : "it cannot be renamed, so it cannot be cut");
}

}  // namespace tidemark::server
