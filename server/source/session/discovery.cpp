#include "server/source/session/discovery.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "protocol/tables.hpp"
#include "server/base/file.hpp"

namespace tidemark::server {
namespace {

namespace fs = std::filesystem;
using protocol::Advert;

constexpr off_t kMaxAdvertBytes = off_t{4} << 20;

// Anyone else who could write there could pass off a listener of theirs as the user's app.
bool isPrivateFolder(const fs::path& folder) {
    struct stat status {};
    return ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::optional<Advert> readAdvert(const fs::path& path) {
    const File file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), path);
    if (!file.isOpen()) return std::nullopt;
    try {
        const struct stat status = file.status();
        if (status.st_size > kMaxAdvertBytes) return std::nullopt;
        if (::flock(file.descriptor(), LOCK_SH | LOCK_NB) == 0) {
            ::unlink(path.c_str());
            return std::nullopt;
        }
        return protocol::decode<Advert>(file.read(0, status.st_size));
    } catch (const std::runtime_error&) {
        return std::nullopt;
    }
}

std::vector<Advert> readAdverts(bool ofBackground) {
    std::vector<Advert> apps;
    const fs::path folder = protocol::advertDirectory();
    if (!isPrivateFolder(folder)) return apps;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
        if (entry->path().extension() != ".app") continue;
        if (auto advert = readAdvert(entry->path()); advert && advert->isBackground == ofBackground)
            apps.push_back(std::move(*advert));
    }
    std::ranges::sort(apps, std::greater{}, &Advert::startUnixNs);
    return apps;
}

}  // namespace

std::vector<Advert> runningApps() { return readAdverts(false); }
std::vector<Advert> backgroundRecordings() { return readAdverts(true); }

}  // namespace tidemark::server
