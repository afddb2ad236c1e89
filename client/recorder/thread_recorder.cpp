#include "client/recorder/thread_recorder.hpp"

#include <sys/prctl.h>
#include <xxhash.h>
#include <memory>

#include "client/system/ids.hpp"

namespace tidemark::client {
namespace {

constexpr std::string_view kEllipsis = "\u2026";

std::uint64_t hashOf(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

}  // namespace

bool ThreadRecorder::open(Region& region, std::uint64_t serial) {
    if (!ring_.open(region)) return false;
    stacks_.open(ring_, serial);
    sampler_.start(region.sampleBytes, readTicks(region.clock));
    ring_.write({.first = serial,
                 .second = static_cast<std::uint64_t>(threadIdIfAllowed()),
                 .kind = RecordKind::ThreadBegin});
    writeSystemName();
    return true;
}

void ThreadRecorder::close() {
    writeSystemName();
    stacks_.close();
    ring_.close();
}

// Any cache may be half changed. Each slot is defined again before its next use.
void ThreadRecorder::recover() {
    ring_.rewind();
    std::construct_at(&pools_);
    std::construct_at(&texts_);
    stacks_.recover();
}

void ThreadRecorder::writeSystemName() {
    std::array<char, 16> name{};
    const Permit permit(need::kThreadName);
    if (!permit) return;
    prctl(PR_GET_NAME, name.data());
    ring_.write({.text = textSlot(name.data()), .kind = RecordKind::ThreadName});
}

Slot ThreadRecorder::findPool(std::string_view name) {
    return pools_.find(hashOf(name), [&](Slot slot) {
        return defineString({.pool = slot, .kind = RecordKind::DefinePool}, name);
    });
}

Slot ThreadRecorder::findText(std::string_view text) {
    return texts_.find(hashOf(text), [&](Slot slot) {
        return defineString({.text = slot, .kind = RecordKind::DefineText}, text);
    });
}

bool ThreadRecorder::defineString(Record record, std::string_view text) {
    if (text.size() <= kMaxTextBytes) return ring_.writeDefinition(record, {bytesOf(text)});
    std::size_t kept = kMaxTextBytes - kEllipsis.size();
    for (int back = 0; back < 3 && (text[kept] & 0xC0) == 0x80; ++back) --kept;  // whole UTF-8
    return ring_.writeDefinition(record, {bytesOf({text.data(), kept}), bytesOf(kEllipsis)});
}

[[gnu::noinline]] Slot ThreadRecorder::stackSlot(const CallSite& from) {
    return stackSlotInPlace(from);
}

}  // namespace tidemark::client
