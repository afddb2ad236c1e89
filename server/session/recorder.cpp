#include "server/session/recorder.hpp"

namespace tidemark::server {

Recorder::Recorder(const protocol::Endpoint& app, const std::optional<std::string>& token,
                   const std::filesystem::path& output, const std::stop_token& stop)
    : output_(output), stream_(app, token, stop), spool_(output_.file()) {
    spool_.join(stream_);
    // From here on, even a recorder that is killed leaves its capture.
    output_.commit();
}

std::vector<std::string> Recorder::run() {
    spool_.record(stream_);
    const Spool::Settled settled = spool_.settle();
    output_.file().write(settled.extent.bytes, settled.ending);
    output_.file().sync();
    return settled.symbolProblems;
}

}  // namespace tidemark::server
