// The files of one run. All its processes go into the first, except that each rank has a file of
// its own, for itself and its descendants. The first file's table names the others.
#pragma once

#include <map>

#include "client/outputs/settings.hpp"
#include "server/host/run/complaints.hpp"
#include "server/host/run/job_entry.hpp"

namespace tidemark::server {

// For one thread. A file is null if it could not be created, which has then been told.
class JobFiles {
public:
    using FilePtr = std::shared_ptr<CaptureWriter>;

    explicit JobFiles(Complaints& complaints) : complaints_(complaints) {}

    // Null until one of the next two has been called.
    const FilePtr& first() const { return first_; }
    // It is called for each program that the first process runs, since the name can depend on it.
    const FilePtr& forFirstProcess(const client::Settings& settings, std::uint32_t pid);
    // For a later process that holds a rank. `isNew` tells whether a file was begun for it.
    FilePtr forRank(const client::Settings& settings, std::uint32_t pid, bool& isNew);

    std::vector<FilePtr> all() const;
    std::vector<FilePtr> ofRanks() const;  // in order
    void setKeepBytes(std::uint64_t bytes);

private:
    FilePtr create(client::Settings settings, std::uint32_t pid);
    void renameFirst(const std::string& path);

    Complaints& complaints_;
    FilePtr first_;
    std::optional<std::string> wantedName_;  // of the first, once it has been asked for
    client::Rank unheldRank_;                // of the first process, while no process holds it
    std::map<std::int32_t, FilePtr> ranks_;
    std::optional<std::uint64_t> keepBytes_;
};

}  // namespace tidemark::server
