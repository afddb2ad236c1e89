#include "client/files/destination.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tidemark::client {
namespace {

constexpr int kMostLinks = 40;  // as in the kernel
constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
constexpr int kNewFileFlags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;

// By FileKind.
constexpr std::array kOtherKinds{"it exists, and is no capture",
                                 "it exists, and is no export that this one may replace",
                                 "it exists, and is no PNG picture"};

Refusal refusalUnless(bool succeeded) { return {succeeded ? 0 : errno}; }

template <std::size_t Size>
bool copyText(std::array<char, Size>& into, std::size_t at, std::string_view text) {
    if (at + text.size() >= Size) return false;
    std::memmove(into.data() + at, text.data(), text.size());
    into[at + text.size()] = '\0';
    return true;
}

// Whether another user may have put it there to catch what we write. A group's folder is trusted
// for the way to a file, and for a file that is replaced, but not for what would be written
// through.
bool isPlanted(const struct stat& entry, int folder, bool isLast) {
    const bool isFile = S_ISREG(entry.st_mode);
    if (entry.st_uid == geteuid() || (entry.st_uid == 0 && !isFile)) return false;
    const mode_t sharing = S_IWOTH | S_ISVTX | (isLast && !isFile ? S_IWGRP : 0);
    const bool isDevice = S_ISCHR(entry.st_mode);  // only root can make one
    return !isDevice && (statusOf(folder).st_mode & sharing) != 0;
}

bool isInProc(int folder) {
    struct statfs system {};
    return fstatfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

bool isMounted(int file) {
    struct statx status {};
    return statx(file, "", AT_EMPTY_PATH, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

// A file system that has no locks refuses with another number.
bool isLockedAgainst(int file, int lock) {
    return flock(file, lock | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace

const char* Refusal::text() const { return reason != nullptr ? reason : strerrordesc_np(number); }

int renameIfFree(int fromFolder, const char* from, int toFolder, const char* to) {
    if (renameat2(fromFolder, from, toFolder, to, RENAME_NOREPLACE) == 0) return 0;
    if (errno != EINVAL) return errno;
    // NFS lacks that flag.
    if (struct stat taken{}; fstatat(toFolder, to, &taken, AT_SYMLINK_NOFOLLOW) == 0) return EEXIST;
    return renameat(fromFolder, from, toFolder, to) == 0 ? 0 : errno;
}

Refusal Destination::resolve(const char* path) {
    if (*path == '\0') return {ENOENT, "the output file needs a name"};
    if (!copyText(path_, 0, path)) return {ENAMETOOLONG};
    rest_ = path_;
    folder_ = Descriptor(open(*path == '/' ? "/" : ".", kFolderFlags));
    for (int links = 0; folder_;) {
        const char* const next = rest_.data() + std::strspn(rest_.data(), "/");
        const std::size_t length = std::strcspn(next, "/");
        if (length == 0) return {EISDIR, "it is a directory"};
        if (!copyText(name_, 0, {next, length})) return {ENAMETOOLONG};
        copyText(rest_, 0, next + length);
        const bool isLast = rest_[0] == '\0';
        if (!isLast) {
            if (Descriptor inner{openat(folder(), name(), kFolderFlags | O_NOFOLLOW)}) {
                folder_ = std::move(inner);
                continue;
            }
        }
        const Descriptor entry(openat(folder(), name(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
        if (!entry) return refusalUnless(isLast && errno == ENOENT);
        if (!S_ISLNK(statusOf(entry.get()).st_mode)) return {isLast ? 0 : ENOTDIR};
        if (++links > kMostLinks) return {ELOOP};
        if (const Refusal refusal = followLink(entry, isLast); refusal || isOpenFile_)
            return refusal;
    }
    return {errno};
}

Refusal Destination::followLink(const Descriptor& link, bool isLast) {
    if (isPlanted(statusOf(link.get()), folder(), isLast))
        return {EACCES, "it goes through a link that another user made in a shared folder"};
    endsInLink_ |= isLast;
    // These links lead to open files and to other mount namespaces, which their text does not name.
    if (isInProc(folder())) {
        goesThroughProc_ = true;
        isOpenFile_ = isLast;
        if (!isLast) folder_ = Descriptor(openat(folder(), name(), kFolderFlags));
        return refusalUnless(folder() >= 0);
    }
    const ssize_t length = readlinkat(link.get(), "", buffer_.data(), buffer_.size());
    if (length <= 0) return {length == 0 ? ENOENT : errno};
    const std::string_view target(buffer_.data(), static_cast<std::size_t>(length));
    const bool isAbsolute = target.front() == '/';
    if (!copyText(rest_, target.size(), rest_.data())) return {ENAMETOOLONG};
    std::memcpy(rest_.data(), target.data(), target.size());
    if (isLast) {
        const char* const slash = isAbsolute ? nullptr : std::strrchr(path(), '/');
        if (!copyText(path_, slash != nullptr ? slash + 1 - path() : 0, target))
            return {ENAMETOOLONG};
    }
    if (isAbsolute) folder_ = Descriptor(open("/", kFolderFlags));
    return refusalUnless(folder() >= 0);
}

Refusal Destination::judge() {
    isStream_ = isFixed_ = false;
    if (fstatat(folder(), name(), &found_, isOpenFile_ ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
        found_ = {};
        return refusalUnless(errno == ENOENT && faccessat(folder(), ".", W_OK, AT_EACCESS) == 0);
    }
    if (S_ISDIR(found_.st_mode)) return {EISDIR, "it is a directory"};
    if (S_ISLNK(found_.st_mode)) return {EEXIST, "a link has taken its place"};
    if (S_ISBLK(found_.st_mode)) return {EEXIST, "it is a disk"};
    if (isPlanted(found_, folder(), true))
        return {EACCES, "it belongs to another user, and is in a shared folder"};
    isStream_ = !S_ISREG(found_.st_mode) || standardStream() >= 0;
    return isStream_ ? Refusal{} : judgeFile();
}

Refusal Destination::judgeFile() {
    const Descriptor file = openFound(O_RDONLY | O_NONBLOCK);
    if (!file) return errno == EWOULDBLOCK ? kIsBeingWritten : Refusal{errno};
    if (isLockedAgainst(file.get(), LOCK_SH)) return kIsBeingWritten;
    // Whoever typed the name of a link has not vouched for the name behind it.
    const bool nameCounts = !endsInLink_ || wish_.kind != FileKind::Capture;
    const bool mayGo =
        found_.st_size == 0 ||
        isOfKind(wish_.kind, file.get(), nameCounts ? name() : "", buffer_) ||
        (wish_.isAlsoOfKind != nullptr && wish_.isAlsoOfKind(wish_.context, file.get()));
    if (!mayGo) return {EEXIST, kOtherKinds[static_cast<std::size_t>(wish_.kind)]};
    // The kernel would let root write it.
    if ((found_.st_mode & S_IWUSR) == 0) return {EACCES, "it is write-protected"};
    if (faccessat(folder(), name(), W_OK, AT_EACCESS) != 0) return {errno};

    isFixed_ =
        isOpenFile_ || isMounted(file.get()) || faccessat(folder(), ".", W_OK, AT_EACCESS) != 0;
    if (isFixed_ && (found_.st_uid != geteuid() || found_.st_nlink > 1))
        return {EPERM, "it cannot be replaced, and belongs to another user or has other names"};
    if (isFixed_ && found_.st_size != 0 && !wish_.mayOverwrite)
        return {EBUSY, "it cannot be renamed, so a failed write would lose it"};
    return {};
}

// Text for /dev/stdout belongs among the program's other output, also when that goes to a log.
int Destination::standardStream() const {
    if (wish_.kind == FileKind::Capture || !isOpenFile_) return -1;
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
        if (isSameFile(statusOf(stream), found_)) return stream;
    return -1;
}

// It fails with EWOULDBLOCK if the name has gone to another file since it was judged.
Descriptor Destination::openFound(int flags) const {
    Descriptor file(
        openat(folder(), name(), flags | O_NOCTTY | O_CLOEXEC | (isOpenFile_ ? 0 : O_NOFOLLOW)));
    if (file ? isSameFile(statusOf(file.get()), found_) : errno != ENOENT) return file;
    errno = EWOULDBLOCK;
    return {};
}

bool Destination::holds(int file) const {
    struct stat named {};
    return fstatat(folder(), name(), &named, isOpenFile_ ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
           isSameFile(named, statusOf(file));
}

Refusal Destination::openStream(Descriptor& file, bool waits) const {
    const int standard = standardStream();
    file = standard >= 0 ? Descriptor(fcntl(standard, F_DUPFD_CLOEXEC, 0))
                         : openFound(O_WRONLY | (waits ? 0 : O_NONBLOCK));
    if (!file && errno == ENXIO && S_ISFIFO(found_.st_mode))
        return {ENXIO, "it is a pipe that nobody reads"};
    return refusalUnless(file && (standard >= 0 || fcntl(file.get(), F_SETFL, 0) == 0));
}

Refusal Destination::lockFound(Descriptor& file) const {
    file = openFound(O_RDWR | O_NONBLOCK);
    if (!file && errno != EWOULDBLOCK) return {errno};
    // Another writer may have set the file aside between its opening and its locking.
    const bool isTaken = !file || isLockedAgainst(file.get(), LOCK_EX) || !holds(file.get());
    return isTaken ? kIsBeingWritten : Refusal{};
}

Refusal Destination::overwrite(const Descriptor& file) const {
    fchmod(file.get(), kOwnerAlone);  // some file systems have no modes
    return refusalUnless(ftruncate(file.get(), 0) == 0);
}

Descriptor Destination::createBeside(const char* name) const {
    Descriptor file(openat(folder(), name, kNewFileFlags, kOwnerAlone));
    if (file) fchmod(file.get(), kOwnerAlone);  // the umask may have made it write-protected
    return file;
}

Refusal Destination::create(Descriptor& file) const {
    file = createBeside(name());
    if (!file) return errno == EEXIST ? kIsBeingWritten : Refusal{errno};
    // Another writer holds the lock for good, but one that only judges the file lets go at once.
    for (int tries = 0; isLockedAgainst(file.get(), LOCK_EX); ++tries) {
        if (tries == 100 || isLockedAgainst(file.get(), LOCK_SH)) return kIsBeingWritten;
        usleep(1000);
    }
    return {};
}

Refusal Destination::createDraft(Descriptor& file, const char* wanted) {
    FileName name{};
    if (wanted != nullptr && copyText(name, 0, wanted)) file = createBeside(wanted);
    if (wanted != nullptr && !file &&
        std::snprintf(name.data(), name.size(), ".tidemark-%s.part", wanted) <= NAME_MAX) {
        if (isLeftover(name.data())) unlinkat(folder(), name.data(), 0);
        file = createBeside(name.data());
    }
    if (!file) {
        std::snprintf(name.data(), name.size(), ".tidemark-%08x%08x.part", arc4random(),
                      arc4random());
        file = createBeside(name.data());
    }
    if (file) draft_ = name;
    return refusalUnless(static_cast<bool>(file));
}

Refusal Destination::commitDraft() {
    if (const Refusal refusal = judge()) return refusal;
    const Refusal refusal = takeFrom(folder(), draft_.data());
    if (!refusal) draft_ = {};
    return refusal;
}

Refusal Destination::renameDraft() {
    const FileName draft = std::exchange(draft_, {});
    return refusalUnless(renameat(folder(), draft.data(), folder(), name()) == 0);
}

void Destination::dropDraft() {
    if (draft_[0] != '\0') unlinkat(folder(), draft_.data(), 0);
    draft_ = {};
}

Refusal Destination::takeFrom(int folder, const char* name) const {
    if (isStream_) return {EEXIST, "it is not a regular file"};
    if (found_.st_ino != 0)
        return refusalUnless(renameat(folder, name, folder_.get(), name_.data()) == 0);
    return {renameIfFree(folder, name, folder_.get(), name_.data())};
}

bool Destination::isLeftover(const char* name) {
    struct stat status {};
    if (fstatat(folder(), name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid())
        return false;
    const Descriptor file(openat(folder(), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    return file && !isLockedAgainst(file.get(), LOCK_SH) &&
           (status.st_size == 0 || isOfKind(FileKind::Capture, file.get(), "", buffer_));
}

}  // namespace tidemark::client
