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

void Outlet::saveTo(const std::string& path, std::uint64_t keepBytes) {
    const std::scoped_lock lock(mutex_);
    file_.emplace(path, keepBytes);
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
    {
        const std::scoped_lock lock(mutex_);
        if (file_) file_->write(part, bytes);
    }
    symbols_.observe(bytes.subspan(part == Part::Opening ? kPreambleBytes : 0));
}

void Outlet::addSymbols(ByteView chunk) {
    deliver(chunk);
    symbols_.observe(chunk);
}

void Outlet::deliver(ByteView symbols) {
    const std::scoped_lock lock(mutex_);
    if (viewers_ != nullptr) viewers_->addSymbols(symbols);
    if (file_) file_->addSymbols(symbols);
}

int Outlet::error() const {
    const std::scoped_lock lock(mutex_);
    return file_ ? file_->error() : 0;
}

bool Outlet::needsCheckpoint(bool last) const {
    if (viewers_ != nullptr && viewers_->needsCheckpoint(last)) return true;
    const std::scoped_lock lock(mutex_);
    return file_ && file_->needsCheckpoint(last);
}

std::uint64_t Outlet::bytes() const {
    const std::scoped_lock lock(mutex_);
    return file_ ? file_->bytes() : 0;
}

void Outlet::stopServing() {
    if (isWatched()) symbols_.settle();
    const std::scoped_lock lock(mutex_);
    viewers_ = nullptr;
}

void Outlet::moveTo(const std::string& aside) {
    const std::scoped_lock lock(mutex_);
    file_->moveTo(aside);
}

void Outlet::discard() {
    const std::scoped_lock lock(mutex_);
    file_->discard();
    file_.reset();
}

Outlet::Outcome Outlet::close(bool keepsEarlier) {
    symbols_.settle();
    Outcome outcome{.symbolProblems = symbols_.problems()};
    const std::scoped_lock lock(mutex_);
    if (file_) outcome.capture = file_->close(keepsEarlier);
    file_.reset();
    return outcome;
}

}  // namespace tidemark::server
