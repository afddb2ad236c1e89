#include "server/host/record/recorder.hpp"

#include <utility>

#include "protocol/bytes.hpp"

namespace tidemark::server {

using namespace protocol;
using Part = client::Sink::Part;

namespace {

// Of over 100 million live blocks. A larger one is saved, but nothing can start at it.
constexpr std::size_t kMaxCheckpointBytes = std::size_t{1} << 30;

}  // namespace

Recorder::Recorder(RecordRequest request, std::stop_token stop)
    : request_(std::move(request)), stop_(std::move(stop)), app_(request_.app, request_.token) {
    if (!request_.output.empty()) checkCanRecordTo(request_.output, false);
    if (request_.relay) outlet_.serve(relay_.emplace(*request_.relay).server());
    app_.connect(stop_);
    open();
}

void Recorder::open() {
    if (!request_.output.empty())
        file_ = std::make_shared<CaptureWriter>(request_.output, request_.keepBytes);
    outlet_.saveTo(file_, 0);
    Bytes opening = preamble();
    append(opening, stream().processChunk());
    outlet_.write(Part::Opening, opening);
    try {
        const bool saves = !request_.output.empty() && request_.keepBytes == 0;
        if (relay_)
            relay_->advertise(
                stream().process(),
                saves ? std::filesystem::absolute(request_.output).string() : stream().savedTo(),
                saves ? 0 : stream().savedAs());
    } catch (const std::system_error& error) {
        request_.tell(std::string(error.what()) + "; viewers will need TIDEMARK_TOKEN");
    }
}

std::optional<Endpoint> Recorder::relayAddress() const {
    return relay_ ? std::optional(relay_->server().endpoint()) : std::nullopt;
}

Recorder::Outcome Recorder::run() {
    Outcome outcome{.whyIncomplete = follow()};
    passPartOfCheckpoint();
    // It tells how long the app was known to have lived.
    if (!tick_.empty()) outlet_.write(Part::Events, tick_);
    outlet_.stopServing();
    outcome.symbolProblems = outlet_.finishSymbols();
    if (file_) outcome.capture = file_->close();
    relay_.reset();
    return outcome;
}

std::string Recorder::follow() {
    try {
        for (;;) {
            receive();
            if (stream().appEnded() || outlet_.error() != 0) return "";
            std::string why = stream().whyDisconnected();
            if (request_.reconnectFor.count() == 0 || !app_.mayRejoin()) return why;
            request_.tell(why + "; reconnecting");
            if (!app_.rejoin(stop_, AppFollower::Clock::now() + request_.reconnectFor)) return why;
            request_.tell("reconnected");
        }
    } catch (const std::exception& error) {
        return error.what();
    }
}

void Recorder::receive() {
    hasAsked_ = false;
    if (request_.keepBytes != 0 || relay_) app_.stream().ask(Request::MoreMayFollow);
    app_.receive([this](const ScannedChunk& chunk) {
        pass(chunk);
        if (!hasAsked_ && checkpoint_.empty() && outlet_.needsCheckpoint(false)) {
            app_.stream().ask(Request::Checkpoint);
            hasAsked_ = true;
        }
        if (relay_ && relay_->server().takeScanRequest()) app_.askForScan();
        return outlet_.error() == 0;
    });
}

void Recorder::pass(const ScannedChunk& chunk) {
    const ChunkKind kind = chunk.header.kind;
    const std::uint64_t sequence = chunk.header.sequence;
    if (kind == ChunkKind::Symbols) return outlet_.addSymbols(chunk.bytes);
    if (kind == ChunkKind::Tick) {
        tick_.assign(chunk.bytes.begin(), chunk.bytes.end());
        return outlet_.write(Part::Tick, chunk.bytes);
    }
    tick_.clear();
    const bool follows = sequence == std::exchange(lastSequence_, sequence) + 1;
    const bool begins = kind == ChunkKind::CheckpointStart;
    if (begins || !follows || checkpoint_.size() > kMaxCheckpointBytes) passPartOfCheckpoint();
    if (begins || !checkpoint_.empty())
        append(checkpoint_, chunk.bytes);
    else
        outlet_.write(Part::Events, chunk.bytes);
    if (kind != ChunkKind::CheckpointEnd || checkpoint_.empty()) return;
    outlet_.writeCheckpoint(std::make_shared<const Bytes>(std::exchange(checkpoint_, {})));
    hasAsked_ = false;
}

// One that is not whole goes as mere events.
void Recorder::passPartOfCheckpoint() {
    if (checkpoint_.empty()) return;
    outlet_.write(Part::Events, std::exchange(checkpoint_, {}));
    hasAsked_ = false;
}

}  // namespace tidemark::server
