#include "server/host/run/process_scans.hpp"

#include <fmt/core.h>
#include <future>

#include "client/collector/procfs.hpp"
#include "client/system/futex.hpp"
#include "server/host/scan/holder_tree.hpp"

namespace tidemark::server {
namespace {

using client::ScanCause;
using protocol::HeapScan;
using protocol::ScanMoment;
using namespace std::chrono_literals;

// For the progress that the user sees: reading is about this share of a scan.
constexpr double kReadingShare = 0.5;
// A scan of more blocks is finished before the next begins, so that only one takes memory.
constexpr std::uint64_t kManyBlocks = 100'000;
// A job may have thousands of children with less, and these are scanned only at their very end.
constexpr std::uint64_t kLeastBytesOfAChildsHolders = std::uint64_t{128} << 10;

// A program that frees many blocks may be far from its end, so such scans must not be felt.
constexpr std::chrono::nanoseconds kLongestEarlyPause = 100ms;
constexpr std::chrono::nanoseconds kEarlyPauseAllowance = 10ms;
constexpr int kRunTimePerEarlyPause = 30;
constexpr std::chrono::nanoseconds kPausePerBlock = 100ns;
constexpr std::uint64_t kBytesReadPerNanosecond = 2;

// More than a program's last words take, with their buffer and their locale.
bool hasManyBlocksSince(const HeapGraph& graph, protocol::BlockId first) {
    constexpr std::uint64_t kManyNewBlocks = 32;
    constexpr std::uint64_t kManyNewBytes = 16384;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    for (Node node = 0; node < graph.blockCount(); ++node)
        if (graph.ids[node] >= first &&
            (++count > kManyNewBlocks || (bytes += graph.bytes[node]) > kManyNewBytes))
            return true;
    return false;
}

}  // namespace

class ProcessScans::Scheduler {
public:
    Scheduler(const protocol::Process& process, client::Region& region,
              client::Collector& collector, SymbolWorker& symbols, ScanControl& control)
        : process_(process),
          region_(region),
          collector_(collector),
          symbols_(symbols),
          control_(control) {
        channel_.scansAtExit = control.scansAtExit();
    }
    Scheduler(const Scheduler&) = delete;
    ~Scheduler() {
        for (const std::future<Scan>& scan : underWay_) scan.wait();
    }

    void serve(bool viewerAsks, const BeforeScan& beforeScan) {
        viewerWaits_ |= viewerAsks;
        const std::uint32_t asked = channel_.asked.load();
        if (channel_.facts != 0 && !std::exchange(hasStarted_, true))
            inherited_ = control_.forkedHeaps().find(process_.forkedFrom, channel_.parentsFork);
        while (!underWay_.empty() && underWay_.front().wait_for(0s) == std::future_status::ready)
            takeOldest();
        if (underWay_.empty() && asked == channel_.answered.load()) pageReuse_.reset();
        if (asked != channel_.answered.load()) {
            const ScanCause cause = channel_.cause;
            if (cause == ScanCause::PagesGo || cause == ScanCause::ProcessEnds)
                collector_.lookAtAllPages();
            if (cause >= ScanCause::ManyFrees) beforeScan(cause != ScanCause::ManyFrees);
            if (channel_.scansAtExit && cause != ScanCause::PagesGo) answerProcess();
            channel_.answered.store(asked);
            client::futexWakeAll(channel_.answered);
        } else if (viewerWaits_ && underWay_.empty() && hasStarted_) {
            viewerWaits_ = false;
            begin(ScanMoment::OnRequest);
        }
    }

    Verdict finish(const ProcessEnding& ending) {
        while (!underWay_.empty()) takeOldest();
        pageReuse_.reset();
        if (const auto death = noticeOfDeath(process_.name, ending, channel_))
            collector_.notice(death->text, death->kind);
        noteOwnMalloc();
        if (beforeTeardown_ && beforeTeardown_->isEarly)
            beforeTeardown_->result.info.doubt =
                "The program had begun to free its memory, so a holder may lack its first few "
                "blocks.";
        if (beforeTeardown_ && (atExit_ || !beforeTeardown_->isEarly))
            collector_.writeAtEnd(std::move(beforeTeardown_->result));
        if (ending.goesOn) return {};
        // A child of vfork may have asked in the process's place.
        if (!atExit_ || ending.wasReplaced)
            atExit_ = Scan{{{.time = collector_.now(),
                             .moment = ScanMoment::AtExit,
                             .failure = whyNotScanned(ending, channel_)}}};
        Verdict verdict{atExit_->bytesThatAre(protocol::Reach::Lost)};
        const std::uint64_t liveBytes = collector_.total().liveBytes();
        const std::uint64_t unscannedBytes = collector_.bytesInOwnPools();
        const bool isScanned = atExit_->result.info.failure.empty();
        const bool hasLost = std::ranges::count(atExit_->result.holders, protocol::Reach::Lost,
                                                &protocol::Holder::reach) > 0;
        if (!ending.wasReplaced && (hasLost || (isScanned ? unscannedBytes : liveBytes) != 0))
            verdict.mostLeakedBytes = std::max(
                unscannedBytes, liveBytes - std::min(liveBytes, atExit_->reachableBytes()));
        collector_.writeAtEnd(std::move(atExit_->result));
        return verdict;
    }

    void scanBeforeLeaving() {
        isLeaving_ = true;
        if (channel_.scansAtExit && !channel_.hasReachedEnd) begin(ScanMoment::AtExit);
    }

private:
    struct Scan {
        HeapScan result;
        std::shared_ptr<const client::LiveSites> sites;  // which the stream must keep defined

        std::uint64_t fingerprint = 0;
        // Whether the program had gone on working since the scan before, and had kept the results.
        bool hasNewBlocks = false;
        bool isEarly = false;  // many frees led to it, and the program had not begun to exit

        // Whether the program has let go of much by the `later` scan, and has gained nothing.
        bool beganTeardownBefore(const Scan& later) const {
            return later.result.info.failure.empty() && !later.hasNewBlocks &&
                   later.reachableBytes() < reachableBytes() / 8 * 7;
        }

        std::uint64_t reachableBytes() const { return bytesThatAre(protocol::Reach::Reachable); }

        std::uint64_t bytesThatAre(protocol::Reach reach) const {
            std::uint64_t bytes = 0;
            for (const protocol::Holder& holder : result.holders)
                if (holder.parent == 0 && holder.reach == reach) bytes += holder.bytes;
            return bytes;
        }
    };

    void answerProcess() {
        if (channel_.cause == ScanCause::Fork) return keepBlocksForChild();
        if (channel_.cause == ScanCause::ProcessEnds) return begin(ScanMoment::AtExit);
        if (!channel_.isFirst && collector_.total().liveBytes() < kLeastBytesOfAChildsHolders)
            return;
        if (channel_.cause == ScanCause::ExitBegins) return begin(ScanMoment::BeforeTeardown);
        const auto start = ScanControl::Clock::now();
        if (!mayPauseEarly()) return;
        begin(ScanMoment::BeforeTeardown);
        earlyPauses_ += ScanControl::Clock::now() - start;
    }

    void keepBlocksForChild() {
        if (process_.sampleBytes != 0 || (process_.forkedFrom != 0 && !inherited_)) return;
        collector_.catchUp();
        const client::MallocBlocks heap = collector_.mallocBlocks();
        if (heap.hasLostEvents || heap.hasPausedAllocations ||
            heap.size() > ForkedHeaps::kMaxBlocks)
            return;
        BlockSpans blocks;
        blocks.reserve(heap.size());
        heap.forEach([&](const client::LiveEntry& block) {
            blocks.push_back({block.address, block.address + block.size});
        });
        if (inherited_)
            std::ranges::copy(survivorsOf(*inherited_, blocks), std::back_inserter(blocks));
        control_.forkedHeaps().add(process_.pid, channel_.asked, std::move(blocks));
    }

    bool mayPauseEarly() {
        collector_.catchUp();
        const protocol::Totals& total = collector_.total();
        const std::chrono::nanoseconds expected =
            kPausePerBlock * total.liveCount() +
            std::chrono::nanoseconds(client::procfs::resident(process_.pid).anonymousBytes /
                                     kBytesReadPerNanosecond);
        return total.liveBytes() > bytesAtLastScan_ && expected <= kLongestEarlyPause &&
               underWay_.size() < (blocksAtLastScan_ > kManyBlocks ? 1U : 4U) &&
               earlyPauses_ <= kEarlyPauseAllowance + std::chrono::nanoseconds(collector_.now()) /
                                                          kRunTimePerEarlyPause;
    }

    // The process goes on once its memory has been read. The rest is the symbol worker's task.
    void begin(ScanMoment moment) {
        const client::LongWork work(region_);
        while (!underWay_.empty() && blocksAtLastScan_ > kManyBlocks) takeOldest();
        if (!pageReuse_) pageReuse_.emplace();
        auto done = std::make_shared<std::promise<Scan>>();
        underWay_.push_back(done->get_future());
        const auto fail = [done, moment, time = collector_.now()](const std::string& why) {
            done->set_value({{{.time = time, .moment = moment, .failure = why}}});
        };
        collector_.catchUp();
        if (!channel_.isFirst && moment == ScanMoment::AtExit &&
            collector_.total().liveCount() == 0) {
            const client::HeapState heap = collector_.heapState();
            if (collector_.total().liveCount() == 0)
                return done->set_value(
                    {{{.time = heap.time, .moment = moment, .nextBlock = heap.nextBlock}}});
        }
        const ScanProgress progress = progressOf(moment);
        try {
            auto snapshot = std::make_shared<HeapSnapshot>(read(moment, progress));
            const std::uint64_t fingerprint = digestOf(*snapshot);
            // Judging a large heap takes long, and tearing down has often changed nothing in it.
            if (moment == ScanMoment::AtExit && beforeTeardown_ && !beforeTeardown_->isEarly &&
                beforeTeardown_->fingerprint == fingerprint) {
                Scan same = *std::exchange(beforeTeardown_, std::nullopt);
                protocol::ScanInfo& info = same.result.info;
                info.moment = moment;
                info.pause += snapshot->info.pause;
                return done->set_value(std::move(same));
            }
            const bool hasNewBlocks = hasManyBlocksSince(snapshot->graph, firstNewBlock_);
            if (moment == ScanMoment::BeforeTeardown) firstNewBlock_ = snapshot->info.nextBlock;
            symbols_.post([&binaries = symbols_.binaries(), snapshot, fingerprint, hasNewBlocks,
                           isEarly = channel_.cause == ScanCause::ManyFrees, done, fail,
                           progress](const std::stop_token&) {
                try {
                    Scan scan{.sites = snapshot->graph.sites,
                              .fingerprint = fingerprint,
                              .hasNewBlocks = hasNewBlocks,
                              .isEarly = isEarly};
                    scan.result = judgeSnapshot(std::move(*snapshot), binaries, [&](double share) {
                        progress(kReadingShare + (1 - kReadingShare) * share);
                    });
                    done->set_value(std::move(scan));
                } catch (const std::exception& error) {
                    fail(reasonIn(error));
                }
            });
        } catch (const std::exception& error) {
            fail(reasonIn(error));
        }
    }

    static std::string reasonIn(const std::exception& error) {
        return dynamic_cast<const std::bad_alloc*>(&error) != nullptr
                   ? "Tidemark had too little memory for it"
                   : error.what();
    }

    HeapSnapshot read(ScanMoment moment, const ScanProgress& progress) {
        progress(0);
        HeapSnapshot snapshot = takeSnapshot(
            {.process = process_,
             .region = region_,
             .isAskedByProcess = moment != ScanMoment::OnRequest && !isLeaving_,
             .mayResumeWaits = (region_.forbidden.load() & client::need::kRestart) == 0,
             .inheritedBlocks = inherited_.get(),
             .heapState = [this] { return collector_.heapState(); },
             .progress = [&](double share) { progress(kReadingShare * share); }});
        snapshot.info.moment = moment;
        blocksAtLastScan_ = snapshot.graph.blockCount();
        if (moment != ScanMoment::OnRequest) bytesAtLastScan_ = collector_.total().liveBytes();
        return snapshot;
    }

    ScanProgress progressOf(ScanMoment moment) {
        const bool isAtEnd =
            moment != ScanMoment::OnRequest && channel_.cause != ScanCause::ManyFrees;
        if (!isAtEnd) return [](double) {};
        const std::string task =
            fmt::format("scanning {} for {}", process_.name,
                        moment == ScanMoment::AtExit ? "leaks" : "what holds its memory");
        return [this, ticket = std::make_shared<ScanControl::Ticket>(control_, task)](double done) {
            // The terminal has sent the same Ctrl-C to the program.
            if (ticket->isSkipped() && !wasSkipped_.exchange(true))
                channel_.ignoresInterrupt = true;
            if (wasSkipped_) throw ScanFailure("it was skipped with Ctrl-C");
            ticket->reportProgress(done);
            region_.reportProgressQuietly();  // so that the process goes on waiting
        };
    }

    void takeOldest() {
        // A process that waits for its next scan must see that this one is at work.
        while (underWay_.front().wait_for(100ms) != std::future_status::ready)
            region_.reportProgressQuietly();
        Scan scan = underWay_.front().get();
        underWay_.pop_front();
        const ScanMoment moment = scan.result.info.moment;
        if (moment == ScanMoment::OnRequest) return collector_.write(scan.result);
        if (beforeTeardown_ && beforeTeardown_->isEarly &&
            !beforeTeardown_->beganTeardownBefore(scan))
            beforeTeardown_.reset();
        if (moment == ScanMoment::AtExit)
            atExit_ = std::move(scan);
        else if (!beforeTeardown_ && scan.result.info.failure.empty())
            beforeTeardown_ = std::move(scan);
    }

    void noteOwnMalloc() {
        if (channel_.isMallocReplaced && collector_.mallocBlocks().table == nullptr)
            collector_.notice(
                process_.name +
                    " has a malloc of its own linked in, so its blocks were not recorded.",
                protocol::NoticeKind::Missed);
    }

    const protocol::Process& process_;
    client::Region& region_;
    client::ScanChannel& channel_ = region_.scans;
    client::Collector& collector_;
    SymbolWorker& symbols_;
    ScanControl& control_;

    bool hasStarted_ = false;
    bool isLeaving_ = false;
    std::shared_ptr<const BlockSpans> inherited_;
    bool viewerWaits_ = false;
    std::optional<PageReuse> pageReuse_;  // while scans are under way
    std::deque<std::future<Scan>> underWay_;
    std::optional<Scan> beforeTeardown_;
    std::optional<Scan> atExit_;
    protocol::BlockId firstNewBlock_ = 0;  // after the last scan before tear-down
    std::uint64_t blocksAtLastScan_ = 0;
    std::uint64_t bytesAtLastScan_ = 0;
    std::chrono::nanoseconds earlyPauses_{};
    std::atomic<bool> wasSkipped_ = false;
};

ProcessScans::ProcessScans(const protocol::Process& process, client::Region& region,
                           client::Collector& collector, SymbolWorker& symbols,
                           ScanControl& control)
    : scheduler_(std::make_unique<Scheduler>(process, region, collector, symbols, control)) {}

ProcessScans::~ProcessScans() = default;

void ProcessScans::scanBeforeLeaving() { scheduler_->scanBeforeLeaving(); }

void ProcessScans::serve(bool viewerAsks, const BeforeScan& beforeScan) {
    scheduler_->serve(viewerAsks, beforeScan);
}

ProcessScans::Verdict ProcessScans::finish(const ProcessEnding& ending) {
    return scheduler_->finish(ending);
}

}  // namespace tidemark::server
