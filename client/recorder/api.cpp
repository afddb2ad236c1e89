// The functions behind the macros.
#include <bit>

#include "client/recorder/api_helpers.hpp"
#include "client/recorder/page_looks.hpp"
#include "client/recorder/pool_declarations.hpp"
#include "client/recorder/running_fiber.hpp"

using namespace tidemark::client;

namespace {

void recordValue(RecordKind kind, tidemark_text name, double value) {
    recordNamed({.first = std::bit_cast<std::uint64_t>(value), .kind = kind}, name);
}

// The collector knows of no switch from before the process's first scope, or from before a fork.
void catchUpWithFiber(ThreadRecorder& thread) {
    if (thread.writtenFiber() != runningFiber.key()) [[unlikely]]
        writeRunningFiber(thread);
}

void recordScopeBegin(RecordKind kind, tidemark_text name) {
    if (!hasBegunScope.load(std::memory_order_relaxed)) [[unlikely]]
        hasBegunScope = true;
    record([=](ThreadRecorder& thread) {
        catchUpWithFiber(thread);
        ++thread.openScopes(kind == RecordKind::ZoneBegin);
        thread.ring().write({.text = thread.textSlot(viewOf(name)), .kind = kind});
    });
}

// Only an end with no beginning needs a stack.
[[gnu::always_inline]] inline void recordScopeEnd(RecordKind kind, const CallSite& from) {
    record([=](ThreadRecorder& thread) {
        catchUpWithFiber(thread);
        std::uint64_t& open = thread.openScopes(kind == RecordKind::ZoneEnd);
        thread.ring().write({.stack = open == 0 ? thread.stackSlot(from) : Slot{0}, .kind = kind});
        if (open != 0) --open;
    });
}

// A free has a stack too, since only the collector can tell whether it is an anomaly.
[[gnu::always_inline]] inline void writeBlock(ThreadRecorder& thread, Record event,
                                              const CallSite& from, tidemark_text pool,
                                              tidemark_text label) {
    RingWriter& ring = thread.ring();
    const bool paused = ring.isPaused();
    if (paused && event.kind == RecordKind::Allocate) return ring.countPausedAllocation();
    event.pool = thread.poolSlot(viewOf(pool));
    event.text = thread.textSlot(viewOf(label));
    if (!paused) event.stack = thread.stackSlotInPlace(from);
    ring.write(event);
}

[[gnu::noinline]] void recordBlock(RecordKind kind, std::uint64_t address, std::uint64_t size,
                                   const CallSite& from, tidemark_text pool = {},
                                   tidemark_text label = {}) {
    record([&](ThreadRecorder& thread) {
        writeBlock(thread, {.first = address, .second = size, .kind = kind}, from, pool, label);
    });
}

// The call site comes in registers, so that the call here can be a jump. On a deep stack, each
// further level of calls costs the app a mispredicted return.
[[gnu::noinline]] void recordUnnamed(std::uint64_t address, std::uint64_t size, RecordKind kind,
                                     std::uintptr_t returnAddress, std::uintptr_t stackPointer,
                                     std::uintptr_t framePointer) {
    const CallSite from{returnAddress, stackPointer, framePointer};
    ThreadHome* const home = beginUsualEvent();
    if (home == nullptr) return recordBlock(kind, address, size, from);
    writeBlock(home->recorder, {.first = address, .second = size, .kind = kind}, from, {}, {});
    endUsualEvent(*home);
}

[[gnu::always_inline]] inline void recordUnnamed(RecordKind kind, std::uint64_t address,
                                                 std::uint64_t size) {
    if (address == 0 || recordAtOnce({.first = address, .second = size, .kind = kind})) return;
    const CallSite from = callSite();
    recordUnnamed(address, size, kind, from.returnAddress, from.stackPointer, from.framePointer);
}

}  // namespace

void tidemark_alloc(uint64_t address, uint64_t size) {
    recordUnnamed(RecordKind::Allocate, address, size);
}

void tidemark_free(uint64_t address) { recordUnnamed(RecordKind::Free, address, 0); }

void tidemark_alloc_in(tidemark_text pool, uint64_t address, uint64_t size, tidemark_text label) {
    if (!isNullInDefaultPool(pool, address))
        recordBlock(RecordKind::Allocate, address, size, callSite(), pool, label);
}

void tidemark_free_in(tidemark_text pool, uint64_t address) {
    if (!isNullInDefaultPool(pool, address))
        recordBlock(RecordKind::Free, address, 0, callSite(), pool);
}

void tidemark_free_labeled(tidemark_text pool, uint64_t address, tidemark_text label) {
    if (!isNullInDefaultPool(pool, address))
        recordBlock(RecordKind::Free, address, 0, callSite(), pool, label);
}

void tidemark_free_all(tidemark_text pool) { recordNamed({.kind = RecordKind::FreeAll}, {}, pool); }

void tidemark_alloc_size(tidemark_text pool, uint64_t size, tidemark_text label) {
    recordBlock(RecordKind::AllocateSize, 0, size, callSite(), pool, label);
}

void tidemark_free_size(tidemark_text pool, uint64_t size, tidemark_text label) {
    recordBlock(RecordKind::FreeSize, 0, size, callSite(), pool, label);
}

void tidemark_resize_begin(tidemark_text pool, uint64_t address) {
    recordNamed({.first = address, .kind = RecordKind::ResizeBegin}, {}, pool);
}

void tidemark_resize_end(tidemark_text pool, int outcome) {
    recordBlock(RecordKind::ResizeEnd, static_cast<std::uint64_t>(outcome), 0, callSite(), pool);
}

void tidemark_out_of_memory(tidemark_text pool, uint64_t size, uint64_t deviceFree,
                            uint64_t deviceTotal) {
    record([=, from = callSite()](ThreadRecorder& thread) {
        const DevicePayload device{deviceFree, deviceTotal};
        thread.ring().write({.first = size,
                             .pool = thread.poolSlot(viewOf(pool)),
                             .stack = thread.stackSlot(from),
                             .kind = RecordKind::OutOfMemory},
                            {objectBytes(device)});
    });
}

void tidemark_reserved(tidemark_text pool, uint64_t bytes) {
    recordNamed({.first = bytes, .kind = RecordKind::Reserved}, {}, pool);
}

void tidemark_set_owner(tidemark_text pool, uint64_t address, tidemark_text owner) {
    recordNamed({.first = address, .kind = RecordKind::SetOwner}, owner, pool);
}

void tidemark_access(tidemark_text pool, uint64_t address) {
    if (!isNullInDefaultPool(pool, address))
        recordNamed({.first = address, .kind = RecordKind::Access}, {}, pool);
}

void tidemark_pool(tidemark_text name, tidemark_pool_kind kind, int device, tidemark_text parent) {
    record([=, from = callSite()](ThreadRecorder& thread) {
        declarePool(thread, {viewOf(name), kind, device, viewOf(parent)}, thread.stackSlot(from));
    });
}

void tidemark_zone_begin(tidemark_text name) { recordScopeBegin(RecordKind::ZoneBegin, name); }
void tidemark_zone_end() { recordScopeEnd(RecordKind::ZoneEnd, callSite()); }

void tidemark_zone_span(tidemark_text name, int64_t start, int64_t end) {
    recordSpan(RecordKind::ZoneSpan, name, start, end, callSite());
}

void tidemark_zone_duration(tidemark_text name, int64_t nanoseconds) {
    const std::int64_t now = readClock(CLOCK_MONOTONIC);
    recordSpan(RecordKind::ZoneSpan, name, now - std::max<std::int64_t>(nanoseconds, -1), now,
               callSite());
}

void tidemark_zone_metric(tidemark_text name, double value) {
    recordValue(RecordKind::ZoneMetric, name, value);
}

void tidemark_owner_begin(tidemark_text name) { recordScopeBegin(RecordKind::OwnerBegin, name); }
void tidemark_owner_end() { recordScopeEnd(RecordKind::OwnerEnd, callSite()); }
void tidemark_step() {
    if (hasNewMappings()) lookAtNewMappings();
    recordNamed({.kind = RecordKind::Step}, {});
}

void tidemark_mark(tidemark_text text) { recordNamed({.kind = RecordKind::Mark}, text); }

void tidemark_thread_name(tidemark_text name) {
    recordNamed({.first = 1, .kind = RecordKind::ThreadName}, name);
}

void tidemark_counter(tidemark_text name, double value) {
    recordValue(RecordKind::Counter, name, value);
}

void tidemark_counter_add(tidemark_text name, double amount) {
    recordValue(RecordKind::CounterAdd, name, amount);
}

int64_t tidemark_now() { return readClock(CLOCK_MONOTONIC); }
