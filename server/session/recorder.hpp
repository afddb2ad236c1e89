#pragma once

#include "server/session/output_file.hpp"
#include "server/session/spool.hpp"

namespace tidemark::server {

// Saves an app's stream straight to a file, with symbols, and without decoding its events.
class Recorder {
public:
    // Checks that `output` can be written, then joins the app. Only then does it replace an
    // existing file. Throws Error or Cancelled.
    Recorder(const protocol::Endpoint& app, const std::optional<std::string>& token,
             const std::filesystem::path& output, const std::stop_token& stop);

    const AppStream& stream() const { return stream_; }
    // From any thread.
    std::uint64_t bytes() const { return spool_.extent().bytes; }

    // Until the app ends, the link drops or a stop is requested. If the file cannot be written it
    // throws Error, and what is in the file can still be read.
    // Returns why some frames have no names, if so.
    std::vector<std::string> run();

private:
    OutputFile output_;
    AppStream stream_;
    Spool spool_;
};

}  // namespace tidemark::server
