// The sinks that the settings ask for. One that cannot be had is left out, with a complaint.
#pragma once

#include "client/outputs/advert_file.hpp"
#include "client/outputs/file_sink.hpp"
#include "client/outputs/settings.hpp"
#include "client/outputs/viewer_server.hpp"
#include "client/rings/region.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {

// Fills in what is not the process's own: a new id, the start, and how it is recorded. `forkedFrom`
// must be set.
void describeRecording(protocol::Process& process, const Region& region, const Settings& settings);

class Outputs {
public:
    // Throws WriteError, or any other std::runtime_error.
    using FileOpener = std::function<void(const std::string& path)>;

    // Of `serverOptions`, the address and token come from the settings. A host that writes the file
    // itself gives an `opener`.
    Outputs(const Settings& settings, const protocol::Process& process,
            ViewerServer::Options serverOptions, FileOpener opener = nullptr);

    std::vector<Sink*> sinks() const;
    const std::string& path() const { return path_; }  // empty if there is no file
    ViewerServer* server() const { return server_.get(); }
    std::optional<protocol::Endpoint> endpoint() const;

    // Returns each complaint once.
    std::vector<std::string> takeComplaints();
    // A capture whose folder has gone is saved elsewhere only if the complaint will be read.
    void close(bool isHeard);

private:
    void openFile(const Settings& settings, const protocol::Process& process,
                  const FileOpener& opener, bool hadFolder);
    void listen(const Settings& settings, const protocol::Process& process,
                ViewerServer::Options options);

    std::string path_;
    std::unique_ptr<FileSink> file_;
    std::unique_ptr<ViewerServer> server_;
    std::unique_ptr<AdvertFile> advert_;
    std::vector<std::string> complaints_;
};

}  // namespace tidemark::client
