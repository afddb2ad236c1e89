#include "server/record/capture_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "protocol/bytes.hpp"
#include "protocol/records.hpp"
#include "protocol/tables.hpp"
#include "server/error.hpp"
#include "server/text/format.hpp"

namespace tidemark::server {

using namespace protocol;

void CaptureWriter::Growing::append(ByteView more) {
    file.write(bytes, more);
    bytes += more.size();
}

CaptureWriter::CaptureWriter(std::string path, std::uint64_t keepBytes)
    : path_(std::move(path)),
      keepBytes_(keepBytes),
      place_(path_),
      file_(Growing{place_.takeFile()}) {}

CaptureWriter::~CaptureWriter() { stopTrimming(); }

template <class Work>
void CaptureWriter::attempt(const Work& work) {
    if (error_ != 0) return;
    try {
        work();
    } catch (const SystemError& failure) {
        error_ = failure.number;
        stopTrimming();
    }
}

void CaptureWriter::write(Part part, ByteView bytes) {
    if (part == Part::Tick) return;
    if (part == Part::Opening && keepBytes_ != 0) rememberOpening(bytes);
    attempt([&] {
        if (part == Part::Checkpoint && wantsSuccessor()) beginSuccessor(bytes.size());
        append(bytes);
        hasEvents_ = part != Part::Opening;
    });
    if (part == Part::Checkpoint) checkpointBytes_ = bytes.size();
    bytesSinceCheckpoint_ = part == Part::Checkpoint ? 0 : bytesSinceCheckpoint_ + bytes.size();
}

void CaptureWriter::addSymbols(ByteView chunks) {
    if (keepBytes_ != 0) protocol::append(head_, chunks);
    attempt([&] { append(chunks); });
}

void CaptureWriter::rememberOpening(ByteView opening) {
    auto process = decode<Process>(unpack(opening.subspan(kPreambleBytes)));
    process.keepBytes = keepBytes_;
    head_ = preamble();
    protocol::append(head_, ChunkPacker().pack(ChunkKind::Process, 0, encode(process)));
}

void CaptureWriter::append(ByteView bytes) {
    if (successor_) {
        successor_->append(bytes);
        const std::uint64_t together = file_->bytes + successor_->bytes;
        mostBytes_ = std::max(mostBytes_, together);
        // A checkpoint that came late must not cost all the detail, unless it is large as well.
        const bool isReady = successor_->bytes >= successorStart_ + keepBytes_ / 8 ||
                             successorStart_ > keepBytes_ / 4;
        if (isReady && together + 2 * bytes.size() >= keepBytes_) return handOver();
    }
    file_->append(bytes);
    mostBytes_ = std::max(mostBytes_, file_->bytes);
}

bool CaptureWriter::wantsSuccessor() const {
    if (keepBytes_ == 0 || successor_ || error_ != 0 || file_->bytes < keepBytes_ / 3) return false;
    const bool isRenaming = renaming_.valid() && renaming_.wait_for(std::chrono::seconds(0)) !=
                                                     std::future_status::ready;
    return !isRenaming || file_->bytes > keepBytes_ / 2;
}

// A live set that fills much of the size must not have the stream be all checkpoints.
bool CaptureWriter::needsCheckpoint(bool last) const {
    return !last && bytesSinceCheckpoint_ >= std::max(keepBytes_ / 16, checkpointBytes_ / 4) &&
           wantsSuccessor();
}

void CaptureWriter::beginSuccessor(std::size_t checkpointBytes) {
    if (const int cause = renaming_.valid() ? renaming_.get() : 0) {
        errno = cause;
        throwSystemError("replace", path_);
    }
    const std::string path = successorPath();
    ::unlink(path.c_str());
    const mode_t mode = file_->file.status().st_mode & ACCESSPERMS;
    File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), path);
    if (!file.isOpen()) throwSystemError("write", path);
    file.tryLock();
    successor_.emplace(Growing{std::move(file)}).append(head_);
    successorStart_ = head_.size() + checkpointBytes;
}

// Flushing one large file and freeing another can take seconds.
void CaptureWriter::handOver() {
    auto replace = [from = successorPath(), to = place_.target(),
                    old = std::move(file_->file)]() mutable {
        const File freedHere = std::move(old);
        return ::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
    };
    renaming_ = std::async(std::launch::async, std::move(replace));
    file_.emplace(std::move(*successor_));
    successor_.reset();
    trimmed_ = true;
}

void CaptureWriter::stopTrimming() {
    if (const int cause = renaming_.valid() ? renaming_.get() : 0; error_ == 0) error_ = cause;
    if (successor_) ::unlink(successorPath().c_str());
    successor_.reset();
}

void CaptureWriter::moveTo(const std::string& aside) {
    stopTrimming();
    place_.moveTo(aside);
    path_ = aside;
    holdsPlace_ = false;
}

void CaptureWriter::discard() {
    stopTrimming();
    place_.discard();
    file_.reset();
}

SavedCapture CaptureWriter::close() {
    stopTrimming();
    if (holdsPlace_ && place_.hasEarlier()) attempt([this] { file_->file.sync(); });
    SavedCapture saved{path_, file_->bytes, trimmed_};
    if (keepBytes_ != 0 && mostBytes_ > keepBytes_ + keepBytes_ / 4)
        saved.warning = fmt::format(
            "{} took up to {}, more than --keep: it can be cut only at a checkpoint, and those "
            "came too seldom or are too large ({})",
            path_, formatBytes(mostBytes_), formatBytes(checkpointBytes_ + head_.size()));
    const std::string cause = std::generic_category().message(error_);
    if (error_ == 0) {
        if (holdsPlace_) place_.keep();
    } else if (holdsPlace_ && !hasEvents_) {
        place_.discard();
        saved = {.failure = fmt::format("cannot write {}: {}", path_, cause)};
    } else if (holdsPlace_ && place_.hasEarlier()) {
        saved.path = std::filesystem::path(path_).replace_extension(
            fmt::format("{}.incomplete.tide", ::getpid()));
        place_.moveTo(saved.path);
        saved.failure =
            fmt::format("cannot write {}: {}; the earlier file stays, and {} has what fit", path_,
                        cause, saved.path);
    } else {
        saved.failure = fmt::format("{} is incomplete: {}", path_, cause);
    }
    file_.reset();
    return saved;
}

}  // namespace tidemark::server
