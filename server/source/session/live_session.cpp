// Three threads share a spool file: one empties the socket into it, one adds symbols, and one
// indexes it. So neither slow indexing nor slow symbols make the app leave a gap.
#include <future>
#include <utility>

#include "server/base/output_file.hpp"
#include "server/model/overview.hpp"
#include "server/source/session/event_rate.hpp"
#include "server/source/session/saved_copy.hpp"
#include "server/source/session/session_base.hpp"
#include "server/source/session/spool_index.hpp"

namespace tidemark::server {
namespace {

using Clock = std::chrono::steady_clock;
using State = SessionStatus::State;

constexpr Clock::duration kSnapshotInterval = std::chrono::milliseconds(8);
// A file may lag behind the viewer, so each look asks for what had come at the one before.
constexpr Clock::duration kCopyCheckInterval = std::chrono::seconds(1);
constexpr int kRestPerSnapshotCost = 4;  // so that snapshots take at most a fifth of a core

class LiveSession final : public SessionBase {
public:
    LiveSession(protocol::Endpoint app, std::optional<std::string> token, Listener listener,
                std::uint64_t keepBytes)
        : SessionBase(State::Connecting, std::move(listener)),
          app_(std::move(app), std::move(token)),
          keepBytes_(keepBytes),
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

    void setKeepBytes(std::uint64_t bytes) override {
        const std::scoped_lock lock(budgetMutex_);
        keepBytes_ = bytes;
        if (spool_) spool_->setKeepBytes(bytes);
    }

    void save(const std::filesystem::path& target, const std::stop_token& stop) override {
        OutputFile output(target, OutputFile::Kind::Capture);
        const std::function<void()> markSaved = copyTo(output.file(), stop);
        output.commit();
        markSaved();
    }

    std::function<void()> copyTo(File& file, const std::stop_token& stop) override {
        if (!capture()) throw Error("nothing has arrived that could be saved");
        const Spool::Settled settled = spool_->settle(stop);
        const Spool::Part& part = settled.extent.current;
        file.copyFrom(part.source->file, part.bytes, stop);
        file.write(part.bytes, settled.ending);
        return [this, last = settled.extent.lastEventChunk] {
            publish([&](SessionStatus& now) {
                savedChunk_ = std::max(savedChunk_, last);
                now.unsaved = now.savedTo.empty() && shownChunk_ > savedChunk_;
            });
        };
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
            if (const std::scoped_lock lock(budgetMutex_); !spool_)
                spool_.emplace(keepBytes_, [this] { announce(hasNews_); });
            app_.connect(leave.get_token());
            spool_->begin(app_.stream().processChunk());
            copy_.emplace(app_.stream().savedTo(), app_.stream().savedAs());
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
        std::packaged_task<void()> record([&] { spool_->record(app_); });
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
        checkCopy(spool_->settle(quit).extent.lastEventChunk);
        catchUp(quit);
        record.get_future().get();
    }

    void checkCopy(std::uint64_t sequence) {
        savedTo_ = copy_->reaches(sequence) ? app_.stream().savedTo() : "";
        spool_->offerAfterCrash(savedTo_.empty());
        chunkAtCopyCheck_ = spool_->extent().lastEventChunk;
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
        Spool::Extent extent = spool_->extent();
        followSpool(extent);
        Clock::time_point looked = Clock::now();
        while (index_.advance()) {
            if (quit.stop_requested()) throw Cancelled{};
            const bool inBacklog =
                Clock::now() > std::max(looked, snapshotDue_) + kSnapshotInterval;
            if (!inBacklog) continue;
            if (index_.isPresentable()) showSnapshot(extent);
            looked = Clock::now();
            // A file that the spool has dropped takes room for as long as it is being indexed.
            if (Spool::Extent now = spool_->extent(); now.current.source != extent.current.source)
                followSpool(extent = std::move(now));
        }
        if (!extent.tick.empty()) index_.store().append(extent.tick, extent.current.bytes);
        showSnapshot(extent);
    }

    // The count of events starts anew where the detail does.
    void followSpool(const Spool::Extent& extent) {
        if (index_.follow(extent)) rate_.skipNextChange();
    }

    void showSnapshot(const Spool::Extent& extent) {
        index_.store().catchUp();  // it is no cost of the snapshot, and earns no rest
        const Clock::time_point start = Clock::now();
        CapturePtr snapshot = index_.store().snapshot();
        const Clock::duration cost = Clock::now() - start;
        snapshotDue_ = start + std::max(kSnapshotInterval, cost * (1 + kRestPerSnapshotCost));
        const double rate = rate_.update(start, overviewOf(*snapshot).events);
        const auto change = [&](SessionStatus& now) {
            shownChunk_ = extent.lastEventChunk;
            now = {.state = State::Live,
                   .eventsPerSecond = rate,
                   .unsaved = savedTo_.empty() && shownChunk_ > savedChunk_,
                   .savedTo = savedTo_,
                   .spoolBytes = extent.current.diskBytes() + extent.successor.diskBytes()};
        };
        publish(change, std::move(snapshot));
    }

    AppFollower app_;

    std::mutex budgetMutex_;
    std::uint64_t keepBytes_;

    std::mutex mutex_;
    std::condition_variable_any wake_;
    std::stop_source leave_;
    bool wantsConnection_ = true;
    bool hasNews_ = false;
    bool streamOver_ = false;

    // Sequence numbers of event chunks, which change only inside publish().
    std::uint64_t shownChunk_ = 0;
    std::uint64_t savedChunk_ = 0;

    std::optional<Spool> spool_;  // made before the first snapshot
    SpoolIndex index_;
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
                                          Listener listener, std::uint64_t keepBytes) {
    return std::make_unique<LiveSession>(app, token, std::move(listener), keepBytes);
}

}  // namespace tidemark::server
