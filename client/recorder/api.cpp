// The functions behind the macros.
#include <tidemark/tidemark.h>

#include <bit>

#include "client/recorder/current_thread.hpp"

using namespace tidemark::client;

namespace {

std::string_view viewOf(tidemark_text text) { return {text.data, text.size}; }

bool isNullInDefaultPool(tidemark_text pool, std::uint64_t address) {
    return address == 0 && (pool.size == 0 || viewOf(pool) == "default");
}

void recordText(RecordKind kind, tidemark_text text, std::uint64_t first = 0) {
    record([=](ThreadRecorder& thread) {
        thread.ring().write({.first = first, .text = thread.textSlot(viewOf(text)), .kind = kind});
    });
}

void recordScopeBegin(RecordKind kind, tidemark_text name) {
    record([=](ThreadRecorder& thread) {
        ++thread.openScopes(kind == RecordKind::ZoneBegin);
        thread.ring().write({.text = thread.textSlot(viewOf(name)), .kind = kind});
    });
}

// Only an end with no beginning needs a stack.
[[gnu::always_inline]] inline void recordScopeEnd(RecordKind kind, const CallSite& from) {
    record([=](ThreadRecorder& thread) {
        std::uint64_t& open = thread.openScopes(kind == RecordKind::ZoneEnd);
        thread.ring().write({.stack = open == 0 ? thread.stackSlot(from) : Slot{0}, .kind = kind});
        if (open != 0) --open;
    });
}

[[gnu::always_inline]] inline void recordGpuWork(RecordKind kind, tidemark_text name,
                                                 std::int64_t start, std::int64_t end,
                                                 GpuPayload payload) {
    // Wide enough for any real work; a time outside it is on another clock.
    constexpr std::int64_t kDay = 86'400'000'000'000;
    const std::int64_t now = readClock(CLOCK_MONOTONIC);
    if (end < start || start < now - 30 * kDay || end > now + kDay)
        return record([from = callSite()](ThreadRecorder& thread) {
            thread.ring().write({.stack = thread.stackSlot(from), .kind = RecordKind::BadGpuTime});
        });
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.first = static_cast<std::uint64_t>(start),
                             .second = static_cast<std::uint64_t>(end),
                             .text = thread.textSlot(viewOf(name)),
                             .kind = kind},
                            std::as_bytes(std::span(&payload, 1)));
    });
}

// A free has a stack too, since only the collector can tell whether it is an anomaly.
[[gnu::noinline]] void recordBlock(RecordKind kind, std::uint64_t address, std::uint64_t size,
                                   const CallSite& from, tidemark_text pool = {},
                                   tidemark_text label = {}) {
    record([&](ThreadRecorder& thread) {
        thread.ring().write({.first = address,
                             .second = size,
                             .pool = thread.poolSlot(viewOf(pool)),
                             .text = thread.textSlot(viewOf(label)),
                             .stack = thread.stackSlot(from),
                             .kind = kind});
    });
}

}  // namespace

void tidemark_alloc(uint64_t address, uint64_t size) {
    if (address != 0 &&
        !recordAtOnce({.first = address, .second = size, .kind = RecordKind::Allocate}))
        recordBlock(RecordKind::Allocate, address, size, callSite());
}

void tidemark_free(uint64_t address) {
    if (address != 0 && !recordAtOnce({.first = address, .kind = RecordKind::Free}))
        recordBlock(RecordKind::Free, address, 0, callSite());
}

void tidemark_alloc_in(tidemark_text pool, uint64_t address, uint64_t size, tidemark_text label) {
    if (!isNullInDefaultPool(pool, address))
        recordBlock(RecordKind::Allocate, address, size, callSite(), pool, label);
}

void tidemark_free_in(tidemark_text pool, uint64_t address) {
    if (!isNullInDefaultPool(pool, address))
        recordBlock(RecordKind::Free, address, 0, callSite(), pool);
}

void tidemark_access(tidemark_text pool, uint64_t address) {
    if (isNullInDefaultPool(pool, address)) return;
    record([=](ThreadRecorder& thread) {
        thread.ring().write(
            {.first = address, .pool = thread.poolSlot(viewOf(pool)), .kind = RecordKind::Access});
    });
}

void tidemark_pool(tidemark_text name, tidemark_pool_kind kind, int device, tidemark_text parent) {
    record([=, from = callSite()](ThreadRecorder& thread) {
        thread.ring().write({.first = static_cast<std::uint64_t>(kind),
                             .second = static_cast<std::uint64_t>(device),
                             .pool = thread.poolSlot(viewOf(name)),
                             .text = thread.textSlot(viewOf(parent)),
                             .stack = thread.stackSlot(from),
                             .kind = RecordKind::DeclarePool});
    });
}

void tidemark_zone_begin(tidemark_text name) { recordScopeBegin(RecordKind::ZoneBegin, name); }
void tidemark_zone_end() { recordScopeEnd(RecordKind::ZoneEnd, callSite()); }
void tidemark_owner_begin(tidemark_text name) { recordScopeBegin(RecordKind::OwnerBegin, name); }
void tidemark_owner_end() { recordScopeEnd(RecordKind::OwnerEnd, callSite()); }
void tidemark_step() { recordText(RecordKind::Step, {}); }
void tidemark_mark(tidemark_text text) { recordText(RecordKind::Mark, text); }
void tidemark_thread_name(tidemark_text name) { recordText(RecordKind::ThreadName, name, 1); }

void tidemark_counter(tidemark_text name, double value) {
    recordText(RecordKind::Counter, name, std::bit_cast<std::uint64_t>(value));
}

void tidemark_kernel(int device, uint64_t stream, tidemark_text name, int64_t start, int64_t end) {
    recordGpuWork(RecordKind::Kernel, name, start, end, {device, stream, 0});
}

void tidemark_copy(int device, uint64_t stream, tidemark_text name, int64_t start, int64_t end,
                   uint64_t bytes) {
    recordGpuWork(RecordKind::Copy, name, start, end, {device, stream, bytes});
}

int64_t tidemark_now() { return readClock(CLOCK_MONOTONIC); }
