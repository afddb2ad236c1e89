#include "server/host/record/capture_writer.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "protocol/chunk.hpp"
#include "server/base/error.hpp"

namespace tidemark::server {

using namespace protocol;
using client::GrowingCapture;
using client::WriteError;

void checkCanRecordTo(const std::string& path, bool hasOtherNames) {
    try {
        GrowingCapture::check(path, GrowingCapture::Writer::Command);
    } catch (const WriteError& refusal) {
        if (refusal.number != EWOULDBLOCK || !hasOtherNames)
            throw Error(fmt::format("{}; choose another file with -o", refusal.what()));
    }
}

CaptureWriter::CaptureWriter(std::string path, std::uint64_t keepBytes)
    : file_(std::move(path), GrowingCapture::Writer::Command), trimmer_(file_, table_, keepBytes) {}

template <class Work>
void CaptureWriter::attempt(const Work& work) {
    if (error_ != 0 || isClosed_) return;
    try {
        work();
    } catch (const WriteError& failure) {
        error_ = failure.number;
        trimmer_.stop();
    }
}

void CaptureWriter::write(StreamId stream, Part part, ByteView bytes) {
    if (part == Part::Tick) return;
    if (part == Part::Opening) bytes = bytes.subspan(kPreambleBytes);
    Bytes moved;
    if (stream != 0) {
        moved.assign(bytes.begin(), bytes.end());
        moveToStream(moved, stream);
        bytes = moved;
    }
    const std::scoped_lock lock(mutex_);
    attempt([&] {
        const bool isFirst = file_.bytes() == 0;
        trimmer_.write(stream, part, bytes);
        hasEvents_ |= part != Part::Opening;
        if (isFirst) writeTableChanges();
    });
}

void CaptureWriter::addSymbols(StreamId stream, ByteView chunks) {
    Bytes moved(chunks.begin(), chunks.end());
    moveToStream(moved, stream);
    const std::scoped_lock lock(mutex_);
    attempt([&] { trimmer_.addSymbols(stream, moved); });
}

bool CaptureWriter::needsCheckpoint(StreamId stream, bool last) const {
    const std::scoped_lock lock(mutex_);
    return error_ == 0 && trimmer_.needsCheckpoint(stream, last);
}

StreamId CaptureWriter::takeNumber() {
    const std::scoped_lock lock(mutex_);
    return table_.takeNumber();
}

void CaptureWriter::setRow(const JobProcess& row) {
    const std::scoped_lock lock(mutex_);
    attempt([&] {
        table_.set(row);
        if (row.state != JobProcess::State::Running) trimmer_.endStream(row.stream);
    });
}

void CaptureWriter::setPeak(const JobPeak& peak, std::vector<JobShare> shares) {
    const std::scoped_lock lock(mutex_);
    table_.setPeak(peak, std::move(shares));
}

void CaptureWriter::addNotice(std::string text) {
    const std::scoped_lock lock(mutex_);
    table_.addNotice(std::move(text));
}

void CaptureWriter::flushTable() {
    const std::scoped_lock lock(mutex_);
    attempt([this] { writeTableChanges(); });
}

// A file begins with a Process chunk.
void CaptureWriter::writeTableChanges() {
    if (file_.bytes() == 0) return;
    if (const Bytes changes = table_.takeChanges(); !changes.empty())
        trimmer_.addTableChanges(changes);
}

void CaptureWriter::setKeepBytes(std::uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    trimmer_.setKeepBytes(bytes);
}

std::string CaptureWriter::path() const {
    const std::scoped_lock lock(mutex_);
    return file_.path();
}

std::uint64_t CaptureWriter::bytes() const {
    const std::scoped_lock lock(mutex_);
    return file_.bytes();
}

void CaptureWriter::moveTo(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    trimmer_.stop();
    file_.moveTo(path);
    holdsPlace_ = false;
}

// Writing has failed. Returns what to tell the user.
std::string CaptureWriter::giveUp() {
    const std::string path = file_.path();
    const char* const cause = client::Refusal{error_}.text();
    if (file_.earlierPath().empty()) return fmt::format("{} is incomplete: {}", path, cause);
    try {
        file_.moveTo(std::filesystem::path(path).replace_extension(
            fmt::format("{}.incomplete.tide", ::getpid())));
    } catch (const WriteError&) {
        return fmt::format("{} is incomplete: {}; the earlier file is {}", path, cause,
                           file_.earlierPath());
    }
    return fmt::format("cannot write {}: {}; the earlier file stays, and {} has what fit", path,
                       cause, file_.path());
}

SavedCapture CaptureWriter::close(bool keepsEarlier) {
    const std::scoped_lock lock(mutex_);
    attempt([this] { writeTableChanges(); });
    trimmer_.stop();
    SavedCapture saved = closeFile(keepsEarlier);
    isClosed_ = true;
    return saved;
}

SavedCapture CaptureWriter::closeFile(bool keepsEarlier) {
    if (error_ != 0 && holdsPlace_ && !hasEvents_) {
        file_.discard();
        return {.failure = WriteError(file_.path(), client::Refusal{error_}).what()};
    }
    try {
        file_.keepReachable();
    } catch (const WriteError& lost) {
        file_.restoreEarlier();
        return {.failure = lost.what()};
    }
    if (!file_.earlierPath().empty()) attempt([this] { file_.sync(); });

    SavedCapture saved{.bytes = file_.bytes(), .trimmed = trimmer_.hasTrimmed()};
    if (error_ != 0)
        saved.failure = giveUp();
    else if (keepsEarlier)
        saved.earlier = file_.earlierPath();
    else
        file_.removeEarlier();
    saved.path = file_.path();
    if (const int cause = file_.close(); cause != 0 && error_ == 0)
        saved.failure = WriteError(saved.path, client::Refusal{cause}).what();
    if (!file_.detour().empty()) saved.warnings.push_back(file_.detour());
    if (const std::string excess = trimmer_.explainExcess(); !excess.empty())
        saved.warnings.push_back(saved.path + " " + excess);
    return saved;
}

}  // namespace tidemark::server
