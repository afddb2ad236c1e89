#include "client/recorder/thread_recorder.hpp"

#include <sys/prctl.h>
#include <unistd.h>
#include <xxhash.h>
#include <algorithm>
#include <climits>
#include <memory>

#include "client/recorder/running_fiber.hpp"
#include "client/system/ids.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kMaxBuildIdBytes = 64;
constexpr std::size_t kCapturesBeforeMemo = 64;
constexpr std::string_view kEllipsis = "\u2026";
// The most native frames that an ordinary call between Python functions takes.
constexpr std::size_t kNativePerPythonFrame = 4;

using MergedFrame = python::PythonStack::Merged;

MergedFrame asMerged(std::uintptr_t address) { return {address, nullptr}; }
MergedFrame asMerged(MergedFrame frame) { return frame; }

// The collector may not be allowed to look this up, as with a program that has file capabilities.
constinit std::array<char, PATH_MAX> executablePath{};

std::uint64_t hashOf(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

template <class... Parts>
void startAfresh(Parts&... parts) {
    (std::construct_at(&parts), ...);
}

}  // namespace

void prepareStacks() {
    if (readlink("/proc/self/exe", executablePath.data(), executablePath.size() - 1) < 0 ||
        std::string_view(executablePath.data()).ends_with(" (deleted)"))
        executablePath[0] = '\0';
    python::findInterpreter();
}

bool ThreadRecorder::open(Region& region, std::uint64_t serial) {
    if (!ring_.open(region)) return false;
    stackDepth_ = region.stackDepth;
    serial_ = serial;
    unwinder_.postponeMemo(kCapturesBeforeMemo);
    sampler_.start(region.sampleBytes, readTicks(region.clock));
    ring_.write({.first = serial,
                 .second = static_cast<std::uint64_t>(threadIdIfAllowed()),
                 .kind = RecordKind::ThreadBegin});
    writeSystemName();
    return true;
}

void ThreadRecorder::close() {
    writeSystemName();
    ring_.close();
}

// Any cache may be half changed. Each slot is defined again before its next use.
void ThreadRecorder::recover() {
    ring_.rewind();
    startAfresh(pools_, modules_, texts_, moduleFinder_, unwinder_, stacks_, python_, sources_);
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

[[gnu::noinline]] Slot ThreadRecorder::addNativeStack(std::span<const std::uintptr_t> frames,
                                                      std::uint64_t fingerprint) {
    return stacks_.find(fingerprint, [&](Slot slot) {
        noteUnreadablePython();
        return defineStack(slot, frames);
    });
}

[[gnu::noinline]] Slot ThreadRecorder::captureWithPython(python::Interpreter& python,
                                                         const CallSite& from) {
    // Even the shortest stack must reach through the interpreter to its eval loop.
    const std::size_t reach = std::max<std::size_t>(stackDepth_, 16) * kNativePerPythonFrame;
    const CapturedStack native = unwinder_.capture(from, reach);
    const std::uint64_t hash = python_.capture(python, unwinder_, native, reach);
    return stacks_.find(native.fingerprint + hash, [&](Slot slot) {
        if (hash != 0) return defineStack(slot, python_.merge(native.frames, stackDepth_));
        const std::size_t depth = std::min<std::size_t>(native.frames.size(), stackDepth_);
        return defineStack(slot, native.frames.first(depth));
    });
}

void ThreadRecorder::noteUnreadablePython() {
    const std::string_view note = python::whyUnreadable();
    if (notedPython_ || note.empty()) return;
    notedPython_ = ring_.writeDefinition(
        {.first = kStackNoteIdentity, .kind = RecordKind::DefineSource}, {bytesOf(note)});
}

// The thread does this itself, since by the time the collector looks a library may be unloaded.
bool ThreadRecorder::defineModule(const LoadedModule& module) {
    const auto define = [&](Slot /*unused*/) {
        const auto id = module.buildId.first(std::min(module.buildId.size(), kMaxBuildIdBytes));
        const PayloadBytes path =
            bytesOf(*module.path != '\0' ? module.path : executablePath.data());
        const bool isWritten = ring_.writeDefinition(
            {.first = module.identity,
             .text = static_cast<Slot>(id.size()),
             .kind = RecordKind::DefineModule},
            {std::as_bytes(id), path.first(std::min(path.size(), kMaxTextBytes))});
        // A relative path is made whole from the mappings, so it must be read before they change.
        ring_.region().endDoze();
        return isWritten;
    };
    return module.identity == 0 || modules_.find(module.identity, define) != 0;
}

std::optional<std::size_t> ThreadRecorder::sourceSlot(const python::PythonStack::Frame& frame) {
    return sources_.find(python_.keyOf(frame), [&](std::size_t slot) {
        return ring_.writeDefinition(
            {.first = sourceIdentity(serial_, slot), .kind = RecordKind::DefineSource},
            {python_.describe(frame)});
    });
}

template <class Frame>
bool ThreadRecorder::defineStack(Slot slot, std::span<const Frame> frames) {
    if (frames.size() > 1 && asMerged(frames.back()).address + 1 == fiberReturnAddress)
        frames = frames.first(frames.size() - 1);
    moduleFinder_.beginStack();
    for (std::size_t depth = 0; depth < frames.size(); ++depth) {
        const auto [address, interpreted] = asMerged(frames[depth]);
        if (interpreted != nullptr) {
            const std::optional<std::size_t> source = sourceSlot(*interpreted);
            if (!source) return false;
            payload_[depth] = {kSourceModule, sourceIdentity(serial_, *source)};
        } else {
            const LoadedModule& module = moduleFinder_.find(address);
            if (!defineModule(module)) return false;
            payload_[depth] = {module.identity, address - module.bias};
        }
    }
    return ring_.writeDefinition({.stack = slot, .kind = RecordKind::DefineStack},
                                 {std::as_bytes(std::span(payload_).first(frames.size()))});
}

}  // namespace tidemark::client
