#include "server/source/session/live_scan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "protocol/tables.hpp"
#include "server/index/store.hpp"
#include "server/source/session/app_stream.hpp"
#include "server/source/session/discovery.hpp"
#include "server/source/symbols/symbolizer.hpp"

namespace tidemark::server {
namespace {

using protocol::ChunkKind;

// The app's clock and the wall clock drift apart, so a stream may never seem to reach the present.
constexpr std::chrono::seconds kLongestCatchingUp{3};

struct NoChunks : ChunkSource {
    protocol::Bytes read(std::uint64_t /*offset*/, std::size_t /*bytes*/) const override {
        throw Error("the events of a scanned program are not kept");
    }
};

protocol::Endpoint addressOfProcess(std::uint32_t pid) {
    // A relay has an advert of the same process, and passes the request on.
    for (const protocol::Advert& app : runningApps())
        if (app.pid == pid) return {app.host, app.port};
    if (::kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH)
        throw Error(fmt::format("there is no process {}", pid));
    throw Error(fmt::format(
        "process {} is not among your recorded programs; start it with `tidemark run`, and without "
        "TIDEMARK_LISTEN=off (`tidemark list` shows those that can be reached)",
        pid));
}

// A viewer is first sent the recent past, which may hold the scans that others asked for. So the
// request waits until the stream has reached the present.
class ScanErrand {
public:
    explicit ScanErrand(AppStream& app) : app_(app) {
        store_.append(app.processChunk(), 0);
        symbolizer_.observe(app.processChunk());
    }

    // Nothing if the stream ends first.
    std::optional<LiveScan> run() {
        while (const std::optional<ScannedChunk> chunk = app_.next()) {
            if (app_.appEnded()) break;
            const protocol::ChunkHeader& header = chunk->header;
            keep(*chunk);
            // The answer may have been among the chunks that were skipped.
            if (header.sequence != 0 &&
                header.sequence != std::exchange(last_, header.sequence) + 1)
                hasAsked_ = false;
            if (!hasAsked_ && showsThePresent(*chunk)) {
                earlier_ = latestScan();
                app_.askForScan();
                hasAsked_ = true;
            }
            if (hasAsked_ && header.kind == ChunkKind::HeapScan && latestScan() != earlier_)
                return finish(chunk->offset);
        }
        return std::nullopt;
    }

private:
    // A scan needs only the definitions and the symbols. Indexing the events of a busy app would
    // take seconds, so the store gets a stream without them, which is numbered anew.
    void keep(const ScannedChunk& chunk) {
        ChunkKind kind = chunk.header.kind;
        if (kind == ChunkKind::Symbols) {
            store_.append(chunk.bytes, chunk.offset);
            symbolizer_.observe(chunk.bytes);
        }
        if (kind == ChunkKind::Restated) kind = ChunkKind::Definitions;
        if (kind == ChunkKind::Definitions || kind == ChunkKind::HeapScan)
            store_.append(packer_.pack(kind, ++kept_, {protocol::unpack(chunk.bytes)}),
                          chunk.offset);
    }

    bool showsThePresent(const ScannedChunk& chunk) const {
        if (chunk.header.kind == ChunkKind::Tick) return true;
        if (chunk.header.kind != ChunkKind::Timeline) return false;
        const Time end =
            protocol::decode<protocol::Timeline>(protocol::unpack(chunk.bytes)).info.end;
        const std::chrono::nanoseconds joined = joinedAt_.time_since_epoch();
        return end >= joined.count() - app_.process().startUnixNs ||
               std::chrono::system_clock::now() > joinedAt_ + kLongestCatchingUp;
    }

    ScanPtr latestScan() { return lastScanAt(*store_.snapshot(), protocol::ScanMoment::OnRequest); }

    // The app's own symbols lag behind its events, and its binaries are on this machine.
    LiveScan finish(std::uint64_t offset) {
        app_.hangUp();
        symbolizer_.observe(store_.codeInUse());
        for (const protocol::Bytes& symbols : symbolizer_.resolve()) store_.append(symbols, offset);
        return {store_.snapshot(), latestScan()};
    }

    AppStream& app_;
    const std::chrono::system_clock::time_point joinedAt_ = std::chrono::system_clock::now();
    Store store_{std::make_shared<NoChunks>()};
    Symbolizer symbolizer_;
    protocol::ChunkPacker packer_;
    std::uint64_t kept_ = 0;  // chunks
    std::uint64_t last_ = 0;  // sequence number of the app's
    bool hasAsked_ = false;
    ScanPtr earlier_;
};

}  // namespace

LiveScan scanProcess(std::uint32_t pid) {
    AppStream app(addressOfProcess(pid), std::nullopt, {});
    if (app.process().origin != protocol::Origin::Run)
        throw Error(fmt::format(
            "process {} cannot be scanned, because {}; start it with `tidemark run`", pid,
            app.process().origin == protocol::Origin::Linked
                ? "it records itself with the linked client"
                : "an older version of Tidemark records it"));
    const std::optional<LiveScan> result = ScanErrand(app).run();
    if (!result)
        throw Error(app.appEnded() ? fmt::format("process {} ended before it was scanned", pid)
                                   : app.whyDisconnected());
    if (hasFailed(*result->scan))
        throw Error("no scan was made because " + result->scan->info.failure);
    return *result;
}

}  // namespace tidemark::server
