#include "client/outputs/advert_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cstdio>
#include <system_error>

#include "protocol/tables.hpp"

namespace tidemark::client {

protocol::Advert advertOf(const protocol::Process& process, const protocol::Endpoint& endpoint,
                          const std::string& token, const std::string& output) {
    return {process.pid,
            process.name,
            process.commandLine,
            process.startUnixNs,
            endpoint.host,
            endpoint.port,
            token,
            process.rank,
            output};
}

AdvertFile::AdvertFile(const std::string& directory, const protocol::Advert& advert)
    : name_(std::to_string(advert.pid) + "-" + std::to_string(advert.port) + ".app") {
    try {
        publish(directory, protocol::encode(advert).bytes);
    } catch (...) {
        close();
        throw;
    }
}

void AdvertFile::publish(const std::string& directory, protocol::ByteView contents) {
    const auto require = [&](bool holds) {
        if (!holds) throw std::system_error(errno, std::generic_category(), directory);
    };
    require(mkdir(directory.c_str(), 0700) == 0 || errno == EEXIST);
    directory_ = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status {};
    require(directory_ >= 0 && fstat(directory_, &status) == 0);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        throw std::system_error(std::make_error_code(std::errc::permission_denied),
                                directory + " is open to other users");

    // Renamed into place, so that no viewer sees it empty or unlocked and takes it for stale.
    const std::string draft = name_ + ".draft";
    file_ = openat(directory_, draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(file_ >= 0 && flock(file_, LOCK_EX | LOCK_NB) == 0);
    require(write(file_, contents.data(), contents.size()) ==
            static_cast<ssize_t>(contents.size()));
    require(renameat(directory_, draft.c_str(), directory_, name_.c_str()) == 0);
}

void AdvertFile::removeStaleOnes() const {
    DIR* const entries = fdopendir(openat(directory_, ".", O_RDONLY | O_CLOEXEC));
    if (entries == nullptr) return;
    while (const dirent* const entry = readdir(entries)) {
        const std::string_view name = entry->d_name;
        if (!name.ends_with(".app") || name == name_) continue;
        const int file =
            openat(directory_, entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file < 0) continue;
        if (flock(file, LOCK_SH | LOCK_NB) == 0) unlinkat(directory_, entry->d_name, 0);
        ::close(file);
    }
    closedir(entries);
}

AdvertFile::~AdvertFile() {
    unlinkat(directory_, name_.c_str(), 0);
    close();
}

void AdvertFile::close() {
    if (file_ >= 0) ::close(file_);
    if (directory_ >= 0) ::close(directory_);
}

}  // namespace tidemark::client
