// The folder in which stored indexes lie. Each capture has an entry there: a folder with its index,
// its findings, and a link to the capture.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tidemark::server {

class IndexCache {
public:
    // The one in cacheFolder(), with the limit of $TIDEMARK_CACHE_SIZE. Throws Error if that is no
    // size.
    static IndexCache ofUser();
    IndexCache(std::filesystem::path folder, std::uint64_t limit)
        : folder_(std::move(folder)), limit_(limit) {}

    // Each process in a job's file has an entry of its own.
    IndexCache forStream(std::uint32_t stream) const;

    bool isOff() const { return limit_ == 0; }
    // How much may be added to an entry before it alone is past the limit.
    std::uint64_t roomIn(const std::filesystem::path& entry) const;
    // It need not exist.
    std::filesystem::path entryOf(const std::filesystem::path& capture) const;

    // These throw if the folder cannot be used.
    void makeEmptyEntry(const std::filesystem::path& capture) const;
    static void noteUse(const std::filesystem::path& entry);
    // Removes the entries of captures that are gone, and then those
    // that were used longest ago, until the rest are within the limit.
    void trim(std::uint64_t addedBytes) const;

private:
    void makeFolder() const;

    std::filesystem::path folder_;
    std::uint64_t limit_;
    std::uint32_t stream_ = 0;
};

}  // namespace tidemark::server
