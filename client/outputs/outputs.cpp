#include "client/outputs/outputs.hpp"

#include <system_error>
#include <utility>

#include "client/collector/procfs.hpp"

namespace tidemark::client {
namespace {

// Whether this same process wrote that capture, as another program.
bool isFromBeforeExec(const std::string& path, const protocol::Process& process) {
    const std::optional<protocol::Process> writer = writerOf(path);
    return writer && writer->pid == process.pid && writer->host == process.host &&
           writer->startUnixNs >= procfs::startUnixNs(process.pid);
}

}  // namespace

void describeRecording(protocol::Process& process, const Region& region, const Settings& settings) {
    process.recordingId = randomNumber();
    process.startUnixNs = region.startUnixNs;
    process.stackDepth = region.stackDepth;
    process.sampleBytes = region.sampleBytes;
    if (settings.holdsRank && process.forkedFrom == 0) process.rank = settings.rank.number;
}

Outputs::Outputs(const Settings& settings, const protocol::Process& process,
                 ViewerServer::Options serverOptions) {
    if (!settings.output.empty()) openFile(settings, process);
    if (settings.listen) listen(settings, process, std::move(serverOptions));
}

void Outputs::openFile(const Settings& settings, const protocol::Process& process) {
    const unsigned firstChoice = process.forkedFrom != 0 || settings.besideOutput ? 1 : 0;
    for (unsigned choice = firstChoice; !file_; ++choice) {
        path_ = outputPath(settings, process.pid, choice);
        if (isFromBeforeExec(path_, process)) continue;
        try {
            file_ = std::make_unique<FileSink>(path_);
        } catch (const std::system_error& error) {
            if (error.code() == std::errc::operation_would_block) continue;
            path_.clear();
            return complaints_.push_back(std::string(error.what()) + "; no file is saved");
        }
    }
    if (const std::string wanted = outputPath(settings, process.pid, firstChoice); path_ != wanted)
        complaints_.push_back(wanted + " is in use; saving to " + path_);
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
                             bound.host, bound.port, settings.token, process.rank, path_});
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
