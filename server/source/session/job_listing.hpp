// Tells which processes a file holds, and where the chunks of each lie. It reads only the headers
// of chunks and the job's table; see protocol/job.hpp.
#pragma once

#include <memory>
#include <optional>

#include "protocol/job.hpp"
#include "server/base/file.hpp"

namespace tidemark::server {

struct FileSpan {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;

    std::uint64_t end() const { return offset + bytes; }
};

// Joins `span` to the last of `spans` if it follows that one.
void appendSpan(std::vector<FileSpan>& spans, FileSpan span);

// It stays open, so its spans hold even if a recording puts another file in its place.
struct ListedFile {
    File file;
    std::uint64_t bytes = 0;  // when it was listed
};

struct StreamInFile {
    std::shared_ptr<const ListedFile> source;
    protocol::StreamId id = 0;
    // None if the file is not a job's. It is then one stream, or is in another tool's format.
    std::vector<FileSpan> spans;
};

struct JobListing {
    struct Process {
        protocol::JobProcess row;  // a stream that the table lacks has only its number here
        std::optional<StreamInFile> stream;
        std::uint64_t residentAtPeak = 0;
    };

    std::vector<Process> processes;  // never empty
    // The one that stands for the file: the first process, or the largest that holds its rank.
    std::size_t main = 0;
    bool isJobFile = false;
    bool isBeingWritten = false;
    std::optional<protocol::JobPeak> peak;
    std::uint64_t trimmedProcesses = 0;
    std::vector<std::string> notices;  // on what the file lacks
};

// Throws Error if the file cannot be read. One that is no capture is listed as a single process.
JobListing listJob(const std::filesystem::path& path);

}  // namespace tidemark::server
