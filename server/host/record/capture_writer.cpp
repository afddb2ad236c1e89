#include "server/host/record/capture_writer.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "protocol/chunk.hpp"
#include "server/base/error.hpp"
#include "server/base/format.hpp"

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
    : file_(std::move(path), GrowingCapture::Writer::Command), rule_(keepBytes) {}

CaptureWriter::~CaptureWriter() { stopTrimming(); }

template <class Work>
void CaptureWriter::attempt(const Work& work) {
    if (error_ != 0) return;
    try {
        work();
    } catch (const WriteError& failure) {
        error_ = failure.number;
        stopTrimming();
    }
}

void CaptureWriter::write(Part part, ByteView bytes) {
    if (part == Part::Tick) return;
    if (part == Part::Opening) rule_.noteProcess(bytes.subspan(kPreambleBytes));
    attempt([&] {
        if (part == Part::Checkpoint && wantsSuccessor()) beginSuccessor(bytes.size());
        append(bytes);
        hasEvents_ = part != Part::Opening;
    });
    if (part == Part::Checkpoint)
        rule_.noteCheckpoint(bytes.size());
    else
        rule_.noteEvents(bytes.size());
}

void CaptureWriter::addSymbols(ByteView chunks) {
    if (rule_.keepBytes() != 0) rule_.noteSymbols(chunks);
    attempt([&] { append(chunks); });
}

void CaptureWriter::append(ByteView bytes) {
    if (file_.hasSuccessor()) {
        file_.appendToSuccessor(bytes);
        mostBytes_ = std::max(mostBytes_, file_.bytes() + file_.successorBytes());
        const bool isTime = rule_.isTimeToHandOver(
            {file_.bytes(), file_.successorBytes(), successorStart_, bytes.size()});
        if (auto rename = isTime ? file_.handOver() : nullptr) {
            renaming_ = std::async(std::launch::async, std::move(rename));
            trimmed_ = true;
            return;
        }
    }
    file_.append(bytes);
    mostBytes_ = std::max(mostBytes_, file_.bytes());
}

bool CaptureWriter::wantsSuccessor() const {
    if (file_.hasSuccessor() || error_ != 0 || !rule_.wantsSuccessor(file_.bytes()) ||
        !file_.mayHaveSuccessor())
        return false;
    const bool isRenaming = renaming_.valid() && renaming_.wait_for(std::chrono::seconds(0)) !=
                                                     std::future_status::ready;
    return !isRenaming || file_.bytes() > rule_.keepBytes() / 2;
}

bool CaptureWriter::needsCheckpoint(bool last) const {
    return !last && rule_.mayAskForCheckpoint() && wantsSuccessor();
}

void CaptureWriter::beginSuccessor(std::size_t checkpointBytes) {
    awaitRenaming();
    file_.keepReachable();
    file_.beginSuccessor();
    file_.appendToSuccessor(rule_.head());
    successorStart_ = file_.successorBytes() + checkpointBytes;
}

void CaptureWriter::awaitRenaming() {
    if (renaming_.valid()) renaming_.get();
}

void CaptureWriter::stopTrimming() {
    awaitRenaming();
    file_.dropSuccessor();
}

void CaptureWriter::moveTo(const std::string& aside) {
    stopTrimming();
    file_.moveTo(aside);
    holdsPlace_ = false;
}

void CaptureWriter::discard() {
    stopTrimming();
    file_.discard();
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
    stopTrimming();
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

    SavedCapture saved{.bytes = file_.bytes(), .trimmed = trimmed_};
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
    if (const std::uint64_t keep = rule_.keepBytes(); keep != 0 && mostBytes_ > keep + keep / 4)
        saved.warnings.push_back(fmt::format(
            "{} took up to {}, more than --keep: {}", saved.path, formatBytes(mostBytes_),
            file_.mayHaveSuccessor() ? "it can be cut only at a checkpoint, and those came too "
                                       "seldom or are too large (" +
                                           formatBytes(rule_.leastBytes()) + ")"
                                     : "it cannot be renamed, so it cannot be cut"));
    return saved;
}

}  // namespace tidemark::server
