#include "client/recorder/thread_recorder.hpp"

#include <sys/prctl.h>
#include <unistd.h>
#include <xxhash.h>
#include <algorithm>

#include "client/stacks/modules.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kMaxBuildIdBytes = 64;
constexpr std::string_view kEllipsis = "\u2026";

std::uint64_t hashOf(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

// Finds the modules of a stack's frames; neighbours are mostly in the same one.
class ModuleFinder {
public:
    // Returns whether the module differs from the last frame's.
    bool moveTo(std::uintptr_t address) {
        if (address >= module_.begin && address < module_.end) return false;
        module_ = findModule(address).value_or(LoadedModule{});
        return true;
    }
    const LoadedModule& module() const { return module_; }

private:
    LoadedModule module_;
};

}  // namespace

void prepareStacks() {}

bool ThreadRecorder::open(Region& region, std::uint64_t serial) {
    if (!ring_.open(region)) return false;
    stackDepth_ = region.stackDepth;
    ring_.write({.first = serial,
                 .second = static_cast<std::uint64_t>(gettid()),
                 .kind = RecordKind::ThreadBegin});
    writeSystemName();
    return true;
}

void ThreadRecorder::close() {
    writeSystemName();
    ring_.close();
}

void ThreadRecorder::writeSystemName() {
    std::array<char, 16> name{};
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

Slot ThreadRecorder::captureStack(const CallSite& from) {
    const CapturedStack stack = unwinder_.capture(from, stackDepth_);
    return stacks_.find(stack.fingerprint,
                        [&](Slot slot) { return defineStack(slot, stack.frames); });
}

// The thread does this itself, since by the time the collector looks a library may be unloaded.
bool ThreadRecorder::defineModules(std::span<const std::uintptr_t> frames) {
    ModuleFinder finder;
    for (const std::uintptr_t frame : frames) {
        if (!finder.moveTo(frame) || finder.module().identity == 0) continue;
        const LoadedModule& module = finder.module();
        const auto define = [&](Slot /*unused*/) {
            const auto id = module.buildId.first(std::min(module.buildId.size(), kMaxBuildIdBytes));
            const PayloadBytes path = bytesOf(module.path);
            return ring_.writeDefinition(
                {.first = module.identity,
                 .text = static_cast<Slot>(id.size()),
                 .kind = RecordKind::DefineModule},
                {std::as_bytes(id), path.first(std::min(path.size(), kMaxTextBytes))});
        };
        if (modules_.find(module.identity, define) == 0) return false;
    }
    return true;
}

bool ThreadRecorder::defineStack(Slot slot, std::span<const std::uintptr_t> frames) {
    if (!defineModules(frames)) return false;
    const std::size_t bytes = frames.size() * sizeof(FramePayload);
    std::uint64_t* payload =
        ring_.reserve({.second = bytes, .stack = slot, .kind = RecordKind::DefineStack}, bytes);
    if (payload == nullptr) return false;
    ModuleFinder finder;
    for (const std::uintptr_t frame : frames) {
        finder.moveTo(frame);
        *payload++ = finder.module().identity;
        *payload++ = frame - finder.module().bias;
    }
    ring_.publishReserved();
    return true;
}

}  // namespace tidemark::client
