#include "server/source/session/capture_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <tuple>

#include "protocol/chunk.hpp"
#include "server/base/error.hpp"
#include "server/base/output_file.hpp"

namespace tidemark::server {
namespace {

constexpr std::size_t kStartBytes = 256;
constexpr std::uint64_t kHashedEndBytes = std::uint64_t{1} << 20;

std::uint64_t versionOf(const struct stat& file) {
    const std::array<std::int64_t, 6> facts{static_cast<std::int64_t>(file.st_ino),
                                            file.st_size,
                                            file.st_mtim.tv_sec,
                                            file.st_mtim.tv_nsec,
                                            file.st_ctim.tv_sec,
                                            file.st_ctim.tv_nsec};
    return XXH3_64bits(facts.data(), sizeof facts);
}

}  // namespace

CaptureFile::CaptureFile(File file)
    : file_(std::move(file)),
      opened_(file_.status()),
      start_(file_.read(0, std::min<std::uint64_t>(size(), kStartBytes))) {
    if (start_.empty()) throw Error(file_.name() + " is empty");
    if (size() < protocol::kPreambleBytes &&
        std::equal(start_.begin(), start_.end(), protocol::preamble().begin())) {
        throw Error(file_.name() + " was cut short before its first event");
    }
    try {
        protocol::checkPreamble(start_);
    } catch (const protocol::FormatError& error) {
        throw Error(file_.name() + " is " + error.what());
    }
    spans_ = {{protocol::kPreambleBytes, size() - protocol::kPreambleBytes}};
}

CaptureFile::CaptureFile(const StreamInFile& stream)
    : CaptureFile(File(::fcntl(stream.source->file.descriptor(), F_DUPFD_CLOEXEC, 0),
                       stream.source->file.name())) {
    if (stream.spans.empty()) return;
    stream_ = stream.id;
    spans_ = stream.spans;
    hasGrownSinceListing_ = size() != stream.source->bytes;
}

std::uint64_t CaptureFile::streamBytes() const {
    std::uint64_t bytes = 0;
    for (const FileSpan& span : spans_) bytes += span.bytes;
    return bytes;
}

std::uint64_t CaptureFile::add(protocol::ByteView symbols) {
    const std::uint64_t offset = size() + added_.size();
    added_.insert(added_.end(), symbols.begin(), symbols.end());
    protocol::moveToStream(std::span(added_).last(symbols.size()), stream_);
    return offset;
}

// A small file can be rewritten within one tick of its time stamps, so its bytes count too.
std::optional<std::uint64_t> CaptureFile::version() const {
    std::uint64_t version = versionOf(opened_);
    if (hasGrownSinceListing_ || version != versionOf(file_.status())) return std::nullopt;
    const std::uint64_t bytes = std::min(size(), kHashedEndBytes);
    for (const std::uint64_t offset : {std::uint64_t{0}, size() - bytes})
        version = XXH3_64bits_withSeed(file_.read(offset, bytes).data(), bytes, version);
    return version;
}

void CaptureFile::appendToDisk() {
    const bool readOnly = (opened_.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0;  // for root too
    if (added_.empty() || readOnly) return;
    std::optional<File> writer;
    try {
        if (versionOf(writer.emplace(openToAppend(file_.name())).status()) != versionOf(opened_))
            return;
        writer->write(size(), added_);
        opened_ = writer->status();
        size_ += std::exchange(added_, {}).size();
    } catch (const Error&) {
        if (writer) std::ignore = ::ftruncate(writer->descriptor(), opened_.st_size);
    }
}

protocol::Bytes CaptureFile::read(std::uint64_t offset, std::size_t bytes) const {
    return file_.read(offset, bytes);
}

void CaptureFile::saveAs(const std::filesystem::path& target, const std::stop_token& stop) const {
    OutputFile output(target, OutputFile::Kind::Capture);
    output.file().copyFrom(file_, size(), stop);
    if (file_.read(0, start_.size()) != start_) {
        throw Error(file_.name() + " has been overwritten since it was opened");
    }
    output.file().write(size(), added_);
    output.commit();
}

}  // namespace tidemark::server
