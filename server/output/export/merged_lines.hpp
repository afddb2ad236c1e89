// Merges the lines of several processes by time. They wait in a scratch file, so only one capture
// need be open while they are made.
#pragma once

#include "server/base/file.hpp"
#include "server/output/export/output.hpp"

namespace tidemark::server {

class MergedLines {
public:
    // The lines that are added from now on keep their order among themselves.
    void beginSequence() { starts_.push_back(writtenBytes_ + pending_.size()); }
    void add(Time time, std::string_view line);
    // Of lines with one time, those of the earlier sequence come first.
    void writeTo(Output& output, const std::stop_token& stop);

private:
    void flush();

    File scratch_ = File::makeScratch();
    std::string pending_;
    std::uint64_t writtenBytes_ = 0;
    std::vector<std::uint64_t> starts_;
};

}  // namespace tidemark::server
