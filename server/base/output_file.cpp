#include "server/base/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <tuple>

#include "client/files/destination.hpp"

namespace tidemark::server {
namespace {

namespace fs = std::filesystem;
using client::Descriptor;
using client::Destination;

void throwIfRefused(const std::string& name, client::Refusal refusal) {
    if (refusal)
        throw SystemError(fmt::format("cannot write {}: {}", name, refusal.text()), refusal.number);
}

// All zeros if there is no such file.
struct stat statusAt(const fs::path& path) {
    struct stat status {};
    ::stat(path.c_str(), &status);
    return status;
}

client::FileKind fileKindOf(OutputFile::Kind kind) {
    if (kind == OutputFile::Kind::Capture) return client::FileKind::Capture;
    return kind == OutputFile::Kind::Export ? client::FileKind::Export : client::FileKind::Picture;
}

// For a file whose group is not the one that `mode` was meant for.
mode_t withGroupLikeOthers(mode_t mode) { return mode & (~S_IRWXG | (mode & S_IRWXO) << 3); }

// The umask does not narrow who may read a file that is made from a capture, but who may write it.
mode_t widestMode() {
    // Only setting the umask tells it. For that moment, other threads' new files are private.
    static const mode_t mask = [] {
        const mode_t before = ::umask(S_IRWXG | S_IRWXO);
        ::umask(before);
        return before;
    }();
    return DEFFILEMODE & ~(mask & (S_IWGRP | S_IWOTH));
}

}  // namespace

void checkIsNotInput(const fs::path& target, const Paths& inputs) {
    const struct stat written = target == "-" ? client::statusOf(STDOUT_FILENO) : statusAt(target);
    for (const fs::path& input : inputs)
        if (S_ISREG(written.st_mode) && client::isSameFile(written, statusAt(input)))
            throw Error("cannot write " + target.string() + ": it is the file that is being read");
}

bool isStream(const fs::path& target) {
    std::error_code missing;
    return target == "-" || fs::is_other(target, missing);
}

File openToAppend(const fs::path& capture) {
    Destination place({.mayOverwrite = true});
    Descriptor file;
    throwIfRefused(capture, place.find(capture.c_str()));
    throwIfRefused(capture, place.lockFound(file));
    return {file.release(), capture};
}

OutputFile::OutputFile(const fs::path& target, Kind kind, const Paths& sources,
                       KindTest isAlsoOfKind)
    : name_(target == "-" ? "to standard output" : target.string()),
      mode_(sources.empty() || kind == Kind::Capture ? client::kOwnerAlone : widestMode()),
      isAlsoOfKind_(std::move(isAlsoOfKind)) {
    checkIsNotInput(target, sources);
    if (target == "-") {
        if (!stream_.emplace(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), name_).isOpen())
            throwSystemError("write", name_);
        return;
    }
    for (const fs::path& source : sources) {
        const struct stat status = statusAt(source);
        mode_ &= status.st_ino != 0 ? status.st_mode : client::kOwnerAlone;
        if (group_.value_or(status.st_gid) != status.st_gid) mode_ = withGroupLikeOthers(mode_);
        group_ = status.st_gid;
    }
    mode_ |= client::kOwnerAlone;
    const auto callTest = [](const void* context, int file) {
        const auto& test = *static_cast<const KindTest*>(context);
        return test && test(file);
    };
    place_ = std::make_unique<Destination>(Destination::Wish{
        .kind = fileKindOf(kind), .isAlsoOfKind = callTest, .context = &isAlsoOfKind_});
    throwIfRefused(name_, place_->find(target.c_str()));
    Descriptor opened;
    if (place_->isStream()) {
        throwIfRefused(name_, place_->openStream(opened, true));
        stream_.emplace(opened.release(), name_);
        return;
    }
    isWrittenInPlace_ = place_->isFixed();
    throwIfRefused(name_,
                   isWrittenInPlace_ ? place_->lockFound(opened) : place_->createDraft(opened));
    if (isWrittenInPlace_) ::fchmod(opened.get(), client::kOwnerAlone);
    file_.emplace(opened.release(), name_);
}

OutputFile::~OutputFile() {
    if (isWrittenInPlace_) std::ignore = ::ftruncate(file_->descriptor(), 0);
}

void OutputFile::append(protocol::ByteView bytes) {
    if (stream_)
        throwIfRefused(name_,
                       {client::writeAll(stream_->descriptor(), bytes.data(), bytes.size())});
    else
        file_->write(appended_, bytes);
    appended_ += bytes.size();
}

File& OutputFile::file() { return file_ ? *file_ : file_.emplace(File::makeScratch()); }

void OutputFile::sync() {
    if (!stream_) file_->sync();
}

void OutputFile::commit() {
    if (stream_) {
        constexpr std::uint64_t kPartBytes = 1 << 20;
        const std::uint64_t bytes = file_ ? file_->status().st_size : 0;
        for (std::uint64_t done = 0; done < bytes; done += kPartBytes)
            append(file_->read(done, std::min(bytes - done, kPartBytes)));
        return;
    }
    sync();
    const int descriptor = file_->descriptor();
    const bool groupMatters = group_ && withGroupLikeOthers(mode_) != mode_;
    const bool hasGroup = !groupMatters || ::fchown(descriptor, -1, *group_) == 0;
    ::fchmod(descriptor, hasGroup ? mode_ : withGroupLikeOthers(mode_));
    if (!std::exchange(isWrittenInPlace_, false)) throwIfRefused(name_, place_->commitDraft());
    if (!client::isSameFile(statusAt(name_), file_->status()))
        throw Error(fmt::format("cannot write {}: its folder was moved meanwhile", name_));
}

}  // namespace tidemark::server
