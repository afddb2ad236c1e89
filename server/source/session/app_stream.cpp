#include "server/source/session/app_stream.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "protocol/tables.hpp"
#include "server/model/types.hpp"
#include "server/source/session/discovery.hpp"

namespace tidemark::server {

using namespace protocol;

namespace {

using Clock = TcpLink::Clock;

// Symbols may follow End, but a child of the app may also hold the socket open for ever.
constexpr std::chrono::seconds kWaitAfterEnd{1};
constexpr std::size_t kMaxBytesBetweenChunks = kMaxChunkBytes + (std::size_t{1} << 20);

struct Credentials {
    Endpoint address;
    std::string token;
};

bool advertises(const Advert& advert, const Endpoint& app) {
    const bool onLoopback = advert.host == "127.0.0.1" || advert.host == "::1";
    return advert.port == app.port &&
           (advert.host == app.host || (onLoopback && app.host == "localhost"));
}

std::optional<Advert> advertOf(const Endpoint& app) {
    for (const Advert& advert : runningApps())
        if (advertises(advert, app)) return advert;
    return std::nullopt;
}

// An advert's token goes to its own numeric address: "localhost" also names another one, where
// somebody else may listen.
Credentials credentialsFor(const Endpoint& app, const std::optional<std::string>& token,
                           const std::optional<Advert>& advert) {
    if (token) return {app, *token};
    if (advert) return {{advert->host, advert->port}, advert->token};
    const char* variable = std::getenv("TIDEMARK_TOKEN");
    return {app, variable != nullptr ? variable : ""};
}

}  // namespace

AppStream::AppStream(const Endpoint& app, const std::optional<std::string>& token,
                     const std::stop_token& stop, std::chrono::milliseconds patience)
    : address_(toString(app)),
      advert_(advertOf(app)),
      scanner_([this](auto into) { return receive(into); }) {
    const Credentials credentials = credentialsFor(app, token, advert_);
    if (credentials.token.size() > kMaxTokenBytes) {
        throw WrongToken(fmt::format("the token is longer than {} bytes", kMaxTokenBytes));
    }
    link_.emplace(credentials.address, Clock::now() + patience, stop);
    deadline_ = Clock::now() + patience;
    link_->send(encodeHello(credentials.token), deadline_);
    checkVerdict(!credentials.token.empty());
    readProcess();
    deadline_ = Clock::time_point::max();
}

void AppStream::checkVerdict(bool offeredToken) {
    const auto verdict = parseVerdict(receiveGreeting(kVerdictBytes));
    if (!verdict) throw Error(address_ + " is not a Tidemark app");
    const std::string app = "the app at " + address_;
    switch (*verdict) {
        case Verdict::Accepted: return;
        case Verdict::WrongToken:
            throw WrongToken(offeredToken ? "wrong token for " + app
                                          : app + " needs a token: the one in its TIDEMARK_TOKEN");
        case Verdict::ViewerTooOld: throw Error(app + " needs a newer Tidemark than this one");
        case Verdict::TooManyViewers:
            throw Error(app + " has too many viewers already; the limit is 16");
    }
}

void AppStream::readProcess() {
    try {
        checkPreamble(receiveGreeting(kPreambleBytes));
        const auto chunk = scanner_.next();
        if (!chunk) failGreeting();
        if (chunk->header.kind != ChunkKind::Process) throw FormatError("it names no process");
        process_ = decode<Process>(unpack(chunk->bytes));
        processChunk_.assign(chunk->bytes.begin(), chunk->bytes.end());
    } catch (const FormatError& error) {
        throw Error(fmt::format("cannot read the stream from {}: {}", address_, error.what()));
    }
}

Bytes AppStream::receiveGreeting(std::size_t bytes) {
    Bytes greeting(bytes);
    for (std::span<std::uint8_t> rest = greeting; !rest.empty();) {
        const std::size_t received = link_->receive(rest, deadline_);
        if (received == 0) failGreeting();
        rest = rest.subspan(received);
    }
    return greeting;
}

void AppStream::failGreeting() const {
    if (stopped()) throw Cancelled{};
    if (link_->state() == TcpLink::State::TimedOut) {
        throw Error(address_ + " does not answer: it is not a Tidemark app, or it is stopped");
    }
    throw Error(address_ + " hung up: it is not a Tidemark app, or it has just ended");
}

std::size_t AppStream::receive(std::span<std::uint8_t> into) {
    if (bytesSinceChunk_ > kMaxBytesBetweenChunks) throw Error(address_ + " sends garbage");
    const std::size_t received = link_->receive(into, deadline_);
    bytesSinceChunk_ += received;
    return received;
}

void AppStream::ask(Request request) {
    link_->send(Bytes{static_cast<std::uint8_t>(request)}, Clock::now() + kPatience);
}

void AppStream::askForScan() {
    if (process_.origin == Origin::Run)
        link_->sendSoon({static_cast<std::uint8_t>(Request::MoreMayFollow),
                         static_cast<std::uint8_t>(Request::Scan)});
}

void AppStream::askForCheckpoint() {
    link_->sendSoon({static_cast<std::uint8_t>(Request::MoreMayFollow),
                     static_cast<std::uint8_t>(Request::Checkpoint)});
}

std::optional<ScannedChunk> AppStream::next() {
    auto chunk = scanner_.next();
    bytesSinceChunk_ = 0;
    if (chunk && chunk->header.kind == ChunkKind::End) appEnded_ = true;
    if (appEnded_) deadline_ = Clock::now() + kWaitAfterEnd;
    return chunk;
}

bool AppStream::lostItsAdvert() const {
    if (!advert_) return false;
    const std::optional<Advert> now = advertOf({advert_->host, advert_->port});
    return !now || now->pid != advert_->pid || now->startUnixNs != advert_->startUnixNs;
}

std::string AppStream::whyDisconnected() const {
    if (stopped()) return "left the app at " + address_;
    const std::string fault = link_->fault();
    return fmt::format("lost the connection to {}: {}", address_,
                       fault.empty() ? "the app died or the link dropped" : fault);
}

}  // namespace tidemark::server
