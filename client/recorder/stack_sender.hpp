// Captures a thread's stacks, and tells the collector of those that it does not know.
//
// A stack that the thread has had lately is in a slot. Of any other, it sends only the frames by
// which the stack differs from the one that it sent last.
#pragma once

#include <optional>

#include "client/python/python_stack.hpp"
#include "client/python/source_slots.hpp"
#include "client/recorder/slot_cache.hpp"
#include "client/rings/ring_writer.hpp"
#include "client/stacks/module_finder.hpp"
#include "client/stacks/unwinder.hpp"

namespace tidemark::client {

// Looks for an interpreter whose frames belong in stacks. Call it from a constructor, not from
// inside an allocator.
void prepareStacks();

// One for each thread. It lives in zero-filled pages, most of which a quiet thread never touches.
class StackSender {
public:
    // `serial` is the thread's id in the capture.
    void open(RingWriter& ring, std::uint64_t serial);
    void close();
    // Makes it fit for use after a call that was left at any point, and never finished.
    void recover();

    bool isOn() const { return maxFrames_ != 0; }

    // The slot that holds the caller's stack; 0 if stacks are off, or the ring has no room. It
    // makes no call for a native stack that the thread has had lately.
    [[gnu::always_inline]] Slot slotOf(const CallSite& from) {
        if (maxFrames_ == 0) return 0;
        if (python::Interpreter* const python = python::interpreter.load(std::memory_order_acquire))
            return slotWithPython(*python, from);
        // One frame more tells a stack that is cut from one that just fits.
        const CapturedStack stack = unwinder_.capture(from, maxFrames_ + 1);
        const Slot slot = stacks_.held(stack.fingerprint);
        return slot != 0 ? slot
                         : addNative(from, stack.frames, stack.fingerprint, stack.isUnfinished);
    }

private:
    using Merged = python::PythonStack::Merged;

    Slot addNative(const CallSite& from, std::span<const std::uintptr_t> frames,
                   std::uint64_t fingerprint, bool isUnfinished);
    Slot slotWithPython(python::Interpreter& python, const CallSite& from);
    bool deepen();
    void replaceRoom(std::span<std::byte> room);

    template <class FrameAt>
    bool define(Slot slot, const CapturedStack& native, bool isCut, std::size_t count,
                FrameAt frameAt);
    std::uint64_t keyOf(Merged frame);
    std::optional<FramePayload> payloadOf(Merged frame, const CapturedStack& native);
    bool defineModule(const LoadedModule& module);
    void noteUnreadablePython();

    RingWriter* ring_;
    std::uint32_t maxFrames_;
    bool notedPython_;
    std::uint64_t serial_;
    std::span<std::byte>
        room_;  // the arrays of frames, once a stack has been too deep for their own
    SlotCache<256> modules_;
    ModuleFinder moduleFinder_;
    std::array<FramePayload, kFramesPerRecord> payload_;
    // The keys of the frames that the collector has as this thread's last stack, outermost first.
    // There is room for native frames, as many Python frames, and a mark.
    std::size_t sentFrames_;
    std::uint64_t* sentKeys_;
    std::array<std::uint64_t, 2 * Unwinder::kShallowFrames + 1> shallowKeys_;
    Unwinder unwinder_;
    SlotCache<kStackSlots> stacks_;
    python::PythonStack python_;
    python::SourceSlots sources_;
};

}  // namespace tidemark::client
