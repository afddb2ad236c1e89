#include "viewer/state/run_watch.hpp"

#include <algorithm>
#include <csignal>

#include "server/source/session/discovery.hpp"

namespace tidemark::viewer {

Source sourceOf(const protocol::Advert& app) {
    return {.app = {{app.host, app.port}}, .token = app.token};
}

std::optional<RunWatch> RunWatch::find(const protocol::Endpoint& app) {
    for (protocol::Advert& advert : server::runningApps())
        if (advert.port == app.port && advert.collector != 0) return RunWatch(std::move(advert));
    return std::nullopt;
}

// A rank has a file of its own, which the file of the first process names.
RunWatch::RunWatch(protocol::Advert joined) : joined_(std::move(joined)), file_(joined_.output) {
    if (const std::vector<protocol::Advert> all = processes(); !all.empty())
        file_ = all.front().output;
    for (const protocol::Advert& recording : server::backgroundRecordings())
        if (recording.collector == joined_.collector) file_ = recording.output;
}

bool RunWatch::isOf(const protocol::Process& process) const {
    return process.pid == joined_.pid && process.startUnixNs == joined_.startUnixNs;
}

std::vector<protocol::Advert> RunWatch::processes() const {
    std::vector<protocol::Advert> apps = server::runningApps();
    std::erase_if(apps, [this](const auto& app) { return app.collector != joined_.collector; });
    std::ranges::reverse(apps);
    return apps;
}

bool RunWatch::hasEnded() const { return ::kill(static_cast<pid_t>(joined_.collector), 0) != 0; }

bool shareSpoolBudget(const std::vector<Document*>& documents, std::uint64_t budget) {
    constexpr std::uint64_t kLeastShare = std::uint64_t{1} << 20;
    std::vector<Document*> live;
    std::uint64_t left = budget;
    for (Document* document : documents) {
        if (document->live())
            live.push_back(document);
        else
            left -= std::min(left, document->status().spoolBytes);
    }
    const bool hasRoom = budget == 0 || left > kLeastShare * live.size();
    std::ranges::sort(live, {}, [](const Document* one) { return one->status().spoolBytes; });
    for (std::size_t index = 0; index < live.size(); ++index) {
        Document& document = *live[index];
        const std::size_t sharers = live.size() - index;
        // A spool begins to drop detail at a third of its limit.
        const std::uint64_t wish = sharers == 1 ? left : 8 * document.status().spoolBytes;
        const std::uint64_t share =
            budget == 0 ? 0
                        : std::max(std::min(left / sharers, wish + 16 * kLeastShare), kLeastShare);
        left -= std::min(left, share);
        if (share != document.keepBytes()) document.setKeepBytes(share);
    }
    return hasRoom;
}

}  // namespace tidemark::viewer
