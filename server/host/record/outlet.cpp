#include "server/host/record/outlet.hpp"

#include "protocol/bytes.hpp"
#include "protocol/records.hpp"
#include "protocol/tables.hpp"

namespace tidemark::server {

using namespace protocol;

namespace {

// Tells viewers that names will follow, so that they need not look for the binaries.
Bytes promisingSymbols(ByteView opening) {
    Bytes bytes(opening.begin(), opening.end());
    append(bytes, ChunkPacker().pack(ChunkKind::Symbols, 0, encode(Symbols{})));
    return bytes;
}

}  // namespace

Outlet::Outlet(SymbolWorker& worker)
    : symbols_(worker, [this](ByteView symbols) { deliver(symbols); }) {}

void Outlet::saveTo(std::shared_ptr<CaptureWriter> file, StreamId stream) {
    file_ = std::move(file);
    stream_ = stream;
}

void Outlet::write(Part part, ByteView bytes) {
    const bool isOpening = part == Part::Opening;
    // Viewers wait only a moment for what follows End.
    if (!isOpening && parseChunkHeader(bytes)->kind == ChunkKind::End && isWatched())
        symbols_.settle();
    if (viewers_ != nullptr) viewers_->write(part, isOpening ? promisingSymbols(bytes) : bytes);
    saveAndName(part, bytes);
}

void Outlet::writeCheckpoint(const std::shared_ptr<const Bytes>& bytes) {
    if (viewers_ != nullptr) viewers_->writeCheckpoint(bytes);
    saveAndName(Part::Checkpoint, *bytes);
}

void Outlet::saveAndName(Part part, ByteView bytes) {
    if (file_) file_->write(stream_, part, bytes);
    symbols_.observe(bytes.subspan(part == Part::Opening ? kPreambleBytes : 0));
}

void Outlet::addSymbols(ByteView chunk) {
    deliver(chunk);
    symbols_.observe(chunk);
}

void Outlet::deliver(ByteView symbols) {
    const std::scoped_lock lock(mutex_);
    if (viewers_ != nullptr) viewers_->addSymbols(symbols);
    if (file_) file_->addSymbols(stream_, symbols);
}

bool Outlet::needsCheckpoint(bool last) const {
    return (viewers_ != nullptr && viewers_->needsCheckpoint(last)) ||
           (file_ && file_->needsCheckpoint(stream_, last));
}

void Outlet::stopServing() {
    if (isWatched()) symbols_.settle();
    const std::scoped_lock lock(mutex_);
    viewers_ = nullptr;
}

std::vector<std::string> Outlet::finishSymbols() {
    symbols_.settle();
    return symbols_.problems();
}

}  // namespace tidemark::server
