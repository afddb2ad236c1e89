// One capture, while it is loaded from a file or received from an app. The work, symbols included,
// runs on threads of its own; every method may be called from any thread.
#pragma once

#include <filesystem>
#include <functional>

#include "protocol/handshake.hpp"
#include "server/model/types.hpp"

namespace tidemark::server {

// What a live session may take on disk, unless it is told otherwise.
inline constexpr std::uint64_t kDefaultSpoolBytes = std::uint64_t{1} << 30;

class File;
struct StreamInFile;

struct SessionStatus {
    enum class State {
        Loading,
        Loaded,
        Connecting,
        Live,
        AppEnded,
        Disconnected,  // the link dropped, the app died, or stop() was called; the data is kept
        Cancelled,     // stop() was called before there was anything to show
        Failed,        // nothing to show
    };
    State state = State::Loading;
    std::string message;      // why it is Failed or Disconnected
    bool wrongToken = false;  // the cause of Failed, so that the user can be asked for one
    std::vector<std::string> warnings;
    double progress = 0;         // from 0 to 1, while Loading
    double eventsPerSecond = 0;  // while Live
    bool unsaved = false;        // it holds events that are in no file of the user's
    std::string savedTo;        // the file that a local app or `tidemark run` writes, if it has all
    bool reconnecting = false;  // Disconnected, and trying again by itself until stop()
    std::uint64_t spoolBytes = 0;  // what a live session takes on disk, with its index

    bool busy() const {
        return state == State::Loading || state == State::Connecting || state == State::Live;
    }
};

class Session {
public:
    // Called on the session's threads after the status or capture changed; never once the
    // destructor has returned.
    using Listener = std::function<void()>;

    // Neither blocks nor throws: a fault shows as State::Failed. A file of another format is
    // imported, and is itself never written to. With a listener, a long capture first shows a
    // picture while it is still Loading: see Overview::loading.
    static std::unique_ptr<Session> open(const std::filesystem::path& file, Listener listener = {});
    // One process of a job's file. The other open() takes its first process.
    static std::unique_ptr<Session> open(const StreamInFile& stream, Listener listener = {});
    // With no token, uses the advert of this user's app at that address, else $TIDEMARK_TOKEN.
    static std::unique_ptr<Session> connect(const protocol::Endpoint& app,
                                            const std::optional<std::string>& token,
                                            Listener listener = {},
                                            std::uint64_t keepBytes = kDefaultSpoolBytes);

    virtual ~Session() = default;

    virtual SessionStatus status() const = 0;
    virtual CapturePtr capture() const = 0;  // null until there is something to show

    // Blocks until the status is not busy, and the capture has all its symbols.
    virtual void wait() = 0;
    // Cancels a load or leaves the app, without blocking.
    virtual void stop() = 0;
    // When Disconnected: joins the same app again, and goes on with the same capture.
    virtual void reconnect() = 0;
    // When Live, and the process's origin is Run: asks for a pointer scan, without blocking. A
    // later capture then has a new lastScanAt(OnRequest), which may have failed. Else it does
    // nothing.
    virtual void requestScan() {}
    // A live session stays within so many bytes on disk, by dropping old detail as --keep does.
    // With 0 it keeps everything.
    virtual void setKeepBytes(std::uint64_t /*bytes*/) {}
    // Writes all that has arrived, with its symbols, and blocks until done. Throws Error or
    // Cancelled, and then leaves an existing file as it was.
    virtual void save(const std::filesystem::path& file, const std::stop_token& stop = {}) = 0;
    // The same into an empty file, for a session with an app. Its events count as saved once the
    // function that it returns has been called.
    virtual std::function<void()> copyTo(File& /*file*/, const std::stop_token& /*stop*/) {
        return {};
    }
};

}  // namespace tidemark::server
