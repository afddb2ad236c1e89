// The memory between an app's threads and the collector.
//
// Each thread has a ring with one writer and one reader. A ring is a chain of pages, lent from one
// budget and returned as they are read: a busy thread can run far ahead, while an idle one holds a
// single page. Between page changes a writer touches nothing that another writer does.
//
// The app may have little address space, so its threads map the pages piece by piece, as they come
// to need them. If a piece is refused, they make do with those that they have.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "client/rings/hook_channel.hpp"
#include "client/rings/index_pool.hpp"
#include "client/rings/linked_channel.hpp"
#include "client/rings/record.hpp"
#include "client/rings/requests.hpp"
#include "client/rings/scan_channel.hpp"
#include "client/system/clock.hpp"

namespace tidemark::client {

inline constexpr std::uint32_t kPageRecords = 256;
inline constexpr std::uint32_t kMaxRings = 8192;     // a thread past this many loses its events
inline constexpr std::uint32_t kBudgetPages = 3072;  // 24 MiB; each ring adds one more page
inline constexpr std::uint32_t kMaxPages = kBudgetPages + kMaxRings;
// The collector is woken early when this many pages have been taken since it last looked.
inline constexpr std::uint32_t kWakeAfterPages = 64;

inline constexpr std::uint32_t kPiecePages = 256;
inline constexpr std::uint32_t kMaxPieces = kMaxPages / kPiecePages;
inline constexpr std::size_t kPageBytes = kPageRecords * sizeof(Record);
inline constexpr std::size_t kPieceBytes = kPiecePages * kPageBytes;

// A record's number, counted through all pages.
using Position = std::uint32_t;

struct alignas(64) Ring {
    std::atomic<Position> head;  // after the last published record; 0 while the ring is unused
    Position start;
    std::atomic<std::uint64_t> pausedAllocations;  // by all threads that have had this ring
    std::atomic<const void*> home;  // of its thread, in the app; null once the thread has ended
    // What its thread has mapped for deep stacks, in the app; null while its stacks are shallow.
    std::atomic<void*> stackRoom;
    std::atomic<std::size_t> stackRoomBytes;
};

// Lives in zero-filled pages, and is never constructed.
struct alignas(4096) Region {
    // Set once, before any thread records.
    ClockSource clock;
    std::uint32_t stackDepth;
    std::uint64_t sampleBytes;  // 0 records every malloc
    ClockReading start;
    std::int64_t startUnixNs;
    std::uint32_t sharedPieces;  // how many follow the region in its shared memory
    // The address space that the recorder takes in the app, apart from the pieces.
    std::atomic<std::uint64_t> recorderBytes;
    std::atomic<Needs> forbidden;  // by seccomp, on some thread of the app

    std::atomic<bool> paused;
    std::atomic<bool> closed;  // nobody will read any more
    std::atomic<std::uint64_t> threadsSeen;
    std::atomic<std::uint64_t> lostEvents;
    std::atomic<bool> hasHomelessThread;  // it could not map its recorder, and has lost events
    std::atomic<std::uint64_t> hiddenAllocations;  // hooks' own; as many frees may be unmatched

    alignas(64) std::atomic<std::uint32_t> doorbell;  // the collector sleeps on this
    std::atomic<bool> dozing;
    std::atomic<std::uint32_t> pagesSinceDrain;
    std::atomic<int> busyCpu;  // of the writer that rang last
    std::atomic<std::uint32_t> budgetPages;
    std::atomic<std::uint32_t> piecesMapped;

    std::array<std::atomic<Record*>, kMaxPieces> pieces;  // where they lie in the app
    IndexPool<kMaxPages> pages;
    IndexPool<kMaxRings> ringIndexes;

    alignas(64) std::atomic<std::uint32_t> progress;  // writers that lack a page sleep on this
    std::atomic<bool> hasWaiters;
    std::atomic<bool> inLongWork;
    std::atomic<std::uint64_t> stalledAt;  // 1 + `progress` when a writer last gave up on it
    pthread_mutex_t presence;              // see CollectorPresence

    std::array<Ring, kMaxRings> rings;
    RequestChannel requests;
    ScanChannel scans;
    HookChannel hooks;
    LinkedChannel linked;

    void open(std::uint32_t frames);
    // Keeps the budget to a small share of the address space that process `pid` is allowed. Returns
    // that limit; 0 if there is none, or the process is gone.
    std::uint64_t fitBudgetTo(pid_t pid);

    // For the app. It maps the first piece along with the region, before any thread records.
    void takeFirstPiece();
    bool mapNextPiece();

    Record* pageInApp(std::uint32_t page) const {
        return pieces[page / kPiecePages].load() + std::size_t{page % kPiecePages} * kPageRecords;
    }

    // For writers. Waits while the collector makes progress, adding to `waitedNs`, and
    // returns 0 once it has made none for a second.
    std::uint32_t takePage(std::int64_t& waitedNs);
    // Returns 0 if there are too many threads, or too few pages for one more.
    std::uint32_t takeRing();
    void wakeCollector();
    // For a record that must be read at the usual pace, which a dozing collector would not do.
    void endDoze();
    // Whether nobody will read any more, as after the death of a collector that had a presence.
    bool isAbandoned();

    // For the collector. While busy it must report progress several times a second, or hold a
    // LongWork.
    void reportProgress();
    void reportProgressQuietly() { progress.fetch_add(1); }  // wakes nobody
    void close();
};

// While this lives, the collector's thread holds a robust mutex in the region. If the collector is
// killed, the kernel marks that mutex, and no writer waits for it any longer.
class CollectorPresence {
public:
    explicit CollectorPresence(Region& region);
    CollectorPresence(const CollectorPresence&) = delete;
    ~CollectorPresence() { pthread_mutex_unlock(&mutex_); }

    // `word` is the first of the mutex.
    static bool isHeld(std::uint32_t word);

private:
    pthread_mutex_t& mutex_;
};

// Tells writers to be patient while the collector goes through millions of blocks or names.
class LongWork {
public:
    explicit LongWork(Region& region) : region_(region), outer_(region.inLongWork.exchange(true)) {}
    LongWork(const LongWork&) = delete;
    LongWork& operator=(const LongWork&) = delete;
    ~LongWork() {
        region_.reportProgress();
        region_.inLongWork.store(outer_);
    }

private:
    Region& region_;
    bool outer_;
};

}  // namespace tidemark::client
