#include "server/source/session/app_follower.hpp"

#include <condition_variable>
#include <mutex>

#include "protocol/bytes.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {
namespace {

constexpr std::chrono::milliseconds kFirstPause{20};
constexpr std::chrono::milliseconds kLongestPause{2000};

struct AnotherApp : Error {
    using Error::Error;
};

// False if it was stopped.
bool sleepUntil(AppFollower::Clock::time_point time, const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(lock, stop, time, [] { return false; });
    return !stop.stop_requested();
}

}  // namespace

void AppFollower::connect(const std::stop_token& stop) {
    auto stream = std::make_unique<AppStream>(app_, token_, stop);
    if (stream_ && stream_->process().recordingId != stream->process().recordingId)
        throw AnotherApp("the app is gone, and another one listens at its address");
    const std::scoped_lock lock(replacingStream_);
    stream_ = std::move(stream);
    connectedAt_ = Clock::now();
}

void AppFollower::askForScan() {
    const std::scoped_lock lock(replacingStream_);
    if (stream_) stream_->askForScan();
}

bool AppFollower::mayRejoin() const {
    return !stream_->appEnded() && !stream_->stopped() && !stream_->lostItsAdvert();
}

bool AppFollower::rejoin(const std::stop_token& stop, Clock::time_point limit) {
    // A link that drops again at once counts as one more failed try.
    if (Clock::now() - connectedAt_ > kLongestPause) pause_ = {};
    while (Clock::now() < limit) {
        pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
        if (!sleepUntil(std::min(Clock::now() + pause_, limit), stop) || !mayRejoin()) return false;
        try {
            connect(stop);
            return true;
        } catch (const WrongToken&) {
            throw;
        } catch (const AnotherApp&) {
            throw;
        } catch (const Cancelled&) {
            return false;
        } catch (const Error&) {
            // The link is still down.
        }
    }
    return false;
}

void AppFollower::receive(const std::function<bool(const ScannedChunk&)>& take) {
    try {
        while (const auto chunk = stream_->next())
            if (!isRepeat(*chunk) && !take(*chunk)) break;
    } catch (...) {
        stream_->hangUp();
        throw;
    }
    stream_->hangUp();
}

bool AppFollower::isRepeat(const ScannedChunk& chunk) {
    const protocol::ChunkHeader& header = chunk.header;
    if (header.kind == protocol::ChunkKind::Symbols) {
        const std::size_t hash = std::hash<std::string_view>()(protocol::textOf(chunk.bytes));
        return !symbolHashes_.insert(hash).second;
    }
    if (header.sequence == 0) return header.kind == protocol::ChunkKind::Process;
    if (header.sequence <= lastSequence_) return true;
    lastSequence_ = header.sequence;
    return false;
}

}  // namespace tidemark::server
