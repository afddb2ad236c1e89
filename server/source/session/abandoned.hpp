// A live capture is spooled to a file in the user's cache folder, which its session keeps locked
// and removes in the end. One that is not locked was left by a viewer that crashed.
#pragma once

#include "protocol/records.hpp"
#include "server/base/file.hpp"

namespace tidemark::server {

struct AbandonedCapture {
    std::filesystem::path path;
    protocol::Process process;
    std::uint64_t bytes = 0;
    std::int64_t modifiedUnixNs = 0;
};

// Newest first. It removes those that hold nothing, and those past the tenth after 30 days.
std::vector<AbandonedCapture> abandonedCaptures();
void discard(const AbandonedCapture& capture);

// The name under which a spool can be found after a crash, for as long as this object lives.
class SpoolName {
public:
    SpoolName() = default;
    SpoolName(const SpoolName&) = delete;
    ~SpoolName();

    // Empty, locked, and private to the user. Throws Error.
    File createFile();
    // True at first. One that is not offered is removed at the next start instead.
    void offerAfterCrash(bool offered);

private:
    std::filesystem::path path_;
};

}  // namespace tidemark::server
