#include "client/recorder/stack_sender.hpp"

#include <unistd.h>
#include <algorithm>
#include <climits>
#include <memory>
#include <utility>

#include "client/recorder/running_fiber.hpp"
#include "client/system/errno_guard.hpp"
#include "client/system/pages.hpp"
#include "client/system/signals_blocked.hpp"
#include "protocol/records.hpp"

namespace tidemark::client {
namespace {

constexpr std::size_t kMaxBuildIdBytes = 64;
constexpr std::size_t kCapturesBeforeMemo = 64;
constexpr std::size_t kRoomGrowth = 4;
// Most native frames of a Python program are the interpreter's, which stacks leave out. So are the
// Python frames of nested imports.
constexpr std::size_t kNativePerPythonFrame = 8;
constexpr std::size_t kMostImportFrames = 1024;
// With a limit of twice this or more, a cut may fall up to this many frames short of the limit.
constexpr std::size_t kCutLeeway = 4096;

// The collector may not be allowed to look this up, as with a program that has file capabilities.
constinit std::array<char, PATH_MAX> executablePath{};

// How many frames to keep of a stack that is deeper than `limit`.
//
// A cut at a fixed distance from the innermost frame moves with each call. In a recursion that
// takes varied turns, no stack would then share a node of the tree with another, and each would
// cost thousands. So a deep cut goes where a rolling hash of the frames is lowest: a place that
// stays the same for thousands of levels.
template <class KeyAt>
std::size_t framesToKeep(std::size_t limit, KeyAt keyAt) {
    constexpr std::size_t kHashedFrames = 64;
    if (limit < 2 * kCutLeeway) return limit;
    const std::size_t fewest = limit - kCutLeeway;
    std::size_t best = limit;
    std::uint64_t lowest = UINT64_MAX;
    std::uint64_t hash = 0;
    for (std::size_t kept = fewest - kHashedFrames; kept <= limit; ++kept) {
        const std::uint64_t before = std::exchange(hash, hash * 2 + scramble(keyAt(kept - 1)));
        // Where one frame repeats, the hash stands still, and marks no place.
        if (kept < fewest || hash == before || hash > lowest) continue;
        lowest = hash;
        best = kept;
    }
    return best;
}

python::PythonStack::Merged nativeAt(std::size_t depth) {
    return {static_cast<std::uint32_t>(depth), false};
}

}  // namespace

void prepareStacks() {
    if (readlink("/proc/self/exe", executablePath.data(), executablePath.size() - 1) < 0 ||
        std::string_view(executablePath.data()).ends_with(" (deleted)"))
        executablePath[0] = '\0';
    python::findInterpreter();
}

void StackSender::open(RingWriter& ring, std::uint64_t serial) {
    ring_ = &ring;
    maxFrames_ = std::min<std::uint32_t>(ring.region().stackDepth, protocol::kMaxFrames);
    serial_ = serial;
    sentKeys_ = shallowKeys_.data();
    unwinder_.postponeMemo(kCapturesBeforeMemo);
}

void StackSender::close() { replaceRoom({}); }

// Any cache may be half changed. Each slot is defined again before its next use.
void StackSender::recover() {
    replaceRoom({});
    sentFrames_ = 0;
    sentKeys_ = shallowKeys_.data();
    const auto startAfresh = [](auto&... parts) { (std::construct_at(&parts), ...); };
    startAfresh(modules_, moduleFinder_, unwinder_, stacks_, python_, sources_);
}

[[gnu::noinline]] Slot StackSender::addNative(const CallSite& from,
                                              std::span<const std::uintptr_t> frames,
                                              std::uint64_t fingerprint, bool isUnfinished) {
    CapturedStack stack{frames, fingerprint, isUnfinished};
    const auto isFull = [&] { return stack.frames.size() == unwinder_.capacity(); };
    while (isFull() && unwinder_.capacity() <= maxFrames_ && deepen())
        stack = unwinder_.capture(from, maxFrames_ + 1);
    return stacks_.find(stack.fingerprint, [&](Slot slot) {
        noteUnreadablePython();
        return define(slot, stack, isFull(), stack.frames.size(),
                      [](std::size_t depth) { return nativeAt(depth); });
    });
}

[[gnu::noinline]] Slot StackSender::slotWithPython(python::Interpreter& python,
                                                   const CallSite& from) {
    // Even the shortest stack must reach through the interpreter to its eval loop.
    const std::size_t nativeLimit = std::min(
        std::max<std::size_t>(maxFrames_, 16) * kNativePerPythonFrame, Unwinder::kMaxFrames);
    const std::size_t pythonLimit = std::min(nativeLimit, maxFrames_ + kMostImportFrames);
    for (;;) {
        const CapturedStack native = unwinder_.capture(from, nativeLimit);
        const std::uint64_t hash = python_.capture(python, unwinder_, native, pythonLimit);
        const bool isFull = std::max(native.frames.size(), python_.size()) == unwinder_.capacity();
        if (isFull && unwinder_.capacity() < nativeLimit && deepen()) continue;
        const bool isCut =
            isFull || native.frames.size() == nativeLimit || python_.size() == pythonLimit;
        return stacks_.find(native.fingerprint + hash, [&](Slot slot) {
            if (hash == 0)
                return define(slot, native, isCut, native.frames.size(),
                              [](std::size_t depth) { return nativeAt(depth); });
            const std::span<const Merged> merged = python_.merge(native.frames);
            return define(slot, native, isCut, merged.size(),
                          [merged](std::size_t depth) { return merged[depth]; });
        });
    }
}

// Makes room for deeper stacks. If the kernel refuses, they are cut.
[[gnu::noinline]] bool StackSender::deepen() {
    const ErrnoGuard keepErrno;
    const SignalsBlocked blocked;  // a handler that jumps out must not find the room half replaced
    const std::size_t frames = std::min(unwinder_.capacity() * kRoomGrowth, Unwinder::kMaxFrames);
    const std::size_t keys = 2 * frames + 1;
    const std::size_t bytes = Unwinder::bytesFor(frames) + python::PythonStack::bytesFor(frames) +
                              keys * sizeof(std::uint64_t);
    auto* const room = static_cast<std::byte*>(mapPages(bytes, PageUse::WipedOnFork));
    if (room == nullptr) return false;
    sentKeys_ =
        reinterpret_cast<std::uint64_t*>(python_.moveTo(unwinder_.moveTo(room, frames), frames));
    sentFrames_ = 0;
    replaceRoom({room, bytes});
    return true;
}

void StackSender::replaceRoom(std::span<std::byte> room) {
    const std::span<std::byte> old = std::exchange(room_, room);
    ring_->setStackRoom(room);
    ring_->region().recorderBytes.fetch_add(room.size() - old.size());
    if (!old.empty()) unmapPages(old.data(), old.size());
}

[[gnu::always_inline]] inline std::uint64_t StackSender::keyOf(Merged frame) {
    return frame.isPython ? python_[frame.depth].key : unwinder_.keyOf(frame.depth);
}

// `frameAt(depth)` gives the stack's `count` frames, innermost first. `isCut` says that the capture
// stopped at a limit.
template <class FrameAt>
bool StackSender::define(Slot slot, const CapturedStack& native, bool isCut, std::size_t count,
                         FrameAt frameAt) {
    if (count > 1 && !frameAt(count - 1).isPython &&
        native.frames[frameAt(count - 1).depth] + 1 == fiberReturnAddress) {
        --count;
        isCut = false;
    }
    if (count > maxFrames_) {
        count = framesToKeep(maxFrames_, [&](std::size_t depth) { return keyOf(frameAt(depth)); });
        isCut = true;
    }
    const std::uint64_t mark = isCut ? protocol::kCutStackMark : protocol::kUnfinishedStackMark;
    const std::size_t size = count + (isCut || native.isUnfinished ? 1 : 0);
    const auto keyAt = [&](std::size_t depth) {
        return depth == count ? mark : keyOf(frameAt(depth));
    };

    std::size_t sent = 0;
    for (const std::size_t most = std::min(size, sentFrames_); sent < most; ++sent)
        if (sentKeys_[sent] != keyAt(size - 1 - sent)) break;
    sentFrames_ = sent;
    moduleFinder_.beginStack();
    do {
        const std::span frames(payload_.data(), std::min(size - sentFrames_, payload_.size()));
        for (FramePayload& frame : frames) {
            const std::size_t depth = size - 1 - sent;
            const std::optional<FramePayload> payload =
                depth == count ? FramePayload{0, mark} : payloadOf(frameAt(depth), native);
            if (!payload) return false;
            frame = *payload;
            sentKeys_[sent++] = keyAt(depth);
        }
        if (!ring_->writeDefinition({.first = sentFrames_,
                                     .stack = sent == size ? slot : Slot{0},
                                     .kind = RecordKind::DefineStack},
                                    {std::as_bytes(frames)}))
            return false;
        sentFrames_ = sent;
    } while (sent < size);
    return true;
}

// First defines the module or the source line that the payload refers to. Empty if the ring has no
// room for that.
std::optional<FramePayload> StackSender::payloadOf(Merged frame, const CapturedStack& native) {
    if (!frame.isPython) {
        const std::uintptr_t address = native.frames[frame.depth];
        const LoadedModule& module = moduleFinder_.find(address);
        if (!defineModule(module)) return std::nullopt;
        return FramePayload{module.identity, address - module.bias};
    }
    const std::optional<std::size_t> source = sources_.find(keyOf(frame), [&](std::size_t slot) {
        return ring_->writeDefinition(
            {.first = sourceIdentity(serial_, slot), .kind = RecordKind::DefineSource},
            {python_.describe(python_[frame.depth])});
    });
    if (!source) return std::nullopt;
    return FramePayload{kSourceModule, sourceIdentity(serial_, *source)};
}

void StackSender::noteUnreadablePython() {
    const std::string_view note = python::whyUnreadable();
    if (notedPython_ || note.empty()) return;
    notedPython_ = ring_->writeDefinition(
        {.first = kStackNoteIdentity, .kind = RecordKind::DefineSource}, {bytesOf(note)});
}

// The thread does this itself, since by the time the collector looks a library may be unloaded.
bool StackSender::defineModule(const LoadedModule& module) {
    const auto define = [&](Slot /*unused*/) {
        const auto id = module.buildId.first(std::min(module.buildId.size(), kMaxBuildIdBytes));
        const PayloadBytes path =
            bytesOf(*module.path != '\0' ? module.path : executablePath.data());
        const bool isWritten = ring_->writeDefinition(
            {.first = module.identity,
             .text = static_cast<Slot>(id.size()),
             .kind = RecordKind::DefineModule},
            {std::as_bytes(id), path.first(std::min(path.size(), kMaxTextBytes))});
        // A relative path is made whole from the mappings, so it must be read before they change.
        ring_->region().endDoze();
        return isWritten;
    };
    return module.identity == 0 || modules_.find(module.identity, define) != 0;
}

}  // namespace tidemark::client
