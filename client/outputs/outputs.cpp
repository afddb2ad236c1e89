#include "client/outputs/outputs.hpp"

#include <system_error>
#include <utility>

namespace tidemark::client {

Outputs::Outputs(const Settings& settings, const protocol::Process& process,
                 ViewerServer::Options serverOptions) {
    if (!settings.output.empty()) openFile(settings, process);
    if (settings.listen) listen(settings, process, std::move(serverOptions));
}

void Outputs::openFile(const Settings& settings, const protocol::Process& process) {
    for (bool taken = process.forkedFrom != 0; !file_; taken = true) {
        try {
            file_ = std::make_unique<FileSink>(outputPath(settings, process.pid, taken));
        } catch (const std::system_error& error) {
            if (taken || error.code() != std::errc::operation_would_block)
                return complaints_.push_back(std::string(error.what()) + "; no file is saved");
            complaints_.push_back("another process is writing " +
                                  outputPath(settings, process.pid, false) + "; saving to " +
                                  outputPath(settings, process.pid, true));
        }
    }
}

void Outputs::listen(const Settings& settings, const protocol::Process& process,
                     ViewerServer::Options options) {
    options.endpoint = *settings.listen;
    options.tryLaterPorts = settings.tryLaterPorts || process.forkedFrom != 0;
    options.token = settings.token;
    try {
        server_ = ViewerServer::listen(std::move(options));
        const protocol::Endpoint bound = server_->endpoint();
        advert_ = std::make_unique<AdvertFile>(
            settings.advertDirectory,
            protocol::Advert{process.pid, process.name, process.commandLine, process.startUnixNs,
                             bound.host, bound.port, settings.token});
    } catch (const std::system_error& error) {
        complaints_.push_back(std::string(error.what()) +
                              (server_ ? "; viewers will need the address and TIDEMARK_TOKEN"
                                       : "; no viewer can connect"));
    }
}

std::vector<Sink*> Outputs::sinks() const {
    std::vector<Sink*> sinks;
    if (server_) sinks.push_back(server_.get());
    if (file_) sinks.push_back(file_.get());
    return sinks;
}

std::optional<protocol::Endpoint> Outputs::endpoint() const {
    return server_ ? std::optional(server_->endpoint()) : std::nullopt;
}

std::vector<std::string> Outputs::takeComplaints() { return std::exchange(complaints_, {}); }

void Outputs::close() {
    if (file_ && !file_->failure().empty()) complaints_.push_back(file_->failure());
    file_.reset();
    advert_.reset();
    server_.reset();
}

}  // namespace tidemark::client
