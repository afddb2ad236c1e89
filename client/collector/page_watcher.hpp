// Finds the pages of the program's mappings that have come into use, or that have gone without a
// call that the hooks see. It keeps its cost near 1% of the program's CPU time.
//
// Reading a GiB of pages takes about 5 ms. So nothing is read unless the process's counters of
// page faults and resident pages have changed. A look first reads around the latest changes, since
// memory is mostly used in order. It then goes on with two rounds through all ranges, as far as its
// budget allows: one for gains, which skips the pages that are in use, and one for losses, which
// skips the others.
#pragma once

#include <deque>

#include "client/collector/mapped_range.hpp"
#include "client/collector/page_map.hpp"
#include "client/collector/procfs.hpp"

namespace tidemark::client {

enum class Urgency : std::uint8_t {
    Routine,
    Awaited,  // a thread of the program waits for it, so it may borrow from later looks
    Last,     // there may be no later look, so it finds all gains at any cost
};

class PageWatcher {
public:
    // What looks have found, until the caller enters it in the MappedMemory.
    struct Findings {
        PageSet gained;
        PageSet lost;

        bool isEmpty() const { return gained.isEmpty() && lost.isEmpty(); }
    };

    PageWatcher(std::uint32_t pid, MappedMemory& memory) : pid_(pid), memory_(memory), map_(pid) {}

    bool canSeePages() const { return map_.wasOpened(); }
    // The time until the next routine look, and whether that has come.
    std::int64_t restNs() const;
    bool isDue() const;
    // All gains in `leaving` are found at any cost.
    void look(Urgency urgency, PageSpan leaving = {});
    Findings& findings() { return findings_; }
    // True once, after a range was first left unread because of its size.
    bool takeShortfall() { return fellShort_ && !std::exchange(toldShortfall_, true); }

    // The program has mapped these pages, or has given them back, and may soon use them.
    void expectUse(PageSpan span);
    // Pages may have changed since they were last read, whatever the counters say.
    void suspectGains() { gains_.restart(); }
    void suspectLosses() { losses_.restart(); }

private:
    enum class Change : std::uint8_t { Gain, Loss };

    struct Round {
        std::uint64_t next = 0;
        bool isUnderWay = false;
        // Once it has passed the last range, it starts over and goes on up to here.
        std::uint64_t thenUpTo = 0;
        bool hasStartedOver = false;

        // All ranges are read once more, beginning with the next.
        void restart() { *this = {next, true, next}; }
    };
    struct Spot {
        std::uint64_t address;
        int looksLeft;
    };

    // Returns whether they have changed.
    bool readCounters();
    bool hasEvidence() const;
    void readLatestChanges();
    void markSpot(std::uint64_t address);
    void advance(Round& round, Change change);
    // Reads the first chunk of `span` that may have changed in that way. Returns where to go on.
    std::uint64_t readNext(PageSpan span, Change change);
    // These return whether they have found anything.
    bool read(PageSpan inChunk, std::optional<Change> change);
    bool compare(const MappedRange& range, PageSpan part);
    void findReuse(PageSpan likely);
    // Charges the CPU time since the last call, and returns the credit that is left.
    std::int64_t settleCredit();

    std::uint32_t pid_;
    MappedMemory& memory_;
    PageMap map_;
    Findings findings_;
    procfs::Activity counters_;
    Round gains_;
    Round losses_;
    std::deque<Spot> spots_;  // where pages have changed lately, the latest first
    // By how much resident memory has changed during these rounds, and how much they have found.
    std::int64_t residentChange_ = 0;
    std::int64_t foundChange_ = 0;
    std::int64_t creditNs_ = 0;  // it starts out full, since no look has come before the first
    std::int64_t ownCpuNs_ = 0;
    std::int64_t lookedAtNs_ = 0;
    std::int64_t changedAtNs_ = 0;
    std::int64_t reuseDueNs_ = 0;
    std::int64_t cpuAtReuseNs_ = -1;  // the program's
    std::int64_t restOwedUntilNs_ = 0;
    bool wasBusy_ = false;
    bool expectsUse_ = false;
    bool isGone_ = false;
    bool fellShort_ = false;
    bool toldShortfall_ = false;
};

}  // namespace tidemark::client
