// The place of a capture that is written as it comes, under its final name.
#pragma once

#include "client/outputs/earlier_file.hpp"
#include "server/files/file.hpp"

namespace tidemark::server {

// Throws Error if a capture could not be written there, or should not replace what is there.
void checkCanClaim(const std::filesystem::path& output);

class ClaimedFile {
public:
    // Throws Error, or std::system_error with std::errc::operation_would_block if another process
    // is writing `path`.
    explicit ClaimedFile(const std::filesystem::path& path);
    ClaimedFile(const ClaimedFile&) = delete;

    // Empty, and locked for as long as it is open. It can be taken once.
    File takeFile() { return std::move(file_); }
    // With links followed.
    const std::filesystem::path& target() const { return target_; }
    bool hasEarlier() const { return earlier_.exists(); }

    // One of these ends it. After the last two, the place is as it was before.
    void keep() const { earlier_.remove(); }
    void moveTo(const std::filesystem::path& aside) const;
    void discard() const;

private:
    File claim(const std::filesystem::path& path);

    std::filesystem::path target_;
    client::EarlierFile earlier_;
    bool existed_ = false;
    File file_;
};

}  // namespace tidemark::server
