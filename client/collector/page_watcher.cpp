#include "client/collector/page_watcher.hpp"

#include <algorithm>

#include "client/system/clock.hpp"

namespace tidemark::client {
namespace {

constexpr std::int64_t kMs = 1'000'000;
constexpr std::int64_t kShortestRestNs = 4 * kMs;
constexpr std::int64_t kLongestBusyRestNs = 20 * kMs;
constexpr std::int64_t kLongestRestNs = 100 * kMs;

// Credit comes from the program's CPU time. If the program is at rest, it comes from the time that
// passes, or a round would never end.
constexpr std::int64_t kProgramCpuPerCredit = 200;
constexpr std::int64_t kTimePerCredit = 2000;
constexpr std::int64_t kTimePerCreditWithEvidence = 200;
constexpr std::int64_t kMostCreditNs = 5 * kMs;
constexpr std::int64_t kLoanWithEvidenceNs = 4 * kMs;
constexpr std::int64_t kLoanIfAwaitedNs = 12 * kMs;
constexpr std::int64_t kLeastForAQueryNs = 2 * kMs;
// The fault of a page has cost the program dozens of times as much as reading its state.
constexpr std::int64_t kCreditPerFoundPageNs = 30;
constexpr int kReadsPerClockReading = 8;

// Reading the latest changes, and reading smaps, are paid for by a rest instead.
constexpr std::int64_t kRestPerCost = 300;
constexpr std::int64_t kMostOwedRestNs = 1000 * kMs;
constexpr std::size_t kMaxSpots = 32;
constexpr int kLooksAtASpot = 4;

constexpr std::int64_t kLeastEvidenceBytes = 1 << 20;
// An untouched GiB takes 0.3 ms to read, where the kernel cannot be asked to skip it.
constexpr std::uint64_t kLargestReadBlindly = std::uint64_t{128} << 30;
// The kernel marks pages as lazily freed in batches, so the last few still seem to be in use.
constexpr std::uint64_t kUnmarkedLazyBytes = 64 * PageSet::kPageBytes;

}  // namespace

std::int64_t PageWatcher::restNs() const {
    return std::max(restOwedUntilNs_ - lookedAtNs_ - kMostOwedRestNs,
                    std::clamp((lookedAtNs_ - changedAtNs_) / 2, kShortestRestNs,
                               wasBusy_ ? kLongestBusyRestNs : kLongestRestNs));
}

// A little early is better than a wake-up of its own.
bool PageWatcher::isDue() const {
    return readClock(CLOCK_MONOTONIC) >= lookedAtNs_ + restNs() / 4 * 3;
}

void PageWatcher::expectUse(PageSpan span) {
    changedAtNs_ = readClock(CLOCK_MONOTONIC);
    expectsUse_ = true;
    markSpot(span.start);
    gains_.restart();  // the counters may have told of these pages before the record was read
}

void PageWatcher::markSpot(std::uint64_t address) {
    address -= address % PageSet::kChunkBytes;
    if (const auto known = std::ranges::find(spots_, address, &Spot::address);
        known != spots_.end()) {
        known->looksLeft = kLooksAtASpot;
        return;
    }
    if (spots_.size() == kMaxSpots) spots_.pop_back();
    spots_.push_front({address, kLooksAtASpot});
}

std::int64_t PageWatcher::settleCredit() {
    const std::int64_t cpu = readClock(CLOCK_THREAD_CPUTIME_ID);
    return creditNs_ -= cpu - std::exchange(ownCpuNs_, cpu);
}

bool PageWatcher::hasEvidence() const {
    return std::abs(residentChange_ - foundChange_) >=
           std::max(kLeastEvidenceBytes, counters_.residentBytes / 32);
}

bool PageWatcher::readCounters() {
    if (!gains_.isUnderWay && !losses_.isUnderWay) residentChange_ = foundChange_ = 0;
    const procfs::Activity before = std::exchange(counters_, procfs::activity(pid_));
    const std::int64_t now = readClock(CLOCK_MONOTONIC);
    creditNs_ += std::max((counters_.cpuNs - before.cpuNs) / kProgramCpuPerCredit,
                          (now - std::exchange(lookedAtNs_, now)) /
                              (hasEvidence() ? kTimePerCreditWithEvidence : kTimePerCredit));
    creditNs_ = std::min(creditNs_, kMostCreditNs);

    const std::int64_t faultedBytes =
        (counters_.faults - before.faults) * static_cast<std::int64_t>(PageSet::kPageBytes);
    const std::int64_t growth = counters_.residentBytes - before.residentBytes;
    residentChange_ += growth;
    if (faultedBytes != 0 || growth > 0) gains_.restart();
    // A fault may bring in many pages, which then hide a loss.
    if (faultedBytes != growth) losses_.restart();
    return faultedBytes != 0 || growth != 0;
}

void PageWatcher::look(Urgency urgency, PageSpan leaving) {
    if (isGone_) return;
    ownCpuNs_ = readClock(CLOCK_THREAD_CPUTIME_ID);
    wasBusy_ = readCounters() || expectsUse_;
    expectsUse_ = false;
    if (const bool isQuery = urgency == Urgency::Awaited && leaving.isEmpty(); isQuery) {
        creditNs_ = std::max(creditNs_, kLeastForAQueryNs - kLoanIfAwaitedNs);
        if (wasBusy_) losses_.restart();
    }
    const std::int64_t credit = creditNs_;
    if (wasBusy_ && (urgency == Urgency::Routine || credit + kLoanIfAwaitedNs > 0))
        readLatestChanges();
    if (urgency == Urgency::Routine) {
        const std::int64_t cost = std::max<std::int64_t>(credit - settleCredit(), 0);
        restOwedUntilNs_ = std::max(restOwedUntilNs_, lookedAtNs_) + cost * kRestPerCost;
        creditNs_ = credit;
    }

    const std::int64_t creditBeforeLeaving = creditNs_;
    for (PageSpan rest = leaving; !rest.isEmpty() && !isGone_;)
        rest.start = readNext(rest, Change::Gain);
    if (urgency == Urgency::Last) {
        while (gains_.isUnderWay && !isGone_) advance(gains_, Change::Gain);
        losses_.restart();  // the kernel's count of resident pages may lag
    }
    settleCredit();
    creditNs_ = urgency == Urgency::Last ? std::max<std::int64_t>(creditBeforeLeaving, 0)
                                         : creditBeforeLeaving;

    const auto hasCredit = [&] {
        const std::int64_t loan = urgency != Urgency::Routine ? kLoanIfAwaitedNs
                                  : hasEvidence()             ? kLoanWithEvidenceNs
                                                              : 0;
        return !isGone_ && settleCredit() + loan > 0;
    };
    while ((gains_.isUnderWay || losses_.isUnderWay) && hasCredit())
        for (int reads = 0; reads < kReadsPerClockReading; ++reads) {
            advance(gains_, Change::Gain);
            advance(losses_, Change::Loss);
        }

    if (memory_.lazilyFreed.isEmpty()) return;
    if (urgency == Urgency::Last || (urgency == Urgency::Awaited && hasCredit()) ||
        (counters_.cpuNs != cpuAtReuseNs_ && lookedAtNs_ >= reuseDueNs_)) {
        const std::int64_t creditBeforeReuse = settleCredit();
        findReuse(leaving);
        reuseDueNs_ = lookedAtNs_ + (creditBeforeReuse - settleCredit()) * kRestPerCost;
        cpuAtReuseNs_ = counters_.cpuNs;
        if (urgency != Urgency::Awaited) creditNs_ = creditBeforeReuse;
    }
}

void PageWatcher::readLatestChanges() {
    for (Spot spot : std::exchange(spots_, {})) {
        const auto readChunk = [this](std::uint64_t start) {
            return read({start, start + PageSet::kChunkBytes}, std::nullopt);
        };
        if (!readChunk(spot.address)) {
            if (--spot.looksLeft > 0 && spots_.size() < kMaxSpots &&
                std::ranges::count(spots_, spot.address, &Spot::address) == 0)
                spots_.push_back(spot);
            continue;
        }
        std::uint64_t above = spot.address;
        std::uint64_t below = spot.address;
        while (readChunk(above + PageSet::kChunkBytes)) above += PageSet::kChunkBytes;
        while (below != 0 && readChunk(below - PageSet::kChunkBytes)) below -= PageSet::kChunkBytes;
        markSpot(below);
        markSpot(above);
        markSpot(above + PageSet::kChunkBytes);
    }
}

void PageWatcher::advance(Round& round, Change change) {
    if (!round.isUnderWay) return;
    const std::uint64_t end = round.hasStartedOver ? round.thenUpTo : PageSet::kAll.end;
    if (round.next < end) {
        round.next = readNext({round.next, end}, change);
    } else if (std::exchange(round.hasStartedOver, true)) {
        round = {};
    } else {
        round.next = 0;
    }
}

std::uint64_t PageWatcher::readNext(PageSpan span, Change change) {
    if (change == Change::Loss) {
        span.start = memory_.inUse.firstIn(span);
    } else {
        const auto next = memory_.ranges.upper_bound(span.start);
        if (next == memory_.ranges.end()) return span.end;
        PageSpan rest = span.within(next->second.span);
        if (rest.isEmpty() || !next->second.mayGain()) return rest.end;
        rest.start = memory_.inUse.firstMissingIn(rest);
        if (rest.bytes() > 2 * PageSet::kChunkBytes) {
            const std::optional<std::uint64_t> present = map_.firstPresentIn(rest);
            if (!present && rest.bytes() > kLargestReadBlindly) {
                isGone_ = !map_.read({rest.start, rest.start + PageSet::kPageBytes});
                fellShort_ = fellShort_ || !isGone_;
                return rest.end;
            }
            rest.start = present.value_or(rest.start);
        }
        if (rest.isEmpty()) return rest.end;
        span.start = rest.start;
    }
    if (span.isEmpty()) return span.end;
    span.end = std::min(span.end, PageSet::chunkEnd(span.start));
    if (read(span, change)) markSpot(span.start);
    return span.end;
}

bool PageWatcher::read(PageSpan inChunk, std::optional<Change> change) {
    // One system call serves all the small mappings in a chunk.
    PageSpan wanted{inChunk.end, inChunk.start};
    memory_.forEachRangeIn(inChunk, [&](const MappedRange& range, PageSpan part) {
        const bool mayGain = change != Change::Loss && range.mayGain() &&
                             memory_.inUse.firstMissingIn(part) < part.end;
        const bool mayLose =
            change != Change::Gain && losses_.isUnderWay && memory_.inUse.firstIn(part) < part.end;
        if (mayGain || mayLose) wanted = {std::min(wanted.start, part.start), part.end};
    });
    if (wanted.isEmpty()) return false;
    isGone_ = isGone_ || !map_.read(wanted);
    if (isGone_) return false;
    bool hasFound = false;
    memory_.forEachRangeIn(wanted, [&](const MappedRange& range, PageSpan part) {
        if (range.isMemory()) hasFound = compare(range, part) || hasFound;
    });
    if (hasFound) changedAtNs_ = lookedAtNs_;
    return hasFound;
}

bool PageWatcher::compare(const MappedRange& range, PageSpan part) {
    const auto stateOf = [&, isShared = range.has(mapping::kShared)](std::uint64_t page) {
        return map_.stateOf(page, isShared);
    };
    std::uint64_t gained = 0;
    std::uint64_t lost = 0;
    for (PageSpan run{part.start, part.start}; run.end < part.end;) {
        run.start = run.end;
        const PageState state = stateOf(run.start);
        while (run.end < part.end && stateOf(run.end) == state) run.end += PageSet::kPageBytes;
        if (state == PageState::Absent) {
            memory_.lazilyFreed.remove(run);
            memory_.inUse.forEachRun(run, [&](PageSpan gone) { lost += findings_.lost.add(gone); });
        } else if (state == PageState::Own || range.serial <= memory_.lastBeforeFork) {
            memory_.inUse.forEachGap(run, [&](PageSpan uncounted) {
                memory_.lazilyFreed.forEachGap(
                    uncounted, [&](PageSpan used) { gained += findings_.gained.add(used); });
            });
        }
    }
    foundChange_ += static_cast<std::int64_t>(gained - lost);
    creditNs_ +=
        static_cast<std::int64_t>((gained + lost) / PageSet::kPageBytes) * kCreditPerFoundPageNs;
    return gained + lost != 0;
}

// Writing to a lazily freed page takes no fault, and changes nothing in pagemap. But smaps tells
// how many such pages of an area are still unwritten. Which ones those are has to be guessed.
void PageWatcher::findReuse(PageSpan likely) {
    PageSet& lazy = memory_.lazilyFreed;
    for (const procfs::Area& area : procfs::areas(pid_)) {
        const PageSpan span{area.start, area.end};
        for (PageSpan rest = span; (rest.start = lazy.firstIn(rest)) < rest.end;) {
            const PageSpan part{rest.start, std::min(rest.end, PageSet::chunkEnd(rest.start))};
            isGone_ = isGone_ || !map_.read(part);
            if (isGone_) return;
            memory_.forEachRangeIn(part, [this](const MappedRange& range, PageSpan inRange) {
                if (range.isMemory()) compare(range, inRange);
            });
            rest.start = part.end;
        }
        const std::uint64_t freed = lazy.bytesIn(span);
        std::uint64_t reused =
            freed > area.lazyFreeBytes + kUnmarkedLazyBytes ? freed - area.lazyFreeBytes : 0;
        const auto guess = [&](PageSpan run) {
            const std::uint64_t border = run.start + std::min(reused, run.bytes());
            reused -= border - run.start;
            findings_.gained.add({run.start, border});
            findings_.lost.add({border, run.end});
        };
        const PageSpan first = likely.within(span).isEmpty() ? span : likely.within(span);
        for (const PageSpan part : {first, {span.start, first.start}, {first.end, span.end}})
            lazy.forEachRun(part, guess);
    }
}

}  // namespace tidemark::client
