#include "server/index/index_cache.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <mutex>

#include "server/base/file.hpp"
#include "server/base/quantities.hpp"

namespace tidemark::server {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kDefaultCacheBytes = std::uint64_t{4} << 30;
constexpr const char* kLinkToCapture = "capture";

struct CacheEntry {
    fs::file_time_type used;
    fs::path path;
    std::uint64_t bytes = 0;
};

bool isNameOfEntry(const std::string& name) {
    return name.size() == 16 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::uint64_t bytesIn(const fs::path& entry) {
    std::uint64_t bytes = 0;
    std::error_code ignored;
    for (const fs::directory_entry& file : fs::directory_iterator(entry, ignored))
        if (struct stat status{}; ::lstat(file.path().c_str(), &status) == 0)
            bytes += status.st_size;
    return bytes;
}

// Other processes add and remove entries meanwhile, so a file that has gone is no fault.
std::vector<CacheEntry> entriesInUse(const fs::path& folder) {
    std::vector<CacheEntry> entries;
    std::error_code ignored;
    for (const fs::directory_entry& found : fs::directory_iterator(folder)) {
        const fs::path link = found.path() / kLinkToCapture;
        if (!isNameOfEntry(found.path().filename()) || !fs::is_symlink(link, ignored)) continue;
        if (!fs::exists(link, ignored)) {
            fs::remove_all(found, ignored);
            continue;
        }
        entries.push_back({found.last_write_time(ignored), found, bytesIn(found)});
    }
    return entries;
}

}  // namespace

IndexCache IndexCache::ofUser() {
    const char* size = std::getenv("TIDEMARK_CACHE_SIZE");
    // With no home folder, the cache lies among other users' files.
    const bool isOwn = cacheFolder().filename() == "tidemark";
    return {cacheFolder() / (isOwn ? "indexes" : fmt::format("tidemark-indexes-{}", ::geteuid())),
            size != nullptr && size[0] != '\0' ? parseSize(size, "TIDEMARK_CACHE_SIZE")
                                               : kDefaultCacheBytes};
}

IndexCache IndexCache::forStream(std::uint32_t stream) const {
    IndexCache cache = *this;
    cache.stream_ = stream;
    return cache;
}

std::uint64_t IndexCache::roomIn(const fs::path& entry) const {
    return limit_ - std::min(limit_, bytesIn(entry));
}

fs::path IndexCache::entryOf(const fs::path& capture) const {
    const std::string path = fs::canonical(capture);
    return folder_ /
           fmt::format("{:016x}", XXH3_64bits_withSeed(path.data(), path.size(), stream_));
}

// An index tells all that its capture does, so only its owner may see the folder. Under sudo, HOME
// may be another user's, who could no longer use a ~/.cache that root had made.
void IndexCache::makeFolder() const {
    fs::path nearest = folder_;
    struct stat status {};
    while (::stat(nearest.c_str(), &status) != 0 && nearest.has_relative_path())
        nearest = nearest.parent_path();
    const bool isForAll = nearest != folder_ && (status.st_mode & S_ISVTX) != 0;
    if (status.st_uid != ::geteuid() && !isForAll)
        throw Error(nearest.string() + " is another user's");
    fs::create_directories(folder_.parent_path());
    if (::mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST)
        throwSystemError("create", folder_.native());
    if (::lstat(folder_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != ::geteuid())
        throw Error(folder_.string() + " is not a folder of this user's");
    fs::permissions(folder_, fs::perms::owner_all);
}

void IndexCache::makeEmptyEntry(const fs::path& capture) const {
    makeFolder();
    const fs::path entry = entryOf(capture);
    fs::remove_all(entry);
    fs::create_directory(entry);
    fs::create_symlink(fs::canonical(capture), entry / kLinkToCapture);
}

void IndexCache::noteUse(const fs::path& entry) {
    ::utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
}

void IndexCache::trim(std::uint64_t addedBytes) const {
    // A job may have thousands of captures, and listing the cache for each would be quadratic.
    static struct {
        std::mutex mutex;
        fs::path folder;
        std::chrono::steady_clock::time_point listed;
        std::uint64_t bytes = 0;
    } last;
    const std::lock_guard lock(last.mutex);
    const auto now = std::chrono::steady_clock::now();
    last.bytes += addedBytes;
    if (last.folder == folder_ && last.bytes <= limit_ &&
        now - last.listed < std::chrono::seconds(1))
        return;

    std::vector<CacheEntry> entries = entriesInUse(folder_);
    std::ranges::sort(entries, std::greater(), &CacheEntry::used);
    last.folder = folder_;
    last.listed = now;
    last.bytes = 0;
    std::error_code ignored;
    for (const CacheEntry& entry : entries) {
        if (last.bytes + entry.bytes <= limit_)
            last.bytes += entry.bytes;
        else
            fs::remove_all(entry.path, ignored);
    }
}

}  // namespace tidemark::server
