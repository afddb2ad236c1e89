// Three threads share a spool file: one empties the socket into it, one adds symbols, and one
// indexes it. So neither slow indexing nor slow symbols make the app leave a gap.
#include <future>
#include <utility>

#include "server/files/output_file.hpp"
#include "server/query/overview.hpp"
#include "server/session/abandoned.hpp"
#include "server/session/event_rate.hpp"
#include "server/session/file_indexer.hpp"
#include "server/session/saved_copy.hpp"
#include "server/session/session_base.hpp"
#include "server/session/spool.hpp"

namespace tidemark::server {
namespace {

using Clock = std::chrono::steady_clock;
using State = SessionStatus::State;

constexpr Clock::duration kSnapshotInterval = std::chrono::milliseconds(8);
// A file may lag behind the viewer, so each look asks for what had come at the one before.
constexpr Clock::duration kCopyCheckInterval = std::chrono::seconds(1);
constexpr int kRestPerSnapshotCost = 4;  // so that snapshots take at most a fifth of a core

struct SpoolFile : ChunkSource {
    explicit SpoolFile(File created) : file(std::move(created)) {}

    protocol::Bytes read(std::uint64_t offset, std::size_t bytes) const override {
        return file.read(offset, bytes);
    }

    File file;
};

// All that outlasts one connection.
struct Recording {
    explicit Recording(std::function<void()> grew) : spool(source->file, std::move(grew)) {}

    SpoolName name;
    std::shared_ptr<SpoolFile> source = std::make_shared<SpoolFile>(name.createFile());
    Store store{source};
    FileIndexer indexer{source->file, store};
    Spool spool;
};

class LiveSession final : public SessionBase {
public:
    LiveSession(protocol::Endpoint app, std::optional<std::string> token, Listener listener)
        : SessionBase(State::Connecting, std::move(listener)),
          app_(std::move(app), std::move(token)),
          indexer_([this](const std::stop_token& quit) { run(quit); }) {}

    ~LiveSession() override {
        indexer_.request_stop();
        LiveSession::stop();
    }

    void stop() override {
        const std::scoped_lock lock(mutex_);
        leave_.request_stop();
    }

    void reconnect() override {
        const std::scoped_lock lock(mutex_);
        if (status().reconnecting || !changeState(State::Disconnected, State::Connecting)) return;
        leave_ = {};
        wantsConnection_ = true;
        wake_.notify_all();
    }

    void requestScan() override { app_.askForScan(); }

    void save(const std::filesystem::path& target, const std::stop_token& stop) override {
        if (!capture()) throw Error("nothing has arrived that could be saved");
        OutputFile output(target);
        const Spool::Settled settled = recording_->spool.settle(stop);
        output.file().copyFrom(recording_->source->file, settled.extent.bytes, stop);
        output.file().write(settled.extent.bytes, settled.ending);
        output.commit();
        publish([&](SessionStatus& now) {
            savedChunk_ = std::max(savedChunk_, settled.extent.lastEventChunk);
            now.unsaved = now.savedTo.empty() && shownChunk_ > savedChunk_;
        });
    }

private:
    void run(const std::stop_token& quit) {
        while (const auto leave = awaitRequestToConnect(quit)) {
            publish([](SessionStatus& now) { now.message.clear(); });
            const SessionStatus ending = attend(*leave, quit);
            showEnding(ending);
        }
    }

    void showEnding(const SessionStatus& ending) {
        publish([&](SessionStatus& now) {
            now.state = ending.state;
            now.message = ending.message;
            now.wrongToken = ending.wrongToken;
            now.reconnecting = ending.reconnecting;
            now.eventsPerSecond = 0;
        });
    }

    std::optional<std::stop_source> awaitRequestToConnect(const std::stop_token& quit) {
        std::unique_lock lock(mutex_);
        const auto isWanted = [this] { return std::exchange(wantsConnection_, false); };
        while (!wake_.wait_for(lock, quit, kCopyCheckInterval, isWanted) &&
               !quit.stop_requested()) {
            lock.unlock();
            noticeLostCopy();
            lock.lock();
        }
        return quit.stop_requested() ? std::nullopt : std::optional(leave_);
    }

    // The app's next run replaces its file, and the viewer then has the only copy.
    void noticeLostCopy() {
        if (savedTo_.empty()) return;
        checkCopy(chunkAtCopyCheck_);
        if (!savedTo_.empty()) return;
        publish([&](SessionStatus& now) {
            now.savedTo.clear();
            now.unsaved = shownChunk_ > savedChunk_;
        });
    }

    // Follows the app, over as many connections as it takes. Returns how that ended.
    SessionStatus attend(const std::stop_source& leave, const std::stop_token& quit) {
        const auto keptOr = [this](State empty) { return capture() ? State::Disconnected : empty; };
        try {
            if (!recording_) recording_.emplace([this] { announce(hasNews_); });
            app_.connect(leave.get_token());
            recording_->spool.begin(app_.stream().processChunk());
            copy_.emplace(app_.stream().savedTo());
            checkCopy(chunkAtCopyCheck_);
            return follow(leave, quit);
        } catch (const Cancelled&) {
            return {keptOr(State::Cancelled), "connecting was cancelled"};
        } catch (const WrongToken& error) {
            return {keptOr(State::Failed), error.what(), true};
        } catch (const std::exception& error) {
            return {keptOr(State::Failed), error.what()};
        }
    }

    SessionStatus follow(const std::stop_source& leave, const std::stop_token& quit) {
        for (;;) {
            receive(leave, quit);
            if (app_.stream().appEnded()) return {State::AppEnded};
            SessionStatus lost{State::Disconnected, app_.stream().whyDisconnected()};
            if (!app_.mayRejoin()) return lost;
            showEnding({.state = lost.state, .message = lost.message, .reconnecting = true});
            if (!app_.rejoin(leave.get_token())) return lost;
        }
    }

    void receive(std::stop_source leave, const std::stop_token& quit) {
        streamOver_ = false;
        std::packaged_task<void()> record([&] { recording_->spool.record(app_); });
        const std::jthread receiver([&](const std::stop_token& unwinding) {
            {
                const std::stop_callback hangUp(unwinding, [&] { leave.request_stop(); });
                record();
            }
            announce(streamOver_);
        });
        rate_ = {};
        do {
            if (Clock::now() >= copyCheckDue_) checkCopy(chunkAtCopyCheck_);
            catchUp(quit);
        } while (awaitNews());
        checkCopy(recording_->spool.settle(quit).extent.lastEventChunk);
        catchUp(quit);
        record.get_future().get();
    }

    void checkCopy(std::uint64_t sequence) {
        savedTo_ = copy_->reaches(sequence) ? app_.stream().savedTo() : "";
        recording_->name.offerAfterCrash(savedTo_.empty());
        chunkAtCopyCheck_ = recording_->spool.extent().lastEventChunk;
        copyCheckDue_ = Clock::now() + kCopyCheckInterval;
    }

    void announce(bool& flag) {
        const std::scoped_lock lock(mutex_);
        if (!std::exchange(flag, true)) wake_.notify_all();
    }

    // False once the stream is over. It also returns during a silence, to let the rate fall.
    bool awaitNews() {
        std::unique_lock lock(mutex_);
        wake_.wait_until(lock, snapshotDue_, [this] { return streamOver_; });
        wake_.wait_for(lock, std::chrono::seconds(1), [this] { return hasNews_ || streamOver_; });
        hasNews_ = false;
        return !streamOver_;
    }

    void catchUp(const std::stop_token& quit) {
        const Spool::Extent extent = recording_->spool.extent();
        const Clock::time_point start = Clock::now();
        while (recording_->indexer.next(extent.bytes)) {
            if (quit.stop_requested()) throw Cancelled{};
            const bool inBacklog = Clock::now() > std::max(start, snapshotDue_) + kSnapshotInterval;
            if (inBacklog) showSnapshot(extent);
        }
        if (!extent.tick.empty()) recording_->store.append(extent.tick, extent.bytes);
        showSnapshot(extent);
    }

    void showSnapshot(const Spool::Extent& extent) {
        recording_->store.catchUp();  // it is no cost of the snapshot, and earns no rest
        const Clock::time_point start = Clock::now();
        CapturePtr snapshot = recording_->store.snapshot();
        const Clock::duration cost = Clock::now() - start;
        snapshotDue_ = start + std::max(kSnapshotInterval, cost * (1 + kRestPerSnapshotCost));
        const double rate = rate_.update(start, overviewOf(*snapshot).events);
        const auto change = [&](SessionStatus& now) {
            shownChunk_ = extent.lastEventChunk;
            now = {.state = State::Live,
                   .eventsPerSecond = rate,
                   .unsaved = savedTo_.empty() && shownChunk_ > savedChunk_,
                   .savedTo = savedTo_};
        };
        publish(change, std::move(snapshot));
    }

    AppFollower app_;

    std::mutex mutex_;
    std::condition_variable_any wake_;
    std::stop_source leave_;
    bool wantsConnection_ = true;
    bool hasNews_ = false;
    bool streamOver_ = false;

    // Sequence numbers of event chunks, which change only inside publish().
    std::uint64_t shownChunk_ = 0;
    std::uint64_t savedChunk_ = 0;

    std::optional<Recording> recording_;  // made before the first snapshot
    std::optional<SavedCopy> copy_;
    std::string savedTo_;  // its path, while it keeps up
    std::uint64_t chunkAtCopyCheck_ = 0;
    Clock::time_point copyCheckDue_;
    Clock::time_point snapshotDue_;
    EventRate rate_;
    std::jthread indexer_;
};

}  // namespace

std::unique_ptr<Session> Session::connect(const protocol::Endpoint& app,
                                          const std::optional<std::string>& token,
                                          Listener listener) {
    return std::make_unique<LiveSession>(app, token, std::move(listener));
}

}  // namespace tidemark::server
