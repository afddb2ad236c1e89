#include "server/source/session/abandoned.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "protocol/tables.hpp"
#include "server/source/session/file_chunks.hpp"

namespace tidemark::server {
namespace {

constexpr std::string_view kSpoolPrefix = "unsaved-";
constexpr std::string_view kSpoolSuffix = ".tide";
constexpr std::string_view kSpareSuffix = ".spare";
constexpr std::size_t kAlwaysKept = 10;
constexpr std::chrono::days kOthersKeptFor{30};

std::optional<AbandonedCapture> readAbandoned(const std::filesystem::path& path) {
    const File file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), path);
    if (!file.isOpen() || ::flock(file.descriptor(), LOCK_SH | LOCK_NB) != 0) return std::nullopt;
    try {
        const struct stat status = file.status();
        if (!S_ISREG(status.st_mode) || status.st_uid != ::geteuid()) return std::nullopt;
        const auto bytes = static_cast<std::uint64_t>(status.st_size);
        FileScanner scanner(file);
        const auto chunk = scanner.next(std::max(bytes, protocol::kPreambleBytes));
        if (chunk && path.extension() == kSpoolSuffix)
            return AbandonedCapture{
                path, protocol::decode<protocol::Process>(protocol::unpack(chunk->bytes)), bytes,
                status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
        ::unlink(path.c_str());
    } catch (const std::runtime_error&) {
        // It may be readable another time.
    }
    return std::nullopt;
}

}  // namespace

std::vector<AbandonedCapture> abandonedCaptures() {
    std::vector<AbandonedCapture> captures;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(cacheFolder(), error), end;
         !error && entry != end; entry.increment(error)) {
        const std::string name = entry->path().filename();
        const bool isSpool = name.ends_with(kSpoolSuffix) || name.ends_with(kSpareSuffix);
        if (!name.starts_with(kSpoolPrefix) || !isSpool) continue;
        if (auto capture = readAbandoned(entry->path())) captures.push_back(std::move(*capture));
    }
    std::ranges::sort(captures, std::greater{}, &AbandonedCapture::modifiedUnixNs);
    const std::chrono::nanoseconds oldest =
        std::chrono::system_clock::now().time_since_epoch() - kOthersKeptFor;
    for (; captures.size() > kAlwaysKept && captures.back().modifiedUnixNs < oldest.count();
         captures.pop_back())
        discard(captures.back());
    return captures;
}

void discard(const AbandonedCapture& capture) { ::unlink(capture.path.c_str()); }

File SpoolName::createFile() {
    const std::filesystem::path folder = cacheFolder();
    std::string path = (folder / kSpoolPrefix).string().append("XXXXXX").append(kSpoolSuffix);
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    std::string name = "the spool in " + folder.string() + " (XDG_CACHE_HOME moves it)";
    const int descriptor = ::mkostemps(path.data(), kSpoolSuffix.size(), O_CLOEXEC);
    if (descriptor < 0) throwSystemError("create", name);
    path_ = std::move(path);
    ::flock(descriptor, LOCK_EX);
    return {descriptor, std::move(name)};
}

SpoolName::~SpoolName() {
    if (!path_.empty()) ::unlink(path_.c_str());
}

void SpoolName::offerAfterCrash(bool offered) {
    const auto next =
        std::filesystem::path(path_).replace_extension(offered ? kSpoolSuffix : kSpareSuffix);
    if (next != path_ && std::rename(path_.c_str(), next.c_str()) == 0) path_ = next;
}

}  // namespace tidemark::server
