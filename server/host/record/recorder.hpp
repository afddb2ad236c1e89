// Saves an app's stream and relays it to viewers, with symbols, and without decoding its events.
#pragma once

#include "server/host/record/outlet.hpp"
#include "server/host/record/relay.hpp"
#include "server/source/session/app_follower.hpp"

namespace tidemark::server {

struct RecordRequest {
    protocol::Endpoint app;
    std::optional<std::string> token;
    std::string output;  // empty for none
    std::uint64_t keepBytes = 0;
    std::optional<Relay::Address> relay;
    std::chrono::nanoseconds reconnectFor{};
    std::function<void(const std::string&)> tell;  // of the link
};

class Recorder {
public:
    // Checks that it can write and listen, then joins the app. Only then does it touch an existing
    // file. Throws std::runtime_error or Cancelled.
    Recorder(RecordRequest request, std::stop_token stop);

    const AppStream& stream() const { return app_.stream(); }
    std::optional<protocol::Endpoint> relayAddress() const;
    // Of the file, from any thread.
    std::uint64_t bytes() const { return file_ ? file_->bytes() : 0; }

    struct Outcome {
        SavedCapture capture;
        std::vector<std::string> symbolProblems;
        std::string whyIncomplete;  // empty if the app ended
    };
    // Until the app ends, the link stays down, the file cannot be written or a stop is requested.
    Outcome run();

private:
    void open();
    // Returns why it ended before the app did.
    std::string follow();
    void receive();
    void pass(const ScannedChunk& chunk);
    void passPartOfCheckpoint();

    const RecordRequest request_;
    const std::stop_token stop_;
    AppFollower app_;
    std::optional<Relay> relay_;
    std::shared_ptr<CaptureWriter> file_;
    SymbolWorker worker_;
    Outlet outlet_{worker_};
    protocol::Bytes checkpoint_;  // as much as has come of one
    std::uint64_t lastSequence_ = 0;
    protocol::Bytes tick_;  // if nothing has come since
    bool hasAsked_ = false;
};

}  // namespace tidemark::server
