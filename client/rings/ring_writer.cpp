#include "client/rings/ring_writer.hpp"

#include "client/system/copy_unwatched.hpp"
#include "client/system/errno_guard.hpp"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace tidemark::client {
namespace {

// Pages and rings pass between threads through the collector, which ThreadSanitizer cannot see.
void noteHandOver([[maybe_unused]] Region& region) {
#ifdef __SANITIZE_THREAD__
    __tsan_release(&region);
    __tsan_acquire(&region);
#endif
}

void copyPayload(std::uint64_t* destination, std::initializer_list<PayloadBytes> parts) {
    auto* to = reinterpret_cast<std::byte*>(destination);
    for (const PayloadBytes part : parts) {
        copyUnwatched(to, part);
        to += part.size();
    }
}

}  // namespace

bool RingWriter::open(Region& region) {
    const ErrnoGuard keepErrno;
    // The page first: waiting for one also lets the collector recycle the rings of ended threads.
    std::int64_t waitedNs = 0;
    const std::uint32_t page = region.takePage(waitedNs);
    if (page == 0) return false;
    const std::uint32_t index = region.takeRing();
    if (index == 0) {
        region.pages.giveBack(page);
        return false;
    }
    noteHandOver(region);
    region_ = &region;
    clock_ = region.clock;
    ring_ = &region.rings[index];
    ring_->start = page * kPageRecords;
    newestPage_ = page;
    moveTo(page);
    return true;
}

void RingWriter::moveTo(std::uint32_t page) {
    noteHandOver(*region_);
    next_ = region_->pageInApp(page);
    origin_ = reinterpret_cast<std::uintptr_t>(next_) - page * kPageBytes;
    last_ = next_ + kPageRecords - 1;
    for (std::ptrdiff_t ahead = 0; ahead < kPrefetchRecords; ahead += 2)
        prefetchForWriting(next_ + ahead);
}

bool RingWriter::turnPage() {
    const ErrnoGuard keepErrno;
    std::int64_t waitedNs = 0;
    const bool hasSpare = newestPage_ != positionOf(last_) / kPageRecords;
    const std::uint32_t page = hasSpare ? newestPage_ : region_->takePage(waitedNs);
    if (page == 0) return false;
    newestPage_ = page;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // Also at the end, where the collector looks ahead.
    *last_ = *next_ = {.first = page, .kind = RecordKind::NextPage};
    moveTo(page);
    if (waitedNs > 0) {
        *next_ = {.ticks = readTicks(clock_),
                  .first = static_cast<std::uint64_t>(waitedNs),
                  .kind = RecordKind::Waited};
        publish(1);
    }
    return true;
}

void RingWriter::rewind() {
    const Position head = ring_->head.load(std::memory_order_relaxed);
    moveTo(head / kPageRecords);
    next_ += head % kPageRecords;
}

void RingWriter::countLost() { region_->lostEvents.fetch_add(1, std::memory_order_relaxed); }

std::uint64_t* RingWriter::reserve(Record record, std::size_t payloadBytes) {
    record.payloadRecords = (payloadBytes + sizeof(Record) - 1) / sizeof(Record);
    if (last_ - next_ <= record.payloadRecords && !turnPage()) {
        countLost();
        return nullptr;
    }
    *next_ = record;
    return reinterpret_cast<std::uint64_t*>(next_ + 1);
}

bool RingWriter::writeDefinition(Record record, std::initializer_list<PayloadBytes> parts) {
    for (const PayloadBytes part : parts) record.second += part.size();
    std::uint64_t* const space = reserve(record, record.second);
    if (space == nullptr) return false;
    copyPayload(space, parts);
    publishReserved();
    return true;
}

void RingWriter::write(Record record, std::initializer_list<PayloadBytes> payload) {
    std::size_t bytes = 0;
    for (const PayloadBytes part : payload) bytes += part.size();
    std::uint64_t* const space = reserve(record, bytes);
    if (space == nullptr) return;
    copyPayload(space, payload);
    next_->ticks = stamp(clock_);
    publishReserved();
}

void RingWriter::close() {
    *next_ = {.ticks = readTicks(clock_), .kind = RecordKind::ThreadEnd};
    noteHandOver(*region_);
    publish(1);
}

}  // namespace tidemark::client
