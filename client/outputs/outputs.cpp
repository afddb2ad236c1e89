#include "client/outputs/outputs.hpp"

#include <unistd.h>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include "client/collector/procfs.hpp"

namespace tidemark::client {
namespace {

// Whether this same process wrote that capture, as another program.
bool isFromBeforeExec(const std::string& path, const protocol::Process& process) {
    const std::optional<protocol::Process> writer = writerOf(path);
    return writer && !writer->wasAttached && writer->pid == process.pid &&
           writer->host == process.host && writer->startUnixNs >= procfs::startUnixNs(process.pid);
}

// The collector of an app that has crashed needs a moment to finish, and the app may be back
// sooner. That of a `tidemark run` that was killed only has to die.
std::chrono::milliseconds patienceWithWriterOf(const std::string& path,
                                               const protocol::Process& process) {
    const std::optional<protocol::Process> writer = writerOf(path);
    if (!writer || writer->pid == 0) return {};
    if (writer->origin != protocol::Origin::Linked) return std::chrono::milliseconds(300);
    const bool hasCrashed = writer->host == process.host &&
                            kill(static_cast<pid_t>(writer->pid), 0) != 0 && errno == ESRCH;
    return std::chrono::seconds(hasCrashed ? 5 : 0);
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
                 ViewerServer::Options serverOptions, FileOpener opener) {
    // The command, or the app's first process, has found the folder there.
    const bool hadFolder = opener || process.forkedFrom != 0;
    if (!opener)
        opener = [this](const std::string& path) { file_ = std::make_unique<FileSink>(path); };
    try {
        if (!settings.output.empty()) openFile(settings, process, opener, hadFolder);
    } catch (const std::runtime_error& error) {
        complaints_.push_back(std::string(error.what()) + "; no file is saved");
    }
    if (settings.listen) listen(settings, process, std::move(serverOptions));
}

void Outputs::openFile(const Settings& settings, const protocol::Process& process,
                       const FileOpener& opener, bool hadFolder) {
    const unsigned firstChoice = process.forkedFrom != 0 || settings.besideOutput ? 1 : 0;
    constexpr std::chrono::milliseconds kNap{10};
    std::chrono::milliseconds waited{};
    for (unsigned choice = firstChoice; path_.empty(); ++choice) {
        const std::string path = outputPath(settings, process.pid, choice);
        if (isFromBeforeExec(path, process)) continue;
        try {
            opener(path);
            path_ = path;
        } catch (const WriteError& error) {
            if (error.number == EWOULDBLOCK && waited < patienceWithWriterOf(path, process)) {
                std::this_thread::sleep_for(kNap);
                waited += kNap;
                --choice;
            }
            if (error.number == EWOULDBLOCK) continue;
            if (error.number != ENOENT || !hadFolder) throw;
            const std::string spare = sparePathFor(path);
            opener(spare);
            path_ = spare;
            return complaints_.push_back(
                ("the folder of " + path).append(" is gone; saving to " + spare));
        }
    }
    if (const std::string wanted = outputPath(settings, process.pid, firstChoice); path_ != wanted)
        complaints_.push_back(wanted + " is in use; saving to " + path_);
}

void Outputs::listen(const Settings& settings, const protocol::Process& process,
                     ViewerServer::Options options) {
    options.endpoint = *settings.listen;
    options.tryLaterPorts = settings.tryLaterPorts;
    // The ports next to the parent's may be ones that the app is about to take.
    if (process.forkedFrom != 0) options.endpoint.port = 0;
    options.token = settings.token;
    try {
        server_ = ViewerServer::listen(std::move(options));
        // A viewer takes the file in an advert to hold all that it has seen.
        const std::string& file = path_.empty() ? settings.place.file : path_;
        protocol::Advert advert = advertOf(process, server_->endpoint(), settings.token,
                                           settings.keepBytes == 0 ? file : "");
        advert.stream = settings.place.stream;
        advert.collector = settings.place.collector;
        advert_ = std::make_unique<AdvertFile>(settings.advertDirectory, advert);
        if (process.forkedFrom == 0 && !settings.besideOutput) advert_->removeStaleOnes();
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

void Outputs::close(bool isHeard) {
    if (std::string message = file_ ? file_->close(isHeard) : ""; !message.empty())
        complaints_.push_back(std::move(message));
    file_.reset();
    advert_.reset();
    server_.reset();
}

}  // namespace tidemark::client
