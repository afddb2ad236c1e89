#include "client/files/growing_capture.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "protocol/last_chunk.hpp"
#include "protocol/tables.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kComparedStartBytes = 256;

// What cannot be read is zeros, which no checksum takes for a chunk.
protocol::Bytes bytesAt(int file, std::uint64_t offset, std::size_t count) {
    protocol::Bytes bytes(count);
    std::ignore = pread(file, bytes.data(), count, static_cast<off_t>(offset));
    return bytes;
}

bool isCutShort(int file) {
    const auto last =
        protocol::lastNumberedChunk(statusOf(file).st_size, std::bind_front(bytesAt, file));
    return !last || last->kind != protocol::ChunkKind::End;
}

void throwIfRefused(const std::string& path, Refusal refusal) {
    if (refusal) throw WriteError(path, refusal);
}

std::shared_ptr<Destination> findPlace(const std::string& path, GrowingCapture::Writer writer) {
    const bool isApp = writer == GrowingCapture::Writer::App;
    auto place = std::make_shared<Destination>(Destination::Wish{.mayOverwrite = isApp});
    throwIfRefused(path, place->find(path.c_str()));
    if (place->isStream() && !isApp) throwIfRefused(path, {ESPIPE, "it is not a regular file"});
    return place;
}

// "out/run.tide" gives "out/run.saved-1f2e3d4c.tide".
std::string withRandomMark(std::string path) {
    if (path.ends_with(".tide")) path.resize(path.rfind('.'));
    std::array<char, 32> mark{};
    std::snprintf(mark.data(), mark.size(), ".saved-%08x.tide", arc4random());
    return path + mark.data();
}

std::string lastPartOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// 0 if `path` leads to the open file, or else an errno.
int checkLeadsTo(const std::string& path, int file) {
    struct stat named {};
    if (stat(path.c_str(), &named) != 0) return errno;
    return isSameFile(named, statusOf(file)) ? 0 : EEXIST;
}

}  // namespace

WriteError::WriteError(const std::string& path, Refusal refusal)
    : WriteError("cannot write " + path + ": " + refusal.text(), refusal.number) {}

std::optional<protocol::Process> writerOf(const std::string& path) {
    if (struct stat status{}; stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
        return std::nullopt;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    const std::optional<protocol::ChunkHeader> header = protocol::parseChunkHeader(
        bytesAt(file.get(), protocol::kPreambleBytes, protocol::kChunkHeaderBytes));
    if (!header) return std::nullopt;
    try {
        return protocol::decode<protocol::Process>(
            protocol::unpack(bytesAt(file.get(), protocol::kPreambleBytes, header->chunkBytes())));
    } catch (const protocol::FormatError&) {
        return std::nullopt;
    }
}

std::string sparePathFor(const std::string& path) {
    const char* const chosen = secure_getenv("TMPDIR");
    const auto isUsable = [](const char* folder) {
        return folder != nullptr && *folder == '/' && access(folder, W_OK) == 0;
    };
    const std::string folder = isUsable(chosen)       ? chosen
                               : isUsable("/var/tmp") ? "/var/tmp"
                                                      : "/tmp";
    return withRandomMark(folder + "/" + lastPartOf(path));
}

void GrowingCapture::check(const std::string& path, Writer writer) { findPlace(path, writer); }

GrowingCapture::GrowingCapture(std::string path, Writer writer)
    : path_(std::move(path)), home_(findPlace(path_, writer)), place_(home_) {
    Descriptor& file = file_.descriptor;
    // A pipe that nobody reads would hold the app at its start.
    if (home_->isStream()) {
        throwIfRefused(path_, home_->openStream(file, false));
        return;
    }
    if (home_->found().st_ino != 0) {
        throwIfRefused(path_, home_->lockFound(file));
        const struct stat found = statusOf(file.get());
        // Whoever made an empty file for us, as with mkstemp, may read it through their descriptor.
        isInPlace_ = home_->isFixed() ||
                     (found.st_size == 0 && found.st_uid == geteuid() && found.st_nlink == 1);
        if (!isInPlace_) setEarlierAside(file);
    }
    const Refusal refusal = isInPlace_ ? home_->overwrite(file) : home_->create(file);
    if (refusal) restoreEarlier();
    throwIfRefused(path_, refusal);
}

// NAME.old may be the user's own, or a killed writer's, so no file makes way. To keep repeated
// crashes from filling the folder, a capture that was cut short waits only under the first two
// names. If those are taken it is replaced at once, as the user has asked.
void GrowingCapture::setEarlierAside(const Descriptor& earlier) {
    const int folder = home_->folder();
    earlier_ = statusOf(earlier.get());
    for (int number = 1;; ++number) {
        if (number == 3 && isCutShort(earlier.get())) {
            if (unlinkat(folder, home_->name(), 0) != 0) throwIfRefused(path_, {errno});
            return;
        }
        const std::string suffix = number == 1 ? ".old" : ".old." + std::to_string(number);
        const int error =
            renameIfFree(folder, home_->name(), folder, (home_->name() + suffix).c_str());
        if (error == EEXIST) continue;
        throwIfRefused(path_, {error});
        earlierSuffix_ = suffix;
        return;
    }
}

bool GrowingCapture::hasEnd() const { return !isCutShort(file_.descriptor.get()); }

std::string GrowingCapture::earlierPath() const {
    return earlierSuffix_.empty() ? "" : home_->path() + earlierSuffix_;
}

void GrowingCapture::removeEarlier() {
    const std::string name = home_->name() + earlierSuffix_;
    struct stat waiting {};
    if (!std::exchange(earlierSuffix_, "").empty() &&
        fstatat(home_->folder(), name.c_str(), &waiting, AT_SYMLINK_NOFOLLOW) == 0 &&
        isSameFile(waiting, earlier_))
        unlinkat(home_->folder(), name.c_str(), 0);
}

void GrowingCapture::restoreEarlier() {
    const std::string name = home_->name() + earlierSuffix_;
    if (!std::exchange(earlierSuffix_, "").empty())
        renameIfFree(home_->folder(), name.c_str(), home_->folder(), home_->name());
}

void GrowingCapture::append(Growing& file, protocol::ByteView bytes) const {
    const int error = writeAll(file.descriptor.get(), bytes.data(), bytes.size());
    throwIfRefused(path_, {error});
    if (file.bytes == 0)
        file.start.assign(bytes.begin(),
                          bytes.begin() + std::min(bytes.size(), kComparedStartBytes));
    file.bytes += bytes.size();
}

protocol::Bytes GrowingCapture::read(std::uint64_t offset, std::size_t count) const {
    return bytesAt(file_.descriptor.get(), offset, count);
}

void GrowingCapture::sync() const {
    if (fsync(file_.descriptor.get()) != 0) throwIfRefused(path_, {errno});
}

void GrowingCapture::moveTo(const std::string& aside) {
    keepReachable();
    std::shared_ptr<Destination> next = findPlace(aside, Writer::Command);
    throwIfRefused(aside, next->takeFrom(place_->folder(), place_->name()));
    place_ = std::move(next);
    path_ = aside;
    restoreEarlier();
}

void GrowingCapture::discard() {
    if (isInPlace_)
        std::ignore = ftruncate(file_.descriptor.get(), 0);
    else if (!place_->isStream() && place_->holds(file_.descriptor.get()))
        unlinkat(place_->folder(), place_->name(), 0);
    restoreEarlier();
    close();
}

bool GrowingCapture::isIntact() const {
    const int file = file_.descriptor.get();
    return static_cast<std::uint64_t>(statusOf(file).st_size) >= file_.bytes &&
           bytesAt(file, 0, file_.start.size()) == file_.start;
}

void GrowingCapture::keepReachable(bool mayMove) {
    if (place_->isStream()) return;
    const std::string asked = path_;
    if (!isIntact())
        throw WriteError("the capture is lost: another program wrote over " + asked, ESTALE);
    if (checkLeadsTo(asked, file_.descriptor.get()) == 0 || followMove()) return;

    dropSuccessor();
    Refusal refusal = copyTo(asked);
    if (refusal && mayMove && copyTo(withRandomMark(asked)))
        refusal = copyTo(sparePathFor(asked));
    else if (mayMove)
        refusal = {};
    const std::string event = asked + " was removed or replaced while it was being written";
    if (refusal)
        throw WriteError("the capture is lost: " + event +
                             ", and it could not be saved again: " + refusal.text(),
                         refusal.number);
    detour_ = event + (path_ == asked ? ", so the capture was saved there again"
                                      : ", so the capture is in " + path_);
}

// Returns whether the capture still has a name, though its path does not lead to it.
bool GrowingCapture::followMove() {
    const int file = file_.descriptor.get();
    if (place_->isOpenFile() || (place_->goesThroughProc() && place_->holds(file))) return true;
    if (statusOf(file).st_nlink == 0) return false;
    std::string now(PATH_MAX, '\0');
    const std::string link = "/proc/thread-self/fd/" + std::to_string(file);
    now.resize(std::max<ssize_t>(readlink(link.c_str(), now.data(), now.size()), 0));
    const int error = checkLeadsTo(now, file);
    // The path may be closed to us by now, or /proc may be absent.
    if (error != 0) return (now.empty() || error == EACCES) && place_->holds(file);
    // NFS keeps a removed file under such a name until it is closed.
    if (lastPartOf(now).starts_with(".nfs")) return false;
    auto next = std::make_shared<Destination>(Destination::Wish{});
    if (next->resolve(now.c_str())) return false;
    dropSuccessor();
    place_ = std::move(next);
    detour_ = path_ + " was moved while it was being written, so the capture is in " + now;
    path_ = now;
    return true;
}

// It never replaces a file: one that has appeared there is somebody else's.
Refusal GrowingCapture::copyTo(const std::string& path) {
    auto next = std::make_shared<Destination>(Destination::Wish{});
    Descriptor copy;
    if (const Refusal refusal = next->resolve(path.c_str())) return refusal;
    if (const Refusal refusal = next->create(copy))
        return refusal.number == EWOULDBLOCK ? Refusal{EEXIST} : refusal;
    for (off_t done = 0; static_cast<std::uint64_t>(done) < file_.bytes;) {
        const ssize_t sent =
            sendfile(copy.get(), file_.descriptor.get(), &done, file_.bytes - done);
        if (sent > 0) continue;
        const Refusal refusal{sent < 0 ? errno : EIO};
        unlinkat(next->folder(), next->name(), 0);
        return refusal;
    }
    file_.descriptor = std::move(copy);
    place_ = std::move(next);
    path_ = path;
    isInPlace_ = false;
    return {};
}

void GrowingCapture::beginSuccessor() {
    const std::string name = std::string(place_->name()) + ".next";
    throwIfRefused(path_, place_->createDraft(successor_.descriptor, name.c_str()));
    flock(successor_.descriptor.get(), LOCK_EX | LOCK_NB);
    // The user may have opened the capture to others meanwhile.
    fchmod(successor_.descriptor.get(), statusOf(file_.descriptor.get()).st_mode & ACCESSPERMS);
}

void GrowingCapture::dropSuccessor() {
    place_->dropDraft();
    successor_ = {};
}

std::function<void()> GrowingCapture::handOver() {
    keepReachable();
    if (!hasSuccessor() || statusOf(successor_.descriptor.get()).st_nlink == 0) {
        dropSuccessor();
        return nullptr;
    }
    const auto old = std::make_shared<Descriptor>(std::move(file_.descriptor));
    file_ = std::exchange(successor_, {});
    isInPlace_ = false;
    // If the rename fails, keepReachable() finds the capture under the name that it still has.
    return [place = place_, old] {
        place->renameDraft();
        old->close();
    };
}

}  // namespace tidemark::client
